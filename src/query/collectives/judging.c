/*
 * This file judges who came last to each collective. A collective ends on all ranks at about the
 * same moment, so that is the one with the shortest turn.
 *
 * Starting a profiler can take seconds. The rank that is slowest at it makes its peers wait, and
 * they pass the wait on to their other groups. None of that makes a straggler.
 */
#include <assert.h>

#include "base/sort.h"
#include "query/collectives/matching.h"

/* Participants that meet, directly or through others, form a tree and share its root's clock. */
struct timekeeper {
    uint32_t parent;
    int128 to_parent; /* what to add to its times */
    int128 start;     /* of its trace, or of a later one that has held it up so far */
    int64_t free_at;  /* when its latest collective ended, on its own clock; 0 before the first */
};

struct judging {
    const struct query_results *results;
    struct matching *matching;
    struct timekeeper *clocks; /* by participant */
    int128 *latest_starts;     /* by window: when the last of its traces began */
};

/* Returns the root, and adds the way there to `*time`. */
static uint32_t walk_to_root(const struct judging *judging, uint32_t participant, int128 *time)
{
    for (; judging->clocks[participant].parent != participant;
         participant = judging->clocks[participant].parent)
        *time += judging->clocks[participant].to_parent;
    return participant;
}

static int128 shared_time(const struct judging *judging, uint32_t participant, int128 time)
{
    walk_to_root(judging, participant, &time);
    return time;
}

static void join_clocks(struct judging *judging, const struct meeting *meeting)
{
    for (const struct aligned *rank = meeting->ranks + 1; rank < meeting->ranks + meeting->count;
         rank++) {
        int128 ours = rank->error.offset;
        int128 theirs = 0;
        uint32_t root = walk_to_root(judging, meeting->ranks->series.participant, &ours);
        uint32_t other = walk_to_root(judging, rank->series.participant, &theirs);
        if (other != root)
            judging->clocks[other] = (struct timekeeper){root, .to_parent = ours - theirs};
    }
}

static void find_starts(struct judging *judging)
{
    const struct tally *participants = &judging->results->tallies[PARTICIPANTS];
    for (size_t i = 0; i < judging->results->runs->window_count; i++)
        judging->latest_starts[i] = INT64_MIN;
    for (uint32_t i = 0; i < participants->count; i++) {
        const struct participant *participant = tally_row(participants, i);
        if (!participant->comm)
            continue;
        int128 start = judging->clocks[i].start = shared_time(judging, i, participant->began);
        int128 *latest = &judging->latest_starts[window_index(
            judging->results->runs, participant->file, participant->process)];
        *latest = start > *latest ? start : *latest;
    }
}

/* How long the call had run when the last trace of its window began; 0 if it did not run then. */
static int64_t time_before_window(const struct judging *judging, uint32_t participant,
                                  const struct collective_call *call)
{
    int128 time =
        judging->latest_starts[window_index(judging->results->runs, call->file, call->process)] -
        shared_time(judging, participant, call->start);
    return time > CLOCK_TOLERANCE && time <= call->duration ? (int64_t)time : 0;
}

/* Who came last to one collective, and who just before. */
struct order {
    const struct aligned *last, *next_latest;
    int64_t shortest, lead;
};

static struct order find_order(const struct meeting *meeting)
{
    int64_t index = meeting->index;
    const struct aligned *last = meeting->ranks;
    const struct aligned *next = meeting->ranks + 1;
    for (const struct aligned *rank = next; rank < meeting->ranks + meeting->count; rank++) {
        if (turn_at(rank, index)->duration < turn_at(last, index)->duration)
            next = last, last = rank;
        else if (turn_at(rank, index)->duration < turn_at(next, index)->duration)
            next = rank;
    }
    int64_t shortest = turn_at(last, index)->duration;
    return (struct order){last, next, shortest, turn_at(next, index)->duration - shortest};
}

static int128 *start_of(const struct judging *judging, const struct aligned *rank)
{
    return &judging->clocks[rank->series.participant].start;
}

/* How much of a rank's wait is explained by a trace that began at `later`. */
static int64_t start_skew(const struct judging *judging, int128 later, const struct aligned *rank,
                          int64_t wait)
{
    int128 lateness = later - *start_of(judging, rank);
    return lateness <= CLOCK_TOLERANCE ? 0 : lateness < wait ? (int64_t)lateness : wait;
}

static bool waited_for_a_trace(const struct judging *judging, struct order order, int64_t index)
{
    const struct turn *waiting = turn_at(order.next_latest, index);
    uint32_t participant = order.next_latest->series.participant;
    return *start_of(judging, order.last) - shared_time(judging, participant, waiting->start) >
               CLOCK_TOLERANCE ||
           time_before_window(judging, participant, waiting->call);
}

