/* This file creates the database, and inserts the tables and columns that a query can read. */
#include "query/sqlite/store.h"

/* The database is temporary, so it needs no journal. The cache is 64 MiB. */
#define SETTINGS \
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536; BEGIN;"

/* Rows are inserted in batches, because running a statement costs more than one row does. */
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

/* A query can only read a table whose name it contains. NULL mentions everything. */
static bool mentions(const char *sql, const char *name)
{
    for (const char *at = sql; at && *at; at++)
        if (slice_is_any_case((struct slice){at, strnlen(at, strlen(name))}, name))
            return true;
    return !sql;
}

/* A star or a natural join reads columns without naming them, but count(*) reads none. */
static bool may_read_any_column(const char *sql)
{
    for (const char *star = sql; star && (star = strchr(star, '*')); star++)
        if (star[1] != ')' || star == sql || star[-1] != '(')
            return true;
    return mentions(sql, "natural");
}

static gtl_error *choose_columns(const struct model_table *model, const char *sql,
                                 struct arena *arena, struct listing *listing)
{
    static const char *sampled[] = {METRIC_SM_ACTIVE};
    struct field_list *fields = &listing->fields;
    size_t kept = 0;
    *listing = (struct listing){0};
    if (model->columns)
        return NULL;
    sql = may_read_any_column(sql) ? NULL : sql;
    TRY(list_fields(model->subject, IN_LISTINGS, arena, fields));
    /* The first is always kept, because a row needs at least one value. */
    for (size_t i = 0; i < fields->count; i++)
        if (!i || mentions(sql, fields->items[i].column.name))
            fields->items[kept++] = fields->items[i];
    fields->count = kept;
    if (model->subject == SUBJECT_OPS && (mentions(sql, *sampled) || mentions(sql, "approximate")))
        listing->metrics = (struct metrics){sampled, COUNT_OF(sampled)};
    return NULL;
}

/* Returns the `needs` of the table and its columns. */
static unsigned add_columns(gtl_table *table, const struct model_table *model,
                            const struct listing *listing)
{
    unsigned needs = model->needs | add_field_columns(table, &listing->fields);
    for (const struct column *column = model->columns; column && column->name; column++)
        table_add_column(table, *column);
    if (!listing->metrics.count)
        return needs;
    add_metric_columns(table, &listing->metrics);
    return needs | PART_SAMPLES;
}

gtl_error *store_plan(struct store *store, gtl_query *query, const char *sql)
{
    query->needs |= PART_OPS | NEED_TIME_ZERO;
    for (size_t i = 0; i < MODEL_TABLE_COUNT; i++) {
        gtl_table table = {0};
        store->is_filled[i] = mentions(sql, model_tables[i].name);
        TRY(choose_columns(&model_tables[i], sql, &query->arena, &store->listings[i]));
        if (store->is_filled[i])
            query->needs |= add_columns(&table, &model_tables[i], &store->listings[i]);
        table_free(&table);
    }
    return NULL;
}

static gtl_error *create_model_table(struct store *store, const struct model_table *model)
{
    struct arena arena = {0};
    struct listing all;
    gtl_table table = {.name = model->name};
    gtl_error *error = choose_columns(model, NULL, &arena, &all);
    if (!error) {
        add_columns(&table, model, &all);
        error = create_table(store, &table);
    }
    table_free(&table);
    arena_free(&arena);
    return error;
}

gtl_error *store_open(struct store *store, const char *path)
{
    if (sqlite3_open_v2(path, &store->database,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return store_error(store);
    TRY(execute(store, SETTINGS));
    for (size_t i = 0; i < MODEL_TABLE_COUNT; i++)
        TRY(create_model_table(store, &model_tables[i]));
    return NULL;
}

void store_close(struct store *store)
{
    sqlite3_close(store->database);
    *store = (struct store){0};
}

static gtl_error *prepare_insert(struct store *store, const gtl_table *table, size_t rows,
                                 sqlite3_stmt **insert)
{
    struct text sql = {0};
    text_printf(&sql, "INSERT INTO %s ", table->name);
    for (size_t i = 0; i < table->columns.count; i++)
        text_printf(&sql, "%s%s", i ? "," : "(", table->columns.items[i].name);
    text_add(&sql, ") VALUES ");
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

static gtl_error *fill_table(struct store *store, size_t index, struct view *view,
                             const struct excerpt *excerpt)
{
    const struct model_table *model = &model_tables[index];
    gtl_table table = {.name = model->name, .drain = insert_rows, .drain_context = store};
    add_columns(&table, model, &store->listings[index]);
    gtl_error *error = model->add_rows(&table, &store->listings[index], view, excerpt);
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
        if (store->is_filled[i])
            TRY(fill_table(store, i, view, &excerpt));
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
