/*
 * This file matches collectives across the ranks of each window, and judges who came last. A
 * collective ends on all ranks at about the same moment, so that is the one with the shortest part.
 */
#include "commands/ranks/matching.h"

#include "base/sort.h"

/* A call's sort key. */
struct entry {
    int64_t window, group;
    int64_t kind; /* 0 when sequence numbers decide */
    int64_t participant;
    int64_t sequence; /* 0 unless they do */
    const struct collective_call *call;
};

enum depth { SAME_GROUP = 2, SAME_KIND, SAME_SERIES, SAME_PART };

/* A rank's series, as it lies against the first rank's. */
struct aligned {
    struct series series;
    int64_t shift;
    struct clock_error error;
};

struct matcher {
    const struct query_results *results;
    struct matching *matching;
    struct part *parts; /* these three have room for every call */
    struct aligned *ranks;
    int64_t *scratch;
    struct note_count {
        int64_t count;
        const char *reason; /* of the first */
    } unmatched, not_judged, point_to_point, missing_ranks;
};

static void count_for_note(struct note_count *note, int64_t count, const char *reason)
{
    note->reason = note->count ? note->reason : reason;
    note->count += count;
}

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
    return compare_entries(a, b, SAME_PART) < 0;
}

static size_t count_alike(const struct entry *entries, size_t count, enum depth depth)
{
    size_t length = 1;
    while (length < count && !compare_entries(entries, &entries[length], depth))
        length++;
    return length;
}

static struct series make_series(const struct entry *entries, size_t count, bool is_numbered,
                                 struct part *parts)
{
    struct series series = {parts, 0, (uint32_t)entries->participant};
    for (size_t i = 0; i < count; i++) {
        const struct collective_call *call = entries[i].call;
        if (!i || !is_numbered || call->sequence != entries[i - 1].call->sequence)
            parts[series.count++] = (struct part){call->start, call->start, .step = call->step,
                                                  .sequence = call->sequence, .call = call};
        struct part *part = &parts[series.count - 1];
        part->start = min_i64(part->start, call->start);
        part->end = max_i64(part->end, call->start + call->duration);
        part->duration += call->duration;
        part->exposed += call->exposed;
        part->kernels++;
    }
    return series;
}

static struct arrival *arrival_of(const struct matcher *matcher, const struct aligned *rank)
{
    return &matcher->matching->arrivals[rank->series.participant];
}

/* Drops the parts whose sequence number some rank lacks, so that the rest pair up in order. */
static void keep_common_numbers(struct matcher *matcher, size_t count)
{
    struct aligned *ranks = matcher->ranks;
    size_t kept = 0;
    for (size_t i = 0; i < ranks->series.count; i++) {
        const struct part *first = &ranks->series.parts[i];
        bool is_common = true;
        for (struct aligned *rank = ranks; rank < ranks + count; rank++) {
            /* `shift` serves as the place that this rank's search has reached. */
            while (rank->shift + 1 < (int64_t)rank->series.count &&
                   rank->series.parts[rank->shift].sequence < first->sequence)
                rank->shift++;
            const struct part *part = &rank->series.parts[rank->shift];
            is_common &= part->sequence == first->sequence && part->call->kind == first->call->kind;
        }
        for (struct aligned *rank = ranks; is_common && rank < ranks + count; rank++)
            rank->series.parts[kept] = rank->series.parts[rank->shift];
        kept += is_common;
    }
    for (struct aligned *rank = ranks; rank < ranks + count; rank++)
        rank->series.count = kept, rank->shift = 0;
}

static const struct part *part_at(const struct aligned *rank, int64_t index)
{
    return &rank->series.parts[index - rank->shift];
}

/* When the rank's trace began, on the first rank's clock. */
static int128 trace_start(const struct matcher *matcher, const struct aligned *rank)
{
    const struct participant *participant =
        tally_row(&matcher->results->tallies[PARTICIPANTS], rank->series.participant);
    return (int128)participant->began + rank->error.offset;
}

