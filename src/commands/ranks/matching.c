/*
 * This file matches collectives across ranks, without comparing clocks. A collective ends on all
 * ranks at about the same moment, so the rank with the shortest duration arrived last.
 */
#include "base/intmap.h"
#include "base/sort.h"
#include "commands/ranks/collectives.h"

/* A call's sort key. Calls that agree from `round` to `number` are one collective. */
struct entry {
    int64_t round; /* the position of its file among its rank's files */
    int64_t group;
    int64_t kind;   /* 0 when sequence numbers decide */
    int64_t number; /* the sequence number; else its count among its kind */
    int64_t participant;
    const struct collective_call *call;
    size_t index;
};

struct matcher {
    gtl_query *query;
    const struct query_results *results;
    struct matching *matching;
    int64_t *rounds; /* by participant */
    int64_t unmatched;
    int64_t point_to_point;
    int64_t missing_ranks;
    const char *reason;
};

static const struct participant *participant_at(const struct query_results *results, size_t index)
{
    return tally_row(&results->tallies[PARTICIPANTS], index);
}

static bool participant_before(const void *a, const void *b, const void *context)
{
    const struct query_results *results = context;
    const struct participant *left = participant_at(results, *(const uint32_t *)a);
    const struct participant *right = participant_at(results, *(const uint32_t *)b);
    if (left->rank != right->rank)
        return left->rank < right->rank;
    return strverscmp(reduction_text(results->reduction, left->file),
                      reduction_text(results->reduction, right->file)) < 0;
}

/*
 * A profiler with a schedule writes several files for each rank, and the nth files form a round. If
 * ranks have unequal numbers of files, rounds are unknown and no files are matched.
 */
static gtl_error *assign_rounds(struct matcher *matcher)
{
    const struct query_results *results = matcher->results;
    size_t count = results->tallies[PARTICIPANTS].count;
    uint32_t *order = arena_array(&matcher->query->arena, uint32_t, count);
    matcher->rounds = arena_array(&matcher->query->arena, int64_t, count);
    CHECK_ALLOC(order && matcher->rounds);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    CHECK_ALLOC(sort_items(order, count, sizeof *order, participant_before, results));
    int64_t files_each = 0;
    bool is_even = true;
    for (size_t i = 0; i < count; i++) {
        int64_t rank = participant_at(results, order[i])->rank;
        if (i && rank != UNKNOWN && rank == participant_at(results, order[i - 1])->rank)
            matcher->rounds[order[i]] = matcher->rounds[order[i - 1]] + 1;
        if (i + 1 < count && rank != UNKNOWN && rank == participant_at(results, order[i + 1])->rank)
            continue;
        is_even &= !files_each || files_each == matcher->rounds[order[i]] + 1;
        files_each = matcher->rounds[order[i]] + 1;
    }
    for (size_t i = 0; !is_even && i < count; i++) {
        matcher->rounds[i] = (int64_t)i;
        matcher->reason = "some ranks have more files than others";
    }
    return NULL;
}

static int compare_places(const struct entry *a, const struct entry *b, size_t depth)
{
    const int64_t left[] = {a->round, a->group, a->kind, a->number, a->participant};
    const int64_t right[] = {b->round, b->group, b->kind, b->number, b->participant};
    for (size_t i = 0; i < depth; i++)
        if (left[i] != right[i])
            return compare_i64(left[i], right[i]);
    return 0;
}

enum depth { SAME_GROUP = 2, SAME_COLLECTIVE = 4, SAME_PART = 5 };

static bool entry_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return compare_places(a, b, SAME_PART) < 0;
}

static size_t run_length(const struct entry *entries, size_t count, enum depth depth)
{
    size_t length = 1;
    while (length < count && !compare_places(entries, &entries[length], depth))
        length++;
    return length;
}

/* One rank can run several kernels for a collective. */
static struct collective_call sum_of_part(const struct entry *entries, size_t count)
{
    struct collective_call sum = {0};
    for (size_t i = 0; i < count; i++) {
        sum.duration += entries[i].call->duration;
        sum.exposed += entries[i].call->exposed;
    }
    return sum;
}

static void judge_collective(struct matching *matching, const struct entry *entries, size_t count)
{
    int64_t shortest = INT64_MAX;
    int64_t next_shortest = INT64_MAX;
    int64_t last = 0;
    for (size_t i = 0, length; i < count; i += length) {
        length = run_length(entries + i, count - i, SAME_PART);
        int64_t duration = sum_of_part(entries + i, length).duration;
        next_shortest = min_i64(next_shortest, max_i64(shortest, duration));
        last = duration < shortest ? entries[i].participant : last;
        shortest = min_i64(shortest, duration);
    }
    /* In a tie, nobody was last. */
    struct arrival *latest =
        next_shortest > shortest ? &matching->arrivals[last] : &(struct arrival){0};
    latest->last_arrivals++;
    latest->delay_caused += next_shortest - shortest;
    for (size_t i = 0, length; i < count; i += length) {
        length = run_length(entries + i, count - i, SAME_PART);
        struct collective_call part = sum_of_part(entries + i, length);
        struct arrival *arrival = &matching->arrivals[entries[i].participant];
        arrival->matched += (int64_t)length;
        arrival->waited += part.duration - shortest;
        arrival->exposed_waited += max_i64(part.exposed - shortest, 0);
        latest->others_waited += part.duration - shortest;
        if (length == 1)
            matching->transfer_times[entries[i].index] = shortest;
    }
}

