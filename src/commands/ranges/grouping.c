/* This file adds up the ranges of one profile by name, or by their place in the tree. */
#include "base/intmap.h"
#include "base/sort.h"
#include "commands/ranges/ranges.h"
#include "measure/range_work.h"
#include "model/faults/faults.h"

/* Depth is limited because overlapping work is measured again at each level of a tree. */
#define DEEPEST_TREE 1000
#define MOST_BATCHES 4
#define SMALLEST_BATCH 65536 /* claims and groups */

#define GROUP_BITS 29
#define GROUP_MASK ((1U << GROUP_BITS) - 1)

/* What a range gives to its group. A tally's limit on cells keeps the groups within the bits. */
struct share {
    /* The group plus one. In a tree, a range that is not selected has its parent's. */
    uint32_t group : GROUP_BITS;
    uint32_t is_counted : 1;
    uint32_t adds_time : 1;
    uint32_t claims_work : 1;
};

/* How far a group's ranges reach on the current thread. The first three are indexes plus one. */
struct progress {
    uint32_t thread;
    uint32_t outer;   /* of the ranges added, the last to end */
    uint32_t process; /* the first without a rank */
    uint32_t claims;  /* how many the group has */
};

/* A range on a forward thread. Same-named ranges within it on autograd threads add no time. */
struct outer_range {
    int64_t group_and_thread;
    int64_t start;
    int64_t end;
};

struct grouping {
    struct view *view;
    struct tally *tallies;
    const struct metrics *metrics;
    enum role role;
    bool is_tree;
    bool cuts_tree; /* stop at DEEPEST_TREE instead of failing */
    bool has_autograd_threads;
    struct arena arena;
    struct share *shares;    /* by range */
    uint32_t *group_of_name; /* plus one; only outside a tree, and for ranges without a domain */
    VEC(struct progress) progress;   /* by group */
    struct intmap counted_processes; /* by group and process, beyond a group's first */
    VEC(struct outer_range) outer;
    VEC(struct member) members; /* only if there are logs */
    struct work_meter meter;
};

static int64_t pair_of(uint32_t group, uint32_t other)
{
    return (int64_t)((uint64_t)group << 32 | other);
}

static struct range_key key_of(const struct grouping *grouping, size_t index)
{
    const struct profile *profile = grouping->view->profile;
    const struct range *range = &profile->ranges.items[index];
    struct range_key key = {range_name(&grouping->view->roles, range), range->domain, 0, 0};
    if (!grouping->is_tree)
        return key;
    if (grouping->shares[index].group)
        key.parent_path =
            key_of_group(&grouping->tallies[RANGE_GROUPS], grouping->shares[index].group - 1U).path;
    uint64_t hash = hash_bytes(profile_slice(profile, range->domain), (uint64_t)key.parent_path);
    key.path = (int64_t)(hash_bytes(profile_slice(profile, (string_id)key.name), hash) | 1);
    return key;
}

static gtl_error *count_process(struct grouping *grouping, uint32_t group, uint32_t thread)
{
    const struct profile *profile = grouping->view->profile;
    const struct tally *groups = &grouping->tallies[RANGE_GROUPS];
    struct range_sums *sums = sums_of(groups, group);
    struct progress *progress = &grouping->progress.items[group];
    uint32_t process = profile->threads.items[thread].process;
    int64_t rank = profile->processes.items[process].rank;
    if (rank >= RANKS_PER_SET) {
        struct rank_set set = {key_of_group(groups, group), rank - rank % RANKS_PER_SET,
                               (int64_t)1 << rank % RANKS_PER_SET};
        CHECK_ALLOC(tally_fold(&grouping->tallies[RANK_SETS], &set));
    } else if (rank >= 0) {
        fold_cell(FOLD_OR, &sums->low_ranks, (int64_t)1 << rank);
    } else if (!progress->process) {
        progress->process = process + 1;
        sums->ranks++;
    } else if (progress->process != process + 1) {
        sums->ranks +=
            intmap_get(&grouping->counted_processes, pair_of(group, process)) == NO_INDEX;
        CHECK_ALLOC(intmap_set(&grouping->counted_processes, pair_of(group, process), 0));
    }
    return NULL;
}

