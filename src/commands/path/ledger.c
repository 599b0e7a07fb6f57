/* This file adds up the segments of a critical path by the keys of --by. It calls that booking. */
#include "base/sort.h"
#include "commands/path/marks.h"
#include "commands/path/path.h"
#include "measure/costs/costs.h"

/* With only these keys, one class is one row, whatever the segment. */
#define PLAIN_KEYS                                                                   \
    (KEY_BIT(KEY_RANK) | KEY_BIT(KEY_PID) | KEY_BIT(KEY_STEP) | KEY_BIT(KEY_CLASS) | \
     KEY_BIT(KEY_ON_RANK))

static const enum role roles[KEY_COUNT] = {[KEY_OPERATOR] = ROLE_OPERATOR,
                                           [KEY_RANGE] = ROLE_USER_RANGE,
                                           [KEY_MODULE] = ROLE_MODULE,
                                           [KEY_SOURCE] = ROLE_SOURCE};

struct booker {
    const struct state *state;
    struct tally *tallies;
    struct view *view;
    const struct graph *graph;
    struct timeline names[KEY_SOURCE - KEY_CALL + 1]; /* by lane, for the keys that are wanted */
    const struct costs *costs;                        /* only for KEY_ROOFLINE */
    path_segments segments;
    struct marker marker;
    struct pool *strings;
    string_id class_names[PATH_CLASS_COUNT];
    bool has_gpu_work;

    const struct visit *visit;
    int64_t piece_end; /* on the file's clock */
    int64_t values[KEY_COUNT];
    int64_t of_class[PATH_CLASS_COUNT];
};

static gtl_error *add_row(struct booker *booker, enum path_class path_class, int64_t time)
{
    const struct state *state = booker->state;
    int64_t row[KEY_COUNT + 2];
    if (!booker->class_names[path_class])
        booker->class_names[path_class] =
            pool_add_string(booker->strings, path_class_names[path_class]);
    booker->values[KEY_CLASS] = booker->class_names[path_class];
    for (size_t i = 0; i < state->key_count; i++)
        row[i] = booker->values[state->keys[i]];
    row[state->key_count] = booker->has_gpu_work;
    row[state->key_count + 1] = time * booker->visit->paths;
    CHECK_ALLOC(tally_fold(&booker->tallies[LEDGER], row));
    return NULL;
}

static gtl_error *book(struct booker *booker, enum path_class path_class, int64_t start,
                       int64_t end)
{
    booker->of_class[path_class] += end - start;
    if (!(booker->state->wanted & ~PLAIN_KEYS))
        return NULL;
    booker->values[KEY_START] = booker->visit->piece_end - (booker->piece_end - start);
    booker->values[KEY_ON_START] = booker->view ? booker->view->profile->origin + start : UNKNOWN;
    return add_row(booker, path_class, end - start);
}

static void start_visit(struct booker *booker, const struct visit *visit)
{
    booker->visit = visit;
    memset(booker->of_class, 0, sizeof booker->of_class);
    booker->values[KEY_RANK] = visit->rank;
    booker->values[KEY_PID] = visit->pid;
    booker->values[KEY_STEP] = visit->step;
    booker->values[KEY_DEVICE] = booker->values[KEY_STREAM] = UNKNOWN;
}

static gtl_error *end_visit(struct booker *booker)
{
    const struct visit *visit = booker->visit;
    struct totals_row totals = {booker->has_gpu_work, (visit->to - visit->from) * visit->paths,
                                booker->of_class[PATH_UNEXPLAINED] * visit->paths};
    CHECK_ALLOC(tally_fold(&booker->tallies[TOTALS], &totals));
    for (enum path_class i = 0; !(booker->state->wanted & ~PLAIN_KEYS) && i < PATH_CLASS_COUNT; i++)
        if (booker->of_class[i])
            TRY(add_row(booker, i, booker->of_class[i]));
    return NULL;
}

