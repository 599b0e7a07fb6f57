/* This file matches collectives across the ranks of each window. */
#include "query/collectives/matching.h"

#include <stdlib.h>

#include "base/sort.h"
#include "base/units.h"
#include "query/collectives/point_to_point.h"

/* Smaller differences between clocks are common, and get no note. */
#define NOTABLE_SKEW ((int64_t)1000 * 1000 * 1000)

/* A call's sort key. */
struct entry {
    int64_t window, group;
    int64_t kind; /* 0 when sequence numbers decide */
    int64_t participant;
    int64_t sequence; /* 0 unless they do */
    const struct collective_call *call;
};

enum depth { SAME_GROUP = 2, SAME_KIND, SAME_SERIES, SAME_TURN };

struct matcher {
    const struct query_results *results;
    struct matching *matching;
    /* These five have room for every call. The first two move on as they are used. */
    struct turn *turns;
    struct aligned *ranks;
    int64_t *scratch;
    bool *is_aligned;
    struct meeting *meetings;
    size_t meeting_count;
    int64_t largest_skew; /* between wall clocks */
};

static int compare_entries(const struct entry *a, const struct entry *b, enum depth depth)
{
    const int64_t left[] = {a->window, a->group, a->kind, a->participant, a->sequence};
    const int64_t right[] = {b->window, b->group, b->kind, b->participant, b->sequence};
    for (size_t i = 0; i < depth; i++)
        if (left[i] != right[i])
            return compare_i64(left[i], right[i]);
    return 0;
}

static bool entry_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return compare_entries(a, b, SAME_TURN) < 0;
}

static size_t count_alike(const struct entry *entries, size_t count, enum depth depth)
{
    size_t length = 1;
    while (length < count && !compare_entries(entries, &entries[length], depth))
        length++;
    return length;
}

static struct turns make_series(const struct entry *entries, size_t count, bool is_numbered,
                                struct turn *turns)
{
    struct turns series = {turns, 0, (uint32_t)entries->participant};
    for (size_t i = 0; i < count; i++) {
        const struct collective_call *call = entries[i].call;
        if (!i || !is_numbered || call->sequence != entries[i - 1].call->sequence)
            turns[series.count++] = (struct turn){call->start, call->start, .step = call->step,
                                                  .sequence = call->sequence, .call = call};
        struct turn *turn = &turns[series.count - 1];
        turn->start = min_i64(turn->start, call->start);
        turn->end = max_i64(turn->end, call->start + call->duration);
        turn->duration += call->duration;
        turn->exposed += call->exposed;
        turn->kernels++;
    }
    return series;
}

static struct arrival *arrival_of(const struct matcher *matcher, const struct aligned *rank)
{
    return &matcher->matching->arrivals[rank->series.participant];
}

/* Drops the turns whose sequence number some rank lacks, so that the rest pair up in order. */
static void keep_common_numbers(struct matcher *matcher, size_t count)
{
    struct aligned *ranks = matcher->ranks;
    size_t kept = 0;
    for (size_t i = 0; i < ranks->series.count; i++) {
        const struct turn *first = &ranks->series.turns[i];
        bool is_common = true;
        for (struct aligned *rank = ranks; rank < ranks + count; rank++) {
            /* `shift` serves as the place that this rank's search has reached. */
            while (rank->shift + 1 < (int64_t)rank->series.count &&
                   rank->series.turns[rank->shift].sequence < first->sequence)
                rank->shift++;
            const struct turn *turn = &rank->series.turns[rank->shift];
            is_common &= turn->sequence == first->sequence && turn->call->kind == first->call->kind;
        }
        for (struct aligned *rank = ranks; is_common && rank < ranks + count; rank++)
            rank->series.turns[kept] = rank->series.turns[rank->shift];
        kept += is_common;
    }
    for (struct aligned *rank = ranks; rank < ranks + count; rank++)
        rank->series.count = kept, rank->shift = 0;
}

/* A rank waits in a collective that is not in another's trace while that starts or is written. */
static void count_time_outside(struct matcher *matcher, const struct aligned *rank, int64_t first,
                               int64_t end)
{
    int64_t longest = 0;
    for (int64_t i = first; i < end; i++)
        longest = max_i64(longest, turn_at(rank, i)->exposed);
    for (int64_t i = rank->shift; i < rank->shift + (int64_t)rank->series.count; i++) {
        const struct turn *turn = turn_at(rank, i);
        matcher->is_aligned[tally_index(&matcher->results->tallies[COLLECTIVE_CALLS], turn->call)] =
            true;
        if (i < first || i >= end)
            arrival_of(matcher, rank)->exposed_outside += max_i64(turn->exposed - longest, 0);
    }
}

static const struct run_member *member_of(const struct matcher *matcher, const struct aligned *rank)
{
    const struct collective_call *call = rank->series.turns->call;
    return find_member(matcher->results->runs, call->file, call->process);
}