static bool is_inside_outer(const struct grouping *grouping, uint32_t group,
                            const struct range *range)
{
    uint32_t adopter = view_adopter(grouping->view, range->thread);
    if (adopter == NO_INDEX || !grouping->outer.count)
        return false;
    int64_t key = pair_of(group, adopter);
    const struct outer_range *outer = grouping->outer.items;
    size_t first = items_below(outer, grouping->outer.count, group_and_thread, key);
    size_t count = items_below(outer, grouping->outer.count, group_and_thread, key + 1) - first;
    size_t started = items_below(outer + first, count, start, range->start + 1);
    return started && outer[first + started - 1].end >= range->end;
}

static void claim_work(struct grouping *grouping, uint32_t group, size_t index)
{
    struct stretch stretch = grouping->view->ownership.of_range[index];
    grouping->shares[index].claims_work = stretch.first != stretch.end;
    grouping->progress.items[group].claims += stretch.first != stretch.end;
}

/* Adds a range to its group's sums, unless an enclosing range of the group was added. */
static gtl_error *add_to_totals(struct grouping *grouping, uint32_t group, uint32_t index)
{
    const struct view *view = grouping->view;
    const struct range *range = &view->profile->ranges.items[index];
    struct progress *progress = &grouping->progress.items[group];
    if (progress->thread != range->thread + 1) {
        progress->thread = range->thread + 1;
        progress->outer = 0;
        TRY(count_process(grouping, group, range->thread));
    }
    const struct range *outer =
        progress->outer ? &view->profile->ranges.items[progress->outer - 1] : NULL;
    bool ends_later = !outer || range->end > outer->end;
    if (!range->is_task && (!ends_later || is_inside_outer(grouping, group, range)))
        return NULL;
    /* A range that only overhangs adds no time, but it may have launched more work. */
    if (!is_nested_in(view->profile, range, outer)) {
        sums_of(&grouping->tallies[RANGE_GROUPS], group)->total += range->end - range->start;
        grouping->shares[index].adds_time = true;
    }
    progress->outer = ends_later ? index + 1 : progress->outer;
    if (grouping->has_autograd_threads &&
        thread_process(view->profile, range->thread)->forward_thread == range->thread)
        CHECK_ALLOC(vec_push(&grouping->outer, (struct outer_range){pair_of(group, range->thread),
                                                                    range->start, range->end}));

    CHECK_ALLOC(!view->overlay.gpus || vec_push(&grouping->members, (struct member){index, group}));
    claim_work(grouping, group, index);
    return NULL;
}

static gtl_error *find_group(struct grouping *grouping, uint32_t index, uint32_t *group)
{
    const struct range *range = &grouping->view->profile->ranges.items[index];
    struct tally *groups = &grouping->tallies[RANGE_GROUPS];
    uint32_t *known =
        grouping->is_tree || range->domain ? NULL : &grouping->group_of_name[range->name];
    if (known && *known) {
        *group = *known - 1;
        return NULL;
    }
    struct range_key key = key_of(grouping, index);
    const void *row = tally_find(groups, &key);
    CHECK_ALLOC(row && vec_extend_to(&grouping->progress, groups->count));
    *group = (uint32_t)tally_index(groups, row);
    if (known)
        *known = *group + 1;
    return NULL;
}

static gtl_error *add_ranges(struct grouping *grouping, bool of_autograd_threads)
{
    const struct view *view = grouping->view;
    const struct profile *profile = view->profile;
    for (uint32_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (!has_role(&view->roles, range, grouping->role) ||
            profile->threads.items[range->thread].is_autograd != of_autograd_threads)
            continue;
        /* A module's parent may be on a later thread, and then has no group yet. */
        if (grouping->is_tree && view->nests[i].parent != NO_INDEX)
            grouping->shares[i].group = grouping->shares[view->nests[i].parent].group;
        if (!range_passes_selection(view, i))
            continue;
        bool is_too_deep = grouping->is_tree && view->nests[i].depth >= DEEPEST_TREE;
        if (is_too_deep && grouping->cuts_tree)
            continue;
        if (is_too_deep)
            return error_failed(
                "%s: ranges nest deeper than the limit of %s for --tree; are some never ended?",
                profile_string(profile, view->file), readable_count(DEEPEST_TREE).text);
        uint32_t group;
        TRY(find_group(grouping, i, &group));
        /* A range copied from a graph's capture gives only its replays' work. Its own file gives
         * its count and time. */
        bool is_copy = range_is_copy(profile, i);
        grouping->shares[i] = (struct share){(group + 1) & GROUP_MASK, .is_counted = !is_copy};
        if (is_copy)
            claim_work(grouping, group, i);
        else
            TRY(add_to_totals(grouping, group, i));
    }
    return NULL;
}

