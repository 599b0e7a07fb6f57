#include "commands/path/marks.h"

#include "base/sort.h"
#include "commands/path/path.h"

#define MARKS_OF_PAGE 16000
#define MARKS_OF_TRACE 200000
#define COARSER 1.25 /* each try merges over this much more time than the one before */
/* Marks are also merged as they come, into groups this many times finer than the last ones. */
#define EARLY_PRECISION 4
#define FEWEST_TO_MERGE_EARLY 500000
#define MOST_MERGED 0xfffffff

/* `start` is on the run's clock. A merged mark stands for `count` segments of its class. */
struct mark_row {
    int64_t file, process, start, duration, path_class, category, name, count;
};

static_assert(PATH_CLASS_COUNT <= 16, "a mark has four bits for its class");

size_t mark_budget(const gtl_query *query)
{
    return query_option(query, MARKS_FOR_PAGE)    ? MARKS_OF_PAGE
           : query_option(query, MARKS_FOR_TRACE) ? MARKS_OF_TRACE
                                                  : 0;
}

void prepare_marks(gtl_query *query)
{
    static const struct column marked[] = {
        TEXT_COLUMN("file", SHOW_ALWAYS), ID_COLUMN("process", SHOW_ALWAYS),
        TIME_COLUMN("start_ns", SHOW_ALWAYS), COUNT_COLUMN("count", SHOW_ALWAYS)};
    static const struct column marks[] = {[MARK_LATER] = NS_COLUMN("later_ns", SHOW_ALWAYS),
                                          [MARK_DURATION] = NS_COLUMN("duration_ns", SHOW_ALWAYS),
                                          [MARK_CLASS] = TEXT_COLUMN("class", SHOW_ALWAYS),
                                          [MARK_CATEGORY] = TEXT_COLUMN("category", SHOW_ALWAYS),
                                          [MARK_NAME] = TEXT_COLUMN("name", SHOW_ALWAYS),
                                          [MARK_COUNT] = COUNT_COLUMN("count", SHOW_ALWAYS)};
    static const struct mark_row shape = {FOLD_TEXT_KEY, .category = FOLD_TEXT_KEY,
                                          .name = FOLD_TEXT_KEY};
    query_add_tally(query, SHAPE_OF(TALLY_LIST, shape));
    query_add_table(query, "marked", marked, COUNT_OF(marked));
    query_add_table(query, "marks", marks, COUNT_OF(marks));
}

void select_cut_steps(const struct view *view, struct tally *steps)
{
    unsigned given = view->selection->given;
    if (!(given & (SELECTOR(FROM) | SELECTOR(TO))) || given & SELECTOR(RANGE))
        return;
    for (size_t i = 0; i < steps->count; i++) {
        struct step_row *step = tally_row(steps, i);
        step->is_selected = step->end - view->profile->origin > view->from &&
                            view_allows_process(view, (uint32_t)step->process);
    }
}

static gtl_error *find_names(struct marker *marker)
{
    struct view *view = marker->graph->view;
    struct timeline_filter filter = {0, OUTERMOST, .lane_of = marker->graph->lanes.of_thread};
    TRY(build_timeline(view, filter, &marker->calls));
    filter.roles = ROLE_BIT(ROLE_OPERATOR) | FILED_AS_OPERATOR;
    TRY(build_timeline(view, filter, &marker->operators));
    filter.roles = ROLE_BIT(ROLE_USER_RANGE);
    filter.flattening = INNERMOST;
    return build_timeline(view, filter, &marker->ranges);
}

/* Divides host time of one class by its call, its outermost operator, or else its range. */
static gtl_error *mark_names(struct marker *marker, uint32_t lane, struct mark mark)
{
    const struct timeline *names = mark.path_class == PATH_HOST_CALL ? &marker->calls
                                   : mark.path_class == PATH_HOST_OP ? &marker->operators
                                                                     : &marker->ranges;
    const struct segment *last;
    const struct segment *segment = segments_from(names, lane, mark.start, &last);
    for (int64_t end = mark.end; mark.start < end; mark.start = mark.end) {
        bool is_inside = segment < last && segment->start <= mark.start;
        mark.end = segment == last ? end : min_i64(end, is_inside ? segment->end : segment->start);
        mark.name = is_inside ? segment++->name : 0;
        CHECK_ALLOC(vec_push(&marker->marks, mark));
    }
    return NULL;
}

static void reverse_marks(struct marker *marker, size_t first)
{
    struct mark *marks = marker->marks.items;
    for (size_t last = marker->marks.count - 1; first < last; first++, last--) {
        struct mark mark = marks[first];
        marks[first] = marks[last];
        marks[last] = mark;
    }
}

