/*
 * This file finds the units whose events are in other units too: copies, cut copies, exports, and
 * merged traces beside their sources. Those are then not read, so that nothing counts twice.
 */
#include <stdlib.h>

#include "base/sort.h"
#include "run/run.h"

/* Fewer equal operations than this, in two files that both have others, may be chance. */
#define FEWEST_SHARED 8
/*
 * A member with this many bits set in `durations` has so many different durations that a second
 * run would not repeat them all. The higher figure takes over a hundred, and outweighs a wall
 * clock.
 */
#define IRREGULAR 12
#define VERY_IRREGULAR 56
#define MOST_ROUNDING 1000 /* ns */
/* PyTorch counts from the start of a quarter year, so a trace that begins near 0 was moved. */
#define NEAR_ZERO ((int64_t)10 * 1000 * 1000 * 1000)

/* A member with events, and what repeats it. */
struct suspect {
    const struct run_member *member;
    struct input_file *file;
    bool is_merged; /* its file has other suspects */
    int64_t fingerprint;
    const struct suspect *within; /* one that has all its events and more; or NULL */
};

struct inquiry {
    gtl_run *run;
    struct suspect *suspects; /* by file */
    struct suspect **sorted;
    size_t count;
};

static bool have_wall_clocks(const struct run_member *a, const struct run_member *b)
{
    return has_wall_clock(a) && has_wall_clock(b);
}

/* What to add to the times of `b` to put them on the clock of `a`. */
static int64_t clock_offset(const struct run_member *a, const struct run_member *b)
{
    /* A trace that is cut short may have lost its origin, which comes last. */
    return have_wall_clocks(a, b) ? b->origin - a->origin : 0;
}

static int irregularity(const struct run_member *member)
{
    return member->gpus ? __builtin_popcountll((uint64_t)member->durations) : 0;
}

/* A script that drops a trace's header, or moves its times, may take its wall clock. */
static bool one_lost_its_clock(const struct run_member *a, const struct run_member *b)
{
    return has_wall_clock(a) != has_wall_clock(b) &&
           min_i64(irregularity(a), irregularity(b)) >= IRREGULAR;
}

/* For members with one fingerprint. Scripts that move times round them, so `timing` may differ. */
static bool is_moved_copy(const struct run_member *a, const struct run_member *b, bool is_merger)
{
    if (a->first == UNKNOWN || b->first == UNKNOWN || irregularity(a) < IRREGULAR ||
        llabs((a->last - a->first) - (b->last - b->first)) > MOST_ROUNDING)
        return false;
    return is_merger || one_lost_its_clock(a, b) ||
           (a->origin == b->origin && (a->first < NEAR_ZERO) != (b->first < NEAR_ZERO) &&
            a->first_id == b->first_id && irregularity(a) >= VERY_IRREGULAR);
}

static bool are_same(const struct suspect *a, const struct suspect *b)
{
    const struct run_member *ours = a->member;
    const struct run_member *theirs = b->member;
    /* Mergers renumber pids or ranks, and keep the origin of only one of their sources. */
    bool is_merger = a->is_merged != b->is_merged;
    bool is_same_process =
        is_merger ? may_be_same(ours->rank, theirs->rank) || ours->pid == theirs->pid
                  : may_be_same(ours->rank, theirs->rank) && may_be_same(ours->pid, theirs->pid) &&
                        may_share_host(ours, theirs);
    bool has_export = a->file->is_export || b->file->is_export;
    bool is_same_time = ours->first == theirs->first + clock_offset(ours, theirs) ||
                        (is_merger && ours->first == theirs->first) ||
                        (!have_wall_clocks(ours, theirs) && has_export);
    /* An export keeps the wall clock of each source. */
    return a->file != b->file && is_same_process && may_be_same(ours->device, theirs->device) &&
           ((is_same_time && ours->timing == theirs->timing) ||
            is_moved_copy(ours, theirs, is_merger && !has_export));
}

/* These count the operations of two processes during the time that both have some. */
struct overlap {
    int64_t shared, only_in_one;
};