static bool outer_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct outer_range *)a)->group_and_thread <
           ((const struct outer_range *)b)->group_and_thread;
}

static bool claim_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct claim *)a)->stretch.first < ((const struct claim *)b)->stretch.first;
}

/*
 * Takes from each of a group's claims what an earlier one has, and moves the rest to
 * `claims[*kept]` and on. Claims that meet become one, unless samples are to be averaged over each.
 */
static gtl_error *trim_claims(struct claim *claims, struct stretch own, bool joins, size_t *kept)
{
    CHECK_ALLOC(
        sort_items(claims + own.first, own.end - own.first, sizeof *claims, claim_before, NULL));
    struct claim *last = NULL;
    for (size_t i = own.first; i < own.end; i++) {
        struct claim claim = claims[i];
        if (last && claim.stretch.first < last->stretch.end)
            claim.stretch.first = last->stretch.end;
        if (claim.stretch.first >= claim.stretch.end)
            continue;
        if (joins && last && claim.stretch.first == last->stretch.end)
            last->stretch.end = claim.stretch.end;
        else
            *(last = &claims[(*kept)++]) = claim;
    }
    return NULL;
}

/* Lists the claims of the groups [first, end), and numbers those groups from 0. */
static gtl_error *list_claims(const struct grouping *grouping, uint32_t first, uint32_t end,
                              struct claim *claims, size_t *count, struct arena *arena)
{
    uint32_t *next = arena_array(arena, uint32_t, end - first + 1);
    CHECK_ALLOC(next);
    for (uint32_t i = 0; i < end - first; i++)
        next[i + 1] = next[i] + grouping->progress.items[first + i].claims;
    const struct share *shares = grouping->shares;
    for (size_t i = 0, ranges = grouping->view->profile->ranges.count; i < ranges; i++) {
        uint32_t group = shares[i].group - 1U - first;
        if (group < end - first && shares[i].claims_work)
            claims[next[group]++] = (struct claim){grouping->view->ownership.of_range[i], group};
    }
    *count = 0;
    for (uint32_t i = 0, start = 0; i < end - first; start = next[i++])
        TRY(trim_claims(claims, (struct stretch){start, next[i]},
                        !grouping->meter.sampler.has_samples, count));
    return NULL;
}

static struct range_extras *extras_of(const struct grouping *grouping, size_t group)
{
    struct range_key key = key_of_group(&grouping->tallies[RANGE_GROUPS], group);
    return tally_find(&grouping->tallies[RANGE_EXTRAS], &key);
}

static gtl_error *measure_batch(struct grouping *grouping, uint32_t first, uint32_t end,
                                size_t claim_count, struct arena *arena)
{
    const struct metrics *metrics = grouping->metrics;
    struct claim *claims = arena_array(arena, struct claim, claim_count);
    struct group_work result;
    CHECK_ALLOC(claims);
    TRY(list_claims(grouping, first, end, claims, &claim_count, arena));
    TRY(meter_work(&grouping->meter,
                   (struct work_request){claims, claim_count, end - first, metrics}, arena,
                   &result));
    for (uint32_t i = 0; i < end - first; i++) {
        struct range_sums *sums = sums_of(&grouping->tallies[RANGE_GROUPS], first + i);
        sums->gpu_ops = result.work[i].ops;
        sums->gpu_total = result.work[i].total;
        sums->gpu_busy = result.work[i].busy;
        if (!result.metric_cells || !sums->gpu_ops)
            continue;
        struct range_extras *extras = extras_of(grouping, first + i);
        CHECK_ALLOC(extras);
        memcpy(extras + 1, group_metric_cells(&result, metrics, i),
               metric_cells(metrics) * sizeof(int64_t));
    }
    return NULL;
}

