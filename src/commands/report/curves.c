/* This file reduces memory levels and sampled metrics to curves of a few hundred points. */
#include "base/pattern.h"
#include "base/sort.h"
#include "commands/report/report.h"
#include "measure/allocators.h"
#include "view/selected_events.h"

#define MOST_SLICES 400 /* of one curve */
#define FEWEST_SLICES 100
#define SLICES_OF_A_RUN 12800 /* shared among the run's profiles */
#define CURVES_PER_CHART 8
#define DRAWN_METRICS                                                        \
    METRIC_UTIL "|" METRIC_POWER "|" METRIC_SM_ACTIVE "|" METRIC_MEMORY_USED \
                "|" METRIC_TEMPERATURE "|tensor_active_pct|" METRIC_CPU "|" METRIC_RSS

struct curve_row {
    int64_t file, rank, device, metric;
    int64_t count; /* of its points */
    int64_t peak;  /* this and a point's value are the bits of a double */
    int64_t is_log;
};

/* A value holds until the next point. */
struct point {
    int64_t time, value;
};

struct drawing {
    struct view *view;
    struct tally *tallies;
    int64_t slices;
    struct curve_row row;
};

static void begin_curve(struct drawing *drawing, int64_t rank, uint32_t device, string_id metric)
{
    const struct profile *profile = drawing->view->profile;
    drawing->row = (struct curve_row){drawing->view->file,
                                      rank,
                                      device_number(profile, device),
                                      metric,
                                      .peak = real_to_cell(-INFINITY),
                                      .is_log = profile->is_log};
}

static gtl_error *add_point(struct drawing *drawing, int64_t time, double value)
{
    drawing->row.count++;
    drawing->row.peak = real_to_cell(fmax(cell_to_real(drawing->row.peak), value));
    CHECK_ALLOC(
        tally_find(&drawing->tallies[CURVE_POINTS],
                   &(struct point){drawing->view->profile->origin + time, real_to_cell(value)}));
    return NULL;
}

static gtl_error *end_curve(struct drawing *drawing)
{
    CHECK_ALLOC(!drawing->row.count || tally_find(&drawing->tallies[CURVE_ROWS], &drawing->row));
    return NULL;
}

struct level {
    int64_t time, bytes;
};

/* Each slice keeps its lowest, highest and last level, so that no peak is lost. */
static gtl_error *add_levels(struct drawing *drawing, const struct level *levels, size_t count)
{
    int64_t length = count ? (levels[count - 1].time - levels[0].time) / drawing->slices + 1 : 0;
    for (size_t first = 0, end; first < count; first = end) {
        size_t low = first;
        size_t high = first;
        for (end = first; end < count && levels[end].time - levels[first].time < length; end++) {
            low = levels[end].bytes < levels[low].bytes ? end : low;
            high = levels[end].bytes > levels[high].bytes ? end : high;
        }
        const size_t kept[] = {min_size(low, high), max_size(low, high), end - 1};
        for (size_t i = 0; i < COUNT_OF(kept); i++)
            if (!i || kept[i] != kept[i - 1])
                TRY(add_point(drawing, levels[kept[i]].time, (double)levels[kept[i]].bytes));
    }
    return end_curve(drawing);
}

static gtl_error *add_allocator(struct drawing *drawing, const struct allocator *allocator,
                                struct level *levels, bool is_reserved)
{
    struct profile *profile = drawing->view->profile;
    size_t count = 0;
    int64_t growth = 0;
    if (lacks_history(allocator))
        return NULL;
    for (size_t i = 0; i < allocator->changes.count; i++) {
        const struct memory_event *event = change_at(drawing->view, allocator, i);
        if (!memory_event_is_selected(drawing->view, event) ||
            (is_reserved && event->reserved <= 0))
            continue;
        if (!count && !is_reserved)
            levels[count++] =
                (struct level){event->time, max_i64(level_before(drawing->view, allocator, i), 0)};
        growth += event->bytes;
        levels[count++] = (struct level){event->time, is_reserved             ? event->reserved
                                                      : allocator->has_totals ? event->allocated
                                                                              : growth};
    }
    begin_curve(drawing, profile->processes.items[allocator->process].rank, allocator->device,
                pool_add_string(&profile->strings, is_reserved             ? "reserved_bytes"
                                                   : allocator->has_totals ? "allocated_bytes"
                                                                           : "growth_bytes"));
    return add_levels(drawing, levels, count);
}

/* Three decimals are more than a chart shows, and keep the page small. */
static double rounded(double value)
{
    return fabs(value) < 1e6 ? round(value * 1000) / 1000 : round(value);
}