/* Divides a lane's time by the names of `key` and of the keys after it. */
static gtl_error *book_names(struct booker *booker, enum key key, uint32_t lane,
                             enum path_class path_class, int64_t start, int64_t end)
{
    while (key <= KEY_SOURCE && !(booker->state->wanted & KEY_BIT(key)))
        key++;
    if (key > KEY_SOURCE)
        return book(booker, path_class, start, end);
    const struct segment *last;
    const struct segment *segment =
        segments_from(&booker->names[key - KEY_CALL], lane, start, &last);
    while (start < end) {
        bool is_inside = segment < last && segment->start <= start;
        int64_t until =
            segment == last ? end : min_i64(end, is_inside ? segment->end : segment->start);
        booker->values[key] = is_inside ? segment++->name : 0;
        TRY(book_names(booker, key + 1, lane, path_class, start, until));
        start = until;
    }
    return NULL;
}

static gtl_error *book_lane(struct booker *booker, uint32_t lane, int64_t start, int64_t end)
{
    const struct lane_stretch *last;
    for (const struct lane_stretch *stretch = stretch_at(&booker->graph->lanes, lane, start, &last);
         start < end; stretch++) {
        int64_t until = stretch + 1 < last ? min_i64(stretch[1].start, end) : end;
        TRY(book_names(booker, KEY_CALL, lane, stretch->path_class, start, until));
        start = until;
    }
    return NULL;
}

/* Work on the GPU, and the waits around it, go under the owners of their call. */
static void name_edge(struct booker *booker, const struct edge *edge)
{
    const struct view *view = booker->view;
    const struct profile *profile = view->profile;
    bool is_of_call = edge->kind == EDGE_SYNC || edge->kind == EDGE_QUEUE;
    bool is_of_op = is_of_work(edge) || edge->kind == EDGE_ORDER || edge->kind == EDGE_LAUNCH;
    const struct api_call *call = is_of_call ? &profile->calls.items[edge->about]
                                  : is_of_op ? op_launch(view, edge->about)
                                             : NULL;
    int64_t *values = booker->values;
    values[KEY_CATEGORY] = is_of_work(edge) ? op_label(view, edge->about)->category : 0;
    values[KEY_KERNEL] = is_of_work(edge) ? op_label(view, edge->about)->short_name : 0;
    values[KEY_CALL] = is_of_call ? call->name : 0;
    values[KEY_DEVICE] =
        is_of_op ? device_number(profile, profile->ops.items[edge->about].device) : UNKNOWN;
    values[KEY_STREAM] = is_of_op ? profile->ops.items[edge->about].stream : UNKNOWN;
    for (enum key key = KEY_OPERATOR; key <= KEY_SOURCE; key++) {
        if (!call || !(booker->state->wanted & KEY_BIT(key))) {
            values[key] = 0;
        } else if (is_of_op) {
            values[key] = op_owner_name(view, edge->about, roles[key]);
        } else {
            values[key] = timeline_name_at(&booker->names[key - KEY_CALL],
                                           booker->graph->lanes.of_thread[call->thread],
                                           inner_part(*call).start);
        }
    }
}

/* Each part of a call's GPU time has the same share of the floor, which is at most all of it. */
static gtl_error *book_edge(struct booker *booker, const struct edge *edge, int64_t start,
                            int64_t end)
{
    enum path_class path_class = class_of_edge(booker->graph, edge);
    if (!booker->costs || path_class != PATH_COMPUTE)
        return book(booker, path_class, start, end);
    const struct operator_cost *cost = cost_of_op(booker->costs, edge->about);
    bool has_floor = cost && !isnan(cost->floor);
    double share = has_floor ? fmin(cost->floor / (double)cost->gpu_time, 1) : 0;
    int64_t middle = start + min_i64(llround(share * (double)(end - start)), end - start);
    const struct {
        const char *name;
        int64_t start, end;
    } parts[] = {{"floor", start, middle}, {has_floor ? "excess" : "uncounted", middle, end}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        booker->values[KEY_ROOFLINE] = pool_add_string(booker->strings, parts[i].name);
        if (parts[i].start < parts[i].end)
            TRY(book(booker, path_class, parts[i].start, parts[i].end));
    }
    booker->values[KEY_ROOFLINE] = 0;
    return NULL;
}

