/* This file lets SQLite read stored tables, through its interface for virtual tables. */
#include <stdlib.h>

#include "query/sqlite/access.h"

#define ROWS_BETWEEN_POLLS 1000000

struct virtual_table {
    sqlite3_vtab base;
    struct store *store;
    struct stored_table *table;
    VEC(struct access *) accesses; /* all that SQLite has considered, by the number that it keeps */
    size_t unpolled_rows;
};

struct cursor {
    sqlite3_vtab_cursor base;
    const struct stored_table *table;
    struct condition conditions[MOST_TERMS];
    size_t condition_count;
    const struct row_index *index; /* NULL for the table's own order */
    struct row_index own_index;
    int64_t least_reach;
    size_t position;
    size_t end;
    size_t row;
};

static int connect_table(sqlite3 *database, void *context, int count, const char *const *words,
                         sqlite3_vtab **result, char **message)
{
    struct store *store = context;
    struct stored_table *table = store->tables;
    struct text sql = {0};
    (void)count, (void)message;
    while (!same_string(table->model->name, words[2]))
        table++;
    text_add(&sql, "CREATE TABLE x");
    describe_columns(&sql, &table->fields);
    int status = sql.failed ? SQLITE_NOMEM : sqlite3_declare_vtab(database, sql.bytes);
    text_free(&sql);
    struct virtual_table *virtual = status == SQLITE_OK ? malloc(sizeof *virtual) : NULL;
    if (!virtual)
        return status == SQLITE_OK ? SQLITE_NOMEM : status;
    *virtual = (struct virtual_table){.store = store, .table = table};
    *result = &virtual->base;
    return SQLITE_OK;
}

/* With one function for both, SQLite would also offer the module itself as a table. */
static int create_table(sqlite3 *database, void *context, int count, const char *const *words,
                        sqlite3_vtab **result, char **message)
{
    return connect_table(database, context, count, words, result, message);
}

static int disconnect_table(sqlite3_vtab *base)
{
    struct virtual_table *virtual = (struct virtual_table *)base;
    for (size_t i = 0; i < virtual->accesses.count; i++) {
        index_free(&virtual->accesses.items[i]->index);
        free(virtual->accesses.items[i]);
    }
    vec_free(&virtual->accesses);
    free(virtual);
    return SQLITE_OK;
}

static int best_index(sqlite3_vtab *base, sqlite3_index_info *offer)
{
    struct virtual_table *virtual = (struct virtual_table *)base;
    struct stored_table *table = virtual->table;
    table->used |= offer->colUsed | 1; /* the first column counts the rows */
    struct access *access = calloc(1, sizeof *access);
    if (!access || !vec_push(&virtual->accesses, access)) {
        free(access);
        return SQLITE_NOMEM;
    }
    offer->idxNum = (int)virtual->accesses.count - 1;
    offer->estimatedCost = 1;
    gtl_error *error = table->rows ? choose_access(access, table, offer) : NULL;
    gtl_error_destroy(error);
    return error ? SQLITE_NOMEM : SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    struct cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor)
        return SQLITE_NOMEM;
    cursor->table = ((struct virtual_table *)base)->table;
    *result = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    index_free(&((struct cursor *)base)->own_index);
    free(base);
    return SQLITE_OK;
}

/* Work on rows that SQLite never sees does not count towards its own polls. */
static int count_work(struct virtual_table *virtual, size_t rows)
{
    virtual->unpolled_rows += rows;
    if (virtual->unpolled_rows < ROWS_BETWEEN_POLLS)
        return SQLITE_OK;
    virtual->unpolled_rows = 0;
    return store_must_stop(virtual->store) ? SQLITE_INTERRUPT : SQLITE_OK;
}

/* Moves on from the cursor's position to a row that passes, or to the end. */
static int settle(struct cursor *cursor)
{
    for (size_t skipped = 0;; skipped++, cursor->position++) {
        if (cursor->least_reach != UNKNOWN)
            cursor->position = index_skip(cursor->index, cursor->position, cursor->least_reach);
        if (cursor->position < cursor->end)
            cursor->row =
                cursor->index ? cursor->index->rows.items[cursor->position] : cursor->position;
        if (cursor->position >= cursor->end ||
            row_passes(cursor->conditions, cursor->condition_count, cursor->row))
            return skipped ? count_work((struct virtual_table *)cursor->base.pVtab, skipped)
                           : SQLITE_OK;
    }
}

static struct bounds bounds_on(const struct cursor *cursor, const struct stored_column *column)
{
    struct bounds all = {UNKNOWN, INT64_MAX};
    for (const struct condition *condition = cursor->conditions;
         condition < cursor->conditions + cursor->condition_count; condition++)
        if (condition->column == column)
            all = (struct bounds){max_i64(all.low, condition->bounds.low),
                                  min_i64(all.high, condition->bounds.high)};
    return all;
}