/* Processes are numbered as a reader meets them, which depends on the parts that it loads. */
static uint32_t process_of(const struct profile *profile, const struct run_member *member)
{
    for (size_t i = items_below(profile->ops.items, profile->ops.count, start, member->first);
         i < profile->ops.count; i++) {
        const struct process *process = &profile->processes.items[profile->ops.items[i].process];
        if (may_be_same(process->pid, member->pid) && process->rank == member->rank)
            return profile->ops.items[i].process;
    }
    return NO_INDEX;
}

static bool has_op(const struct profile *profile, uint32_t process, int64_t start, int64_t end)
{
    for (size_t i = items_below(profile->ops.items, profile->ops.count, start, start);
         i < profile->ops.count && profile->ops.items[i].start == start; i++)
        if (profile->ops.items[i].end == end && profile->ops.items[i].process == process)
            return true;
    return false;
}

static struct overlap count_overlap(const struct profile *small, const struct run_member *of_small,
                                    const struct profile *large, const struct run_member *of_large)
{
    struct overlap overlap = {0};
    int64_t offset = clock_offset(of_large, of_small);
    uint32_t ours = process_of(small, of_small);
    uint32_t theirs = process_of(large, of_large);
    for (const struct gpu_op *op = small->ops.items; op < small->ops.items + small->ops.count;
         op++) {
        if (op->process != ours || op->start + offset < of_large->first ||
            op->end + offset > of_large->last)
            continue;
        bool is_shared = has_op(large, theirs, op->start + offset, op->end + offset);
        overlap.shared += is_shared;
        overlap.only_in_one += !is_shared;
    }
    return overlap;
}

static gtl_error *refuse_overlap(const struct input_file *a, const struct input_file *b)
{
    return error_failed("%s and %s share some of their GPU work, which would count twice; leave "
                        "one of them out",
                        a->name, b->name);
}

/* A file's operations, which are read again only if they are needed. */
struct rereading {
    struct suspect *suspect;
    struct profile profile;
    bool is_read;
};

static gtl_error *read_again(gtl_run *run, struct rereading *file)
{
    bool was_read = file->is_read;
    file->is_read = true;
    return was_read ? NULL : read_apart(run, file->suspect->file, PART_OPS, &file->profile);
}

static gtl_error *judge_overlap(const struct rereading *small, const struct rereading *large)
{
    struct overlap overlap = count_overlap(&small->profile, small->suspect->member, &large->profile,
                                           large->suspect->member);
    if (overlap.shared == small->suspect->member->events)
        small->suspect->within = large->suspect;
    else if (overlap.shared >= FEWEST_SHARED && !overlap.only_in_one)
        return refuse_overlap(small->suspect->file, large->suspect->file);
    return NULL;
}

/*
 * Compares two members that may be one process, where `later` begins during `earlier`. Pods give
 * all ranks one pid, so most such pairs are told apart without reading either file.
 */
static gtl_error *compare_ops(gtl_run *run, struct rereading *earlier, struct suspect *later)
{
    const struct run_member *ours = earlier->suspect->member;
    const struct run_member *theirs = later->member;
    int64_t start = theirs->first + clock_offset(ours, theirs);
    if (ours->events == theirs->events) {
        if (start == ours->first && ours->timing == theirs->timing)
            later->fingerprint = earlier->suspect->fingerprint;
        /* Equally long parts of one trace would begin at different times and launches. */
        if (start == ours->first ||
            (ours->first_id != UNKNOWN && ours->first_id == theirs->first_id &&
             ours->last_id == theirs->last_id))
            return NULL;
    }
    TRY(read_again(run, earlier));
    const struct profile *profile = &earlier->profile;
    size_t at = items_below(profile->ops.items, profile->ops.count, start, start);
    if (at == profile->ops.count || profile->ops.items[at].start != start)
        return NULL;
    struct rereading other = {.suspect = later};
    gtl_error *error = read_again(run, &other);
    if (!error)
        error = theirs->events > ours->events ? judge_overlap(earlier, &other)
                                              : judge_overlap(&other, earlier);
    profile_free(&other.profile);
    return error;
}