/* The booker's segments must be those of the visit's piece. */
static gtl_error *book_visit(struct booker *booker, const struct visit *visit)
{
    const struct path_segment *segments = booker->segments.items;
    int64_t earliest = booker->piece_end - visit->to;
    int64_t latest = booker->piece_end - visit->from;
    size_t first = 0;
    for (size_t end = booker->segments.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (segments[middle].start >= latest)
            first = middle + 1;
        else
            end = middle;
    }
    start_visit(booker, visit);
    for (size_t i = first; i < booker->segments.count && segments[i].end > earliest; i++) {
        const struct edge *edge = segments[i].edge;
        int64_t start = max_i64(segments[i].start, earliest);
        int64_t end = min_i64(segments[i].end, latest);
        TRY(mark_segment(&booker->marker, edge, start, end));
        if (booker->state->wanted & ~PLAIN_KEYS)
            name_edge(booker, edge);
        TRY(edge->kind == EDGE_HOST ? book_lane(booker, edge->about, start, end)
                                    : book_edge(booker, edge, start, end));
    }
    return end_visit(booker);
}

static gtl_error *open_costs(struct booker *booker)
{
    const struct costs **costs = &booker->costs;
    TRY(find_costs(booker->view, false, &booker->state->peak, costs));
    bool has_count = false;
    bool has_floor = false;
    for (size_t i = 0; i < (*costs)->count; i++) {
        has_count |= is_counted(&(*costs)->items[i]);
        has_floor |= !isnan((*costs)->items[i].floor);
    }
    if (!has_floor && booker->view->profile->ops.count)
        booker->view->profile->notes.counts[has_count ? NOTE_UNKNOWN_PEAK : NOTE_NO_SHAPES] = 1;
    return NULL;
}

static gtl_error *open_booker(struct booker *booker)
{
    if (booker->state->wanted & KEY_BIT(KEY_ROOFLINE))
        TRY(open_costs(booker));
    booker->strings = &booker->view->profile->strings;
    booker->has_gpu_work = booker->view->profile->ops.count;
    booker->marker.graph = booker->graph;
    booker->values[KEY_ON_FILE] = booker->view->file;
    for (enum key key = KEY_CALL; key <= KEY_SOURCE; key++) {
        struct timeline_filter filter = {key == KEY_CALL ? 0 : ROLE_BIT(roles[key]),
                                         key == KEY_CALL ? OUTERMOST : INNERMOST,
                                         .lane_of = booker->graph->lanes.of_thread};
        if (!(booker->state->wanted & KEY_BIT(key)))
            continue;
        TRY(build_timeline(booker->view, filter, &booker->names[key - KEY_CALL]));
        if (key >= KEY_MODULE)
            note_missing_stacks(booker->view, roles[key]);
    }
    return NULL;
}

static gtl_error *walk_from(struct booker *booker, uint32_t process, bool is_cut, uint32_t node,
                            int64_t earliest, struct piece_row *row)
{
    struct piece piece;
    TRY(walk_back(booker->graph, is_cut, node, earliest, &booker->segments, &piece));
    *row = (struct piece_row){piece.length, piece.covered, piece.collective};
    start_marking_piece(&booker->marker, process);
    booker->piece_end = booker->graph->nodes.items[node].time;
    booker->values[KEY_ON_RANK] = booker->view->profile->processes.items[process].rank;
    booker->values[KEY_ON_PID] = booker->view->profile->processes.items[process].pid;
    return NULL;
}

static gtl_error *book_last_piece(struct booker *booker, struct stepping steps, bool is_cut)
{
    const struct view *view = booker->view;
    uint32_t index = (uint32_t)steps.first->process;
    const struct process *process = &view->profile->processes.items[index];
    const struct path_step *last =
        &booker->graph->steps.items[tally_index(&booker->tallies[PATH_STEPS], steps.end - 1)];
    struct owner_row owner = {view->file, index,
                              .queue_median = booker->graph->queues[index].median,
                              .queue_most = booker->graph->queues[index].most};
    for (size_t i = 0; i < view->labels.distinct.count; i++)
        owner.communicates |=
            view->labels.distinct.items[i].op_class == CLASS_COMM && process->world_size != 1;
    TRY(walk_from(booker, index, is_cut, last->end_node, steps.first->start - view->profile->origin,
                  &owner.last));
    CHECK_ALLOC(tally_find(&booker->tallies[OWNERS], &owner));
    struct traveller traveller =
        start_travelling(booker->state, steps, process->rank, process->pid);
    for (struct visit visit; next_visit(&traveller, owner.last, &visit);)
        TRY(book_visit(booker, &visit));
    return NULL;
}