static gtl_error *add_samples(struct drawing *drawing, const struct track *track,
                              const struct series *series, struct stretch rows)
{
    const int64_t *times = track->times.items;
    int64_t from = times[rows.first];
    int64_t to = times[rows.end - 1] + track_hold(track, rows.end - 1);
    struct arena arena = {0};
    struct curve curve = {0};
    gtl_error *error = curve_init(&curve, track, series, &arena);
    int64_t length = max_i64((to - from) / drawing->slices + 1, track->period);
    begin_curve(drawing, UNKNOWN, track->device, series->metric);
    for (int64_t start = from; !error && start < to; start += length) {
        struct integral integral =
            curve_integral(&curve, start, start + min_i64(length, to - start));
        error = add_point(drawing, start, rounded(integral.sum / (double)integral.covered));
    }
    arena_free(&arena);
    TRY(error);
    TRY(add_point(drawing, to, NAN));
    return end_curve(drawing);
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct profile *profile = view->profile;
    struct drawing drawing = {
        view, tallies,
        .slices =
            min_i64(max_i64(SLICES_OF_A_RUN / (int64_t)query->facts->unit_count, FEWEST_SLICES),
                    MOST_SLICES)};
    struct allocators allocators;
    struct excerpt excerpt;
    struct level *levels =
        arena_array(&view->arena, struct level, profile->memory_events.count + 1);
    CHECK_ALLOC(levels);
    TRY(find_allocators(view, &allocators));
    for (size_t i = 0; i < allocators.count; i++) {
        TRY(add_allocator(&drawing, &allocators.items[i], levels, false));
        if (allocators.items[i].device != NO_INDEX && query->facts->unit_count <= CURVES_PER_CHART)
            TRY(add_allocator(&drawing, &allocators.items[i], levels, true));
    }
    TRY(open_excerpt(view, &excerpt));
    for (size_t i = 0; i < profile->tracks.count; i++) {
        const struct track *track = &profile->tracks.items[i];
        struct stretch rows = excerpt_rows(&excerpt, track);
        for (size_t k = 0; track->period && rows.first < rows.end && k < track->series.count; k++)
            if (any_pattern_matches(DRAWN_METRICS,
                                    profile_slice(profile, track->series.items[k].metric)))
                TRY(add_samples(&drawing, track, &track->series.items[k], rows));
    }
    return NULL;
}

struct placed_curve {
    const struct curve_row *row;
    size_t first_point;
};

static int compare_charts(const struct curve_row *a, const struct curve_row *b)
{
    return a->metric != b->metric ? compare_i64(a->metric, b->metric)
                                  : (a->device == UNKNOWN) - (b->device == UNKNOWN);
}

static bool curve_before(const void *a, const void *b, const void *context)
{
    const struct curve_row *left = ((const struct placed_curve *)a)->row;
    const struct curve_row *right = ((const struct placed_curve *)b)->row;
    (void)context;
    int order = compare_charts(left, right);
    return order ? order < 0 : cell_to_real(left->peak) > cell_to_real(right->peak);
}

static gtl_error *add_curve(gtl_query *query, const struct query_results *results,
                            struct placed_curve curve, size_t peers)
{
    const struct point *points = tally_row(&results->tallies[CURVE_POINTS], curve.first_point);
    const struct run_clock *clock = &results->reduction->clock;
    /* A log cannot be placed beside traces unless both have a wall clock. */
    bool is_apart = curve.row->is_log && clock->profiles &&
                    (clock->first_wall == INT64_MAX || points->time < EARLIEST_WALL_CLOCK);
    gtl_table *table = &query->tables.items[CURVE_ROWS];
    add_tally_cells(table, results, curve.row, offsetof(struct curve_row, peak) / sizeof(int64_t));
    table_add_integer(table, is_apart ? 0 : since_zero(clock, points->time));
    table_add_integer(table, (int64_t)peers);
    TRY(table_end_row(table));
    table = &query->tables.items[CURVE_POINTS];
    for (int64_t i = 0; i < curve.row->count; i++) {
        table_add_integer(table, i ? points[i].time - points[i - 1].time : 0);
        table_add_real(table, cell_to_real(points[i].value));
        TRY(table_end_row(table));
    }
    return NULL;
}

/* Each metric's chart keeps only the curves with the highest peaks. */
static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    size_t count = results->tallies[CURVE_ROWS].count;
    struct placed_curve *curves = arena_array(&query->arena, struct placed_curve, count);
    CHECK_ALLOC(curves);
    for (size_t i = 0, point = 0; i < count; point += (size_t)curves[i++].row->count)
        curves[i] = (struct placed_curve){tally_row(&results->tallies[CURVE_ROWS], i), point};
    CHECK_ALLOC(sort_items(curves, count, sizeof *curves, curve_before, NULL));
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first; end < count && !compare_charts(curves[first].row, curves[end].row);)
            end++;
        for (size_t i = first; i < min_size(end, first + CURVES_PER_CHART); i++)
            if (isfinite(cell_to_real(curves[i].row->peak)))
                TRY(add_curve(query, results, curves[i], end - first));
    }
    return NULL;
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct curve_row curve_shape = {.file = FOLD_TEXT_KEY, .metric = FOLD_TEXT_KEY};
    static const struct column curves[] = {PART_TEXT("file"),      PART_INTEGER("rank"),
                                           PART_INTEGER("device"), PART_TEXT("metric"),
                                           PART_INTEGER("count"),  PART_INTEGER("start_ns"),
                                           PART_INTEGER("peers")};
    static const struct column points[] = {PART_INTEGER("later_ns"), PART_REAL("value")};
    query->needs = PART_MEMORY | PART_SAMPLES | PART_FIRST_EVENT | NEED_LOG_UNITS;
    query->takes_summaries = true;
    query->reduce = reduce;
    query->finish = finish;
    query_add_table(query, "rows", curves, COUNT_OF(curves));
    query_add_tally(query, SHAPE_OF(TALLY_LIST, curve_shape));
    query_add_list(query, "points", points, COUNT_OF(points));
    return NULL;
}

const struct analysis curves_analysis = {
    {.name = "curves"}, NULL, ALL_SELECTORS, .prepare = prepare};
