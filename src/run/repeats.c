/*
 * This file finds the units whose events are in other units too: copies, cut copies, exports, and
 * merged traces beside their sources. Those are then not read, so that nothing counts twice.
 */
#include "base/sort.h"
#include "run/run.h"

/* Fewer equal operations than this, in two files that both have others, may be chance. */
#define FEWEST_SHARED 8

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
    bool is_same_time =
        ours->first == theirs->first + clock_offset(ours, theirs) ||
        (is_merger && ours->first == theirs->first) ||
        (!have_wall_clocks(ours, theirs) && (a->file->is_export || b->file->is_export));
    return a->file != b->file && is_same_process && is_same_time &&
           may_be_same(ours->device, theirs->device);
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

/* Reads both files again, which is rare: they claim to show one process at one time. */
static gtl_error *compare_events(gtl_run *run, struct suspect *small, const struct suspect *large)
{
    struct profile profiles[2] = {0};
    struct overlap overlap = {0};
    gtl_error *error = read_again(run, small->file, PART_OPS, &profiles[0]);
    if (!error)
        error = read_again(run, large->file, PART_OPS, &profiles[1]);
    if (!error)
        overlap = count_overlap(&profiles[0], small->member, &profiles[1], large->member);
    profile_free(&profiles[0]);
    profile_free(&profiles[1]);
    TRY(error);
    if (overlap.shared == large->member->events)
        small->fingerprint = large->fingerprint;
    else if (overlap.shared == small->member->events)
        small->within = large;
    else if (overlap.shared >= FEWEST_SHARED && !overlap.only_in_one)
        return refuse_overlap(small->file, large->file);
    return NULL;
}

static bool may_be_part_of(const struct run_member *part, const struct run_member *whole)
{
    /* Clocks that start at zero overlap by chance, so only a cut file is trusted to lack its own.
     */
    if (part->pid != whole->pid || !may_be_same(part->rank, whole->rank) ||
        !may_share_host(part, whole) || !(have_wall_clocks(part, whole) || part->is_lossy))
        return false;
    int64_t offset = clock_offset(whole, part);
    return part->last + offset > (part->gpus ? whole->first : whole->file_start) &&
           part->first + offset < whole->last;
}

static bool process_before(const void *a, const void *b, const void *context)
{
    const struct run_member *left = (*(struct suspect *const *)a)->member;
    const struct run_member *right = (*(struct suspect *const *)b)->member;
    (void)context;
    if (left->pid != right->pid)
        return left->pid < right->pid;
    if (!left->gpus != !right->gpus)
        return left->gpus;
    return left->events > right->events;
}

/* Each member is compared with the largest that it may be a part of. */
static gtl_error *find_parts(struct inquiry *inquiry)
{
    struct suspect **sorted = inquiry->sorted;
    CHECK_ALLOC(sort_items(sorted, inquiry->count, sizeof *sorted, process_before, NULL));
    for (size_t i = 0, first = 0; i < inquiry->count; i++) {
        struct suspect *part = sorted[i];
        if (part->member->pid != sorted[first]->member->pid)
            first = i;
        if (part->member->pid == UNKNOWN || part->member->first == UNKNOWN)
            continue;
        for (size_t k = first; k < i; k++) {
            const struct suspect *whole = sorted[k];
            if (whole->file == part->file || whole->member->first == UNKNOWN ||
                !may_be_part_of(part->member, whole->member))
                continue;
            if (whole->fingerprint != part->fingerprint && part->member->gpus)
                TRY(compare_events(inquiry->run, part, whole));
            /* A trace that is cut early has lost all its GPU work, which comes last. */
            else if (whole->fingerprint != part->fingerprint && part->member->is_lossy &&
                     !part->member->recording && !whole->member->recording)
                part->within = whole;
            break;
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

/* Of two files with the same events, the one that is further from its source gives way. */
static bool gives_way_before(const void *a, const void *b, const void *context)
{
    const struct suspect *pair[] = {a, b};
    int64_t flaws[2][7];
    (void)context;
    for (size_t i = 0; i < 2; i++) {
        const struct input_file *file = pair[i]->file;
        memcpy(flaws[i],
               (int64_t[]){file->is_export || file->format->is_derived, pair[i]->member->is_lossy,
                           pair[i]->is_merged,
                           (pair[i]->member->rank == UNKNOWN) + !has_wall_clock(pair[i]->member),
                           !file->is_named, (int64_t)strlen(file->path), file - pair[0]->file},
               sizeof flaws[i]);
    }
    for (size_t k = 0; k < COUNT_OF(flaws[0]); k++)
        if (flaws[0][k] != flaws[1][k])
            return flaws[0][k] > flaws[1][k];
    return false;
}

static gtl_error *drop_repeats(struct inquiry *inquiry, bool *has_news)
{
    const struct suspect *end = inquiry->suspects + inquiry->count;
    for (const struct suspect *first = inquiry->suspects, *next; first < end; first = next) {
        const struct input_file *holder = first->file;
        for (next = first; next < end && next->file == first->file; next++)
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
