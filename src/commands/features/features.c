/* This file defines the command `features`, and reduces each profile to its statistics. */
#include "commands/features/features.h"

#include "measure/readings.h"
#include "query/file_status.h"
#include "write/text_output.h"

struct name_sums {
    size_t parts;
    struct summary_row total;
};

/* Adds up each name's summary rows. A single event counts as a summary row of one. */
struct sums {
    struct name_sums *by_name;
    size_t name_limit;
    int64_t time;
};

static void add_summary_row(struct sums *sums, const struct summary_row *total)
{
    struct name_sums *name = &sums->by_name[total->name];
    sums->time += total->time;
    if (!name->parts++) {
        name->total = *total;
        return;
    }
    name->total.count += total->count;
    name->total.time += total->time;
    name->total.min = min_i64(name->total.min, total->min);
    name->total.max = max_i64(name->total.max, total->max);
    name->total.percent += total->percent;
    name->total.mean = NAN;
}

static void add_event(struct sums *sums, string_id name, int64_t duration)
{
    add_summary_row(
        sums, &(struct summary_row){name, 0, 1, duration, duration, duration, NAN, NAN, NAN, NAN});
}

/* The profiler's own percent and mean are kept, so that figures match existing tables. */
static gtl_error *add_names(struct view *view, const struct sums *sums, const struct sums *others,
                            struct tally *tally)
{
    for (string_id name = 0; name < sums->name_limit; name++) {
        const struct summary_row *total = &sums->by_name[name].total;
        if (!sums->by_name[name].parts)
            continue;
        const double values[NAME_STATISTICS] = {
            [NUM_CALLS] = (double)total->count,
            [TIME_MS] = (double)total->time / 1e6,
            [TIME_PERCENT] =
                isnan(total->percent) ? percent_of(total->time, sums->time) : total->percent,
            [AVG_US] =
                (isnan(total->mean) ? (double)total->time / (double)total->count : total->mean) /
                1e3,
            [MIN_US] = (double)total->min / 1e3,
            [MAX_MS] = (double)total->max / 1e6,
        };
        struct feature_row row = {.file = view->file, .name = name};
        memcpy(row.values, values, sizeof values);
        /* JAX names a launch call after its kernel, so the call's columns need another name. */
        if (others && others->by_name[name].parts)
            row.name = pool_add_string(
                &view->profile->strings,
                arena_printf(&view->arena, "%s (API)", profile_string(view->profile, name)));
        CHECK_ALLOC(row.name && tally_find(tally, &row));
    }
    return NULL;
}

static gtl_error *reduce_names(const struct feature_options *options, struct view *view,
                               struct tally *tally)
{
    struct profile *profile = view->profile;
    size_t limit = pool_id_limit(&profile->strings);
    struct sums gpu = {arena_array(&view->arena, struct name_sums, limit), limit, 0};
    struct sums api = {arena_array(&view->arena, struct name_sums, limit), limit, 0};
    CHECK_ALLOC(gpu.by_name && api.by_name);
    for (size_t i = 0; i < profile->ops.count; i++) {
        if (!profile->op_summaries.count)
            add_event(&gpu, profile->ops.items[i].name,
                      profile->ops.items[i].end - profile->ops.items[i].start);
        else if (profile->op_summaries.items[i].time != UNKNOWN)
            add_summary_row(&gpu, &profile->op_summaries.items[i]);
        else if (!profile->notes.counts[NOTE_NO_KERNELS])
            notes_add(&profile->notes, NOTE_NO_KERNELS, 1,
                      "it has their counters, but not their times");
    }
    for (size_t i = 0; i < profile->calls.count; i++)
        add_event(&api, profile->calls.items[i].name,
                  profile->calls.items[i].end - profile->calls.items[i].start);
    for (size_t i = 0; i < profile->call_summaries.count; i++)
        add_summary_row(&api, &profile->call_summaries.items[i]);
    if (options->has_gpu)
        TRY(add_names(view, &gpu, NULL, tally));
    return options->has_api ? add_names(view, &api, &gpu, tally) : NULL;
}