/* By how much the rank's wall clock would differ from the first rank's; 0 if either has none. */
static int64_t skew_of(const struct matcher *matcher, const struct aligned *rank)
{
    return has_wall_clock(member_of(matcher, matcher->ranks)) &&
                   has_wall_clock(member_of(matcher, rank))
               ? llabs(rank->error.offset)
               : 0;
}

/* Another run of the same program looks like a rank whose clock is far off. */
static bool is_skew_credible(const struct matcher *matcher, const struct aligned *rank)
{
    const struct run_member *ours = member_of(matcher, matcher->ranks);
    const struct run_member *theirs = member_of(matcher, rank);
    return skew_of(matcher, rank) <= USUAL_CLOCK_SKEW ||
           (!may_share_host(ours, theirs) && ours->last_step != UNKNOWN &&
            ours->last_step == theirs->last_step) ||
           rhythm_proves(&matcher->ranks->series, &rank->series, rank->shift);
}

static void add_meeting(struct matcher *matcher, size_t count, int64_t index)
{
    matcher->meetings[matcher->meeting_count++] =
        (struct meeting){matcher->ranks, count, .index = index};
    for (const struct aligned *rank = matcher->ranks; rank < matcher->ranks + count; rank++) {
        arrival_of(matcher, rank)->matched += turn_at(rank, index)->kernels;
        matcher->largest_skew = max_i64(matcher->largest_skew, skew_of(matcher, rank));
    }
}

/* Returns why some turns stay unmatched. */
static const char *match_series(struct matcher *matcher, size_t count, bool is_numbered)
{
    struct aligned *ranks = matcher->ranks;
    if (is_numbered)
        keep_common_numbers(matcher, count);
    if (!ranks->series.count)
        return "their sequence numbers are not on every rank";
    bool must_meet =
        is_numbered || !is_loose((enum collective_kind)ranks->series.turns->call->kind);
    int64_t first = 0;
    int64_t end = (int64_t)ranks->series.count;
    for (struct aligned *rank = ranks + 1; rank < ranks + count; rank++) {
        rank->shift = is_numbered ? 0 : choose_shift(&ranks->series, &rank->series);
        if (rank->shift == UNKNOWN)
            return "the ranks differ in their kinds or counts";
        if (!find_clock_error(&ranks->series, &rank->series, rank->shift, matcher->scratch,
                              &rank->error) &&
            must_meet)
            return "they did not run at the same times on all ranks";
        if (!is_skew_credible(matcher, rank))
            return "they ran at other times, and nothing shows that the clocks differ";
        first = max_i64(first, rank->shift);
        end = min_i64(end, rank->shift + (int64_t)rank->series.count);
    }
    for (int64_t i = first; i < end; i++) {
        bool all_meet = true;
        for (const struct aligned *rank = ranks + 1; rank < ranks + count; rank++)
            all_meet &= turns_meet(turn_at(ranks, i), turn_at(rank, i), rank->error);
        if (all_meet || is_loose((enum collective_kind)turn_at(ranks, i)->call->kind))
            add_meeting(matcher, count, i);
    }
    for (const struct aligned *rank = ranks; first < end && rank < ranks + count; rank++)
        count_time_outside(matcher, rank, first, end);
    return "they lie outside the time that all ranks' traces cover";
}

static int64_t count_matched(const struct matcher *matcher, size_t count)
{
    int64_t matched = 0;
    for (size_t i = 0; i < count; i++)
        matched += arrival_of(matcher, &matcher->ranks[i])->matched;
    return matched;
}

static void match_kind(struct matcher *matcher, const struct entry *entries, size_t count,
                       size_t members, bool is_numbered)
{
    size_t ranks = 0;
    for (size_t i = 0, length; i < count; i += length) {
        length = count_alike(entries + i, count - i, SAME_SERIES);
        matcher->ranks[ranks++] = (struct aligned){
            .series = make_series(entries + i, length, is_numbered, matcher->turns + i)};
    }
    int64_t group_size = entries->call->group_size;
    int64_t matched = -count_matched(matcher, ranks);
    const char *reason = members == 1      ? "no other rank of the group is in the input"
                         : ranks < members ? "the ranks differ in their kinds or counts"
                         : group_size > 0 && (int64_t)members > group_size
                             ? "the traces do not tell their process groups apart"
                             : match_series(matcher, ranks, is_numbered);
    matched += count_matched(matcher, ranks);
    count_for_note(&matcher->matching->unmatched, (int64_t)count - matched, reason);
    for (size_t i = 0; group_size > (int64_t)members && i < ranks; i++)
        arrival_of(matcher, &matcher->ranks[i])->lacks_peers = true;
    /* The run notes the ranks that it knows to be missing, and the user knows those left out. */
    const struct window *window = &matcher->results->runs->windows[entries->window];
    bool is_deselected = group_size <= window->gpus && matcher->results->words->selection->given &
                                                           (SELECTOR(RANK) | SELECTOR(DEVICE));
    if (group_size > (int64_t)members && !window->missing_ranks && !is_deselected)
        count_for_note(&matcher->matching->missing_ranks, matched / (int64_t)members,
                       "a process group is larger than the input");
    matcher->turns += count;
    matcher->ranks += ranks;
}

