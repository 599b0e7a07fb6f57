/*
 * This file finds which of two ranks' collectives are the same. Their traces may begin at different
 * collectives, and their clocks may differ. But a collective ends on all ranks at about the same
 * moment, so in the right pairing the ends keep the same distance.
 */
#include <stdlib.h>

#include "base/sort.h"
#include "query/collectives/matching.h"

#define NEAR_SHIFTS 32 /* how far from the clocks' own pairing a better one is sought */
#define FEWEST_PAIRS 3 /* that can show a pairing by their rhythm */
#define FEWEST_PAIRS_AS_PROOF 6
#define RIVAL_SHIFTS 512 /* enough to reach the same collective of the next step */
#define PERCENT_THAT_MEET 90

/* Turn `i` of `ours` pairs with turn `i - shift` of `theirs`, for i in [first, end). */
struct pairing {
    const struct turns *ours, *theirs;
    int64_t shift;
    int64_t first, end;
};

static struct pairing pair_up(const struct turns *ours, const struct turns *theirs, int64_t shift)
{
    return (struct pairing){ours, theirs, shift, max_i64(shift, 0),
                            min_i64((int64_t)ours->count, (int64_t)theirs->count + shift)};
}

static int64_t distance_at(const struct pairing *pairing, int64_t i)
{
    return pairing->ours->turns[i].end - pairing->theirs->turns[i - pairing->shift].end;
}

/* By how much the distance between the ends changes from one pair to the next, on average. */
static double unevenness(const struct pairing *pairing)
{
    double sum = 0;
    for (int64_t i = pairing->first + 1; i < pairing->end; i++)
        sum += fabs((double)distance_at(pairing, i) - (double)distance_at(pairing, i - 1));
    return pairing->end - pairing->first < FEWEST_PAIRS
               ? INFINITY
               : sum / (double)(pairing->end - pairing->first - 1);
}

/* Pairs the first turns of the latest step that both have. UNKNOWN if there is none. */
static int64_t shift_by_steps(const struct turns *ours, const struct turns *theirs)
{
    size_t i = ours->count;
    size_t k = theirs->count;
    while (i && k &&
           (ours->turns[i - 1].step != theirs->turns[k - 1].step ||
            ours->turns[i - 1].step == UNKNOWN)) {
        int64_t step = ours->turns[i - 1].step;
        int64_t other = theirs->turns[k - 1].step;
        *(step == UNKNOWN || (other != UNKNOWN && step > other) ? &i : &k) -= 1;
    }
    if (!i || !k)
        return UNKNOWN;
    int64_t step = ours->turns[i - 1].step;
    while (i && ours->turns[i - 1].step == step)
        i--;
    while (k && theirs->turns[k - 1].step == step)
        k--;
    return (int64_t)i - (int64_t)k;
}

static int64_t turn_nearest(const struct turns *list, int64_t end)
{
    size_t nearest = 0;
    for (size_t i = 1; i < list->count; i++)
        if (llabs(list->turns[i].end - end) < llabs(list->turns[nearest].end - end))
            nearest = i;
    return (int64_t)nearest;
}

/* Pairs the turns that end in the middle of the time that both cover. UNKNOWN if there is none. */
static int64_t shift_by_clocks(const struct turns *ours, const struct turns *theirs)
{
    int64_t from = max_i64(ours->turns->start, theirs->turns->start);
    int64_t to = min_i64(ours->turns[ours->count - 1].end, theirs->turns[theirs->count - 1].end);
    if (from > to)
        return UNKNOWN;
    int64_t i = turn_nearest(ours, from + (to - from) / 2);
    i -= i && ours->turns[i].end > to + CLOCK_TOLERANCE;
    return i - turn_nearest(theirs, ours->turns[i].end);
}

bool turns_meet(const struct turn *ours, const struct turn *theirs, struct clock_error error)
{
    int64_t slack = clock_slack(error, ours->end);
    return (int128)theirs->start + error.offset - ours->end <= slack &&
           (int128)ours->start - error.offset - theirs->end <= slack;
}