static bool ends_together(const struct meeting *meeting, struct order order)
{
    int128 end = (int128)turn_at(order.last, meeting->index)->end + order.last->error.offset;
    for (size_t i = 0; i < meeting->count; i++) {
        int128 apart =
            turn_at(&meeting->ranks[i], meeting->index)->end - end + meeting->ranks[i].error.offset;
        if ((apart < 0 ? -apart : apart) > order.shortest + CLOCK_TOLERANCE)
            return false;
    }
    return true;
}

/* Why the ranks need not have waited for the last one, or NULL. */
static const char *doubt_about(const struct meeting *meeting, struct order order)
{
    enum collective_kind kind =
        (enum collective_kind)turn_at(order.last, meeting->index)->call->kind;
    if (is_loose(kind))
        return "ranks need not wait for each other in one with a root, or among experts";
    return kind == KIND_OTHER && !ends_together(meeting, order)
               ? "its kind is unknown, and it did not end on all ranks together"
               : NULL;
}

static uint32_t call_index(const struct judging *judging, const struct turn *turn)
{
    return (uint32_t)tally_index(&judging->results->tallies[COLLECTIVE_CALLS], turn->call);
}

static int64_t exposed_wait(const struct turn *turn, struct order order)
{
    return max_i64(turn->exposed - order.shortest, 0);
}

/* A rank's exposed wait, less what a late start of the last rank's trace explains. */
static int64_t wait_in_job(const struct judging *judging, const struct meeting *meeting,
                           struct order order, const struct aligned *rank)
{
    int64_t wait = exposed_wait(turn_at(rank, meeting->index), order);
    return wait - start_skew(judging, *start_of(judging, order.last), rank, wait);
}

static void add_lateness(struct arrival *arrival, int64_t lateness)
{
    arrival->lateness += lateness;
    arrival->peak_lateness = max_i64(arrival->peak_lateness, arrival->lateness);
    arrival->most_regained =
        max_i64(arrival->most_regained, arrival->peak_lateness - arrival->lateness);
    arrival->regained += max_i64(-lateness, 0);
    if (lateness > 0)
        arrival->fall = (struct fall){0};
    else if (lateness || arrival->fall.time)
        arrival->fall = (struct fall){arrival->fall.time - lateness, arrival->fall.collectives + 1};
    if (arrival->fall.time > arrival->largest_fall.time)
        arrival->largest_fall = arrival->fall;
}

/* Charges the waits in one collective to the rank that came last. */
static void blame_last(struct judging *judging, const struct meeting *meeting, struct order order)
{
    assert(meeting->count >= 2); /* a rank without peers is never matched */
    struct arrival *arrivals = judging->matching->arrivals;
    struct arrival *latest = &arrivals[order.last->series.participant];
    const struct aligned *end = meeting->ranks + meeting->count;
    int64_t waits = 0, waits_in_job = 0;
    for (const struct aligned *rank = meeting->ranks; rank < end; rank++)
        waits_in_job += wait_in_job(judging, meeting, order, rank);
    for (const struct aligned *rank = meeting->ranks; rank < end; rank++) {
        const struct turn *turn = turn_at(rank, meeting->index);
        struct arrival *arrival = &arrivals[rank->series.participant];
        int64_t own = wait_in_job(judging, meeting, order, rank);
        waits += turn->duration - order.shortest;
        arrival->judged += turn->kernels;
        arrival->waited += turn->duration - order.shortest;
        arrival->exposed_waited += exposed_wait(turn, order);
        arrival->skew_in_wait += exposed_wait(turn, order) - own;
        add_lateness(arrival, (waits_in_job - own) / (int64_t)(meeting->count - 1) - own);
    }
    /* In a tie, nobody was last. */
    if (!order.lead)
        return;
    latest->last_arrivals++;
    latest->delay_caused += order.lead;
    latest->others_waited += waits;
    int64_t more_exposed = turn_at(order.next_latest, meeting->index)->exposed -
                           turn_at(order.last, meeting->index)->exposed;
    int64_t delay = min_i64(order.lead, max_i64(more_exposed, 0));
    latest->exposed_delay +=
        delay - start_skew(judging, *start_of(judging, order.last), order.next_latest, delay);
}

/*
 * A rank that has waited for a late trace is now as late as that, except for the time in which it
 * went on computing: by so much it is still ahead. If its kernel was queued behind its previous
 * collective, its wait does not show how far ahead it is.
 */
