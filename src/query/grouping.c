#include "query/grouping.h"

#include <stdlib.h>

#include "base/sort.h"

/* By how much the wall clocks of two hosts may differ. Matching checks the timing more closely. */
#define MOST_CLOCK_SKEW ((int64_t)120 * 1000 * 1000 * 1000)
/* A job does not end and start again within this time. */
#define QUICKEST_RESTART ((int64_t)1000 * 1000 * 1000)
/* A capture is compared only with this many groups on either side, to keep the time linear. */
#define NEAR_GROUPS 32

/* Captures without a rank come last. */
static bool capture_before(const void *a, const void *b, const void *context)
{
    const struct capture *left = a;
    const struct capture *right = b;
    (void)context;
    if (left->lead->rank != right->lead->rank)
        return (uint64_t)left->lead->rank < (uint64_t)right->lead->rank;
    return left->first < right->first;
}

/* How long after one ended the other began; negative if they overlap. */
static int64_t time_between(const struct capture *a, const struct capture *b)
{
    return max_i64(a->first, b->first) - min_i64(a->last, b->last);
}

static bool communicates(const struct capture *capture)
{
    return capture->lead->comm_kernels;
}

/*
 * Collectives end on all ranks together, so ranks that have equally many take equally long from the
 * first to the last. This tells whether those times agree to one part in `parts`; without equal
 * counts it gives `otherwise`.
 */
static bool keep_pace(const struct run_member *a, const struct run_member *b, int64_t parts,
                      bool otherwise)
{
    enum { JITTER = 100000 };
    if (a->comm_kernels < 2 || a->comm_kernels != b->comm_kernels)
        return otherwise;
    int64_t ours = a->last_comm_end - a->first_comm_end;
    return llabs(ours - (b->last_comm_end - b->first_comm_end)) <= ours / parts + JITTER;
}

static bool may_keep_pace(const struct run_member *a, const struct run_member *b)
{
    return keep_pace(a, b, 50, true);
}

static bool surely_keep_pace(const struct run_member *a, const struct run_member *b)
{
    return keep_pace(a, b, 10000, false);
}

static struct key key_of(const struct run_member *member, uint32_t group)
{
    if (member->rank != UNKNOWN)
        return (struct key){KEY_RANK_IN_GROUP, group, member->rank, 0};
    return (struct key){KEY_PROCESS_IN_GROUP, group, member->pid ^ member->host, member->device};
}

/* Whether the group has one of the capture's ranks or processes already. */
static bool clashes(const struct grouping *grouping, const struct capture *capture, uint32_t group)
{
    for (uint32_t i = capture->first_member; i != NO_INDEX; i = grouping->next_member[i]) {
        struct key key = key_of(member_at(grouping, i), group);
        if (member_at(grouping, i)->events && pool_find_value(&grouping->keys, &key))
            return true;
    }
    return grouping->captures[group].lead->file == capture->lead->file;
}

static gtl_error *join(struct grouping *grouping, struct capture *capture, uint32_t group)
{
    struct capture *founder = &grouping->captures[group];
    const struct capture *latest = founder->latest;
    if (!latest || (communicates(capture) == communicates(latest) ? capture->last > latest->last
                                                                  : communicates(capture)))
        founder->latest = capture;
    founder->group_processes += capture->processes;
    capture->group = group;
    for (uint32_t i = capture->first_member; i != NO_INDEX; i = grouping->next_member[i]) {
        struct key key = key_of(member_at(grouping, i), group);
        CHECK_ALLOC(!member_at(grouping, i)->events || pool_add_value(&grouping->keys, &key));
    }
    return NULL;
}

