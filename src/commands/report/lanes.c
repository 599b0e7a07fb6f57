/* This file lays events out in the timeline's lanes, merging short ones to keep the page small. */
#include "base/intervals.h"
#include "base/sort.h"
#include "base/utf8.h"
#include "commands/report/report.h"
#include "view/selected_events.h"

#define MOST_BOXES 100000
#define MANY_UNITS 16       /* with more profiles, tables need more of the page */
#define BOXES_OF_MANY 44000 /* the budget that so many profiles share */
#define DETAILED_UNITS 2    /* this many of them get BOXES_OF_DETAILED each */
#define BOXES_OF_DETAILED 12000
#define FEWEST_BOXES_PER_LANE 24 /* with less room, a GPU's streams share a lane */
#define MOST_STREAMS 32          /* per GPU on average; with more, streams share a lane too */
#define MOST_THREADS 6           /* of one process */
#define FORWARD_LEVELS 6         /* of ranges */
#define OTHER_LEVELS 2
#define LONGEST_NAME 100
#define MOST_NAME_BYTES 300000 /* beyond this, boxes with new names stay unnamed */
#define PRECISION 1.15         /* the search stops within this factor of the best resolution */

enum lane_kind { LANE_RANGES, LANE_OPERATORS, LANE_STREAM, LANE_GPU };

/* Lanes are sorted by these members, in this order. */
struct lane_key {
    int64_t process, is_gpu, is_secondary;
    int64_t owner; /* a thread's index, or a device's number */
    int64_t kind;
    int64_t number; /* a depth or a stream */
};

struct lane_row {
    int64_t file, rank, pid, process, kind, owner, number, resolution, count, start, hidden_threads;
};

struct box_row {
    int64_t later, duration, name, category, count;
    int64_t percent[CLASS_COUNT]; /* of its duration; ranges have only the first */
};

struct lane_event {
    int64_t start;
    int64_t end;
    string_id name;
    string_id category;     /* of compute */
    enum op_class op_class; /* of GPU work */
};

/* The events of one lane of the timeline, by start time. */
typedef VEC(struct lane_event) lane_events;

struct box {
    int64_t start;
    int64_t end;
    string_id name;                   /* the name that takes most of its time */
    string_id category;               /* the same among the categories of compute */
    int64_t up_to_class[CLASS_COUNT]; /* the time in which that class or one before it runs */
};

struct board {
    struct view *view;
    bool is_coarse; /* only one thread's outermost ranges are drawn */
    bool joins_streams;
    uint8_t *levels;         /* by thread: how many levels of ranges are drawn */
    int64_t *hidden_threads; /* by process */
    struct tally keys;
    VEC(lane_events) lanes; /* by key */
};

static void board_clear(struct board *board)
{
    for (size_t i = 0; i < board->lanes.count; i++)
        vec_free(&board->lanes.items[i]);
    vec_free(&board->lanes);
    tally_free(&board->keys);
}

static gtl_error *add_event(struct board *board, struct lane_key key, struct lane_event event)
{
    const void *row = tally_find(&board->keys, &key);
    CHECK_ALLOC(row && vec_extend_to(&board->lanes, board->keys.count));
    lane_events *lane = &board->lanes.items[tally_index(&board->keys, row)];
    CHECK_ALLOC(vec_push(lane, event));
    return NULL;
}

struct candidate {
    uint32_t thread;
    bool is_forward;
    size_t launches;
    size_t ranges;
};

static bool matters_more(const void *a, const void *b, const void *context)
{
    const struct candidate *left = a;
    const struct candidate *right = b;
    (void)context;
    if (left->is_forward != right->is_forward)
        return left->is_forward;
    return left->launches != right->launches ? left->launches > right->launches
                                             : left->ranges > right->ranges;
}

