/* This file lays the chosen profiles out as one wide table. */
#include "base/files.h"
#include "base/sort.h"
#include "base/utf8.h"
#include "commands/features/features.h"

#define MOST_CELLS 1000000000
#define LONGEST_EXAMPLE 95 /* bytes of a dropped column's name */

static const char *const name_prefixes[NAME_STATISTICS] = {
    [NUM_CALLS] = "num_calls_", [TIME_MS] = "time_ms_", [TIME_PERCENT] = "time_percent_",
    [AVG_US] = "avg_us_",       [MIN_US] = "min_us_",   [MAX_MS] = "max_ms_"};
static const char *const signal_prefixes[SIGNAL_STATISTICS] = {"avg_", "min_", "max_"};

enum label_column { FILE_COLUMN, MODEL_COLUMN, FAMILY_COLUMN, LABEL_COUNT };
static const char *const labels[LABEL_COUNT] = {"file", "model", "model_family"};

/* Features are the possible columns. They are numbered as they are met, after the labels. */
struct builder {
    gtl_query *query;
    const struct query_results *results;
    enum reducer reducer;
    struct pool names; /* an id is a feature's number plus one */
    /* The ids in `names`, by a row's name, its `is_signal` and the statistic. */
    uint32_t (*features_of_name)[2][NAME_STATISTICS];
    VEC(bool) is_signal;             /* by feature */
    VEC(uint32_t) feature_of_column; /* NO_INDEX for a column that no profile has */
    double *values;                  /* by feature: of the profiles in the current row */
    int64_t *counts;
    struct text scratch;
};

static gtl_error *add_feature(struct builder *builder, const struct feature_row *row,
                              size_t statistic, uint32_t *id)
{
    text_truncate(&builder->scratch, 0);
    text_add(&builder->scratch, (row->is_signal ? signal_prefixes : name_prefixes)[statistic]);
    text_add(&builder->scratch, reduction_text(builder->results->reduction, row->name));
    *id = pool_add(&builder->names, text_slice(&builder->scratch));
    CHECK_ALLOC(*id && !builder->scratch.failed && vec_extend_to(&builder->is_signal, *id));
    builder->is_signal.items[*id - 1] = row->is_signal;
    return NULL;
}

static void fold_value(struct builder *builder, uint32_t feature, double value)
{
    double *folded = &builder->values[feature];
    if (!isnan(value))
        *folded = !builder->counts[feature]++        ? value
                  : builder->reducer == MIN_OF_MODEL ? fmin(*folded, value)
                                                     : *folded + value;
}

/* The first pass numbers the profile's features. The second, with `values`, adds theirs up. */
static gtl_error *visit(struct builder *builder, const struct chosen_profile *profile)
{
    for (size_t i = profile->rows.first; i < profile->rows.end; i++) {
        const struct feature_row *row = tally_row(builder->results->tallies, i);
        uint32_t *ids = builder->features_of_name[row->name][row->is_signal != 0];
        if (row->is_signal && row->device != profile->device)
            continue;
        for (size_t k = 0; k < (row->is_signal ? SIGNAL_STATISTICS : NAME_STATISTICS); k++) {
            if (!ids[k])
                TRY(add_feature(builder, row, k, &ids[k]));
            if (builder->values)
                fold_value(builder, ids[k] - 1, cell_to_real(row->values[k]));
        }
    }
    return NULL;
}

static bool feature_before(const void *a, const void *b, const void *context)
{
    const struct builder *builder = context;
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    if (builder->is_signal.items[left] != builder->is_signal.items[right])
        return builder->is_signal.items[right];
    return strcmp(pool_string(&builder->names, left + 1), pool_string(&builder->names, right + 1)) <
           0;
}

static bool is_zero_when_absent(const char *column)
{
    for (enum name_statistic statistic = 0; statistic < AVG_US; statistic++)
        if (starts_with(column, name_prefixes[statistic]))
            return true;
    return false;
}

static gtl_error *add_column(struct builder *builder, const char *name, uint32_t feature)
{
    bool is_count =
        starts_with(name, name_prefixes[NUM_CALLS]) && builder->reducer != MEAN_OF_MODEL;
    enum gtl_type type = feature < LABEL_COUNT ? GTL_TEXT : is_count ? GTL_INTEGER : GTL_REAL;
    table_add_column(query_rows(builder->query),
                     (struct column)COLUMN(name, type, GTL_UNIT_NONE,
                                           feature < LABEL_COUNT ? SHOW_ALWAYS : SHOW_ON_REQUEST));
    CHECK_ALLOC(vec_push(&builder->feature_of_column, feature));
    return NULL;
}

