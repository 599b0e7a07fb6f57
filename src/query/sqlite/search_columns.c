/* This file derives the columns that are only searched, and that no statement reads. */
#include "query/sqlite/store.h"

/* Returns the column, or destroys it and returns NULL when out of memory. */
static struct stored_column *finished(struct stored_column *column)
{
    gtl_error *error = column_finish(column);
    if (!error)
        return column;
    gtl_error_destroy(error);
    column_destroy(column);
    return NULL;
}

const struct stored_column *table_rowids(struct stored_table *table)
{
    struct stored_column *column = table->rowids ? NULL : column_create(GTL_INTEGER);
    if (!column)
        return table->rowids;
    for (size_t row = 0; row < table->rows; row++)
        column_add(column, NULL, (int64_t)row + 1);
    return table->rowids = finished(column);
}

const struct stored_column *table_in_lower_case(struct stored_table *table, size_t column)
{
    struct stored_column *lower = table->in_lower_case[column] ? NULL : column_create(GTL_TEXT);
    if (!lower)
        return table->in_lower_case[column];
    const struct stored_column *original = table->columns[column];
    struct pool strings = {0};
    struct text text = {0};
    VEC(string_id) ids = {0}; /* in `strings`, by the original's id */
    lower->failed = !vec_extend_to(&ids, pool_id_limit(&original->strings));
    for (string_id id = 1; id < ids.count; id++) {
        text_truncate(&text, 0);
        text_add_slice(&text, pool_slice(&original->strings, id));
        text_to_lower(&text);
        ids.items[id] = pool_add(&strings, text_slice(&text));
    }
    lower->failed |= text.failed || strings.failed;
    for (size_t row = 0; !lower->failed && row < table->rows; row++)
        column_add(lower, &strings, ids.items[max_i64(column_value(original, row), 0)]);
    vec_free(&ids);
    text_free(&text);
    pool_free(&strings);
    return table->in_lower_case[column] = finished(lower);
}
