/* This file answers a query for whole columns without running it in SQLite, which is far slower. */
#include "commands/sql/sql.h"
#include "query/planned_rows.h"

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

bool is_plain_copy(struct sql *sql, sqlite3_stmt *statement)
{
    const struct store *store = &sql->store;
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
        if (!(sql->copied[i] = column_named(table, sqlite3_column_name(statement, i))))
            return false;
    return !*rest || same_string(rest, ";");
}

static gtl_cell cell_of(const struct stored_column *column, size_t row)
{
    int64_t value = column_value(column, row);
    if (column->type == GTL_TEXT)
        return (gtl_cell){
            .text = value == UNKNOWN ? NULL : pool_string(&column->strings, (string_id)value)};
    if (column->type == GTL_REAL)
        return (gtl_cell){.real = value == UNKNOWN ? NAN : value_to_real(value)};
    return (gtl_cell){.integer = value};
}

static gtl_error *add_row(gtl_query *query, const struct query_results *results, size_t row)
{
    const struct sql *sql = query->state;
    gtl_table *table = query_rows(query);
    (void)results;
    CHECK_ALLOC(vec_reserve(&table->cells, table->columns.count));
    for (size_t i = 0; i < table->columns.count; i++)
        table->cells.items[table->cells.count++] = cell_of(sql->copied[i], row);
    return NULL;
}

gtl_error *plan_plain_copy(gtl_query *query, const struct query_results *results)
{
    const struct sql *sql = query->state;
    gtl_table *table = query_rows(query);
    for (size_t i = 0; i < table->columns.count; i++) {
        enum gtl_type type = sql->copied[i]->type;
        set_result_type(&table->columns.items[i], type == GTL_BOOLEAN ? GTL_INTEGER : type);
    }
    return plan_rows(query, results, add_row, sql->copied[0]->rows, NULL);
}