/*
 * Starting a profiler can take seconds, and the rank that is slowest at it makes the others wait in
 * its first collective. That wait began before its trace did, or is as long as its start was late.
 */
static bool is_start_skew(const struct matcher *matcher, const struct aligned *first,
                          const struct aligned *last, int64_t index)
{
    const struct part *waiting = part_at(first, index);
    int128 lateness = trace_start(matcher, last) - trace_start(matcher, first);
    return trace_start(matcher, last) - waiting->start - first->error.offset > CLOCK_TOLERANCE ||
           (part_at(last, index)->call->is_first && lateness > CLOCK_TOLERANCE &&
            2 * lateness > waiting->duration - part_at(last, index)->duration);
}

static void judge(struct matcher *matcher, size_t count, int64_t index)
{
    const struct aligned *ranks = matcher->ranks;
    const struct aligned *first = ranks;
    const struct aligned *last = ranks;
    int64_t shortest = INT64_MAX;
    int64_t next_shortest = INT64_MAX;
    for (const struct aligned *rank = ranks; rank < ranks + count; rank++) {
        int64_t duration = part_at(rank, index)->duration;
        next_shortest = min_i64(next_shortest, max_i64(shortest, duration));
        last = duration < shortest ? rank : last;
        first = duration > part_at(first, index)->duration ? rank : first;
        shortest = min_i64(shortest, duration);
    }
    bool is_rooted = has_root((enum collective_kind)part_at(ranks, index)->call->kind);
    bool is_skewed = !is_rooted && is_start_skew(matcher, first, last, index);
    /* In a tie, nobody was last. */
    struct arrival *latest = next_shortest > shortest && !is_rooted && !is_skewed
                                 ? arrival_of(matcher, last)
                                 : &(struct arrival){0};
    latest->last_arrivals++;
    latest->delay_caused += next_shortest - shortest;
    for (const struct aligned *rank = ranks; rank < ranks + count; rank++) {
        const struct part *part = part_at(rank, index);
        struct arrival *arrival = arrival_of(matcher, rank);
        int64_t exposed_wait = max_i64(part->exposed - shortest, 0);
        arrival->matched += part->kernels;
        if (part->kernels == 1 && !is_rooted)
            matcher->matching->transfer_times[tally_index(
                &matcher->results->tallies[COLLECTIVE_CALLS], part->call)] = shortest;
        if (is_rooted || is_skewed) {
            arrival->exposed_outside += is_skewed ? exposed_wait : 0;
            count_for_note(&matcher->not_judged, part->kernels,
                           is_rooted
                               ? "in a broadcast or reduce, ranks need not wait for each other"
                               : "a rank's trace began late, and the others waited for that");
            continue;
        }
        arrival->judged += part->kernels;
        arrival->waited += part->duration - shortest;
        arrival->exposed_waited += exposed_wait;
        latest->others_waited += part->duration - shortest;
    }
}

/* A rank waits in a collective that is not in another's trace while that starts or is written. */
static void count_time_outside(struct matcher *matcher, const struct aligned *rank, int64_t first,
                               int64_t end)
{
    int64_t longest = 0;
    for (int64_t i = first; i < end; i++)
        longest = max_i64(longest, part_at(rank, i)->exposed);
    for (int64_t i = rank->shift; i < rank->shift + (int64_t)rank->series.count; i++)
        if (i < first || i >= end)
            arrival_of(matcher, rank)->exposed_outside +=
                max_i64(part_at(rank, i)->exposed - longest, 0);
}