/* With `by_ends`, the longer turn of a pair is first cut to the other's length, keeping its end. */
static int64_t percent_that_meet(const struct pairing *pairing, struct clock_error error,
                                 bool by_ends)
{
    int64_t count = 0;
    for (int64_t i = pairing->first; i < pairing->end; i++) {
        struct turn ours = pairing->ours->turns[i];
        struct turn theirs = pairing->theirs->turns[i - pairing->shift];
        int64_t shorter = min_i64(ours.end - ours.start, theirs.end - theirs.start);
        if (by_ends)
            ours.start = ours.end - shorter, theirs.start = theirs.end - shorter;
        count += turns_meet(&ours, &theirs, error);
    }
    return pairing->end > pairing->first ? 100 * count / (pairing->end - pairing->first) : 0;
}

static bool clocks_agree(const struct pairing *pairing)
{
    return percent_that_meet(pairing, (struct clock_error){0}, false) >= PERCENT_THAT_MEET;
}

/* Pairings are tried most plausible first, so a later one must be twice as even to win. */
static void consider(struct pairing *best, double *least, struct pairing other)
{
    double uneven = unevenness(&other);
    if (best->shift == UNKNOWN || uneven < *least / 2)
        *best = other, *least = uneven;
}

int64_t choose_shift(const struct turns *ours, const struct turns *theirs)
{
    int64_t by_steps = shift_by_steps(ours, theirs);
    int64_t by_clocks = shift_by_clocks(ours, theirs);
    bool has_equal_counts = ours->count == theirs->count;
    if (has_equal_counts && (by_steps == UNKNOWN ? by_clocks : by_steps) == 0)
        return 0;
    struct pairing best = {.shift = UNKNOWN};
    double least = INFINITY;
    if (by_steps != UNKNOWN)
        consider(&best, &least, pair_up(ours, theirs, by_steps));
    struct pairing timed = pair_up(ours, theirs, by_clocks == UNKNOWN ? 0 : by_clocks);
    bool is_timed = by_clocks != UNKNOWN && timed.end - timed.first >= FEWEST_PAIRS;
    if (is_timed && clocks_agree(&timed))
        consider(&best, &least, timed);
    if (has_equal_counts)
        consider(&best, &least, pair_up(ours, theirs, 0));
    /* Clocks that are a little off pair a collective with a near one. */
    if (is_timed && best.shift == UNKNOWN)
        best = timed, least = unevenness(&timed);
    for (int64_t near = 1; is_timed && near <= NEAR_SHIFTS; near++)
        for (int64_t shift = by_clocks - near; shift <= by_clocks + near; shift += 2 * near) {
            struct pairing other = pair_up(ours, theirs, shift);
            if (2 * (other.end - other.first) > timed.end - timed.first)
                consider(&best, &least, other);
        }
    return best.shift;
}

bool rhythm_proves(const struct turns *ours, const struct turns *theirs, int64_t shift)
{
    struct pairing pairing = pair_up(ours, theirs, shift);
    int64_t count = pairing.end - pairing.first;
    double uneven = unevenness(&pairing);
    for (int64_t by = -min_i64(count / 2, RIVAL_SHIFTS); by <= min_i64(count / 2, RIVAL_SHIFTS);
         by++) {
        struct pairing rival = pair_up(ours, theirs, shift + by);
        if (by && uneven >= unevenness(&rival) / 2)
            return false;
    }
    return count >= FEWEST_PAIRS_AS_PROOF;
}

bool find_clock_error(const struct turns *ours, const struct turns *theirs, int64_t shift,
                      int64_t *scratch, struct clock_error *error)
{
    struct pairing pairing = pair_up(ours, theirs, shift);
    size_t count = (size_t)max_i64(pairing.end - pairing.first, 0);
    *error = (struct clock_error){0};
    if (!count || clocks_agree(&pairing))
        return count;
    for (size_t i = 0; i < count; i++)
        scratch[i] = distance_at(&pairing, pairing.first + (int64_t)i);
    if (!sort_int64s(scratch, count))
        return false;
    *error = (struct clock_error){scratch[count / 2],
                                  ours->turns[pairing.first + (int64_t)count / 2].end};
    return percent_that_meet(&pairing, *error, false) >= PERCENT_THAT_MEET &&
           percent_that_meet(&pairing, *error, true) >= 50;
}