static gtl_error *mark_lane(struct marker *marker, uint32_t lane, struct mark mark)
{
    const struct lane_stretch *last;
    const struct lane_stretch *stretch = stretch_at(&marker->graph->lanes, lane, mark.start, &last);
    size_t first = marker->marks.count;
    if (!marker->calls.first)
        TRY(find_names(marker));
    for (int64_t end = mark.end; mark.start < end; mark.start = mark.end, stretch++) {
        mark.end = stretch + 1 < last ? min_i64(stretch[1].start, end) : end;
        mark.path_class = stretch->path_class;
        TRY(mark_names(marker, lane, mark));
    }
    reverse_marks(marker, first);
    return NULL;
}

static bool mark_before(const void *a, const void *b, const void *context)
{
    const struct mark *left = a;
    const struct mark *right = b;
    (void)context;
    return left->process != right->process ? left->process < right->process
                                           : left->start < right->start;
}

/* Sorts the marks, trims those that overlap, and joins host time that only a node had divided. */
static gtl_error *line_up(struct marker *marker)
{
    struct mark *marks = marker->marks.items;
    size_t kept = 0;
    /* Marks come latest first. Reversed, those of one piece are in order, and sort quickly. */
    reverse_marks(marker, 0);
    CHECK_ALLOC(sort_vec(&marker->marks, mark_before, NULL));
    for (size_t i = 0; i < marker->marks.count; i++) {
        struct mark mark = marks[i];
        struct mark *last =
            kept && marks[kept - 1].process == mark.process ? &marks[kept - 1] : NULL;
        mark.start = last ? max_i64(mark.start, last->end) : mark.start;
        if (mark.start >= mark.end)
            continue;
        if (last && last->end == mark.start && last->path_class == mark.path_class &&
            last->name == mark.name && mark.path_class >= PATH_DATA_LOADING) {
            last->end = mark.end;
            last->merged = min_size((size_t)last->merged + mark.merged, MOST_MERGED) & MOST_MERGED;
        } else {
            marks[kept++] = mark;
        }
    }
    marker->marks.count = kept;
    return NULL;
}

/* The marks that lie within `resolution` of the start of the first are a group. Gives its end. */
static const struct mark *end_of_group(const struct mark *first, const struct mark *last,
                                       int64_t resolution, unsigned *classes)
{
    const struct mark *end = first + 1;
    *classes = 1U << first->path_class;
    for (; end < last && end->process == first->process && end->end - first->start <= resolution;
         end++)
        *classes |= 1U << end->path_class;
    return end;
}

/* Returns 0 if all marks fit. Each process keeps a mark for each class, whatever the budget. */
static int64_t find_resolution(const struct marker *marker, size_t budget)
{
    const struct mark *last = marker->marks.items + marker->marks.count;
    double resolution = 0;
    if (marker->marks.count <= budget)
        return 0;
    for (const struct mark *mark = marker->marks.items; mark < last; mark++)
        resolution += (double)(mark->end - mark->start) / (double)budget;
    for (size_t rows = SIZE_MAX; rows > budget && resolution < 0x1p61;) {
        unsigned classes;
        resolution *= COARSER;
        rows = 0;
        for (const struct mark *mark = marker->marks.items; mark < last && rows <= budget;
             rows += (size_t)__builtin_popcount(classes))
            mark = end_of_group(mark, last, (int64_t)resolution, &classes);
    }
    return (int64_t)resolution;
}

/*
 * Gives a group one mark for each class, end to end, so that the classes keep their time. Each has
 * the name that takes most of it. Returns how many it put in `merged`.
 */
static size_t merge_group(const struct mark *first, const struct mark *end, unsigned classes,
                          int64_t *time_of_name, struct mark *merged)
{
    size_t count = 0;
    for (int64_t start = first->start; classes; classes &= classes - 1) {
        struct mark sum = {start, start, .process = first->process,
                           .path_class = (unsigned)__builtin_ctz(classes) & 0xf};
        size_t segments = 0;
        for (const struct mark *mark = first; mark < end; mark++) {
            if (mark->path_class != sum.path_class)
                continue;
            sum.end += mark->end - mark->start;
            time_of_name[mark->name] += mark->end - mark->start;
            if (!segments || time_of_name[mark->name] > time_of_name[sum.name]) {
                sum.name = mark->name;
                sum.category = mark->category;
            }
            segments += (size_t)mark->merged + 1;
        }
        for (const struct mark *mark = first; mark < end; mark++)
            time_of_name[mark->name] = 0;
        sum.merged = min_size(segments - 1, MOST_MERGED) & MOST_MERGED;
        merged[count++] = sum;
        start = sum.end;
    }
    return count;
}

/* Leaves about `budget` marks, in order. */
static gtl_error *merge_marks(struct marker *marker, size_t budget)
{
    CHECK_ALLOC(vec_extend_to(&marker->time_of_name,
                              pool_id_limit(&marker->graph->view->profile->strings)));
    TRY(line_up(marker));
    int64_t resolution = find_resolution(marker, budget);
    const struct mark *last = marker->marks.items + marker->marks.count;
    marker->marks.count = 0;
    for (const struct mark *first = marker->marks.items, *end; first < last; first = end) {
        struct mark merged[PATH_CLASS_COUNT];
        unsigned classes;
        end = end_of_group(first, last, resolution, &classes);
        size_t count = merge_group(first, end, classes, marker->time_of_name.items, merged);
        memcpy(marker->marks.items + marker->marks.count, merged, count * sizeof *merged);
        marker->marks.count += count;
    }
    return NULL;
}

