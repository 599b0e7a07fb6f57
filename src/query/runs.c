#include "query/runs.h"

#include <stdlib.h>

#include "base/sort.h"

/* By how much the wall clocks of two hosts may differ. Matching checks the timing more closely. */
#define MOST_CLOCK_SKEW ((int64_t)120 * 1000 * 1000 * 1000)

/* The members that are known to be together: one file's, one recording's or one exported window's.
 */
struct capture {
    const struct run_member *lead; /* the member with events that has the lowest rank */
    int64_t first, last;           /* run times; UNKNOWN without a timeline */
    int64_t processes, gpus;
    uint32_t first_member; /* `next_member` links the rest */
    uint32_t group;        /* the capture that founded its window */
    uint32_t place;        /* among the captures with its lead's rank, in order of time */
};

struct grouping {
    const struct tally *members;
    struct arena *arena;
    struct capture *captures;
    size_t count;
    uint32_t *next_member;
    struct pool keys; /* see struct key */
};

/* One pool holds several kinds of fact, and most are about a group. */
struct key {
    int64_t kind, first, second, third;
};

enum { KEY_CAPTURE, KEY_RANK_IN_GROUP, KEY_PROCESS_IN_GROUP };

static const struct run_member *member_at(const struct grouping *grouping, uint32_t index)
{
    return tally_row(grouping->members, index);
}

static void add_to_capture(struct capture *capture, const struct run_member *member)
{
    if (!capture->lead || (uint64_t)member->rank < (uint64_t)capture->lead->rank ||
        (member->rank == capture->lead->rank && member->events > capture->lead->events))
        capture->lead = member;
    capture->processes++;
    capture->gpus += member->gpus;
    if (member->first == UNKNOWN)
        return;
    fold_cell(FOLD_MIN, &capture->first, member->origin + member->first);
    fold_cell(FOLD_MAX, &capture->last, member->origin + member->last);
}

/* GPU work counts for more than other events. Only the members with the best make windows. */
static int64_t content_of(const struct run_member *member)
{
    return (member->gpus > 0) + (member->events > 0);
}

static gtl_error *list_captures(struct grouping *grouping, const bool *is_left_out)
{
    int64_t best = 0;
    for (uint32_t i = 0; i < grouping->members->count; i++)
        if (!is_left_out[member_at(grouping, i)->file])
            best = max_i64(best, content_of(member_at(grouping, i)));
    for (uint32_t i = 0; i < grouping->members->count; i++) {
        const struct run_member *member = member_at(grouping, i);
        if (is_left_out[member->file])
            continue;
        struct key key = {KEY_CAPTURE, member->recording, member->recording ? 0 : member->file,
                          member->stated_window};
        size_t id = pool_add_value(&grouping->keys, &key);
        CHECK_ALLOC(id);
        struct capture *capture = &grouping->captures[id - 1];
        if (id > grouping->count)
            *capture = (struct capture){NULL, UNKNOWN, UNKNOWN, .first_member = NO_INDEX};
        grouping->count = grouping->keys.entries.count;
        grouping->next_member[i] = capture->first_member;
        capture->first_member = i;
        if (content_of(member) == best)
            add_to_capture(capture, member);
    }
    size_t kept = 0;
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->captures[i].lead)
            grouping->captures[kept++] = grouping->captures[i];
    grouping->count = kept;
    return NULL;
}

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
    capture->group = group;
    for (uint32_t i = capture->first_member; i != NO_INDEX; i = grouping->next_member[i]) {
        struct key key = key_of(member_at(grouping, i), group);
        CHECK_ALLOC(!member_at(grouping, i)->events || pool_add_value(&grouping->keys, &key));
    }
    return NULL;
}

/* How badly a capture fits a group. The first difference decides. */
struct misfit {
    int64_t has_other_steps, is_apart, distance, places_apart;
};

static bool fits_better(const struct misfit *a, const struct misfit *b)
{
    const int64_t *left = (const int64_t *)a;
    const int64_t *right = (const int64_t *)b;
    size_t i = 0;
    while (i + 1 < sizeof *a / sizeof *left && left[i] == right[i])
        i++;
    return left[i] < right[i];
}

/* False if the two cannot be ranks of one window. */
static bool measure_misfit(const struct capture *a, const struct capture *b, struct misfit *misfit)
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
    int64_t skew = ours->host && ours->host == theirs->host ? 0 : MOST_CLOCK_SKEW;
    return may_be_same(ours->world_size, theirs->world_size) &&
           !(misfit->is_apart && misfit->has_other_steps) &&
           !(has_one_clock && time_between(a, b) > skew);
}

/* The best offer that a group has had from the captures of one rank. */
struct offer {
    struct misfit misfit;
    struct capture *capture; /* or NULL */
};