static void hold_up(struct judging *judging, const struct aligned *rank, const struct turn *turn,
                    struct order order, int128 latest_start)
{
    struct timekeeper *clock = &judging->clocks[rank->series.participant];
    bool was_queued = clock->free_at && turn->start <= clock->free_at + CLOCK_TOLERANCE;
    int64_t ahead = start_skew(judging, latest_start, rank,
                               was_queued ? INT64_MAX : turn->duration - order.shortest);
    clock->start = latest_start - max_i64(ahead - exposed_wait(turn, order), 0);
}

static void judge(struct judging *judging, const struct meeting *meeting)
{
    struct matching *matching = judging->matching;
    struct order order = find_order(meeting);
    const char *doubt = doubt_about(meeting, order);
    bool is_early = waited_for_a_trace(judging, order, meeting->index);
    const struct turn *last = turn_at(order.last, meeting->index);
    int128 latest_start = *start_of(judging, order.last);
    matching->skew_in_lead[call_index(judging, last)] =
        is_early ? order.lead : start_skew(judging, latest_start, order.next_latest, order.lead);
    for (size_t i = 0; i < meeting->count; i++)
        if (*start_of(judging, &meeting->ranks[i]) > latest_start)
            latest_start = *start_of(judging, &meeting->ranks[i]);
    if (!doubt && !is_early)
        blame_last(judging, meeting, order);

    /* Ranks that end a broadcast together did wait for the last, whether or not it is to blame. */
    bool has_waited = !doubt || (last->call->kind != KIND_EXPERTS && ends_together(meeting, order));
    for (const struct aligned *rank = meeting->ranks; rank < meeting->ranks + meeting->count;
         rank++) {
        const struct turn *turn = turn_at(rank, meeting->index);
        if (turn->kernels == 1)
            matching->transfer_times[call_index(judging, turn)] = order.shortest;
        if (turn->kernels == 1 && last->kernels == 1 && has_waited)
            matching->last_arrival[call_index(judging, turn)] = call_index(judging, last);
        if (doubt || is_early) {
            int64_t wait = exposed_wait(turn, order);
            matching->arrivals[rank->series.participant].exposed_outside +=
                is_early ? wait : start_skew(judging, latest_start, rank, wait);
            count_for_note(&matching->not_judged, turn->kernels,
                           doubt ? doubt : "the others were waiting before a rank's trace began");
        }
        if (doubt)
            *start_of(judging, rank) +=
                start_skew(judging, latest_start, rank, turn->duration - order.shortest);
        else
            hold_up(judging, rank, turn, order, latest_start);
        judging->clocks[rank->series.participant].free_at = turn->end;
    }
}

/* Sends, receives and collectives that could not be matched wait for a late trace too. */
static gtl_error *excuse_other_calls(struct judging *judging, const bool *is_aligned)
{
    struct tally *tallies = judging->results->tallies;
    for (size_t i = 0; i < tallies[COLLECTIVE_CALLS].count; i++) {
        if (is_aligned[i])
            continue;
        const struct collective_call *call = tally_row(&tallies[COLLECTIVE_CALLS], i);
        const struct participant *found = tally_find(&tallies[PARTICIPANTS], call);
        CHECK_ALLOC(found);
        uint32_t participant = (uint32_t)tally_index(&tallies[PARTICIPANTS], found);
        judging->matching->arrivals[participant].exposed_outside +=
            min_i64(call->exposed, time_before_window(judging, participant, call));
    }
    return NULL;
}

gtl_error *judge_meetings(const struct query_results *results, struct meeting *meetings,
                          size_t count, const bool *is_aligned, struct arena *arena,
                          struct matching *matching)
{
    size_t participants = results->tallies[PARTICIPANTS].count;
    struct judging judging = {results, matching,
                              arena_array(arena, struct timekeeper, participants),
                              arena_array(arena, int128, results->runs->window_count)};
    CHECK_ALLOC(judging.clocks && judging.latest_starts);
    for (uint32_t i = 0; i < participants; i++)
        judging.clocks[i].parent = i;
    for (size_t i = 0; i < count; i++)
        if (!i || meetings[i].ranks != meetings[i - 1].ranks)
            join_clocks(&judging, &meetings[i]);
    find_starts(&judging);
    /* Waits are passed on in order of time, across groups. */
    for (struct meeting *meeting = meetings; meeting < meetings + count; meeting++)
        meeting->end = (int64_t)shared_time(&judging, meeting->ranks->series.participant,
                                            turn_at(meeting->ranks, meeting->index)->end);
    CHECK_ALLOC(sort_by_member(meetings, count, end));
    for (size_t i = 0; i < count; i++)
        judge(&judging, &meetings[i]);
    return excuse_other_calls(&judging, is_aligned);
}
