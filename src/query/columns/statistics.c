/* This file computes the statistics columns from durations and summary rows. */
#include "query/columns/columns.h"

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

void summary_stats_add(struct summary_stats *summary, const struct summary_row *row)
{
    bool is_single = row->count == 1 && row->time != UNKNOWN;
    summary->rows++;
    summary->untimed_rows += row->time == UNKNOWN;
    summary->count += row->count;
    summary->time += max_i64(row->time, 0);
    fold_cell(FOLD_MIN, &summary->min, row->min);
    fold_cell(FOLD_MAX, &summary->max, row->max);
    summary->median = real_to_cell(is_single ? (double)row->time : row->median);
    summary->stddev = real_to_cell(is_single ? 0 : row->stddev);
}

struct statistics {
    int64_t count;
    int128 sum;
    int64_t min;
    int64_t max;
    double median;
    double stddev;
};

static struct statistics statistics_of(const struct distribution *distribution)
{
    size_t distinct;
    const struct value_count *pairs = distribution_pairs(distribution, &distinct);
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
    all.median = ((double)distribution_value_at(distribution, (all.count - 1) / 2) +
                  (double)distribution_value_at(distribution, all.count / 2)) /
                 2;
    all.stddev = all.count > 1 ? sqrt(squares / (double)(all.count - 1)) : 0;
    return all;
}

void add_statistics(gtl_table *table, const struct distribution *distribution,
                    const struct summary_stats *summary, int64_t total, int64_t grand_total)
{
    struct statistics all = statistics_of(distribution);
    bool is_timed = !summary || !summary->untimed_rows;
    if (summary && summary->rows) {
        bool is_alone = summary->rows == 1 && !all.count;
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
