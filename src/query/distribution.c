#include "query/distribution.h"

#include "base/sort.h"
#include "query/tally.h"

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

static int64_t value_at(const struct value_count *pairs, int64_t position)
{
    for (; position >= pairs->count; pairs++)
        position -= pairs->count;
    return pairs->value;
}

void add_statistics_columns(gtl_table *table)
{
    static const struct column columns[] = {
        COUNT_COLUMN("count", SHOW_ALWAYS),        NS_COLUMN("total_ns", SHOW_ALWAYS),
        PERCENT_COLUMN("percent", SHOW_ALWAYS),    REAL_NS_COLUMN("mean_ns", SHOW_IF_ROOM),
        REAL_NS_COLUMN("median_ns", SHOW_IF_WIDE), NS_COLUMN("min_ns", SHOW_IF_WIDE),
        NS_COLUMN("max_ns", SHOW_IF_WIDE),         REAL_NS_COLUMN("stddev_ns", SHOW_IF_WIDE),
    };
    table_add_columns(table, columns, COUNT_OF(columns));
}

void summary_stats_add(struct summary_stats *summary, const struct summary_row *total)
{
    bool is_single = total->count == 1 && total->time != UNKNOWN;
    summary->totals++;
    summary->untimed_totals += total->time == UNKNOWN;
    summary->count += total->count;
    summary->time += max_i64(total->time, 0);
    fold_cell(FOLD_MIN, &summary->min, total->min);
    fold_cell(FOLD_MAX, &summary->max, total->max);
    summary->median = real_to_cell(is_single ? (double)total->time : total->median);
    summary->stddev = real_to_cell(is_single ? 0 : total->stddev);
}

struct statistics {
    int64_t count;
    int128 sum;
    int64_t min;
    int64_t max;
    double median;
    double stddev;
};

static struct statistics statistics_of(const struct value_count *pairs, size_t distinct)
{
    struct statistics all = {0, 0, UNKNOWN, UNKNOWN, NAN, NAN};
    if (!distinct)
        return all;
    for (size_t i = 0; i < distinct; i++) {
        all.count += pairs[i].count;
        all.sum += (int128)pairs[i].value * pairs[i].count;
    }
    double mean = (double)all.sum / (double)all.count;
    double squares = 0;
    for (size_t i = 0; i < distinct; i++)
        squares += (double)pairs[i].count * pow((double)pairs[i].value - mean, 2);
    all.min = pairs[0].value;
    all.max = pairs[distinct - 1].value;
    all.median =
        ((double)value_at(pairs, (all.count - 1) / 2) + (double)value_at(pairs, all.count / 2)) / 2;
    all.stddev = all.count > 1 ? sqrt(squares / (double)(all.count - 1)) : 0;
    return all;
}

void add_statistics(gtl_table *table, const struct distribution *distribution,
                    const struct summary_stats *summary, int64_t total, int64_t grand_total)
{
    struct statistics all = statistics_of(distribution->pairs.items, distribution->pairs.count);
    bool is_timed = !summary || !summary->untimed_totals;
    if (summary && summary->totals) {
        bool is_alone = summary->totals == 1 && !all.count;
        all.count += summary->count;
        all.sum += summary->time;
        fold_cell(FOLD_MIN, &all.min, summary->min);
        fold_cell(FOLD_MAX, &all.max, summary->max);
        all.median = is_alone ? cell_to_real(summary->median) : NAN;
        all.stddev = is_alone ? cell_to_real(summary->stddev) : NAN;
    }
    table_add_integer(table, all.count);
    table_add_integer(table, is_timed ? total : UNKNOWN);
    table_add_real(table, is_timed ? percent_of(total, grand_total) : NAN);
    table_add_real(table, is_timed ? (double)all.sum / (double)all.count : NAN);
    table_add_real(table, all.median);
    table_add_integer(table, all.min);
    table_add_integer(table, all.max);
    table_add_real(table, all.stddev);
}