static gtl_error *merge_early(struct marker *marker)
{
    TRY(merge_marks(marker, EARLY_PRECISION * marker->budget));
    marker->coarse_count = marker->marks.count;
    reverse_marks(marker, 0);
    return NULL;
}

static gtl_error *tally_marks(struct marker *marker, struct tally *tally)
{
    const struct view *view = marker->graph->view;
    TRY(merge_marks(marker, marker->budget));
    for (const struct mark *mark = marker->marks.items;
         mark < marker->marks.items + marker->marks.count; mark++)
        CHECK_ALLOC(tally_find(tally, &(struct mark_row){view->file, mark->process,
                                                         view->profile->origin + mark->start,
                                                         mark->end - mark->start, mark->path_class,
                                                         mark->category, mark->name,
                                                         (int64_t)mark->merged + 1}));
    return NULL;
}

gtl_error *mark_segment(struct marker *marker, const struct edge *edge, int64_t start, int64_t end)
{
    if (!marker->budget)
        return NULL;
    size_t most = max_size(FEWEST_TO_MERGE_EARLY, 4 * EARLY_PRECISION * marker->budget);
    if (marker->marks.count >= most + marker->coarse_count)
        TRY(merge_early(marker));
    const struct view *view = marker->graph->view;
    struct mark mark = {max_i64(start, view->from),
                        min_i64(min_i64(end, view->to), marker->reached),
                        .process = marker->process};
    marker->reached = min_i64(marker->reached, start);
    if (mark.start >= mark.end || !view->profile->ops.count ||
        !view_allows_process(view, mark.process))
        return NULL;
    if (edge->kind == EDGE_HOST)
        return mark_lane(marker, edge->about, mark);
    mark.path_class = class_of_edge(marker->graph, edge);
    if (edge->kind == EDGE_SYNC || edge->kind == EDGE_QUEUE) {
        mark.name = view->profile->calls.items[edge->about].name;
    } else if (edge->kind != EDGE_STEP) {
        /* The wait before an operation goes by that operation's name, and is left out with it. */
        if (!op_is_selected(view, edge->about))
            return NULL;
        mark.name = op_label(view, edge->about)->short_name;
        mark.category = edge->kind == EDGE_OP ? op_label(view, edge->about)->category : 0;
    }
    CHECK_ALLOC(vec_push(&marker->marks, mark));
    return NULL;
}

gtl_error *finish_marker(struct marker *marker, struct tally *tally, gtl_error *error)
{
    if (!error && marker->marks.count)
        error = tally_marks(marker, tally);
    vec_free(&marker->marks);
    vec_free(&marker->time_of_name);
    return error;
}

static bool row_before(const void *a, const void *b, const void *context)
{
    const struct mark_row *left = a;
    const struct mark_row *right = b;
    if (left->file != right->file)
        return strcmp(reduction_text(context, left->file), reduction_text(context, right->file)) <
               0;
    return left->process != right->process ? left->process < right->process
                                           : left->start < right->start;
}

/* A file that is read again can give the same time twice, so marks are trimmed here too. */
static gtl_error *add_marks_of_process(gtl_query *query, const struct query_results *results,
                                       const struct mark_row *first, const struct mark_row *end)
{
    gtl_table *marked = &query->tables.items[PATH_MARKED];
    gtl_table *marks = &query->tables.items[PATH_MARKS];
    int64_t previous = first->start;
    int64_t covered_to = first->start;
    int64_t count = 0;
    for (const struct mark_row *row = first; row < end; row++) {
        int64_t start = max_i64(row->start, covered_to);
        covered_to = max_i64(row->start + row->duration, covered_to);
        if (start == covered_to)
            continue;
        table_add_integer(marks, start - previous);
        table_add_integer(marks, covered_to - start);
        table_add_text(marks, path_class_names[row->path_class]);
        add_text_cell(marks, results, row->category);
        add_text_cell(marks, results, row->name);
        table_add_integer(marks, row->count);
        TRY(table_end_row(marks));
        previous = start;
        count++;
    }
    add_tally_cells(marked, results, first, 3);
    table_add_integer(marked, count);
    return table_end_row(marked);
}

gtl_error *add_marks(gtl_query *query, const struct query_results *results, struct tally *tally)
{
    struct mark_row *rows = (struct mark_row *)tally->cells.items;
    CHECK_ALLOC(sort_items(rows, tally->count, sizeof *rows, row_before, results->reduction));
    for (size_t first = 0, end = 0; first < tally->count; first = end) {
        while (end < tally->count && rows[end].file == rows[first].file &&
               rows[end].process == rows[first].process)
            end++;
        TRY(add_marks_of_process(query, results, rows + first, rows + end));
    }
    return NULL;
}