static gtl_error *book_last_pieces(struct booker *booker, bool is_cut)
{
    struct tally *tallies = booker->tallies;
    const struct piece *pieces = NULL;
    struct stepping steps;
    TRY(open_booker(booker));
    for (size_t cursor = 0; next_stepping(&tallies[PATH_STEPS], &cursor, &steps);)
        TRY(book_last_piece(booker, steps, is_cut));
    if (is_cut)
        TRY(find_pieces(booker->graph, &pieces));
    for (size_t i = 0; pieces && i < tallies[COLLECTIVE_CALLS].count; i++) {
        const struct collective_call *call = tally_row(&tallies[COLLECTIVE_CALLS], i);
        const struct piece *piece = &pieces[booker->graph->start_of_op[call->op] + 1];
        CHECK_ALLOC(tally_find(&tallies[PIECES], &(struct piece_row){piece->length, piece->covered,
                                                                     piece->collective}));
    }
    return NULL;
}

gtl_error *reduce_ledger(const gtl_query *query, struct view *view, struct tally *tallies)
{
    struct booker booker = {query->state, tallies, .view = view};
    bool is_cut;
    TRY(reduce_path_steps(query, view, tallies, &booker.graph, &is_cut));
    if (!booker.graph)
        return NULL;
    if (query_option(query, MARKS_FOR_TRACE))
        select_cut_steps(view, &tallies[PATH_STEPS]);
    booker.marker.budget = share_of_marks(query, 1, query->facts->unit_count);
    gtl_error *error = book_last_pieces(&booker, is_cut);
    vec_free(&booker.segments);
    return finish_marker(&booker.marker, &tallies[MARKS], error);
}

static gtl_error *book_own_visits(const gtl_query *query, struct booker *booker)
{
    const struct state *state = booker->state;
    const struct profile *profile = booker->view->profile;
    const struct visit *visits = (const struct visit *)state->visits.cells.items;
    int64_t file = pool_find(&state->files, profile_slice(profile, booker->view->file));
    size_t first = items_below(visits, state->visits.count, file, file);
    size_t end = items_below(visits, state->visits.count, file, file + 1);
    booker->marker.budget = share_of_marks(query, end - first, state->visits.count);
    TRY(open_booker(booker));
    for (size_t i = first; i < end; i++) {
        int64_t op = visits[i].op;
        struct piece_row piece;
        if (op >= (int64_t)profile->ops.count)
            return error_failed("the file changed while it was read");
        if (i == first || op != visits[i - 1].op)
            TRY(walk_from(booker, profile->ops.items[op].process, true,
                          booker->graph->start_of_op[op] + 1, INT64_MIN, &piece));
        TRY(book_visit(booker, &visits[i]));
    }
    return NULL;
}

gtl_error *book_visits(const gtl_query *query, struct view *view, struct tally *tallies)
{
    struct booker booker = {query->state, tallies, .view = view};
    TRY(find_graph(view, query_option(query, "per"), &booker.graph));
    gtl_error *error = book_own_visits(query, &booker);
    vec_free(&booker.segments);
    return finish_marker(&booker.marker, &tallies[MARKS], error);
}

gtl_error *book_before_capture(const struct state *state, const struct visit *visit,
                               bool has_gpu_work, struct pool *strings, struct tally *tallies)
{
    struct booker booker = {state, tallies, .strings = strings, .has_gpu_work = has_gpu_work};
    booker.values[KEY_ON_RANK] = booker.values[KEY_ON_PID] = UNKNOWN;
    start_visit(&booker, visit);
    TRY(book(&booker, PATH_BEFORE_CAPTURE, -visit->to, -visit->from));
    return end_visit(&booker);
}