/* Draws only the most important threads, or a thread pool would push the streams off screen. */
static gtl_error *choose_threads(struct board *board)
{
    struct view *view = board->view;
    const struct profile *profile = view->profile;
    struct candidate *all = arena_array(&view->arena, struct candidate, profile->threads.count);
    size_t *taken = arena_array(&view->arena, size_t, profile->processes.count);
    board->levels = arena_array(&view->arena, uint8_t, profile->threads.count);
    board->hidden_threads = arena_array(&view->arena, int64_t, profile->processes.count);
    CHECK_ALLOC(all && taken && board->levels && board->hidden_threads);
    for (uint32_t i = 0; i < profile->threads.count; i++)
        all[i] = (struct candidate){i, thread_process(profile, i)->forward_thread == i, 0, 0};
    for (size_t i = 0; i < profile->ops.count; i++)
        if (op_launch(view, i))
            all[op_launch(view, i)->thread].launches++;
    for (size_t i = 0; i < profile->ranges.count; i++)
        all[profile->ranges.items[i].thread].ranges += profile->ranges.items[i].kind != RANGE_FRAME;
    CHECK_ALLOC(sort_items(all, profile->threads.count, sizeof *all, matters_more, NULL));
    for (const struct candidate *next = all; next < all + profile->threads.count; next++) {
        uint32_t process = profile->threads.items[next->thread].process;
        size_t most = board->is_coarse ? 1 : MOST_THREADS;
        if (next->ranges && taken[process]++ >= most)
            board->hidden_threads[process]++;
        else
            board->levels[next->thread] = board->is_coarse      ? 1
                                          : taken[process] == 1 ? FORWARD_LEVELS
                                                                : OTHER_LEVELS;
    }
    return NULL;
}

static gtl_error *add_ranges(struct board *board, const struct excerpt *excerpt)
{
    const struct view *view = board->view;
    const struct profile *profile = view->profile;
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        enum role role = range_role(&view->roles, range);
        uint32_t depth = view->nests[i].depth;
        if (role == ROLE_FRAME || depth >= board->levels[range->thread] ||
            (role == ROLE_OPERATOR && (depth || board->is_coarse)) ||
            !excerpt_has_range(excerpt, i))
            continue;
        bool is_forward = thread_process(profile, range->thread)->forward_thread == range->thread;
        bool is_step = range->kind == RANGE_ANNOTATION && range->detail;
        TRY(add_event(board,
                      (struct lane_key){profile->threads.items[range->thread].process, false,
                                        !is_forward, range->thread,
                                        role == ROLE_USER_RANGE ? LANE_RANGES : LANE_OPERATORS,
                                        depth},
                      (struct lane_event){range->start, range->end,
                                          .name = is_step ? range->detail
                                                          : range_name(&view->roles, range)}));
    }
    return NULL;
}

/* Returns the process that all ranges so far belong to, or NO_INDEX if there is no single one. */
static uint32_t find_only_host(const struct board *board)
{
    uint32_t host = NO_INDEX;
    for (size_t i = 0; i < board->keys.count; i++) {
        int64_t process = ((const struct lane_key *)tally_row(&board->keys, i))->process;
        if (i && process != host)
            return NO_INDEX;
        host = (uint32_t)process;
    }
    return host;
}

static gtl_error *fill_lanes(struct board *board)
{
    struct view *view = board->view;
    struct excerpt excerpt;
    TRY(open_excerpt(view, &excerpt));
    TRY(choose_threads(board));
    TRY(add_ranges(board, &excerpt));
    uint32_t only_host = find_only_host(board);
    for (size_t i = 0; i < view->profile->ops.count; i++) {
        const struct gpu_op *op = &view->profile->ops.items[i];
        if (!op_is_selected(view, i))
            continue;
        /* Work of an unknown process is drawn under the ranges, if one process has them all. */
        bool is_unknown = view->profile->processes.items[op->process].pid == UNKNOWN;
        struct lane_key key = {is_unknown && only_host != NO_INDEX ? only_host : op->process,
                               true,
                               false,
                               device_number(view->profile, op->device),
                               board->joins_streams ? LANE_GPU : LANE_STREAM,
                               board->joins_streams ? UNKNOWN : op->stream};
        const struct label *label = op_label(view, i);
        TRY(add_event(board, key,
                      (struct lane_event){op->start, op->end, label->short_name,
                                          label->op_class == CLASS_COMPUTE ? label->category : 0,
                                          label->op_class}));
    }
    return NULL;
}

/*
 * Returns the index after the last event of the box that starts at `first`. An event as long as
 * `resolution` gets its own box; shorter ones that start within that time share one.
 */
static size_t end_of_box(const lane_events *events, size_t first, int64_t resolution)
{
    const struct lane_event *items = events->items;
    size_t end = first + 1;
    while (items[first].end - items[first].start < resolution && end < events->count &&
           items[end].start - items[first].start < resolution &&
           items[end].end - items[end].start < resolution)
        end++;
    return end;
}