static bool may_share_events(const struct suspect *a, const struct suspect *b)
{
    const struct run_member *ours = a->member;
    const struct run_member *theirs = b->member;
    /* Clocks that start at zero overlap by chance, so they count only if a wall clock was lost. */
    return a->file != b->file && a->fingerprint != b->fingerprint && !a->within && !b->within &&
           ours->first != UNKNOWN && theirs->first != UNKNOWN &&
           may_be_same(ours->rank, theirs->rank) && may_share_host(ours, theirs) &&
           (have_wall_clocks(ours, theirs) || one_lost_its_clock(ours, theirs) ||
            (ours->events < theirs->events ? ours : theirs)->is_lossy ||
            (!theirs->gpus && theirs->is_lossy));
}

/* A trace that is cut early has lost all its GPU work, which comes last. */
static bool is_early_cut_of(const struct run_member *part, const struct run_member *whole)
{
    int64_t offset = clock_offset(whole, part);
    return !part->gpus && part->is_lossy && !part->recording && !whole->recording &&
           (whole->gpus || whole->events > part->events) &&
           part->last + offset > whole->file_start && part->first + offset < whole->last;
}

/* With `is_in_order`, the others begin later and later. */
static gtl_error *compare_with_others(gtl_run *run, struct rereading *file, struct suspect **others,
                                      size_t count, bool is_in_order)
{
    const struct run_member *ours = file->suspect->member;
    for (size_t i = 0; i < count; i++) {
        const struct run_member *theirs = others[i]->member;
        if (is_in_order && (!have_wall_clocks(ours, theirs) ||
                            theirs->first + clock_offset(ours, theirs) >= ours->last))
            break;
        if (!may_share_events(file->suspect, others[i]))
            continue;
        int64_t start = theirs->first + clock_offset(ours, theirs);
        if (is_early_cut_of(theirs, ours))
            others[i]->within = file->suspect;
        else if (ours->gpus && theirs->gpus && start >= ours->first && start < ours->last)
            TRY(compare_ops(run, file, others[i]));
    }
    return NULL;
}

static bool process_before(const void *a, const void *b, const void *context)
{
    const struct run_member *left = (*(struct suspect *const *)a)->member;
    const struct run_member *right = (*(struct suspect *const *)b)->member;
    (void)context;
    if (left->pid != right->pid)
        return left->pid < right->pid;
    if (left->origin + left->first != right->origin + right->first)
        return left->origin + left->first < right->origin + right->first;
    return left->events > right->events;
}

/* Compares the members that have the same pid at the same time. */
static gtl_error *find_parts(struct inquiry *inquiry)
{
    struct suspect **sorted = inquiry->sorted;
    CHECK_ALLOC(sort_items(sorted, inquiry->count, sizeof *sorted, process_before, NULL));
    for (size_t first = 0, end = 0; first < inquiry->count; first = end) {
        const struct run_member *lead = sorted[first]->member;
        bool is_in_order = true; /* none can have lost its clock */
        for (; end < inquiry->count && sorted[end]->member->pid == lead->pid; end++)
            is_in_order &= !sorted[end]->member->is_lossy &&
                           has_wall_clock(sorted[end]->member) == has_wall_clock(lead);
        for (size_t i = first; lead->pid != UNKNOWN && i < end; i++) {
            struct rereading file = {.suspect = sorted[i]};
            size_t from = is_in_order ? i + 1 : first;
            gtl_error *error =
                compare_with_others(inquiry->run, &file, sorted + from, end - from, is_in_order);
            profile_free(&file.profile);
            TRY(error);
        }
    }
    return NULL;
}

static bool fingerprint_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return (*(struct suspect *const *)a)->fingerprint < (*(struct suspect *const *)b)->fingerprint;
}

/* A file that is still to be read and has all the suspect's events, or NULL. */
static const struct input_file *find_holder(const struct inquiry *inquiry,
                                            const struct suspect *suspect)
{
    size_t low = 0;
    for (size_t high = inquiry->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (inquiry->sorted[middle]->fingerprint < suspect->fingerprint)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < inquiry->count && inquiry->sorted[low]->fingerprint == suspect->fingerprint; low++)
        if (!inquiry->sorted[low]->file->repeats && are_same(suspect, inquiry->sorted[low]))
            return inquiry->sorted[low]->file;
    if (!suspect->within)
        return NULL;
    const struct input_file *holder = suspect->within->file->repeats
                                          ? find_holder(inquiry, suspect->within)
                                          : suspect->within->file;
    return holder == suspect->file ? NULL : holder;
}