/* Returns nvprof's label in lower case with underscores. `scale` converts to nvprof's unit. */
static string_id signal_label(struct view *view, const struct reading *reading, double *scale)
{
    static const struct {
        const char *metric;
        const char *label;
        double scale;
    } sampled[] = {{METRIC_SM_CLOCK, "sm_clock_(mhz)", 1},
                   {METRIC_MEMORY_CLOCK, "memory_clock_(mhz)", 1},
                   {METRIC_TEMPERATURE, "temperature_(c)", 1},
                   {METRIC_POWER, "power_(mw)", 1000},
                   {METRIC_FAN, "fan_(%)", 1}};
    struct profile *profile = view->profile;
    if (reading->summary) {
        char *label = arena_copy(&view->arena, profile_slice(profile, reading->summary->label));
        for (char *at = label; at && *at; at++)
            *at = (char)(*at == ' ' ? '_' : to_lower(*at));
        return pool_add_string(&profile->strings, label);
    }
    for (size_t i = 0; i < COUNT_OF(sampled); i++) {
        *scale = sampled[i].scale;
        if (slice_is(profile_slice(profile, reading->metric), sampled[i].metric))
            return pool_add_string(&profile->strings, sampled[i].label);
    }
    return 0;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    struct reading *readings;
    size_t count;
    note_missing_kernels(view);
    TRY(reduce_names(query->state, view, tallies));
    TRY(take_readings(view, &readings, &count));
    for (const struct reading *reading = readings; reading < readings + count; reading++) {
        const struct metric_summary *stated = reading->summary;
        double scale = 1;
        struct feature_row row = {view->file, signal_label(view, reading, &scale), true,
                                  .device = device_number(view->profile, reading->device)};
        row.values[SIGNAL_AVG] = real_to_cell(stated ? stated->mean : reading->mean * scale);
        row.values[SIGNAL_MIN] = real_to_cell(stated ? stated->min : reading->min * scale);
        row.values[SIGNAL_MAX] = real_to_cell(stated ? stated->max : reading->max * scale);
        CHECK_ALLOC(!row.name || !reading->samples || tally_find(tallies, &row));
    }
    return NULL;
}

static gtl_error *parse_devices(gtl_query *query, struct feature_options *options)
{
    struct slice item;
    options->devices = arena_array(&query->arena, int64_t, query_item_count(query, "device") + 1);
    CHECK_ALLOC(options->devices);
    for (struct item_cursor items = {0}; query_next_item(query, "device", &items, &item);)
        if ((options->devices[options->device_count++] = parse_integer(item)) < 0)
            return error_usage("--device takes a GPU's number, or one for each input, not '%.*s'",
                               SLICE_ARGS(item));
    return NULL;
}

static void render(const struct page *page, const struct printout *printout)
{
    add_rows_grid(page, printout);
    if (gtl_table_row_count(printout->tables))
        page_printf(page, STYLE_DIM, "%s columns in all; -o FILE.csv writes them\n",
                    readable_count((int64_t)printout->tables->columns.count).text);
    add_note_lines(page, printout->notes, SIZE_MAX);
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct feature_row shape = {.file = FOLD_TEXT_KEY, .name = FOLD_TEXT_KEY};
    const char *only = query_option(query, "only");
    const char *reducer = query_option(query, "reduce");
    struct feature_options *options = query->state =
        arena_array(&query->arena, struct feature_options, 1);
    CHECK_ALLOC(options);
    options->has_gpu = !only || same_string(only, "gpu");
    options->has_api = !only || same_string(only, "api");
    options->reducer = !reducer                       ? EACH_PROFILE
                       : same_string(reducer, "mean") ? MEAN_OF_MODEL
                                                      : MIN_OF_MODEL;
    TRY(parse_devices(query, options));

    query->subject = SUBJECT_FILES;
    query->takes_summaries = query->has_late_columns = true;
    query->needs = PART_OPS | (options->has_api ? PART_CALLS : 0);
    query->reduce = reduce;
    query->finish = finish_features;
    query->render_text = query_option(query, "show") ? NULL : render;
    query->side_tables[FAMILIES] =
        (struct side_table){query_option(query, "families"), "model,model_family", {0}};
    query->side_tables[TEMPLATE] =
        (struct side_table){query_option(query, "columns-from"), NULL, {0}};
    query_add_table(query, "rows", NULL, 0);
    query_add_tally(query, SHAPE_OF(TALLY_LIST, shape));
    return NULL;
}

const struct analysis features_analysis = {
    {"features", "one wide table from many profiles, for machine learning",
     "One row for each profile in DIR/MODEL/, with six columns for each kernel, copy and API call, "
     "three for each system signal, and the model's family. A bad profile stops it, unless it is "
     "told to skip them.",
     "gputally features profiles/ -o aggregated.csv\n"
     "gputally features new/resnet18/run.csv --format csv --only gpu\n"
     "gputally features server_a/ server_b/ --device 0,1 --balance -o joined.csv\n"},
    (const gtl_option[]){
        CHOICE_OPTION("only", "KIND",
                      "gpu for kernels and copies, or api for calls; the signals stay", "gpu, api"),
        PATH_OPTION(
            "columns-from", "TABLE",
            "exactly the columns of this CSV, so that new profiles fit a trained classifier"),
        LIST_OPTION("device",
                    "the GPU whose system signals are used (default 0), or one for each input"),
        PATH_OPTION("families", "FILE",
                    "a CSV of model,model_family, over the built-in torchvision families"),
        CHOICE_OPTION("reduce", "HOW", "mean or min: one row for each model", "mean, min"),
        FLAG_OPTION("balance", "use equally many profiles of each model"),
        FLAG_OPTION("skip-bad", "leave out bad profiles instead of stopping"),
        {0}},
    0,
    .prepare = prepare,
};