static bool fits(const lane_events *lanes, size_t count, int64_t resolution, size_t budget)
{
    size_t boxes = 0;
    for (const lane_events *lane = lanes; lane < lanes + count; lane++)
        for (size_t i = 0; i < lane->count && boxes <= budget; boxes++)
            i = end_of_box(lane, i, resolution);
    return boxes <= budget;
}

/* Returns about the finest resolution that gives at most `budget` boxes; 0 if all events fit. */
static int64_t find_resolution(const lane_events *lanes, size_t count, size_t budget)
{
    if (fits(lanes, count, 0, budget))
        return 0;
    double too_fine = 1;
    double enough = 0x1p62;
    while (enough > PRECISION * too_fine) {
        double middle = sqrt(too_fine * enough);
        *(fits(lanes, count, (int64_t)middle, budget) ? &enough : &too_fine) = middle;
    }
    return (int64_t)enough;
}

/*
 * The name or category that takes most of the events' time. `time_of_name` is scratch space by
 * string id. It must be all zero, and is left so.
 */
static string_id most_of(const struct lane_event *events, size_t count, bool by_category,
                         int64_t *time_of_name)
{
    string_id most = 0;
    for (const struct lane_event *event = events; event < events + count; event++) {
        string_id name = by_category ? event->category : event->name;
        time_of_name[name] += event->end - event->start;
        most = name && (!most || time_of_name[name] > time_of_name[most]) ? name : most;
    }
    for (size_t i = 0; i < count; i++)
        time_of_name[by_category ? events[i].category : events[i].name] = 0;
    return most;
}

static struct box merge_events(const struct lane_event *events, size_t count, int64_t *time_of_name)
{
    struct coverage busy[CLASS_COUNT] = {NO_COVERAGE, NO_COVERAGE, NO_COVERAGE};
    for (const struct lane_event *event = events; event < events + count; event++)
        for (size_t k = event->op_class; k < CLASS_COUNT; k++)
            cover(&busy[k], event->start, event->end);
    return (struct box){events->start,
                        busy[CLASS_COUNT - 1].covered_to,
                        most_of(events, count, false, time_of_name),
                        most_of(events, count, true, time_of_name),
                        {busy[0].total, busy[1].total, busy[2].total}};
}

static size_t budget_of(const gtl_query *query, const struct view *view)
{
    const struct run_facts *facts = query->facts;
    if (facts->unit_count <= MANY_UNITS)
        return MOST_BOXES / facts->unit_count;
    for (size_t i = 0, seen = 0; i < facts->file_count && seen < DETAILED_UNITS; i++) {
        if (same_string(facts->files[i].name, profile_string(view->profile, view->file)))
            return BOXES_OF_DETAILED;
        seen += facts->files[i].format && !facts->files[i].is_log;
    }
    return BOXES_OF_MANY / facts->unit_count;
}

static gtl_error *add_lane(struct board *board, size_t index, int64_t resolution,
                           int64_t *time_of_name, struct tally *tallies)
{
    const struct profile *profile = board->view->profile;
    const struct lane_key *key = tally_row(&board->keys, index);
    const struct process *process = &profile->processes.items[key->process];
    const lane_events *events = &board->lanes.items[index];
    int64_t previous = events->items[0].start;
    struct lane_row lane = {board->view->file,
                            process->rank,
                            process->pid,
                            key->process,
                            key->kind,
                            key->is_gpu ? key->owner : profile->threads.items[key->owner].tid,
                            key->number,
                            resolution,
                            0,
                            profile->origin + previous,
                            board->hidden_threads[key->process]};
    for (size_t first = 0, end; first < events->count; first = end, lane.count++) {
        end = end_of_box(events, first, resolution);
        struct box box = merge_events(&events->items[first], end - first, time_of_name);
        struct box_row row = {box.start - previous, box.end - box.start, box.name, box.category,
                              .count = (int64_t)(end - first)};
        for (int64_t k = 0, below = 0; k < CLASS_COUNT; below += row.percent[k++])
            row.percent[k] = row.duration
                                 ? llround(percent_of(box.up_to_class[k], row.duration)) - below
                                 : 100 * (k == events->items[first].op_class);
        CHECK_ALLOC(tally_find(&tallies[LANE_BOXES], &row));
        previous = box.start;
    }
    CHECK_ALLOC(tally_find(&tallies[LANE_ROWS], &lane));
    return NULL;
}

static bool lane_before(const void *a, const void *b, const void *context)
{
    const int64_t *left = tally_row(context, *(const uint32_t *)a);
    const int64_t *right = tally_row(context, *(const uint32_t *)b);
    size_t i = 0;
    while (i + 1 < sizeof(struct lane_key) / sizeof *left && left[i] == right[i])
        i++;
    return left[i] < right[i];
}

