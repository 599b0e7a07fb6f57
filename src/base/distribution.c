#include "base/distribution.h"

#include "base/sort.h"

static bool has_smaller_value(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct value_count *)a)->value < ((const struct value_count *)b)->value;
}

static bool pair_up_loose(struct distribution *distribution)
{
    const int64_t *values = distribution->loose.items;
    size_t count = distribution->loose.count;
    if (!sort_durations(distribution->loose.items, count))
        return false;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && values[end] == values[first];)
            end++;
        if (!vec_push(&distribution->pairs,
                      (struct value_count){values[first], (int64_t)(end - first)}))
            return false;
    }
    vec_free(&distribution->loose);
    for (size_t value = 0; value < distribution->counts.count; value++) {
        struct value_count pair = {(int64_t)value, distribution->counts.items[value]};
        if (pair.count && !vec_push(&distribution->pairs, pair))
            return false;
    }
    vec_free(&distribution->counts);
    return true;
}

bool distribution_settle(struct distribution *distribution)
{
    if (!pair_up_loose(distribution))
        return false;
    if (distribution->settled == distribution->pairs.count)
        return true;
    if (!sort_vec(&distribution->pairs, has_smaller_value, NULL))
        return false;
    struct value_count *pairs = distribution->pairs.items;
    size_t kept = 1;
    for (size_t i = 1; i < distribution->pairs.count; i++) {
        if (pairs[i].value == pairs[kept - 1].value)
            pairs[kept - 1].count += pairs[i].count;
        else
            pairs[kept++] = pairs[i];
    }
    distribution->settled = distribution->pairs.count = kept;
    return true;
}

bool distribution_add_pairs(struct distribution *distribution, const struct value_count *pairs,
                            size_t count)
{
    if (!count)
        return true;
    if (!vec_reserve(&distribution->pairs, count))
        return false;
    memcpy(distribution->pairs.items + distribution->pairs.count, pairs, count * sizeof *pairs);
    distribution->pairs.count += count;
    /* Settling only at each doubling keeps a merge of many files linear. */
    return distribution->pairs.count <= 2 * distribution->settled ||
           distribution_settle(distribution);
}

void distribution_free(struct distribution *distribution)
{
    vec_free(&distribution->loose);
    vec_free(&distribution->counts);
    vec_free(&distribution->pairs);
}
