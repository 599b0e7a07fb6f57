#include "run/table_options.h"

#include "base/number.h"

/* A column may go by its heading in text, which lacks the unit. */
static gtl_error *find_column(const gtl_table *table, const char *option, struct slice name,
                              size_t *column)
{
    static const char *const units[] = {"", "_ns", "_bytes", "_pct", "_w", "_j", "_c"};
    char full[128];
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        snprintf(full, sizeof full, "%.*s%s", SLICE_ARGS(name), units[i]);
        *column = table_column(table, full);
        if (*column != NO_INDEX)
            return NULL;
    }
    struct text known = {0};
    for (size_t i = 0; i < table->columns.count; i++)
        text_printf(&known, "%s%s", i ? ", " : "", table->columns.items[i].name);
    gtl_error *error = error_usage("--%s: there is no column '%.*s'; there are %s", option,
                                   SLICE_ARGS(name), text_string(&known));
    text_free(&known);
    return error;
}

static gtl_error *parse_sort(struct shaping *shaping, const gtl_table *table, const char *value)
{
    struct slice direction = slice_of(value);
    struct slice name = {0};
    slice_split(&direction, ':', &name);
    if (table->is_tree)
        return error_usage("--sort would take the tree apart");
    TRY(find_column(table, "sort", name, &shaping->sort_column));
    if (direction.start && !slice_is(direction, "asc") && !slice_is(direction, "desc"))
        return error_usage("--sort takes COLUMN, COLUMN:asc or COLUMN:desc, not '%s'", value);
    /* Amounts are wanted largest first; labels and times in their own order. */
    enum gtl_unit unit = table->columns.items[shaping->sort_column].unit;
    shaping->descending = direction.start ? slice_is(direction, "desc")
                                          : unit != GTL_UNIT_NONE && unit != GTL_UNIT_TIME;
    return NULL;
}

static gtl_error *apply(const struct shaping *shaping, gtl_table *table)
{
    if (shaping->sort_column != NO_INDEX)
        TRY(table_sort(table, shaping->sort_column, shaping->descending));
    table_keep_first(table, shaping->top);
    return NULL;
}

static gtl_error *find_columns(struct shaping *shaping, gtl_query *query)
{
    gtl_table *table = query_rows(query);
    if (query_option(query, "sort")) {
        TRY(parse_sort(shaping, table, query_option(query, "sort")));
        table->columns.items[shaping->sort_column].prominence = SHOW_ALWAYS;
    }
    struct slice name;
    for (struct item_cursor names = {0}; query_next_item(query, "show", &names, &name);) {
        size_t column;
        TRY(find_column(table, "show", name, &column));
        CHECK_ALLOC(vec_push(&query->shown, column));
    }
    return NULL;
}

static gtl_error *drop_surplus(void *context, gtl_table *table)
{
    const struct shaping *shaping = context;
    return gtl_table_row_count(table) / 2 > shaping->top ? apply(shaping, table) : NULL;
}

void shaping_set_top(struct shaping *shaping, gtl_query *query, size_t rows)
{
    shaping->top = rows;
    if (shaping->sort_column == NO_INDEX)
        query->rows_wanted = rows;
}

gtl_error *shaping_prepare(struct shaping *shaping, gtl_query *query)
{
    gtl_table *table = query_rows(query);
    const char *top = query_option(query, "top");
    *shaping = (struct shaping){.sort_column = NO_INDEX, .has_top = top, .top = SIZE_MAX};
    if (!query->has_late_columns)
        TRY(find_columns(shaping, query));
    if (top) {
        int64_t rows = parse_integer(slice_of(top));
        if (rows < 0)
            return error_usage("--top takes a number of rows, or 0 for all, not '%s'", top);
        shaping_set_top(shaping, query, rows ? (size_t)rows : SIZE_MAX);
    }
    if (query->list && query->tables.count) {
        table->drain = drop_surplus;
        table->drain_context = shaping;
    }
    return NULL;
}

gtl_error *shaping_finish(struct shaping *shaping, gtl_query *query)
{
    if (query->has_late_columns)
        TRY(find_columns(shaping, query));
    return apply(shaping, query_rows(query));
}
