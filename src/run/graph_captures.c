/*
 * Servers capture their graphs at the start, so the capture is often in another file than the
 * replays. This file pairs such files, and copies the captures into the profile of the replays,
 * with the operators and frames of those that fit. The copies go on threads of their own, and are
 * never selected.
 */
#include "base/intervals.h"
#include "base/sort.h"
#include "model/graphs.h"
#include "run/run.h"

/* A process of a file that captures graphs or launches them. */
struct row {
    int64_t file, pid, rank, captures, launches;
};

struct tally_shape graph_files_shape(void)
{
    static const struct row shape = {.file = FOLD_TEXT_KEY};
    return SHAPE_OF(TALLY_LIST, shape);
}

/* Whether the queries want operators, which a graph's replays may have in another file. */
static bool seeks_captures(const gtl_run *run)
{
    return run->plan.units.count > 1 && !run->judges_files && run->needs & PART_LAUNCHES &&
           (run->needs & (NEED_OWNERS | NEED_CODE | PART_SHAPES) ||
            run->selection.given & SELECTOR(RANGE));
}

/* Without API calls, a replay shows as operations with one correlation id. */
static bool may_launch_graphs(const struct profile *profile)
{
    const struct gpu_op *ops = profile->ops.items;
    for (size_t i = 1; !profile->calls.count && i < profile->ops.count; i++)
        if (ops[i].correlation > 0 && ops[i].correlation == ops[i - 1].correlation)
            return true;
    return profile->launches_graphs;
}

gtl_error *tally_graph_file(const gtl_run *run, const struct view *view, struct tally *files)
{
    const struct profile *profile = view->profile;
    bool launches = seeks_captures(run) && may_launch_graphs(profile);
    bool captures = seeks_captures(run) && profile->captures_graphs;
    for (size_t i = 0; (launches || captures) && i < profile->processes.count; i++) {
        const struct process *process = &profile->processes.items[i];
        if (process->forward_thread != NO_INDEX || !profile->calls.count)
            CHECK_ALLOC(tally_find(
                files, &(struct row){view->file, process->pid, process->rank, captures, launches}));
    }
    return NULL;
}

static gtl_error *add_capture_file(gtl_run *run, struct input_file *file,
                                   const struct input_file *other, bool *has_news)
{
    struct capture_file **link = &file->capture_files;
    while (*link && (*link)->file != other)
        link = &(*link)->next;
    if (*link || other == file)
        return NULL;
    CHECK_ALLOC(*link = arena_array(&run->arena, struct capture_file, 1));
    (*link)->file = other;
    *has_news = true;
    return NULL;
}

gtl_error *find_capture_files(gtl_run *run, const struct reduction *reduction, bool *has_news)
{
    const struct tally *files = &reduction->tallies.items[GRAPH_FILES_TALLY];
    for (size_t i = 0; i < files->count; i++) {
        const struct row *replays = tally_row(files, i);
        struct input_file *file = plan_file(&run->plan, reduction_text(reduction, replays->file));
        bool has_own = false;
        /* Captures of other processes are tried only if there are none of its own. */
        for (int pass = 0; file && replays->launches && !has_own && pass < 2; pass++) {
            for (size_t k = 0; k < files->count; k++) {
                const struct row *row = tally_row(files, k);
                if (!row->captures || !may_be_one_rank(row->rank, replays->rank) ||
                    (!pass && row->pid != replays->pid))
                    continue;
                const struct input_file *other =
                    plan_file(&run->plan, reduction_text(reduction, row->file));
                has_own = true;
                if (other && !other->repeats)
                    TRY(add_capture_file(run, file, other, has_news));
            }
        }
    }
    return NULL;
}

struct copier {
    struct profile *to;
    struct profile from;
    struct graphs captures; /* of `from` */
    struct graphs replays;  /* of `to` */
    int64_t shift;          /* from the one clock to the other */
    uint32_t *threads;      /* by thread of `from`: its copy plus one, or 0 */
    /* The times of the captures that fit a replay, on the clock of `from`, by end. */
    VEC(struct interval) fitting;
};

/* The first process that has the thread's pid, or else any. */
static uint32_t process_for(const struct copier *copier, uint32_t thread)
{
    for (uint32_t i = 0; i < copier->to->processes.count; i++)
        if (copier->to->processes.items[i].pid == thread_process(&copier->from, thread)->pid)
            return i;
    return copier->to->ops.items[0].process;
}

/* Threads are copied in their order, so that the ranges stay sorted. */
static gtl_error *copy_threads(struct copier *copier)
{
    struct profile *to = copier->to;
    uint32_t *threads = copier->threads =
        arena_array(&copier->captures.arena, uint32_t, copier->from.threads.count);
    CHECK_ALLOC(threads);
    for (size_t i = 0; i < copier->captures.captures.count; i++)
        for (size_t k = 0; k < copier->captures.captures.items[i].count; k++)
            threads[copier->captures.captures.items[i].nodes[k].call.thread] = 1;
    for (uint32_t i = 0; i < copier->from.threads.count; i++) {
        if (!threads[i])
            continue;
        threads[i] =
            1 + profile_thread(to, process_for(copier, i), -TIME_LIMIT + (int64_t)to->threads.count,
                               copier->from.threads.items[i].tid);
        CHECK_ALLOC(threads[i]);
        to->threads.items[threads[i] - 1].is_copy = true;
    }
    return NULL;
}

