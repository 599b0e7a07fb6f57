/* This file implements a query: its options, tables, tallies, subqueries and notes. */
#include <stdlib.h>

#include "base/pattern.h"
#include "query/planned_rows.h"

gtl_error *query_create(const struct analysis *analysis, gtl_query **query)
{
    *query = calloc(1, sizeof **query);
    CHECK_ALLOC(*query);
    **query = (gtl_query){analysis, .subject = analysis->subject, .rows_wanted = SIZE_MAX,
                          .text_rows = DEFAULT_TEXT_ROWS, .text_tables = 1};
    return NULL;
}

void query_destroy(gtl_query *query)
{
    if (query->free_state)
        query->free_state(query);
    for (size_t i = 0; i < query->subqueries.count; i++)
        query_destroy(query->subqueries.items[i]);
    for (size_t i = 0; i < query->tables.count; i++)
        table_free(&query->tables.items[i]);
    for (size_t i = 0; i < COUNT_OF(query->side_tables); i++)
        table_free(&query->side_tables[i].table);
    table_free(&query->spare_table);
    vec_free(&query->tables);
    vec_free(&query->shapes);
    vec_free(&query->shown);
    vec_free(&query->subqueries);
    vec_free(&query->settings);
    arena_free(&query->arena);
    free(query);
}

gtl_error *query_prepare(gtl_query *query)
{
    query->is_prepared = true;
    TRY(query->analysis->prepare(query));
    CHECK_ALLOC(!query->is_out_of_memory);
    for (size_t i = 0; i < query->tables.count; i++)
        CHECK_ALLOC(!query->tables.items[i].failed);
    return NULL;
}

gtl_error *gtl_query_set(gtl_query *query, const char *name, const char *value)
{
    if (query->is_prepared)
        return error_usage("options cannot change once a run is prepared");
    enum gtl_option_group group;
    const gtl_option *option = gtl_analysis_option_named(&query->analysis->about, name, &group);
    if (!option || group != GTL_OPTIONS_QUERY)
        return unknown_option(query->analysis, name);
    TRY(check_option_value(option, value));
    /* A second limit can only mean "this one instead". Any other value may mean "this one too". */
    const char *earlier = query_option(query, option->name);
    if (earlier && value && !option->is_repeatable && !same_string(earlier, value) &&
        !any_pattern_matches("top|fail-above", slice_of(name)))
        return error_usage("--%s takes one value, not both '%s' and '%s'", name, earlier, value);
    struct setting setting = {option->name,
                              arena_copy(&query->arena, slice_of(value ? value : ""))};
    CHECK_ALLOC(setting.value && vec_push(&query->settings, setting));
    return NULL;
}

const gtl_table *gtl_query_table(const gtl_query *query, size_t index)
{
    /* Many rows were not kept as they were written, and are made again for a caller who asks. */
    gtl_error *error = query->planned && !index ? make_planned_rows((gtl_query *)query) : NULL;
    gtl_error_destroy(error);
    return !error && index < query->tables.count ? &query->tables.items[index] : NULL;
}

const size_t *gtl_query_shown_columns(const gtl_query *query, size_t *count)
{
    *count = query->shown.count;
    return query->shown.items;
}

bool gtl_query_is_grid(const gtl_query *query)
{
    return !query->render_text &&
           (query->shown.count ||
            (query->text_tables == 1 && query->tables.count && !query->tables.items->is_tree));
}

bool gtl_query_passed(const gtl_query *query)
{
    return !query->has_failed;
}

bool query_lacks_timeline(const gtl_query *query, const struct view *view)
{
    const struct profile *profile = view->profile;
    unsigned timed = SELECTOR(FROM) | SELECTOR(TO) | SELECTOR(RANGE) | SELECTOR(STREAM);
    if (query->subject == SUBJECT_CALLS)
        timed |= GPU_SELECTORS;
    if ((query->takes_summaries || (query->takes_launches && has_untimed_launches(view))) &&
        !(view->selection->given & timed))
        return false;
    if (query->subject == SUBJECT_SAMPLES)
        return profile->metric_summaries.count ||
               (profile->tracks.count && !profile->tracks.items[0].times.count);
    bool has_summaries = profile->op_summaries.count || profile->call_summaries.count ||
                         profile->range_summaries.count;
    if (query->subject == SUBJECT_CALLS)
        return has_summaries && !profile->calls.count;
    if (query->subject >= SUBJECT_RANGES && query->subject <= SUBJECT_MODULES)
        return has_summaries && !profile->ranges.count;
    return has_summaries && profile->ops.count == profile->op_summaries.count;
}

const char *query_option(const gtl_query *query, const char *option)
{
    for (size_t i = query->settings.count; i--;)
        if (same_string(query->settings.items[i].option, option))
            return query->settings.items[i].value;
    return NULL;
}

bool query_next_item(const gtl_query *query, const char *option, struct item_cursor *cursor,
                     struct slice *item)
{
    while (!slice_split(&cursor->rest, ',', item)) {
        if (cursor->setting == query->settings.count)
            return false;
        const struct setting *setting = &query->settings.items[cursor->setting++];
        if (same_string(setting->option, option))
            cursor->rest = slice_of(setting->value);
    }
    *item = slice_trim(*item);
    return true;
}

size_t query_item_count(const gtl_query *query, const char *option)
{
    struct slice item;
    size_t count = 0;
    for (struct item_cursor items = {0}; query_next_item(query, option, &items, &item);)
        count++;
    return count;
}

gtl_table *query_add_table(gtl_query *query, const char *name, const struct column *columns,
                           size_t count)
{
    query->is_out_of_memory |= !vec_push(&query->tables, (gtl_table){.name = name});
    gtl_table *table = query->is_out_of_memory ? &query->spare_table : vec_last(&query->tables);
    table_add_columns(table, columns, count);
    return table;
}