static void make_offer(const struct grouping *grouping, struct capture *capture,
                       const uint32_t *groups, size_t group_count, struct offer *offers)
{
    struct offer best = {0};
    size_t chosen = 0;
    for (size_t i = 0; i < group_count; i++) {
        struct offer offer = {.capture = capture};
        if (measure_misfit(capture, &grouping->captures[groups[i]], &offer.misfit) &&
            (!best.capture || fits_better(&offer.misfit, &best.misfit)) &&
            !clashes(grouping, capture, groups[i]))
            best = offer, chosen = i;
    }
    if (best.capture &&
        (!offers[chosen].capture || fits_better(&best.misfit, &offers[chosen].misfit)))
        offers[chosen] = best;
}

/*
 * Rank by rank, each capture asks to join the group that it fits best. A group takes the best that
 * asks, the others ask again, and those that fit nowhere found groups of their own.
 */
static gtl_error *group_by_rank(struct grouping *grouping, size_t count)
{
    struct capture *captures = grouping->captures;
    uint32_t *groups = arena_array(grouping->arena, uint32_t, count);
    struct offer *offers = arena_array(grouping->arena, struct offer, count);
    size_t group_count = 0;
    CHECK_ALLOC(groups && offers);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && captures[end].lead->rank == captures[first].lead->rank; end++)
            captures[end].group = NO_INDEX, captures[end].place = end - first;
        for (bool has_grown = true; has_grown;) {
            has_grown = false;
            for (uint32_t i = first; i < end; i++)
                if (captures[i].group == NO_INDEX)
                    make_offer(grouping, &captures[i], groups, group_count, offers);
            for (size_t i = 0; i < group_count; offers[i++].capture = NULL) {
                has_grown |= offers[i].capture != NULL;
                if (offers[i].capture)
                    TRY(join(grouping, offers[i].capture, groups[i]));
            }
        }
        for (uint32_t i = first; i < end; i++)
            if (captures[i].group == NO_INDEX)
                TRY(join(grouping, &captures[i], groups[group_count++] = i));
    }
    return NULL;
}

/* Without a wall clock, overlap may be chance, so each must also talk to a GPU that it lacks. */
static bool ran_together(const struct capture *a, const struct capture *b)
{
    if (a->first == UNKNOWN || b->first == UNKNOWN || time_between(a, b) >= 0 ||
        a->lead->recording || b->lead->recording)
        return false;
    return has_wall_clock(a->lead) ||
           (a->lead->communicates && b->lead->communicates && a->gpus == 1 && b->gpus == 1);
}

static gtl_error *group_by_time(struct grouping *grouping, uint32_t first)
{
    for (uint32_t i = first; i < grouping->count; i++) {
        struct capture *capture = &grouping->captures[i];
        bool joins = i > first && ran_together(capture - 1, capture) &&
                     !clashes(grouping, capture, capture[-1].group);
        TRY(join(grouping, capture, joins ? capture[-1].group : i));
    }
    return NULL;
}

/*
 * Whether `later` is the same process, profiled again. Containers give every run the same pid, so
 * its step numbers or correlation ids must have gone on from where they were. Without ids, the name
 * of its host must do.
 */
static bool continues(const struct run_member *earlier, const struct run_member *later)
{
    if (earlier->stated_run || later->stated_run)
        return earlier->file == later->file && earlier->stated_run == later->stated_run;
    if (earlier->pid == UNKNOWN || !may_share_host(earlier, later) || later->recording)
        return false;
    if (earlier->recording ||
        (earlier->last_step != UNKNOWN && later->first_step > earlier->last_step))
        return true;
    return earlier->last_id != UNKNOWN ? later->first_id > earlier->last_id
                                       : earlier->host && later->host;
}

/* What is known of the last window in which a process was seen. */
struct sighting {
    const struct run_member *member;
    struct window *window;
};

static gtl_error *number_windows(struct grouping *grouping, const uint32_t *by_time,
                                 struct runs *runs)
{
    struct sighting *sightings = arena_array(grouping->arena, struct sighting, grouping->count);
    int64_t *windows_of_run = arena_array(grouping->arena, int64_t, grouping->count + 1);
    CHECK_ALLOC(sightings && windows_of_run);
    pool_free(&grouping->keys);
    for (size_t i = 0; i < grouping->count; i++) {
        const struct capture *capture = &grouping->captures[by_time[i]];
        const struct run_member *lead = capture->lead;
        struct window *window = &runs->windows[runs->window_of_member[capture->first_member]];
        int64_t key[] = {lead->stated_run ? lead->file : lead->pid,
                         lead->stated_run ? -lead->stated_run : lead->rank};
        size_t id = pool_add_value(&grouping->keys, &key);
        CHECK_ALLOC(id);
        struct sighting *earlier = &sightings[id - 1];
        if (!window->run) {
            bool goes_on = earlier->member && continues(earlier->member, lead);
            window->run = goes_on ? earlier->window->run : (int64_t)++runs->run_count;
            window->number = ++windows_of_run[window->run];
        }
        *earlier = (struct sighting){lead, window};
    }
    return NULL;
}