/* Each batch takes a pass over the ranges and launches, and memory for its claims and groups. */
static gtl_error *add_work(struct grouping *grouping)
{
    const struct view *view = grouping->view;
    const struct progress *progress = grouping->progress.items;
    size_t batch = max_size(max_size(view->profile->ranges.count / MOST_BATCHES, SMALLEST_BATCH),
                            view->ownership.launch_count);
    for (uint32_t first = 0, end = 0; first < grouping->progress.count; first = end) {
        size_t claims = 0;
        while (end < grouping->progress.count && end - first < batch &&
               (!claims || claims + progress[end].claims <= batch))
            claims += progress[end++].claims;
        struct arena arena = {0};
        gtl_error *error = claims ? measure_batch(grouping, first, end, claims, &arena) : NULL;
        arena_free(&arena);
        TRY(error);
    }
    return NULL;
}

static gtl_error *add_usage(struct grouping *grouping)
{
    size_t count = grouping->tallies[RANGE_GROUPS].count;
    struct usage *usages;
    TRY(measure_usage(grouping->view, grouping->members.items, grouping->members.count, count,
                      &usages));
    for (size_t group = 0; usages && group < count; group++) {
        struct range_extras *extras = extras_of(grouping, group);
        CHECK_ALLOC(extras);
        extras->usage = usages[group];
    }
    return NULL;
}

static void add_nested_times(void *context, uint32_t range, int64_t self, int64_t operator_time)
{
    const struct grouping *grouping = context;
    struct share share = grouping->shares[range];
    if (!share.is_counted)
        return;
    struct range_sums *sums = sums_of(&grouping->tallies[RANGE_GROUPS], share.group - 1U);
    sums->self += self;
    sums->operator_time += share.adds_time ? operator_time : 0;
}

static gtl_error *add_durations(const struct grouping *grouping)
{
    const struct profile *profile = grouping->view->profile;
    struct distribution *durations = grouping->tallies[RANGE_GROUPS].distributions.items;
    for (size_t i = 0; i < profile->ranges.count; i++)
        if (grouping->shares[i].is_counted)
            CHECK_ALLOC(
                distribution_add(&durations[grouping->shares[i].group - 1],
                                 profile->ranges.items[i].end - profile->ranges.items[i].start));
    return NULL;
}

/* For a low peak of memory, the stages that free theirs again come before those that keep it. */
static gtl_error *fill_groups(struct grouping *grouping)
{
    struct view *view = grouping->view;
    grouping->shares = arena_array(&grouping->arena, struct share, view->profile->ranges.count);
    grouping->group_of_name =
        arena_array(&grouping->arena, uint32_t, pool_id_limit(&view->profile->strings));
    CHECK_ALLOC(grouping->shares && grouping->group_of_name);
    for (size_t i = 0; i < view->profile->threads.count; i++)
        grouping->has_autograd_threads |= view->profile->threads.items[i].is_autograd;
    TRY(add_ranges(grouping, false));
    CHECK_ALLOC(sort_vec(&grouping->outer, outer_before, NULL));
    if (grouping->has_autograd_threads)
        TRY(add_ranges(grouping, true));
    vec_free(&grouping->outer);
    TRY(tally_settle(&grouping->tallies[RANGE_GROUPS]));
    TRY(give_nested_times(view, add_nested_times, grouping));
    TRY(add_usage(grouping));
    gtl_error *error = open_meter(view, grouping->metrics, &grouping->meter);
    if (!error)
        error = add_work(grouping);
    close_meter(&grouping->meter);
    return error ? error : add_durations(grouping);
}

gtl_error *group_ranges(const gtl_query *query, struct view *view, const struct metrics *metrics,
                        struct tally *tallies)
{
    struct grouping grouping = {view,
                                tallies,
                                metrics,
                                role_of_subject(query->subject),
                                query->tables.items->is_tree,
                                .cuts_tree = query_option(query, CUT_TREE)};
    gtl_error *error = fill_groups(&grouping);
    arena_free(&grouping.arena);
    vec_free(&grouping.members);
    vec_free(&grouping.progress);
    vec_free(&grouping.outer);
    intmap_free(&grouping.counted_processes);
    return error;
}
