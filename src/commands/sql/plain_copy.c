/* This file hands over whole columns without SQLite, whose steps take ten times as long. */
#include "commands/sql/sql.h"

/* Moves `*rest` past `word` if that comes next, with any spaces and backquotes around it. */
static bool take(const char **rest, const char *word)
{
    const char *start = *rest + strspn(*rest, " \t\r\n`");
    size_t length = strlen(word);
    if (sqlite3_strnicmp(start, word, (int)length) != 0 ||
        (is_word_char(*word) && is_word_char(start[length])))
        return false;
    *rest = start + length + strspn(start + length, " \t\r\n`");
    return true;
}

static const struct stored_column *column_named(const struct stored_table *table, const char *name)
{
    for (size_t i = 0; i < table->fields.count; i++)
        if (same_string(table->fields.items[i].column.name, name))
            return table->columns[i];
    return NULL;
}

bool is_plain_copy(const struct store *store, sqlite3_stmt *statement,
                   const struct stored_column **columns)
{
    const char *rest = sqlite3_sql(statement);
    int count = sqlite3_column_count(statement);
    if (count > MOST_COLUMNS || !take(&rest, "SELECT"))
        return false;
    if (!take(&rest, "*"))
        for (int i = 0; i < count; i++)
            if ((i && !take(&rest, ",")) || !take(&rest, sqlite3_column_name(statement, i)))
                return false;
    if (!take(&rest, "FROM"))
        return false;
    const struct stored_table *table = store->tables;
    while (!take(&rest, table->model->name))
        if (++table == store->tables + MODEL_TABLE_COUNT)
            return false;
    for (int i = 0; i < count; i++)
        if (!(columns[i] = column_named(table, sqlite3_column_name(statement, i))))
            return false;
    return !*rest || same_string(rest, ";");
}

static gtl_cell cell_of(const struct stored_column *column, const char *const *texts, size_t row)
{
    int64_t value = column_value(column, row);
    if (column->type == GTL_TEXT)
        return (gtl_cell){.text = value == UNKNOWN ? NULL : texts[value]};
    if (column->type == GTL_REAL)
        return (gtl_cell){.real = value == UNKNOWN ? NAN : value_to_real(value)};
    return (gtl_cell){.integer = value};
}

static gtl_error *fill(gtl_table *table, const struct stored_column *const *columns,
                       struct arena *arena)
{
    const char **texts[MOST_COLUMNS]; /* the table's own copies, by the column's string id */
    size_t count = table->columns.count;
    for (size_t i = 0; i < count; i++) {
        const struct pool *strings = &columns[i]->strings;
        CHECK_ALLOC(texts[i] = arena_array(arena, const char *, pool_id_limit(strings)));
        for (string_id id = 1; id < pool_id_limit(strings); id++)
            CHECK_ALLOC(texts[i][id] = pool_string(
                            &table->strings, pool_add(&table->strings, pool_slice(strings, id))));
    }
    for (size_t row = 0; count && row < columns[0]->rows; row++) {
        CHECK_ALLOC(vec_reserve(&table->cells, count));
        for (size_t i = 0; i < count; i++)
            table->cells.items[table->cells.count++] = cell_of(columns[i], texts[i], row);
    }
    return NULL;
}

gtl_error *copy_stored_columns(gtl_table *table, const struct stored_column *const *columns)
{
    struct arena arena = {0};
    gtl_error *error = fill(table, columns, &arena);
    arena_free(&arena);
    return error;
}
