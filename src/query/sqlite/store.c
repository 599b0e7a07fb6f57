#include "query/sqlite/store.h"

/* Nothing survives a crash anyway. The cache is 64 MiB. */
#define SETTINGS \
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536; BEGIN;"

/* One statement inserts so many rows, because starting one costs more than a row does. */
#define ROWS_PER_INSERT 16

gtl_error *store_error(const struct store *store)
{
    if (sqlite3_errcode(store->database) == SQLITE_NOMEM)
        return out_of_memory();
    return error_failed("SQLite: %s", sqlite3_errmsg(store->database));
}

static gtl_error *execute(struct store *store, const char *script)
{
    return sqlite3_exec(store->database, script, NULL, NULL, NULL) == SQLITE_OK
               ? NULL
               : store_error(store);
}

static gtl_error *create_table(struct store *store, const gtl_table *table)
{
    static const char *const types[] = {[GTL_TEXT] = "TEXT",
                                        [GTL_INTEGER] = "INTEGER",
                                        [GTL_REAL] = "REAL",
                                        [GTL_BOOLEAN] = "INTEGER"};
    struct text sql = {0};
    text_printf(&sql, "CREATE TABLE %s (", table->name);
    for (size_t i = 0; i < table->columns.count; i++)
        text_printf(&sql, "%s%s %s", i ? ", " : "", table->columns.items[i].name,
                    types[table->columns.items[i].type]);
    text_add(&sql, ")");
    gtl_error *error = sql.failed || table->failed ? out_of_memory() : execute(store, sql.bytes);
    text_free(&sql);
    return error;
}

gtl_error *store_open(struct store *store, const char *path, unsigned filled)
{
    store->filled = filled;
    if (sqlite3_open_v2(path, &store->database,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return store_error(store);
    gtl_error *error = execute(store, SETTINGS);
    for (size_t i = 0; !error && i < MODEL_TABLE_COUNT; i++) {
        gtl_table table = {.name = model_tables[i].name};
        model_tables[i].add_columns(&table);
        error = create_table(store, &table);
        table_free(&table);
    }
    return error;
}

void store_close(struct store *store)
{
    sqlite3_close(store->database);
    *store = (struct store){0};
}

unsigned store_needs(unsigned filled)
{
    unsigned needs = PART_OPS | NEED_TIME_ZERO;
    for (size_t i = 0; i < MODEL_TABLE_COUNT; i++)
        needs |= filled >> i & 1 ? model_tables[i].needs : 0;
    return needs;
}

static gtl_error *prepare_insert(struct store *store, const gtl_table *table, size_t rows,
                                 sqlite3_stmt **insert)
{
    struct text sql = {0};
    text_printf(&sql, "INSERT INTO %s VALUES ", table->name);
    for (size_t row = 0; row < rows; row++) {
        text_add(&sql, row ? ",(?" : "(?");
        text_repeat(&sql, ",?", table->columns.count - 1);
        text_add(&sql, ")");
    }
    gtl_error *error = sql.failed ? out_of_memory() : NULL;
    if (!error && sqlite3_prepare_v2(store->database, sql.bytes, -1, insert, NULL) != SQLITE_OK)
        error = store_error(store);
    text_free(&sql);
    return error;
}

static void bind_row(sqlite3_stmt *insert, int first, const gtl_table *table, size_t row)
{
    const gtl_cell *cells = gtl_table_row(table, row);
    for (int i = 0; i < (int)table->columns.count; i++) {
        enum gtl_type type = table->columns.items[i].type;
        if (cell_is_null(cells[i], type))
            sqlite3_bind_null(insert, first + i);
        else if (type == GTL_TEXT)
            sqlite3_bind_text(insert, first + i, cells[i].text, -1, SQLITE_STATIC);
        else if (type == GTL_REAL)
            sqlite3_bind_double(insert, first + i, cells[i].real);
        else
            sqlite3_bind_int64(insert, first + i, cells[i].integer);
    }
}

/* Inserts from `*row` on, `batch` rows at a time, for as long as that many are left. */
static gtl_error *insert_batches(struct store *store, const gtl_table *table, size_t batch,
                                 size_t *row)
{
    sqlite3_stmt *insert = NULL;
    gtl_error *error = NULL;
    if (*row + batch <= gtl_table_row_count(table))
        TRY(prepare_insert(store, table, batch, &insert));
    while (!error && *row + batch <= gtl_table_row_count(table)) {
        for (size_t i = 0; i < batch; i++)
            bind_row(insert, 1 + (int)(i * table->columns.count), table, (*row)++);
        error = sqlite3_step(insert) == SQLITE_DONE ? NULL : store_error(store);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
    return error;
}

static gtl_error *insert_rows(void *store, gtl_table *table)
{
    size_t row = 0;
    TRY(insert_batches(store, table, ROWS_PER_INSERT, &row));
    TRY(insert_batches(store, table, 1, &row));
    table->cells.count = 0;
    return NULL;
}

static gtl_error *fill_table(struct store *store, const struct model_table *model,
                             struct view *view, const struct excerpt *excerpt)
{
    gtl_table table = {.name = model->name, .drain = insert_rows, .drain_context = store};
    model->add_columns(&table);
    gtl_error *error = model->add_rows(&table, view, excerpt, store->range_count + 1);
    if (!error)
        error = insert_rows(store, &table);
    table_free(&table);
    return error;
}

gtl_error *store_add(struct store *store, struct view *view)
{
    struct excerpt excerpt;
    TRY(check_names_can_be_spelled_out(view->profile));
    TRY(open_excerpt(view, &excerpt));
    for (size_t i = 0; i < MODEL_TABLE_COUNT; i++)
        if (store->filled >> i & 1)
            TRY(fill_table(store, &model_tables[i], view, &excerpt));
    store->range_count += (int64_t)view->profile->ranges.count;
    return NULL;
}

gtl_error *store_add_table(struct store *store, const gtl_table *table)
{
    TRY(create_table(store, table));
    return insert_batches(store, table, 1, &(size_t){0});
}

gtl_error *store_commit(struct store *store)
{
    return execute(store, "COMMIT");
}
