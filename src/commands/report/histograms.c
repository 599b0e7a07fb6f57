/* This file adds a histogram of durations to each row of `kernels` and of `ranges`. */
#include "commands/report/report.h"

#define BUCKETS_PER_OCTAVE 32
#define MOST_BARS 24

/* After the two tallies of buckets come two of extents, which `finish` fills. */
enum { FIRST_EXTENTS = RANGE_ROWS + 1 };

struct bucket {
    int64_t name, domain, index, count;
};

/* The buckets that one name's durations lie in. */
struct extent {
    int64_t name, domain, first, last;
};

static gtl_error *count_duration(struct tally *tally, string_id name, string_id domain,
                                 int64_t duration)
{
    int64_t index = (int64_t)(BUCKETS_PER_OCTAVE * log2((double)max_i64(duration, 1)));
    CHECK_ALLOC(tally_fold(tally, &(struct bucket){name, domain, index, 1}));
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct profile *profile = view->profile;
    (void)query;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (op_is_selected(view, i) && op_is_about(op, SUBJECT_KERNELS) && !op->is_summary)
            TRY(count_duration(&tallies[KERNEL_ROWS], op_label(view, i)->name, 0,
                               op->end - op->start));
    }
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (range_role(&view->roles, range) == ROLE_USER_RANGE && range_is_selected(view, i))
            TRY(count_duration(&tallies[RANGE_ROWS], range_name(&view->roles, range), range->domain,
                               range->end - range->start));
    }
    return NULL;
}

static int64_t id_in(const struct query_results *results, const gtl_table *table, size_t row,
                     const char *column)
{
    const char *text =
        table_column(table, column) == NO_INDEX ? NULL : table_cell(table, row, column).text;
    return text ? pool_find(&results->reduction->strings, slice_of(text)) : 0;
}

static int64_t buckets_per_bar(const struct extent *extent)
{
    return (extent->last - extent->first) / MOST_BARS + 1;
}

/* The cell is text: the first bar's start and a bar's width in octaves, then the bars' counts. */
static void add_histogram(gtl_table *table, const struct extent *extent, const int64_t *bars)
{
    struct text text = {0};
    if (extent->first != UNKNOWN) {
        text_printf(&text, "%lld/%d %lld/%d", (long long)extent->first, BUCKETS_PER_OCTAVE,
                    (long long)buckets_per_bar(extent), BUCKETS_PER_OCTAVE);
        for (int64_t i = 0; i <= (extent->last - extent->first) / buckets_per_bar(extent); i++)
            text_printf(&text, " %lld", (long long)bars[i]);
    }
    move_text_to_cell(table, &text);
}

static gtl_error *add_rows(gtl_query *query, const struct query_results *results, size_t which)
{
    struct tally *extents = &results->tallies[FIRST_EXTENTS + which];
    const struct tally *buckets = &results->tallies[which];
    const gtl_table *source = subquery_table(query, which, 0);
    for (size_t i = 0; i < buckets->count; i++) {
        const struct bucket *bucket = tally_row(buckets, i);
        CHECK_ALLOC(tally_fold(
            extents, &(struct extent){bucket->name, bucket->domain, bucket->index, bucket->index}));
    }
    int64_t(*bars)[MOST_BARS] =
        arena_alloc(&query->arena, (extents->count + gtl_table_row_count(source)) * sizeof *bars);
    CHECK_ALLOC(bars);
    for (size_t i = 0; i < buckets->count; i++) {
        const struct bucket *bucket = tally_row(buckets, i);
        const struct extent *extent = tally_find(extents, bucket);
        CHECK_ALLOC(extent);
        bars[tally_index(extents, extent)]
            [(bucket->index - extent->first) / buckets_per_bar(extent)] += bucket->count;
    }
    for (size_t row = 0; row < gtl_table_row_count(source); row++) {
        const struct extent *extent =
            tally_find(extents, (int64_t[]){id_in(results, source, row, "name"),
                                            id_in(results, source, row, "domain")});
        CHECK_ALLOC(extent);
        add_histogram(&query->tables.items[which], extent, bars[tally_index(extents, extent)]);
        table_copy_cells(&query->tables.items[which], 1, source, row);
        TRY(table_end_row(&query->tables.items[which]));
    }
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    TRY(add_rows(query, results, KERNEL_ROWS));
    return add_rows(query, results, RANGE_ROWS);
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct bucket shape = {FOLD_TEXT_KEY, FOLD_TEXT_KEY, FOLD_KEY, FOLD_SUM};
    static const struct extent extent_shape = {.first = FOLD_MIN, .last = FOLD_MAX};
    query->needs = PART_OPS | PART_RANGES;
    query->takes_summaries = true;
    query->reduce = reduce;
    query->finish = finish;
    for (size_t which = KERNEL_ROWS; which <= RANGE_ROWS; which++) {
        TRY(query_add_subquery(query, which == KERNEL_ROWS ? &kernels_analysis : &ranges_analysis,
                               NULL, ""));
        const gtl_table *source = subquery_table(query, which, 0);
        table_add_columns(query_add_table(query, "rows", &(struct column)PART_TEXT("histogram"), 1),
                          source->columns.items, source->columns.count);
        query_add_tally(query, SHAPE_OF(TALLY_GROUPS, shape));
    }
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, extent_shape));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, extent_shape));
    return NULL;
}

const struct analysis histograms_analysis = {
    {.name = "histograms"}, NULL, ALL_SELECTORS, .prepare = prepare};