static gtl_error *start_search(struct cursor *cursor, struct access *access)
{
    const struct index_layout *layout = &access->layout;
    struct bounds bounds[MOST_KEYS];
    TRY(update_index(access, cursor->conditions, cursor->table->rows));
    cursor->index = &access->index;
    cursor->end = 0;
    for (size_t i = 0; i < access->searched_keys; i++) {
        bounds[i] = bounds_on(cursor, layout->keys[i].column);
        if (bounds[i].low > bounds[i].high)
            return NULL;
    }
    index_search(cursor->index, layout->keys, bounds, access->searched_keys, &cursor->position,
                 &cursor->end);
    if (layout->reach)
        cursor->least_reach = bounds_on(cursor, layout->reach).low;
    return NULL;
}

static gtl_error *start_scan(struct cursor *cursor, struct access *access)
{
    for (size_t i = 0; !access->has_scanned && i < access->term_count; i++)
        access->terms[i].first_bounds = cursor->conditions[i].bounds;
    access->has_scanned = true;
    cursor->index = NULL;
    cursor->end = cursor->table->rows;
    if (!access->is_ordered)
        return NULL;
    struct index_layout layout = access->layout;
    layout.reach = NULL;
    TRY(index_build(&cursor->own_index, &layout, cursor->table->rows, cursor->conditions,
                    cursor->condition_count));
    cursor->index = &cursor->own_index;
    cursor->end = cursor->own_index.rows.count;
    cursor->condition_count = 0;
    return NULL;
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *text, int count,
                  sqlite3_value **values)
{
    struct cursor *cursor = (struct cursor *)base;
    struct virtual_table *virtual = (struct virtual_table *)base->pVtab;
    struct access *access = virtual->accesses.items[number];
    bool can_search = access->has_scanned && access->term_count;
    (void)text, (void)count;
    cursor->condition_count = access->term_count;
    for (size_t i = 0; i < access->term_count; i++) {
        cursor->conditions[i].column = access->terms[i].column;
        can_search &= term_bounds(&access->terms[i], values[i], &cursor->conditions[i].bounds) ||
                      i < access->literal_count;
    }
    cursor->position = 0;
    cursor->least_reach = UNKNOWN;
    gtl_error *error = can_search ? start_search(cursor, access) : start_scan(cursor, access);
    if (error) {
        virtual->store->failure = error;
        return SQLITE_ERROR;
    }
    int status =
        can_search || !access->is_ordered ? SQLITE_OK : count_work(virtual, cursor->table->rows);
    return status == SQLITE_OK ? settle(cursor) : status;
}

static int next(sqlite3_vtab_cursor *base)
{
    ((struct cursor *)base)->position++;
    return settle((struct cursor *)base);
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    return ((struct cursor *)base)->position >= ((struct cursor *)base)->end;
}

static int give_value(sqlite3_vtab_cursor *base, sqlite3_context *context, int index)
{
    const struct cursor *cursor = (struct cursor *)base;
    const struct stored_column *column = cursor->table->columns[index];
    int64_t value = column_value(column, cursor->row);
    if (value == UNKNOWN) {
        sqlite3_result_null(context);
    } else if (column->type == GTL_TEXT) {
        struct slice text = pool_slice(&column->strings, (string_id)value);
        sqlite3_result_text(context, text.start, (int)text.length, SQLITE_STATIC);
    } else if (column->type == GTL_REAL) {
        sqlite3_result_double(context, value_to_real(value));
    } else {
        sqlite3_result_int64(context, value);
    }
    return SQLITE_OK;
}

static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    *rowid = (sqlite3_int64)((struct cursor *)base)->row + 1;
    return SQLITE_OK;
}

gtl_error *add_virtual_tables(struct store *store, const char *schema)
{
    static const sqlite3_module module = {.xCreate = create_table,
                                          .xConnect = connect_table,
                                          .xBestIndex = best_index,
                                          .xDisconnect = disconnect_table,
                                          .xDestroy = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = filter,
                                          .xNext = next,
                                          .xEof = is_at_end,
                                          .xColumn = give_value,
                                          .xRowid = give_rowid};
    struct text script = {0};
    if (sqlite3_create_module(store->database, "gputally", &module, store) != SQLITE_OK)
        return store_error(store);
    /* The columns are spelled out so that sqlite_schema lists them. */
    for (size_t i = 0; i < MODEL_TABLE_COUNT; i++) {
        text_printf(&script, "CREATE VIRTUAL TABLE %s.%s USING gputally", schema,
                    model_tables[i].name);
        describe_columns(&script, &store->tables[i].fields);
        text_add(&script, ";");
    }
    return store_execute(store, &script);
}