static gtl_error *add_own_columns(struct builder *builder)
{
    size_t count = builder->names.entries.count;
    uint32_t *order = arena_array(&builder->query->arena, uint32_t, count);
    CHECK_ALLOC(order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i < FAMILY_COLUMN ? i : i + 1 == count ? FAMILY_COLUMN : i + 1;
    CHECK_ALLOC(sort_items(order + FAMILY_COLUMN, count - LABEL_COUNT, sizeof *order,
                           feature_before, builder));
    for (size_t i = 0; i < count; i++)
        TRY(add_column(builder, pool_string(&builder->names, order[i] + 1), order[i]));
    return NULL;
}

static gtl_error *add_template_columns(struct builder *builder, const struct side_table *template)
{
    bool *is_kept = arena_array(&builder->query->arena, bool, builder->names.entries.count);
    size_t features = 0;
    CHECK_ALLOC(is_kept);
    for (size_t i = 0; i < template->table.columns.count; i++) {
        const char *name = template->table.columns.items[i].name;
        uint32_t feature = pool_find(&builder->names, slice_of(name)) - 1;
        for (uint32_t label = 0; label < LABEL_COUNT; label++)
            feature = slice_is_any_case(slice_of(name), labels[label]) ? label : feature;
        TRY(add_column(builder, name, feature));
        if (feature != NO_INDEX)
            is_kept[feature] = true;
        features += feature != NO_INDEX && feature >= LABEL_COUNT;
    }
    if (!features)
        return error_failed("%s: none of its columns is a feature of these profiles",
                            template->path);
    size_t dropped = 0;
    const char *first = NULL;
    for (size_t i = builder->names.entries.count; i-- > LABEL_COUNT;) {
        dropped += !is_kept[i];
        first = is_kept[i] ? first : pool_string(&builder->names, (string_id)i + 1);
    }
    if (!dropped)
        return NULL;
    const char *example =
        arena_copy(&builder->query->arena, utf8_prefix(slice_of(first), LONGEST_EXAMPLE));
    return add_note(builder->results->notes, NOTE_DROPPED_COLUMNS, (int64_t)dropped, NULL, example);
}

static double value_of(const struct builder *builder, size_t column, size_t profiles)
{
    enum reducer reducer = builder->reducer;
    uint32_t feature = builder->feature_of_column.items[column];
    int64_t count = feature == NO_INDEX ? 0 : builder->counts[feature];
    double value = count ? builder->values[feature] : NAN;
    if (reducer == EACH_PROFILE)
        return value;
    if (count == (int64_t)profiles ||
        !is_zero_when_absent(builder->query->tables.items[0].columns.items[column].name))
        return reducer == MEAN_OF_MODEL ? value / (double)count : value;
    return reducer == MEAN_OF_MODEL && count ? value / (double)profiles : 0;
}

static gtl_error *add_row(struct builder *builder, const struct chosen_profile *profiles,
                          size_t count, const char *family)
{
    gtl_table *table = query_rows(builder->query);
    bool is_model = builder->reducer != EACH_PROFILE;
    const char *texts[LABEL_COUNT] = {is_model ? NULL : base_name(profiles->file->name),
                                      *profiles->model ? profiles->model : NULL, family};
    memset(builder->counts, 0, builder->names.entries.count * sizeof *builder->counts);
    for (size_t i = 0; i < count; i++)
        TRY(visit(builder, &profiles[i]));
    for (size_t column = 0; column < table->columns.count; column++) {
        uint32_t feature = builder->feature_of_column.items[column];
        double value = feature < LABEL_COUNT ? 0 : value_of(builder, column, count);
        if (feature < LABEL_COUNT)
            table_add_text(table, texts[feature]);
        else if (table->columns.items[column].type == GTL_INTEGER)
            table_add_integer(table, isnan(value) ? UNKNOWN : (int64_t)value);
        else
            table_add_real(table, value);
    }
    return table_end_row(table);
}

static gtl_error *add_rows(struct builder *builder, const struct chosen_profile *profiles,
                           size_t count)
{
    gtl_query *query = builder->query;
    bool by_model = builder->reducer != EACH_PROFILE;
    if (!by_model && count * query->tables.items[0].columns.count > MOST_CELLS)
        return error_failed("the table would have more than the limit of a billion cells; try "
                            "--only, --columns-from or --reduce");
    builder->values = arena_array(&query->arena, double, builder->names.entries.count);
    builder->counts = arena_array(&query->arena, int64_t, builder->names.entries.count);
    CHECK_ALLOC(builder->values && builder->counts);
    for (size_t first = 0, end; first < count; first = end) {
        const char *family = family_of(&query->side_tables[FAMILIES].table, profiles[first].model);
        end = first + model_length(profiles + first, count - first);
        if (!family)
            TRY(add_note(builder->results->notes, NOTE_UNKNOWN_MODEL, 1, NULL,
                         profiles[first].model));
        for (size_t i = first; i < end; i = by_model ? end : i + 1)
            TRY(add_row(builder, profiles + i, by_model ? end - first : 1, family));
    }
    return NULL;
}

static gtl_error *lay_out(struct builder *builder)
{
    const struct side_table *template = &builder->query->side_tables[TEMPLATE];
    struct chosen_profile *profiles;
    size_t count;
    TRY(choose_profiles(builder->query, builder->results, &profiles, &count));
    builder->features_of_name =
        arena_alloc(&builder->query->arena, pool_id_limit(&builder->results->reduction->strings) *
                                                sizeof *builder->features_of_name);
    CHECK_ALLOC(builder->features_of_name);
    for (size_t i = 0; i < LABEL_COUNT; i++)
        CHECK_ALLOC(pool_add_string(&builder->names, labels[i]));
    for (size_t i = 0; i < count; i++)
        TRY(visit(builder, &profiles[i]));
    TRY(template->path ? add_template_columns(builder, template) : add_own_columns(builder));
    return add_rows(builder, profiles, count);
}

gtl_error *finish_features(gtl_query *query, const struct query_results *results)
{
    const struct feature_options *options = query->state;
    struct builder builder = {query, results, .reducer = options->reducer};
    gtl_error *error = lay_out(&builder);
    pool_free(&builder.names);
    vec_free(&builder.is_signal);
    vec_free(&builder.feature_of_column);
    text_free(&builder.scratch);
    return error;
}
