#include "base/distribution.h"

#include <stdlib.h>

#include "base/sort.h"

#define MOST_WITHOUT_INTAKE 8 /* pairs */

static size_t bytes_for(size_t pairs)
{
    return sizeof(struct spread) + pairs * sizeof(struct value_count);
}

/* Makes room for `extra` more pairs, and gives the distribution a spread if it has none. */
static bool reserve_pairs(struct distribution *distribution, size_t extra)
{
    struct spread *old = distribution->spread;
    size_t capacity = old ? old->capacity : 0;
    size_t needed = extra + (old ? old->count : 1);
    if (needed <= capacity)
        return true;
    size_t grown = min_size(max_size(needed, 2 * capacity), UINT32_MAX);
    struct spread *spread =
        needed <= grown ? block_grow(old, old ? bytes_for(capacity) : 0, bytes_for(grown)) : NULL;
    if (!spread)
        return false;
    if (!old) {
        spread->pairs[0] = distribution->only;
        spread->count = spread->settled = distribution->only.count != 0;
        distribution->intake = NULL;
    }
    spread->capacity = (uint32_t)grown;
    distribution->spread = spread;
    return true;
}

static bool append_pair(struct distribution *distribution, int64_t value, int64_t count)
{
    if (!reserve_pairs(distribution, 1))
        return false;
    distribution->spread->pairs[distribution->spread->count++] = (struct value_count){value, count};
    return true;
}

static void free_intake(struct distribution *distribution)
{
    if (!distribution->intake)
        return;
    vec_free(&distribution->intake->loose);
    vec_free(&distribution->intake->counts);
    free(distribution->intake);
    distribution->intake = NULL;
}

static bool pair_up_intake(struct distribution *distribution)
{
    struct intake *intake = distribution->intake;
    const int64_t *values = intake->loose.items;
    size_t count = intake->loose.count;
    if (!sort_durations(intake->loose.items, count))
        return false;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && values[end] == values[first];)
            end++;
        if (!append_pair(distribution, values[first], (int64_t)(end - first)))
            return false;
    }
    for (size_t value = 0; value < intake->counts.count; value++)
        if (intake->counts.items[value] &&
            !append_pair(distribution, (int64_t)value, intake->counts.items[value]))
            return false;
    free_intake(distribution);
    return true;
}

bool distribution_settle(struct distribution *distribution)
{
    if (distribution->spread && distribution->intake && !pair_up_intake(distribution))
        return false;
    struct spread *spread = distribution->spread;
    if (!spread || spread->settled == spread->count)
        return true;
    struct value_count *pairs = spread->pairs;
    if (!sort_by_member(pairs, spread->count, value))
        return false;
    uint32_t kept = 1;
    for (size_t i = 1; i < spread->count; i++) {
        if (pairs[i].value == pairs[kept - 1].value)
            pairs[kept - 1].count += pairs[i].count;
        else
            pairs[kept++] = pairs[i];
    }
    spread->settled = spread->count = kept;
    return true;
}

/* Takes a pair if the distribution can do without a spread. */
static bool add_to_only(struct distribution *distribution, struct value_count pair)
{
    struct value_count *only = &distribution->only;
    if (distribution->spread || (only->count && only->value != pair.value))
        return false;
    *only = (struct value_count){pair.value, only->count + pair.count};
    return true;
}

bool distribution_add_to_few(struct distribution *distribution, int64_t value)
{
    if (add_to_only(distribution, (struct value_count){value, 1}))
        return true;
    return append_pair(distribution, value, 1) &&
           (distribution->spread->count < MOST_WITHOUT_INTAKE ||
            (distribution->intake = calloc(1, sizeof *distribution->intake)));
}

bool distribution_add_pairs(struct distribution *distribution, const struct value_count *pairs,
                            size_t count)
{
    if (!count || (count == 1 && add_to_only(distribution, *pairs)))
        return true;
    if (!reserve_pairs(distribution, count))
        return false;
    struct spread *spread = distribution->spread;
    memcpy(spread->pairs + spread->count, pairs, count * sizeof *pairs);
    spread->count += (uint32_t)count;
    /* Settling only at each doubling keeps a merge of many files linear. */
    return spread->count / 2 <= spread->settled || distribution_settle(distribution);
}

int64_t distribution_value_at(const struct distribution *distribution, int64_t position)
{
    size_t count;
    const struct value_count *pairs = distribution_pairs(distribution, &count);
    for (; position >= pairs->count; pairs++)
        position -= pairs->count;
    return pairs->value;
}

void distribution_free(struct distribution *distribution)
{
    if (distribution->spread) {
        free_intake(distribution);
        block_free(distribution->spread, bytes_for(distribution->spread->capacity));
    }
    *distribution = (struct distribution){0};
}