static gtl_error *match_group(struct matcher *matcher, struct entry *entries, size_t count)
{
    bool is_numbered = true;
    size_t members = 0;
    for (size_t i = 0; i < count; i++) {
        is_numbered &= entries[i].call->sequence >= 0;
        members += !i || entries[i].participant != entries[i - 1].participant;
    }
    for (size_t i = 0; i < count; i++)
        *(is_numbered ? &entries[i].sequence : &entries[i].kind) =
            is_numbered ? entries[i].call->sequence : entries[i].call->kind;
    CHECK_ALLOC(sort_items(entries, count, sizeof *entries, entry_before, NULL));
    for (size_t i = 0, length; i < count; i += length) {
        length = count_alike(entries + i, count - i, SAME_KIND);
        match_kind(matcher, entries + i, length, members, is_numbered);
    }
    return NULL;
}

static gtl_error *list_entries(struct matcher *matcher, struct entry *entries, size_t *count)
{
    struct tally *tallies = matcher->results->tallies;
    for (size_t i = 0; i < tallies[COLLECTIVE_CALLS].count; i++) {
        const struct collective_call *call = tally_row(&tallies[COLLECTIVE_CALLS], i);
        /* A call starts with the keys of its participant. */
        const struct participant *found = tally_find(&tallies[PARTICIPANTS], call);
        CHECK_ALLOC(found);
        size_t participant = tally_index(&tallies[PARTICIPANTS], found);
        matcher->matching->transfer_times[i] = call->duration;
        matcher->matching->last_arrival[i] = NO_INDEX;
        uint32_t window = window_index(matcher->results->runs, call->file, call->process);
        if (call->kind == KIND_POINT_TO_POINT) {
            matcher->matching->arrivals[participant].lacks_peers |=
                matcher->results->runs->windows[window].missing_ranks > 0;
            continue;
        }
        matcher->matching->arrivals[participant].collectives++;
        entries[(*count)++] =
            (struct entry){window, call->group, .participant = (int64_t)participant, .call = call};
    }
    return NULL;
}

gtl_error *note_matching(const struct matching *matching, gtl_table *notes)
{
    const struct {
        enum note_kind kind;
        struct note_count note;
    } all[] = {{NOTE_UNMATCHED, matching->unmatched},
               {NOTE_MISSING_RANKS, matching->missing_ranks},
               {NOTE_POINT_TO_POINT, matching->point_to_point},
               {NOTE_NOT_JUDGED, matching->not_judged}};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].note.count)
            TRY(add_note(notes, all[i].kind, all[i].note.count, NULL, all[i].note.reason));
    return NULL;
}

gtl_error *match_collectives(gtl_query *query, const struct query_results *results,
                             struct matching *matching)
{
    struct arena *arena = &query->arena;
    size_t calls = results->tallies[COLLECTIVE_CALLS].count;
    size_t participants = results->tallies[PARTICIPANTS].count;
    struct matcher matcher = {results,
                              matching,
                              arena_array(arena, struct turn, calls),
                              arena_array(arena, struct aligned, calls),
                              arena_array(arena, int64_t, calls),
                              arena_array(arena, bool, calls),
                              .meetings = arena_array(arena, struct meeting, calls / 2)};
    struct entry *entries = arena_array(arena, struct entry, calls);
    *matching = (struct matching){arena_array(arena, struct arrival, participants),
                                  arena_array(arena, int64_t, calls),
                                  .last_arrival = arena_array(arena, uint32_t, calls),
                                  .skew_in_lead = arena_array(arena, int64_t, calls)};
    CHECK_ALLOC(matcher.turns && matcher.ranks && matcher.scratch && matcher.is_aligned &&
                matcher.meetings && entries && matching->arrivals && matching->transfer_times &&
                matching->last_arrival && matching->skew_in_lead);
    size_t count = 0;
    TRY(list_entries(&matcher, entries, &count));
    CHECK_ALLOC(sort_items(entries, count, sizeof *entries, entry_before, NULL));
    for (size_t i = 0, length; i < count; i += length) {
        length = count_alike(entries + i, count - i, SAME_GROUP);
        TRY(match_group(&matcher, entries + i, length));
    }
    /* Every verdict rests on this, so it is noted for commands that leave out the other notes. */
    if (matcher.largest_skew >= NOTABLE_SKEW)
        TRY(add_note(results->notes, NOTE_CLOCK_SKEW, 1, NULL,
                     readable_ns((double)matcher.largest_skew).text));
    TRY(judge_meetings(results, matcher.meetings, matcher.meeting_count, matcher.is_aligned, arena,
                       matching));
    return match_sends(query, results, matching);
}