/* How many groups began no later than `time`. */
static size_t groups_until(const struct grouping *grouping, int64_t time)
{
    size_t low = 0;
    for (size_t high = grouping->group_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (grouping->captures[grouping->groups[middle]].first <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static gtl_error *found_group(struct grouping *grouping, uint32_t founder)
{
    size_t place = groups_until(grouping, grouping->captures[founder].first);
    memmove(grouping->groups + place + 1, grouping->groups + place,
            (grouping->group_count++ - place) * sizeof *grouping->groups);
    grouping->groups[place] = founder;
    return join(grouping, &grouping->captures[founder], founder);
}

/* How badly a capture fits a group. The first difference decides. */
struct misfit {
    bool has_other_steps, is_apart;
    int64_t distance, places_apart;
};

static bool fits_better(const struct misfit *a, const struct misfit *b)
{
    if (a->has_other_steps != b->has_other_steps)
        return b->has_other_steps;
    if (a->is_apart != b->is_apart)
        return b->is_apart;
    return a->distance != b->distance ? a->distance < b->distance
                                      : a->places_apart < b->places_apart;
}

/* The longest time that may lie between two ranks of one window, by their wall clocks. */
static int64_t longest_pause(const struct capture *a, const struct capture *b)
{
    if (name_same_host(a->lead, b->lead))
        return communicates(a) && communicates(b) ? 0 : QUICKEST_RESTART;
    return may_keep_pace(a->lead, b->lead) ? MOST_CLOCK_SKEW : USUAL_CLOCK_SKEW;
}

/* False if the two cannot be ranks of one window. */
static bool fits_by_rank(const struct capture *a, const struct capture *b, struct misfit *misfit)
{
    const struct run_member *ours = a->lead;
    const struct run_member *theirs = b->lead;
    bool is_timed = a->first != UNKNOWN && b->first != UNKNOWN;
    bool has_one_clock = has_wall_clock(ours) && has_wall_clock(theirs);
    *misfit = (struct misfit){
        .has_other_steps =
            ours->first_step != UNKNOWN && theirs->first_step != UNKNOWN &&
            (ours->first_step > theirs->last_step || theirs->first_step > ours->last_step),
        .is_apart = !is_timed || time_between(a, b) > 0,
        .places_apart = llabs((int64_t)a->place - b->place),
    };
    /* Clocks that count from each host's boot say nothing, unless they happen to agree. */
    if (has_one_clock || !misfit->is_apart)
        misfit->distance = llabs(a->first - b->first) / 2 + llabs(a->last - b->last) / 2;
    return may_be_same(ours->world_size, theirs->world_size) &&
           !(misfit->is_apart && misfit->has_other_steps) &&
           !(has_one_clock &&
             max_i64(a->began, b->began) - min_i64(a->ended, b->ended) > longest_pause(a, b));
}

/* Whether two captures without a rank can be of one window. */
static bool ran_together(const struct capture *a, const struct capture *b)
{
    if (a->lead->has_boot_clock && b->lead->has_boot_clock && may_share_host(a->lead, b->lead))
        return time_between(a, b) < 0;
    /* Without a wall clock, overlap may be chance. A lone GPU's collectives show a peer. */
    if (!has_wall_clock(a->lead) || !has_wall_clock(b->lead))
        return time_between(a, b) < 0 && communicates(a) && communicates(b) && a->gpus == 1 &&
               b->gpus == 1;
    return time_between(a, b) < 0 ||
           (time_between(a, b) <= USUAL_CLOCK_SKEW && !may_share_host(a->lead, b->lead) &&
            surely_keep_pace(a->lead, b->lead));
}

/* False if the capture cannot join the group. */
static bool fits(const struct grouping *grouping, const struct capture *capture, uint32_t group,
                 struct misfit *misfit)
{
    const struct capture *founder = &grouping->captures[group];
    const struct capture *other = founder->latest;
    if (capture->lead->rank != UNKNOWN)
        return fits_by_rank(capture, founder, misfit) && !clashes(grouping, capture, group);
    if (capture->first == UNKNOWN || other->first == UNKNOWN || capture->lead->recording ||
        other->lead->recording || founder->lead->file == capture->lead->file ||
        !ran_together(capture, other))
        return false;
    bool may_be_peers =
        communicates(capture) && communicates(other) && may_keep_pace(capture->lead, other->lead);
    *misfit = (struct misfit){.is_apart = time_between(capture, other) > 0,
                              .distance = llabs(capture->last - other->last)};
    if (founder->lead->rank != UNKNOWN)
        return may_be_peers &&
               founder->group_processes + capture->processes <= founder->lead->world_size;
    /* Pods give all ranks the same pid and GPU. */
    return (may_be_peers && has_wall_clock(capture->lead) &&
            !name_same_host(capture->lead, other->lead)) ||
           !clashes(grouping, capture, group);
}

/* A capture's request to join a group. */
struct offer {
    struct misfit misfit;
    struct capture *capture; /* or NULL */
    size_t place;            /* in `groups` */
};

/* Looks among the groups that are near in time, and near in order for clocks that say nothing. */
static struct offer best_offer(const struct grouping *grouping, struct capture *capture)
{
    struct offer best = {0};
    const size_t middles[] = {groups_until(grouping, capture->first), capture->place};
    for (size_t k = 0; k < COUNT_OF(middles); k++)
        for (size_t i = middles[k] - min_size(middles[k], NEAR_GROUPS);
             i < min_size(middles[k] + NEAR_GROUPS, grouping->group_count); i++) {
            struct offer offer = {.capture = capture, .place = i};
            if (fits(grouping, capture, grouping->groups[i], &offer.misfit) &&
                (!best.capture || fits_better(&offer.misfit, &best.misfit)))
                best = offer;
        }
    return best;
}

/*
 * Whether a rank has a capture for each group, and they pair up in order. A skewed clock moves them
 * all alike, which is a better sign than that one of them lies near a neighbouring group.
 */
static bool follow_in_order(const struct grouping *grouping, const struct capture *captures,
                            size_t count)
{
    int64_t least_skew = INT64_MAX;
    int64_t most_skew = INT64_MIN;
    int64_t nearest_other = INT64_MAX;
    if (count != grouping->group_count)
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct capture *founder = &grouping->captures[grouping->groups[i]];
        struct misfit misfit;
        if (captures[i].first == UNKNOWN || founder->first == UNKNOWN ||
            !fits(grouping, &captures[i], grouping->groups[i], &misfit) || misfit.has_other_steps)
            return false;
        least_skew = min_i64(least_skew, captures[i].last - founder->last);
        most_skew = max_i64(most_skew, captures[i].last - founder->last);
        if (i)
            nearest_other = min_i64(nearest_other, llabs(captures[i - 1].last - founder->last));
        if (i + 1 < count)
            nearest_other = min_i64(nearest_other, llabs(captures[i + 1].last - founder->last));
    }
    return (int128)most_skew - least_skew < nearest_other;
}

/* Each capture asks the group that it fits best. A group takes the best, and the rest ask again. */
static gtl_error *join_best_groups(struct grouping *grouping, struct capture *captures,
                                   size_t count, struct offer *offers)
{
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (struct capture *capture = captures; capture < captures + count; capture++) {
            struct offer offer =
                capture->group == NO_INDEX ? best_offer(grouping, capture) : (struct offer){0};
            struct offer *rival = &offers[offer.place];
            if (offer.capture && (!rival->capture || fits_better(&offer.misfit, &rival->misfit)))
                *rival = offer;
        }
        for (size_t i = 0; i < grouping->group_count; offers[i++].capture = NULL) {
            has_grown |= offers[i].capture != NULL;
            if (offers[i].capture)
                TRY(join(grouping, offers[i].capture, grouping->groups[i]));
        }
    }
    return NULL;
}

/* Goes rank by rank. Captures that fit nowhere found groups of their own. */
static gtl_error *group_by_rank(struct grouping *grouping, size_t count)
{
    struct capture *captures = grouping->captures;
    struct offer *offers = arena_array(grouping->arena, struct offer, count);
    CHECK_ALLOC(offers);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && captures[end].lead->rank == captures[first].lead->rank; end++)
            captures[end].group = NO_INDEX, captures[end].place = end - first;
        bool is_in_order = follow_in_order(grouping, captures + first, end - first);
        for (uint32_t i = first; is_in_order && i < end; i++)
            TRY(join(grouping, &captures[i], grouping->groups[i - first]));
        TRY(join_best_groups(grouping, captures + first, end - first, offers));
        for (uint32_t i = first; i < end; i++)
            if (captures[i].group == NO_INDEX)
                TRY(found_group(grouping, i));
    }
    return NULL;
}

static gtl_error *group_by_time(struct grouping *grouping, uint32_t first)
{
    for (uint32_t i = first; i < grouping->count; i++) {
        struct offer offer = best_offer(grouping, &grouping->captures[i]);
        TRY(offer.capture ? join(grouping, offer.capture, grouping->groups[offer.place])
                          : found_group(grouping, i));
    }
    return NULL;
}

gtl_error *group_captures(struct grouping *grouping)
{
    CHECK_ALLOC(sort_items(grouping->captures, grouping->count, sizeof *grouping->captures,
                           capture_before, NULL));
    uint32_t ranked = 0;
    while (ranked < grouping->count && grouping->captures[ranked].lead->rank != UNKNOWN)
        ranked++;
    TRY(group_by_rank(grouping, ranked));
    return group_by_time(grouping, ranked);
}