static gtl_error *copy_capture(struct copier *copier, const struct graph_capture *original)
{
    struct profile *to = copier->to;
    struct copied_capture *copy = arena_array(&to->arena, struct copied_capture, 1);
    struct graph_node *nodes = arena_array(&to->arena, struct graph_node, original->count);
    uint32_t *node_of = arena_array(&copier->captures.arena, uint32_t, original->count);
    CHECK_ALLOC(copy && nodes && node_of);
    *copy = (struct copied_capture){*original, to->copied_captures};
    to->copied_captures = copy;
    copy->capture.nodes = nodes;
    copy->capture.start += copier->shift;
    copy->capture.end += copier->shift;
    for (size_t i = 0; i < original->count; i++) {
        struct api_call call = original->nodes[i].call;
        nodes[i] = original->nodes[i];
        nodes[i].kernel = copy_profile_text(copier->to, &copier->from, nodes[i].kernel);
        nodes[i].call = (struct api_call){call.start + copier->shift, call.end + copier->shift,
                                          UNKNOWN, 0, copier->threads[call.thread] - 1};
    }
    bool fits = false;
    for (size_t i = 0; !fits && i < copier->replays.replays.count; i++)
        TRY(match_replay(to, &copier->replays, &copy->capture, &copier->replays.replays.items[i],
                         node_of, &fits));
    CHECK_ALLOC(!fits ||
                vec_push(&copier->fitting, (struct interval){original->start, original->end}));
    return NULL;
}

static gtl_error *copy_range(struct copier *copier, struct range range)
{
    struct attributes set = get_attributes(&copier->from, range.attributes);
    for (enum attribute i = 0; i < ATTRIBUTE_COUNT; i++)
        if (attribute_types[i].type == GTL_TEXT && set.values[i] != UNKNOWN)
            set.values[i] = copy_profile_text(copier->to, &copier->from, (string_id)set.values[i]);
    range.attributes = range.attributes ? pool_add_value(&copier->to->attributes, &set) : 0;
    range.start += copier->shift;
    range.end += copier->shift;
    range.name = copy_profile_text(copier->to, &copier->from, range.name);
    range.domain = copy_profile_text(copier->to, &copier->from, range.domain);
    range.detail = copy_profile_text(copier->to, &copier->from, range.detail);
    range.thread = copier->threads[range.thread] - 1;
    CHECK_ALLOC(vec_push(&copier->to->ranges, range));
    return NULL;
}

/*
 * Only one process on a wall clock shows that a capture came after a replay. Any other capture is
 * put just before the profile. False if its times would leave those that a profile may have.
 */
static bool find_shift(struct copier *copier)
{
    const struct profile *to = copier->to;
    const struct profile *from = &copier->from;
    bool is_on_one_clock =
        to->origin + to->first_event >= EARLIEST_WALL_CLOCK &&
        from->origin + from->first_event >= EARLIEST_WALL_CLOCK &&
        copier->captures.captures.items[0].pid ==
            to->processes
                .items[process_for(copier, copier->captures.captures.items[0].nodes->call.thread)]
                .pid;
    copier->shift =
        is_on_one_clock ? from->origin - to->origin : to->first_event - from->last_event - 1;
    return (int128)min_i64(from->first_event, 0) + copier->shift >= -TIME_LIMIT &&
           (int128)from->last_event + copier->shift <= TIME_LIMIT;
}

static gtl_error *copy_from(struct copier *copier)
{
    const struct profile *from = &copier->from;
    TRY(list_captures(&copier->from, &copier->captures));
    if (!copier->captures.captures.count || !find_shift(copier))
        return NULL;
    TRY(copy_threads(copier));
    for (size_t i = 0; i < copier->captures.captures.count; i++)
        TRY(copy_capture(copier, &copier->captures.captures.items[i]));
    const struct interval *fitting = copier->fitting.items;
    size_t count = copier->fitting.count;
    /* With captures of several processes, this makes each start the earliest from there on. */
    for (size_t i = count; i-- > 1;)
        copier->fitting.items[i - 1].start = min_i64(fitting[i - 1].start, fitting[i].start);
    for (size_t i = 0; i < from->ranges.count; i++) {
        const struct range *range = &from->ranges.items[i];
        size_t next = items_below(fitting, count, end, range->start);
        if (range->kind != RANGE_ANNOTATION && copier->threads[range->thread] && next < count &&
            fitting[next].start <= range->end)
            TRY(copy_range(copier, *range));
    }
    CHECK_ALLOC(!copier->to->strings.failed && !copier->to->attributes.failed);
    return NULL;
}

gtl_error *copy_graph_captures(gtl_run *run, const struct input_file *file, unsigned parts,
                               struct profile *profile)
{
    if (!file->capture_files || !profile->ops.count)
        return NULL;
    struct copier copier = {.to = profile};
    gtl_error *error = list_replays(profile, &copier.replays);
    for (const struct capture_file *other = file->capture_files;
         !error && other && copier.replays.replays.count; other = other->next) {
        error = error_at(other->file->as_given, read_apart(run, other->file, parts, &copier.from));
        if (!error)
            error = copy_from(&copier);
        profile->has_unread_frames |= copier.from.has_unread_frames;
        profile_free(&copier.from);
        graphs_free(&copier.captures);
        vec_free(&copier.fitting);
    }
    graphs_free(&copier.replays);
    return error;
}
