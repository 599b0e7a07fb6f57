/* This file fills the columns that a statement reads, or takes them from a cache. */
#include "query/sqlite/store.h"

#include "base/cache.h"
#include "base/memory_limit.h"
#include "base/units.h"

/* The database is temporary, so it needs no journal. Sorts spill to a file beyond the cache. */
#define SETTINGS "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -%zu;"
#define LARGEST_CACHE (64 * MIB)
#define LONGEST_VALUE 1000000000  /* bytes; SQLite's own limit */
#define STEPS_BETWEEN_POLLS 10000 /* of SQLite's machine; about 0.1 ms */

static bool is_used(const struct stored_table *table, size_t column)
{
    return table->used >> column & 1;
}

/* SQLite makes a value in one step, and may copy it, with no poll in between. */
static size_t longest_value(void)
{
    const struct memory_limit *limit = current_memory_limit();
    return limit ? (size_t)min_i64(limit->most / 4, LONGEST_VALUE) : LONGEST_VALUE;
}

gtl_error *store_error(struct store *store)
{
    gtl_error *failure = store->failure;
    store->failure = NULL;
    if (failure)
        return failure;
    if (sqlite3_errcode(store->database) == SQLITE_NOMEM)
        return out_of_memory();
    if (sqlite3_errcode(store->database) == SQLITE_TOOBIG && longest_value() < LONGEST_VALUE)
        return error_new(GTL_ERROR_NO_MEMORY,
                         "a value is longer than a quarter of the limit of %s of memory; "
                         "--max-memory sets another",
                         readable_bytes(4.0 * (double)longest_value()).text);
    return error_failed("SQLite: %s", sqlite3_errmsg(store->database));
}

gtl_error *store_execute(struct store *store, struct text *script)
{
    gtl_error *error = script->failed ? out_of_memory() : NULL;
    if (!error && sqlite3_exec(store->database, text_string(script), NULL, NULL, NULL) != SQLITE_OK)
        error = store_error(store);
    text_free(script);
    return error;
}

/* With other runs in the process, the limit counts allocations, so it must hear of SQLite's. */
static void count_sqlite_memory(struct store *store)
{
    int64_t used = sqlite3_memory_used();
    if (used < store->sqlite_bytes)
        memory_give_back((size_t)(store->sqlite_bytes - used));
    else if (!memory_take((size_t)(used - store->sqlite_bytes)))
        return;
    store->sqlite_bytes = used;
}

int store_must_stop(void *context)
{
    struct store *store = context;
    const struct run_facts *facts = store->query->facts;
    count_sqlite_memory(store);
    if (!store->failure)
        store->failure = facts->check_in(facts->run);
    return store->failure != NULL;
}

void describe_columns(struct text *sql, const struct field_list *fields)
{
    static const char *const types[] = {[GTL_TEXT] = "TEXT",
                                        [GTL_INTEGER] = "INTEGER",
                                        [GTL_REAL] = "REAL",
                                        [GTL_BOOLEAN] = "INTEGER"};
    for (size_t i = 0; i < fields->count; i++)
        text_printf(sql, "%s%s %s", i ? ", " : "(", fields->items[i].column.name,
                    types[fields->items[i].column.type]);
    text_add(sql, ")");
}

gtl_error *store_init(struct store *store, gtl_query *query)
{
    store->query = query;
    for (size_t i = 0; i < MODEL_TABLE_COUNT; i++) {
        struct stored_table *table = &store->tables[i];
        const struct model_table *model = table->model = &model_tables[i];
        struct field_list listed = {0};
        if (model->subject != SUBJECT_EVENTS)
            TRY(list_fields(model->subject, IN_LISTINGS, &query->arena, &listed));
        CHECK_ALLOC(table->fields.items = arena_array(&query->arena, struct field, MOST_COLUMNS));
        for (size_t k = 0; k < listed.count; k++)
            add_field(&table->fields, &listed.items[k]);
        for (const struct field *extra = model->extra; extra && extra->column.name; extra++)
            add_field(&table->fields, extra);
    }
    return NULL;
}