static bool began_before(const void *a, const void *b, const void *context)
{
    const struct capture *captures = context;
    return captures[*(const uint32_t *)a].first < captures[*(const uint32_t *)b].first;
}

static gtl_error *make_windows(struct grouping *grouping, struct runs *runs)
{
    uint32_t *by_time = arena_array(grouping->arena, uint32_t, grouping->count);
    uint32_t *of_group = arena_array(grouping->arena, uint32_t, grouping->count); /* plus one */
    runs->windows = arena_array(grouping->arena, struct window, grouping->count);
    CHECK_ALLOC(by_time && of_group && runs->windows);
    for (uint32_t i = 0; i < grouping->count; i++)
        by_time[i] = i;
    CHECK_ALLOC(
        sort_items(by_time, grouping->count, sizeof *by_time, began_before, grouping->captures));
    for (size_t i = 0; i < grouping->count; i++) {
        const struct capture *capture = &grouping->captures[by_time[i]];
        if (!of_group[capture->group]) {
            runs->windows[runs->window_count].world_size = UNKNOWN;
            of_group[capture->group] = (uint32_t)++runs->window_count;
        }
        struct window *window = &runs->windows[of_group[capture->group] - 1];
        window->gpus += capture->gpus;
        window->processes += capture->processes;
        window->world_size = max_i64(window->world_size, capture->lead->world_size);
        for (uint32_t k = capture->first_member; k != NO_INDEX; k = grouping->next_member[k])
            runs->window_of_member[k] = of_group[capture->group] - 1;
    }
    return number_windows(grouping, by_time, runs);
}

struct rank_in_window {
    int64_t window, rank;
};

static gtl_error *list_ranks(struct runs *runs, struct arena *arena)
{
    size_t count = 0;
    struct rank_in_window *all = arena_array(arena, struct rank_in_window, runs->members->count);
    int64_t *ranks = arena_array(arena, int64_t, runs->members->count);
    CHECK_ALLOC(all && ranks);
    for (size_t i = 0; i < runs->members->count; i++) {
        const struct run_member *member = tally_row(runs->members, i);
        if (runs->window_of_member[i] != NO_INDEX && member->rank != UNKNOWN)
            all[count++] = (struct rank_in_window){runs->window_of_member[i], member->rank};
    }
    CHECK_ALLOC(sort_by_member(all, count, rank) && sort_by_member(all, count, window));
    for (size_t i = 0; i < count; i++) {
        struct window *window = &runs->windows[all[i].window];
        if (!window->ranks) {
            window->ranks = ranks;
            window->missing_ranks = max_i64(window->world_size, 0);
        } else if (all[i].rank == all[i - 1].rank) {
            continue;
        }
        *ranks++ = all[i].rank;
        window->rank_count++;
        window->missing_ranks -= all[i].rank < window->world_size;
    }
    return NULL;
}

static gtl_error *group(struct grouping *grouping, const bool *is_left_out, struct runs *runs)
{
    TRY(list_captures(grouping, is_left_out));
    CHECK_ALLOC(sort_items(grouping->captures, grouping->count, sizeof *grouping->captures,
                           capture_before, NULL));
    uint32_t ranked = 0;
    while (ranked < grouping->count && grouping->captures[ranked].lead->rank != UNKNOWN)
        ranked++;
    TRY(group_by_rank(grouping, ranked));
    TRY(group_by_time(grouping, ranked));
    TRY(make_windows(grouping, runs));
    return list_ranks(runs, grouping->arena);
}

gtl_error *group_into_runs(const struct reduction *reduction, const struct tally *members,
                           const bool *is_left_out, struct arena *arena, struct runs *runs)
{
    struct grouping grouping = {members, arena, arena_array(arena, struct capture, members->count),
                                .next_member = arena_array(arena, uint32_t, members->count)};
    *runs = (struct runs){.members = members,
                          .first_member =
                              arena_array(arena, uint32_t, pool_id_limit(&reduction->strings)),
                          .window_of_member = arena_array(arena, uint32_t, members->count)};
    CHECK_ALLOC(grouping.captures && grouping.next_member && runs->first_member &&
                runs->window_of_member);
    for (uint32_t i = (uint32_t)members->count; i--;) {
        runs->first_member[member_at(&grouping, i)->file] = i + 1;
        runs->window_of_member[i] = NO_INDEX;
    }
    gtl_error *error = group(&grouping, is_left_out, runs);
    pool_free(&grouping.keys);
    return error;
}