int64_t *query_widen_tally(gtl_query *query, size_t tally, size_t cells)
{
    if (query->is_out_of_memory)
        return NULL;
    struct tally_shape *shape = &query->shapes.items[tally];
    int64_t *folds = arena_array(&query->arena, int64_t, shape->width + cells);
    query->is_out_of_memory = !folds;
    if (!folds)
        return NULL;
    for (size_t i = 0; i < shape->width; i++)
        folds[i] = shape->folds[i];
    shape->folds = folds;
    shape->width += cells;
    return folds + shape->width - cells;
}

void query_add_cells(gtl_query *query, size_t tally, const void *folds, size_t size)
{
    int64_t *added = query_widen_tally(query, tally, size / sizeof(int64_t));
    if (added)
        memcpy(added, folds, size);
}

void query_add_tally(gtl_query *query, struct tally_shape shape)
{
    query->is_out_of_memory |= !vec_push(&query->shapes, shape);
    query_widen_tally(query, query->shapes.count - 1, 0);
}

void query_add_keyed_tally(gtl_query *query, enum tally_kind kind, const gtl_table *table,
                           size_t key_count)
{
    query_add_tally(query, (struct tally_shape){kind, .key_count = key_count});
    int64_t *folds = query_widen_tally(query, query->shapes.count - 1, key_count);
    for (size_t i = 0; folds && i < min_size(key_count, table->columns.count); i++)
        folds[i] = table->columns.items[i].type == GTL_TEXT ? FOLD_TEXT_KEY : FOLD_KEY;
}

void query_add_list(gtl_query *query, const char *name, const struct column *columns, size_t count)
{
    query_add_keyed_tally(query, TALLY_LIST, query_add_table(query, name, columns, count), count);
}

gtl_error *query_add_subquery(gtl_query *query, const struct analysis *analysis, const char *flags,
                              const char *options)
{
    gtl_query *subquery;
    CHECK_ALLOC(vec_reserve(&query->subqueries, 1));
    TRY(query_create(analysis, &subquery));
    query->subqueries.items[query->subqueries.count++] = subquery;
    subquery->is_subquery = true;
    struct slice flag;
    for (struct slice rest = slice_of(flags ? flags : "");
         flags && slice_split(&rest, '|', &flag);) {
        char *name = arena_copy(&subquery->arena, flag);
        CHECK_ALLOC(name);
        char *equals = strchr(name, '=');
        if (equals)
            *equals = 0;
        CHECK_ALLOC(
            vec_push(&subquery->settings, (struct setting){name, equals ? equals + 1 : ""}));
    }
    TRY(query_copy_settings(subquery, query, options));
    return query_prepare(subquery);
}

gtl_error *query_copy_settings(gtl_query *query, const gtl_query *from, const char *names)
{
    for (size_t i = 0; i < from->settings.count; i++)
        if (any_pattern_matches(names, slice_of(from->settings.items[i].option)))
            CHECK_ALLOC(vec_push(&query->settings, from->settings.items[i]));
    return NULL;
}

void move_text_to_cell(gtl_table *table, struct text *text)
{
    table_add_text(table, text->bytes);
    table->failed |= text->failed;
    text_free(text);
}

void add_tally_cells(gtl_table *table, const struct query_results *results, const void *row,
                     size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct column *column = &table->columns.items[i];
        int64_t cell = ((const int64_t *)row)[i];
        if (column->type == GTL_TEXT)
            add_text_cell(table, results, cell);
        else if (column->type == GTL_REAL)
            table_add_real(table, cell_to_real(cell));
        else
            table_add_integer(table, column->unit == GTL_UNIT_TIME
                                         ? since_zero(&results->reduction->clock, cell)
                                         : cell);
    }
}

gtl_error *add_tally_rows(gtl_table *table, const struct query_results *results,
                          const struct tally *tally)
{
    for (size_t i = 0; i < tally->count; i++) {
        add_tally_cells(table, results, tally_row(tally, i), tally->shape->width);
        TRY(table_end_row(table));
    }
    return NULL;
}

void init_notes_table(gtl_table *notes)
{
    static const struct column columns[] = {
        TEXT_COLUMN("kind", SHOW_ALWAYS), COUNT_COLUMN("count", SHOW_ALWAYS),
        TEXT_COLUMN("file", SHOW_ALWAYS), TEXT_COLUMN("message", SHOW_ALWAYS)};
    notes->name = "notes";
    table_add_columns(notes, columns, COUNT_OF(columns));
}

bool gtl_note_means_loss(const char *kind)
{
    return note_means_loss(note_kind_named(kind));
}

size_t first_loss(const gtl_table *notes)
{
    for (size_t row = 0; row < gtl_table_row_count(notes); row++)
        if (note_means_loss(note_kind_named(table_cell(notes, row, "kind").text)))
            return row;
    return NO_INDEX;
}

gtl_error *add_note(gtl_table *notes, enum note_kind kind, int64_t count, const char *file,
                    const char *detail)
{
    struct text message = {0};
    text_add(&message, note_types[kind].message);
    if (detail)
        text_printf(&message, count > 1 ? " (first: %s)" : ": %s", detail);
    /* Queries that build on each other may come to the same note about the whole run. */
    for (size_t row = 0; !file && row < gtl_table_row_count(notes); row++)
        if (!table_cell(notes, row, "file").text &&
            same_string(table_cell(notes, row, "message").text, text_string(&message))) {
            text_free(&message);
            return NULL;
        }
    table_add_text(notes, note_types[kind].name);
    table_add_integer(notes, count);
    table_add_text(notes, file);
    move_text_to_cell(notes, &message);
    return table_end_row(notes);
}