static gtl_error *lay_out(struct board *board, size_t budget, struct tally *tallies)
{
    struct view *view = board->view;
    TRY(fill_lanes(board));
    size_t streams = 0;
    for (size_t i = 0; i < board->keys.count; i++)
        streams += ((const struct lane_key *)tally_row(&board->keys, i))->is_gpu != 0;
    board->is_coarse = board->lanes.count * FEWEST_BOXES_PER_LANE > budget;
    board->joins_streams =
        board->is_coarse || streams > MOST_STREAMS * view->profile->devices.count;
    if (board->joins_streams) {
        board_clear(board);
        TRY(fill_lanes(board));
    }
    size_t count = board->lanes.count;
    int64_t resolution = find_resolution(board->lanes.items, count, max_size(budget, count));
    int64_t *time_of_name =
        arena_array(&view->arena, int64_t, pool_id_limit(&view->profile->strings));
    uint32_t *order = arena_array(&view->arena, uint32_t, count);
    CHECK_ALLOC(time_of_name && order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    CHECK_ALLOC(sort_items(order, count, sizeof *order, lane_before, &board->keys));
    for (size_t i = 0; i < count; i++)
        TRY(add_lane(board, order[i], resolution, time_of_name, tallies));
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    static const struct lane_key folds = {0};
    struct tally_shape shape = SHAPE_OF(TALLY_GROUPS, folds);
    struct board board = {.view = view, .keys.shape = &shape};
    gtl_error *error = lay_out(&board, budget_of(query, view), tallies);
    board_clear(&board);
    return error;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    struct pool *strings = &results->reduction->strings;
    const struct tally *boxes = &results->tallies[LANE_BOXES];
    int64_t *shown = arena_array(&query->arena, int64_t, pool_id_limit(strings));
    CHECK_ALLOC(shown);
    for (size_t i = 0, bytes = 0; i < boxes->count; i++) {
        struct box_row *box = tally_row(boxes, i);
        if (box->name && !shown[box->name] && bytes < MOST_NAME_BYTES) {
            struct slice name =
                utf8_prefix(pool_slice(strings, (string_id)box->name), LONGEST_NAME);
            bytes += name.length + strlen("\"\",");
            CHECK_ALLOC(shown[box->name] = pool_add(strings, name));
        }
        box->name = shown[box->name];
    }
    for (size_t i = 0; i < results->tallies[LANE_ROWS].count; i++) {
        const struct lane_row *lane = tally_row(&results->tallies[LANE_ROWS], i);
        add_tally_cells(query_rows(query), results, lane, sizeof *lane / sizeof(int64_t));
        add_window_cells(query_rows(query), results->runs,
                         window_index(results->runs, lane->file, lane->process));
        TRY(table_end_row(query_rows(query)));
    }
    return add_tally_rows(&query->tables.items[LANE_BOXES], results, boxes);
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct column lanes[] = {PART_TEXT("file"),
                                          PART_INTEGER("rank"),
                                          PART_INTEGER("pid"),
                                          PART_INTEGER("process"),
                                          PART_INTEGER("kind"),
                                          PART_INTEGER("owner"),
                                          PART_INTEGER("number"),
                                          PART_INTEGER("resolution_ns"),
                                          PART_INTEGER("count"),
                                          TIME_COLUMN("start_ns", SHOW_ALWAYS),
                                          PART_INTEGER("hidden_threads")};
    static const struct column boxes[] = {PART_INTEGER("later_ns"), PART_INTEGER("duration_ns"),
                                          PART_TEXT("name"),        PART_TEXT("category"),
                                          PART_INTEGER("count"),    PART_INTEGER("compute_pct"),
                                          PART_INTEGER("comm_pct"), PART_INTEGER("copy_pct")};
    query->needs = PART_LAUNCHES | PART_RANGES | NEED_NESTING | PART_FIRST_EVENT | NEED_RUNS;
    query->reduce = reduce;
    query->finish = finish;
    query_add_list(query, "rows", lanes, COUNT_OF(lanes));
    add_window_columns(query_rows(query));
    query_add_list(query, "boxes", boxes, COUNT_OF(boxes));
    return NULL;
}

const struct analysis lanes_analysis = {{.name = "lanes"}, NULL, ALL_SELECTORS, .prepare = prepare};