static bool is_complete(const struct entry *entries, size_t count, size_t members)
{
    size_t parts = 0;
    for (size_t i = 0; i < count; i++) {
        parts += !i || entries[i].participant != entries[i - 1].participant;
        if (entries[i].call->kind != entries[0].call->kind)
            return false;
    }
    return parts == members && members > 1;
}

/* Numbers a group's calls, sorted by participant and launch. Returns the number of members. */
static size_t number_calls(struct entry *entries, size_t count, bool by_sequence)
{
    int64_t seen[KIND_COUNT] = {0};
    size_t members = 0;
    for (size_t i = 0; i < count; i++) {
        if (!i || entries[i].participant != entries[i - 1].participant) {
            memset(seen, 0, sizeof seen);
            members++;
        }
        const struct collective_call *call = entries[i].call;
        entries[i].kind = by_sequence ? 0 : call->kind;
        entries[i].number = by_sequence ? call->sequence : seen[call->kind]++;
    }
    return members;
}

static gtl_error *match_group(struct matcher *matcher, struct entry *entries, size_t count)
{
    bool by_sequence = true;
    for (size_t i = 0; i < count; i++)
        by_sequence &= entries[i].call->sequence >= 0;
    size_t members = number_calls(entries, count, by_sequence);
    CHECK_ALLOC(sort_items(entries, count, sizeof *entries, entry_before, NULL));
    /* Matching by order is only safe if every rank has the same number of each kind. */
    bool can_match = true;
    for (size_t i = 0, length; !by_sequence && i < count; i += length) {
        length = run_length(entries + i, count - i, SAME_COLLECTIVE);
        can_match &= is_complete(entries + i, length, members);
    }
    for (size_t i = 0, length; i < count; i += length) {
        length = run_length(entries + i, count - i, SAME_COLLECTIVE);
        if (can_match && is_complete(entries + i, length, members)) {
            judge_collective(matcher->matching, entries + i, length);
            matcher->missing_ranks += entries[i].call->group_size > (int64_t)members;
            continue;
        }
        matcher->unmatched += (int64_t)length;
        if (!matcher->reason)
            matcher->reason = members == 1  ? "no other rank of the group is in the input"
                              : by_sequence ? "some sequence numbers are not on every rank"
                                            : "the ranks differ in their kinds or counts";
    }
    return NULL;
}

static gtl_error *gather_entries(struct matcher *matcher, struct intmap *owners,
                                 struct entry *entries, size_t *count)
{
    const struct tally *calls = &matcher->results->tallies[COLLECTIVE_CALLS];
    for (uint32_t i = 0; i < matcher->results->tallies[PARTICIPANTS].count; i++) {
        const struct participant *participant = participant_at(matcher->results, i);
        CHECK_ALLOC(intmap_set(owners, participant->file << 32 | participant->process, i));
    }
    for (size_t i = 0; i < calls->count; i++) {
        const struct collective_call *call = tally_row(calls, i);
        uint32_t participant = intmap_get(owners, call->file << 32 | call->process);
        matcher->matching->transfer_times[i] = call->duration;
        if (call->kind == KIND_POINT_TO_POINT) {
            matcher->point_to_point++;
            continue;
        }
        matcher->matching->arrivals[participant].collectives++;
        entries[(*count)++] =
            (struct entry){matcher->rounds[participant], call->group, 0, 0, participant, call, i};
    }
    return NULL;
}

static gtl_error *add_notes(const struct matcher *matcher)
{
    gtl_table *notes = matcher->results->notes;
    if (matcher->unmatched)
        TRY(add_note(notes, NOTE_UNMATCHED, matcher->unmatched, NULL, matcher->reason));
    if (matcher->missing_ranks)
        TRY(add_note(notes, NOTE_MISSING_RANKS, matcher->missing_ranks, NULL, NULL));
    if (matcher->point_to_point)
        TRY(add_note(notes, NOTE_POINT_TO_POINT, matcher->point_to_point, NULL, NULL));
    return NULL;
}

gtl_error *match_collectives(gtl_query *query, const struct query_results *results,
                             struct matching *matching)
{
    size_t calls = results->tallies[COLLECTIVE_CALLS].count;
    struct matcher matcher = {.query = query, .results = results, .matching = matching};
    struct entry *entries = arena_array(&query->arena, struct entry, calls);
    matching->arrivals =
        arena_array(&query->arena, struct arrival, results->tallies[PARTICIPANTS].count);
    matching->transfer_times = arena_array(&query->arena, int64_t, calls);
    CHECK_ALLOC(entries && matching->arrivals && matching->transfer_times);
    TRY(assign_rounds(&matcher));

    size_t count = 0;
    struct intmap owners = {0};
    gtl_error *error = gather_entries(&matcher, &owners, entries, &count);
    intmap_free(&owners);
    TRY(error);
    CHECK_ALLOC(sort_items(entries, count, sizeof *entries, entry_before, NULL));
    for (size_t i = 0, length; i < count; i += length) {
        length = run_length(entries + i, count - i, SAME_GROUP);
        TRY(match_group(&matcher, entries + i, length));
    }
    return query_option(query, NO_NOTES) ? NULL : add_notes(&matcher);
}