/* Returns why some parts stay unmatched. */
static const char *match_series(struct matcher *matcher, size_t count, bool is_numbered)
{
    struct aligned *ranks = matcher->ranks;
    if (is_numbered)
        keep_common_numbers(matcher, count);
    if (!ranks->series.count)
        return "their sequence numbers are not on every rank";
    bool must_meet =
        is_numbered || !has_root((enum collective_kind)ranks->series.parts->call->kind);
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
        first = max_i64(first, rank->shift);
        end = min_i64(end, rank->shift + (int64_t)rank->series.count);
    }
    for (int64_t i = first; i < end; i++) {
        bool all_meet = true;
        for (const struct aligned *rank = ranks + 1; rank < ranks + count; rank++)
            all_meet &= parts_meet(part_at(ranks, i), part_at(rank, i), rank->error);
        if (all_meet || has_root((enum collective_kind)part_at(ranks, i)->call->kind))
            judge(matcher, count, i);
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
            .series = make_series(entries + i, length, is_numbered, matcher->parts + i)};
    }
    int64_t group_size = entries->call->group_size;
    int64_t matched = -count_matched(matcher, ranks);
    const char *reason = members == 1      ? "no other rank of the group is in the input"
                         : ranks < members ? "the ranks differ in their kinds or counts"
                         : group_size > 0 && (int64_t)members > group_size
                             ? "the traces do not tell their process groups apart"
                             : match_series(matcher, ranks, is_numbered);
    matched += count_matched(matcher, ranks);
    count_for_note(&matcher->unmatched, (int64_t)count - matched, reason);
    for (size_t i = 0; group_size > (int64_t)members && matched && i < ranks; i++)
        arrival_of(matcher, &matcher->ranks[i])->lacks_peers = true;
    /* The run notes the ranks that it knows to be missing. */
    if (group_size > (int64_t)members &&
        !matcher->results->runs->windows[entries->window].missing_ranks)
        count_for_note(&matcher->missing_ranks, matched / (int64_t)members,
                       "a process group is larger than the input");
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
        if (call->kind == KIND_POINT_TO_POINT) {
            count_for_note(&matcher->point_to_point, 1, NULL);
            continue;
        }
        matcher->matching->arrivals[participant].collectives++;
        entries[(*count)++] =
            (struct entry){window_index(matcher->results->runs, call->file, call->process),
                           call->group, .participant = (int64_t)participant, .call = call};
    }
    return NULL;
}

static gtl_error *add_notes(const struct matcher *matcher)
{
    const struct {
        enum note_kind kind;
        struct note_count note;
    } notes[] = {{NOTE_UNMATCHED, matcher->unmatched},
                 {NOTE_MISSING_RANKS, matcher->missing_ranks},
                 {NOTE_POINT_TO_POINT, matcher->point_to_point},
                 {NOTE_NOT_JUDGED, matcher->not_judged}};
    for (size_t i = 0; i < COUNT_OF(notes); i++)
        if (notes[i].note.count)
            TRY(add_note(matcher->results->notes, notes[i].kind, notes[i].note.count, NULL,
                         notes[i].note.reason));
    return NULL;
}

gtl_error *match_collectives(gtl_query *query, const struct query_results *results,
                             struct matching *matching)
{
    struct arena *arena = &query->arena;
    size_t calls = results->tallies[COLLECTIVE_CALLS].count;
    size_t participants = results->tallies[PARTICIPANTS].count;
    struct matcher matcher = {results, matching, arena_array(arena, struct part, calls),
                              arena_array(arena, struct aligned, participants),
                              .scratch = arena_array(arena, int64_t, calls)};
    struct entry *entries = arena_array(arena, struct entry, calls);
    matching->arrivals = arena_array(arena, struct arrival, participants);
    matching->transfer_times = arena_array(arena, int64_t, calls);
    CHECK_ALLOC(matcher.parts && matcher.ranks && matcher.scratch && entries &&
                matching->arrivals && matching->transfer_times);
    size_t count = 0;
    TRY(list_entries(&matcher, entries, &count));
    CHECK_ALLOC(sort_items(entries, count, sizeof *entries, entry_before, NULL));
    for (size_t i = 0, length; i < count; i += length) {
        length = count_alike(entries + i, count - i, SAME_GROUP);
        TRY(match_group(&matcher, entries + i, length));
    }
    return query_option(query, NO_NOTES) ? NULL : add_notes(&matcher);
}