static int count_lost_facts(const struct run_member *member)
{
    return (member->rank == UNKNOWN) + !has_wall_clock(member);
}

/* Of two files with the same events, the one that is further from its source gives way. */
static bool gives_way_before(const void *a, const void *b, const void *context)
{
    const struct suspect *left = a;
    const struct suspect *right = b;
    const struct input_file *ours = left->file;
    const struct input_file *theirs = right->file;
    /* Each row is a flaw of the two files, and the first that differs decides. */
    const int64_t flaws[][2] = {
        {ours->is_export || ours->format->is_derived,
         theirs->is_export || theirs->format->is_derived},
        {left->member->is_lossy, right->member->is_lossy},
        {left->is_merged, right->is_merged},
        {count_lost_facts(left->member), count_lost_facts(right->member)},
        {!ours->is_named, !theirs->is_named},
        /* A copy usually has the longer name. */
        {(int64_t)strlen(ours->path), (int64_t)strlen(theirs->path)},
    };
    (void)context;
    for (size_t i = 0; i < COUNT_OF(flaws); i++)
        if (flaws[i][0] != flaws[i][1])
            return flaws[i][0] > flaws[i][1];
    return ours > theirs; /* the later in the plan */
}

static gtl_error *drop_repeats(struct inquiry *inquiry, bool *has_news)
{
    const struct suspect *end = inquiry->suspects + inquiry->count;
    for (const struct suspect *first = inquiry->suspects, *next; first < end; first = next) {
        const struct input_file *holder = find_holder(inquiry, first);
        for (next = first + 1; next < end && next->file == first->file; next++)
            holder = holder ? find_holder(inquiry, next) : NULL;
        first->file->repeats = holder;
        first->file->repeats_several = holder && holder != find_holder(inquiry, first);
        *has_news |= holder != NULL;
    }
    for (const struct suspect *suspect = inquiry->suspects; suspect < end; suspect++) {
        const struct input_file *holder =
            suspect->file->repeats ? NULL : find_holder(inquiry, suspect);
        if (holder && suspect->member->gpus && !inquiry->run->judges_files)
            return refuse_overlap(suspect->file, holder);
    }
    return NULL;
}

static gtl_error *inquire(struct inquiry *inquiry, const struct reduction *reduction,
                          bool *has_news)
{
    const struct tally *members = &reduction->tallies.items[MEMBERS_TALLY];
    for (size_t i = 0; i < members->count; i++) {
        const struct run_member *member = tally_row(members, i);
        struct suspect *suspect = &inquiry->suspects[inquiry->count];
        *suspect = (struct suspect){
            member, plan_file(&inquiry->run->plan, reduction_text(reduction, member->file)),
            .fingerprint = member->fingerprint};
        if (!member->fingerprint || !suspect->file)
            continue;
        if (inquiry->count++ && suspect[-1].file == suspect->file)
            suspect[-1].is_merged = suspect->is_merged = true;
    }
    CHECK_ALLOC(sort_items(inquiry->suspects, inquiry->count, sizeof *inquiry->suspects,
                           gives_way_before, NULL));
    for (size_t i = 0; i < inquiry->count; i++)
        inquiry->sorted[i] = &inquiry->suspects[i];
    TRY(find_parts(inquiry));
    CHECK_ALLOC(sort_items(inquiry->sorted, inquiry->count, sizeof *inquiry->sorted,
                           fingerprint_before, NULL));
    return drop_repeats(inquiry, has_news);
}

gtl_error *find_repeats(gtl_run *run, const struct reduction *reduction, bool *has_news)
{
    size_t count = reduction->tallies.items[MEMBERS_TALLY].count;
    struct inquiry inquiry = {run, arena_array(&run->arena, struct suspect, count),
                              arena_array(&run->arena, struct suspect *, count), 0};
    CHECK_ALLOC(inquiry.suspects && inquiry.sorted);
    TRY(inquire(&inquiry, reduction, has_news));
    return find_traces_in_recordings(run, reduction, has_news);
}
