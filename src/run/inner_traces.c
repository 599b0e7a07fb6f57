/*
 * This file deals with a profiler that ran inside a recorded process, as torch.profiler can. Both
 * have the ranges of that time. The profiler also has their GPU work, so the recording gives its
 * own up.
 */
#include <stdlib.h>

#include "base/sort.h"
#include "run/run.h"

/* The most by which the two may disagree about when a range began. */
#define MOST_DISAGREEMENT ((int64_t)50 * 1000 * 1000)

struct inner_trace {
    const struct input_file *file;
    int64_t pid;
    struct inner_trace *next;
};

static int64_t began(const struct run_member *member)
{
    return member->origin + member->file_start;
}

/* Containers give every run the same pid, so this takes the recording that began last. */
static const struct run_member *recording_around(const struct run_member *trace,
                                             const struct run_member *const *recorded, size_t count)
{
    const struct run_member *found = NULL;
    for (size_t i = 0; i < count; i++)
        if (recorded[i]->pid == trace->pid && may_be_same(recorded[i]->rank, trace->rank) &&
            began(recorded[i]) <= trace->origin + trace->last &&
            (!found || began(recorded[i]) > began(found)))
            found = recorded[i];
    return found;
}

gtl_error *find_traces_in_recordings(gtl_run *run, const struct reduction *reduction,
                                     bool *has_news)
{
    const struct tally *members = &reduction->tallies.items[MEMBERS_TALLY];
    const struct run_member **recorded =
        arena_array(&run->arena, const struct run_member *, members->count);
    size_t count = 0;
    CHECK_ALLOC(recorded);
    for (size_t i = 0; run->needs & PART_RANGES && !run->judges_files && i < members->count; i++) {
        const struct run_member *member = tally_row(members, i);
        const struct input_file *file =
            plan_file(&run->plan, reduction_text(reduction, member->file));
        if (member->recording && member->file_start != UNKNOWN && file && !file->repeats)
            recorded[count++] = member;
    }
    for (size_t i = 0; count && i < members->count; i++) {
        const struct run_member *trace = tally_row(members, i);
        const struct run_member *recording = !trace->recording && has_wall_clock(trace)
                                             ? recording_around(trace, recorded, count)
                                             : NULL;
        const struct input_file *inner =
            plan_file(&run->plan, reduction_text(reduction, trace->file));
        if (!recording || !inner || inner->repeats)
            continue;
        struct input_file *outer =
            plan_file(&run->plan, reduction_text(reduction, recording->file));
        struct inner_trace *link = arena_array(&run->arena, struct inner_trace, 1);
        CHECK_ALLOC(link);
        *link = (struct inner_trace){inner, trace->pid, outer->inner_traces};
        outer->inner_traces = link;
        *has_news = true;
    }
    return NULL;
}

/* A range of the process, with its name in the recording's strings and its start as a run time. */
struct beginning {
    int64_t name, start, range;
};

typedef VEC(struct beginning) beginnings;

static bool beginning_before(const void *a, const void *b, const void *context)
{
    const struct beginning *left = a;
    const struct beginning *right = b;
    (void)context;
    return left->name != right->name ? left->name < right->name : left->start < right->start;
}

static gtl_error *list_beginnings(const struct profile *profile, int64_t pid,
                                  const struct pool *names, beginnings *list)
{
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (range->kind == RANGE_FRAME || thread_process(profile, range->thread)->pid != pid)
            continue;
        struct beginning beginning = {pool_find(names, profile_slice(profile, range->name)),
                                      profile->origin + range->start, (int64_t)i};
        CHECK_ALLOC(!beginning.name || vec_push(list, beginning));
    }
    CHECK_ALLOC(sort_vec(list, beginning_before, NULL));
    return NULL;
}

/*
 * Marks one recorded range for each traced one with the same name. A name's traced ranges are
 * consecutive among its recorded ones, so only the first needs to be found by its time.
 */
static void mark_repeats(const beginnings *recorded, const beginnings *traced, bool *is_repeat)
{
    const struct beginning *ours = recorded->items;
    const struct beginning *end = ours + recorded->count;
    for (size_t i = 0; i < traced->count; i++) {
        const struct beginning *theirs = &traced->items[i];
        struct beginning earliest = {theirs->name, theirs->start - MOST_DISAGREEMENT, 0};
        while (ours < end && beginning_before(ours, &earliest, NULL))
            ours++;
        bool is_first = !i || theirs[-1].name != theirs->name;
        while (is_first && end - ours > 1 && ours[1].name == theirs->name &&
               llabs(ours[1].start - theirs->start) < llabs(ours->start - theirs->start))
            ours++;
        if (ours < end && ours->name == theirs->name &&
            ours->start <= theirs->start + MOST_DISAGREEMENT)
            is_repeat[ours++->range] = true;
    }
}

static gtl_error *mark_repeats_of(gtl_run *run, const struct inner_trace *inner,
                                  const struct profile *recording, bool *is_repeat)
{
    struct profile trace = {0};
    beginnings recorded = {0};
    beginnings traced = {0};
    gtl_error *error = read_again(run, inner->file, PART_RANGES, &trace);
    if (!error)
        error = list_beginnings(recording, inner->pid, &recording->strings, &recorded);
    if (!error)
        error = list_beginnings(&trace, inner->pid, &recording->strings, &traced);
    if (!error && recorded.count)
        mark_repeats(&recorded, &traced, is_repeat);
    vec_free(&recorded);
    vec_free(&traced);
    profile_free(&trace);
    return error;
}

gtl_error *leave_out_traced_ranges(gtl_run *run, const struct input_file *file,
                                   struct profile *recording)
{
    if (!file->inner_traces)
        return NULL;
    size_t count = recording->ranges.count;
    bool *is_repeat = arena_array(&recording->arena, bool, count);
    /* A borrowed profile shares its ranges with the cache. */
    struct range *kept = recording->is_borrowed
                             ? arena_array(&recording->arena, struct range, count)
                             : recording->ranges.items;
    CHECK_ALLOC(is_repeat && (kept || !count));
    for (const struct inner_trace *inner = file->inner_traces; inner; inner = inner->next)
        TRY(mark_repeats_of(run, inner, recording, is_repeat));
    recording->ranges.count = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_repeat[i])
            kept[recording->ranges.count++] = recording->ranges.items[i];
    recording->ranges.items = kept;
    notes_add(&recording->notes, NOTE_TRACED_RANGES, (int64_t)(count - recording->ranges.count),
              "%s", file->inner_traces->file->name);
    return NULL;
}