gtl_error *store_open(struct store *store, const char *path, const char *schema)
{
    struct text settings = {0};
    if (sqlite3_open_v2(path, &store->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return store_error(store);
    store->sqlite_bytes = sqlite3_memory_used();
    sqlite3_limit(store->database, SQLITE_LIMIT_LENGTH, (int)longest_value());
    text_printf(&settings, SETTINGS, min_size(longest_value() / 2, LARGEST_CACHE) / KIB);
    TRY(store_execute(store, &settings));
    return add_virtual_tables(store, schema);
}

void store_clear(struct store *store)
{
    for (struct stored_table *table = store->tables; table < store->tables + MODEL_TABLE_COUNT;
         table++) {
        for (size_t i = 0; i < table->fields.count; i++) {
            column_destroy(table->own[i]);
            column_destroy(table->in_lower_case[i]);
        }
        column_destroy(table->rowids);
        *table = (struct stored_table){table->model, table->fields, .used = table->used};
    }
}

void store_close(struct store *store)
{
    sqlite3_close(store->database);
    store_clear(store);
    gtl_error_destroy(store->failure);
    *store = (struct store){0};
}

void store_declare_needs(const struct store *store)
{
    gtl_query *query = store->query;
    /* Cached columns must have the same rows, and the parts decide which faults are repaired. */
    query->needs |= query->facts->cache ? CACHED_PARTS : PART_OPS;
    for (const struct stored_table *table = store->tables;
         table < store->tables + MODEL_TABLE_COUNT; table++)
        for (size_t i = 0; i < table->fields.count; i++)
            if (is_used(table, i))
                query->needs |= table->model->needs | table->fields.items[i].needs;
}

/* It has no padding, and its first bytes are unlike the keys of profiles. */
struct column_key {
    uint64_t zero;
    uint64_t data_signature;
    uint32_t table;
    uint32_t column;
};

static struct column_key cache_key(const struct store *store, const struct stored_table *table,
                                   size_t column)
{
    return (struct column_key){0, store->query->facts->data_signature,
                               (uint32_t)(table - store->tables), (uint32_t)column};
}

/* Columns that were filled together have the same notes, which must not be repeated. */
static gtl_error *add_new_notes(gtl_table *notes, const gtl_table *from, struct pool *seen)
{
    for (size_t row = 0; row < gtl_table_row_count(from); row++) {
        const char *file = table_cell(from, row, "file").text;
        uint64_t key = hash_bytes(slice_of(table_cell(from, row, "kind").text),
                                  hash_bytes(slice_of(file ? file : ""), 0));
        if (pool_find_value(seen, &key))
            continue;
        CHECK_ALLOC(pool_add_value(seen, &key));
        table_copy_cells(notes, 0, from, row);
        TRY(table_end_row(notes));
    }
    return NULL;
}

static gtl_error *recall_notes(const struct store *store, gtl_table *notes)
{
    struct pool seen = {0};
    gtl_error *error = NULL;
    for (const struct stored_table *table = store->tables;
         table < store->tables + MODEL_TABLE_COUNT; table++)
        for (size_t i = 0; !error && i < table->fields.count; i++)
            if (table->columns[i])
                error = add_new_notes(notes, &table->columns[i]->notes, &seen);
    pool_free(&seen);
    return error;
}

gtl_error *store_recall(struct store *store, gtl_table *notes, bool *is_complete)
{
    size_t used = 0;
    size_t found = 0;
    for (struct stored_table *table = store->tables; table < store->tables + MODEL_TABLE_COUNT;
         table++)
        for (size_t i = 0; i < table->fields.count; i++) {
            struct column_key key = cache_key(store, table, i);
            if (is_used(table, i))
                table->columns[i] =
                    cache_find(store->query->facts->cache, slice_of_value(&key), NULL);
            used += is_used(table, i);
            found += table->columns[i] != NULL;
        }
    *is_complete = used && found == used;
    return *is_complete ? recall_notes(store, notes) : NULL;
}

/* Makes the used columns that do not exist yet, and tells whether any is being filled. */
static gtl_error *open_columns(struct stored_table *table, bool *is_filled)
{
    *is_filled = false;
    for (size_t i = 0; i < table->fields.count; i++) {
        if (is_used(table, i) && !table->columns[i])
            CHECK_ALLOC(table->columns[i] = table->own[i] =
                            column_create(table->fields.items[i].column.type));
        if (table->own[i])
            column_change_strings(table->own[i]);
        *is_filled |= table->own[i] != NULL;
    }
    return NULL;
}

gtl_error *store_add(struct store *store, struct view *view)
{
    struct excerpt excerpt;
    TRY(check_names_can_be_spelled_out(view->profile));
    TRY(open_excerpt(view, &excerpt));
    for (struct stored_table *table = store->tables; table < store->tables + MODEL_TABLE_COUNT;
         table++) {
        bool is_filled;
        TRY(open_columns(table, &is_filled));
        if (is_filled)
            TRY(table->model->add_rows(table, view, &excerpt));
    }
    return NULL;
}

static gtl_error *offer_to_cache(const struct store *store, struct stored_table *table,
                                 size_t index, const gtl_table *notes)
{
    struct stored_column *column = table->own[index];
    struct column_key key = cache_key(store, table, index);
    init_notes_table(&column->notes);
    TRY(table_copy_rows(&column->notes, notes));
    if (cache_keep(store->query->facts->cache, slice_of_value(&key),
                   (struct cached){column, column->bytes, column_destroy}))
        table->own[index] = NULL;
    return NULL;
}

gtl_error *store_finish(struct store *store, const gtl_table *notes)
{
    for (struct stored_table *table = store->tables; table < store->tables + MODEL_TABLE_COUNT;
         table++) {
        bool is_filled;
        TRY(open_columns(table, &is_filled));
        table->rows = table->used ? table->columns[0]->rows : 0;
        for (size_t i = 0; i < table->fields.count; i++) {
            if (table->columns[i] && table->columns[i]->rows != table->rows)
                return error_failed("the inputs have changed since they were first read");
            if (table->own[i])
                TRY(column_finish(table->own[i]));
            if (table->own[i] && notes && store->query->facts->cache)
                TRY(offer_to_cache(store, table, i, notes));
        }
    }
    sqlite3_progress_handler(store->database, STEPS_BETWEEN_POLLS, store_must_stop, store);
    return NULL;
}
