#include "base/distribution.h"

#include <stdlib.h>

#include "base/sort.h"

static bool has_smaller_value(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct value_count *)a)->value < ((const struct value_count *)b)->value;
}

static bool pair_up_loose(struct spread *spread)
{
    const int64_t *values = spread->loose.items;
    size_t count = spread->loose.count;
    if (!sort_durations(spread->loose.items, count))
        return false;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && values[end] == values[first];)
            end++;
        if (!vec_push(&spread->pairs, (struct value_count){values[first], (int64_t)(end - first)}))
            return false;
    }
    vec_free(&spread->loose);
    for (size_t value = 0; value < spread->counts.count; value++) {
        struct value_count pair = {(int64_t)value, spread->counts.items[value]};
        if (pair.count && !vec_push(&spread->pairs, pair))
            return false;
    }
    vec_free(&spread->counts);
    return true;
}

bool distribution_settle(struct distribution *distribution)
{
    struct spread *spread = distribution->spread;
    if (!spread)
        return true;
    if (!pair_up_loose(spread))
        return false;
    if (spread->settled == spread->pairs.count)
        return true;
    if (!sort_vec(&spread->pairs, has_smaller_value, NULL))
        return false;
    struct value_count *pairs = spread->pairs.items;
    size_t kept = 1;
    for (size_t i = 1; i < spread->pairs.count; i++) {
        if (pairs[i].value == pairs[kept - 1].value)
            pairs[kept - 1].count += pairs[i].count;
        else
            pairs[kept++] = pairs[i];
    }
    spread->settled = spread->pairs.count = kept;
    return true;
}

bool distribution_add_pairs(struct distribution *distribution, const struct value_count *pairs,
                            size_t count)
{
    struct value_count *only = &distribution->only;
    if (!count)
        return true;
    if (!distribution->spread) {
        if (count == 1 && (!only->count || only->value == pairs->value)) {
            *only = (struct value_count){pairs->value, only->count + pairs->count};
            return true;
        }
        distribution->spread = calloc(1, sizeof *distribution->spread);
        if (!distribution->spread ||
            (only->count && !vec_push(&distribution->spread->pairs, *only)))
            return false;
    }
    struct spread *spread = distribution->spread;
    if (!vec_reserve(&spread->pairs, count))
        return false;
    memcpy(spread->pairs.items + spread->pairs.count, pairs, count * sizeof *pairs);
    spread->pairs.count += count;
    /* Settling only at each doubling keeps a merge of many files linear. */
    return spread->pairs.count <= 2 * spread->settled || distribution_settle(distribution);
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
    struct spread *spread = distribution->spread;
    if (spread) {
        vec_free(&spread->loose);
        vec_free(&spread->counts);
        vec_free(&spread->pairs);
        free(spread);
    }
    *distribution = (struct distribution){0};
}
