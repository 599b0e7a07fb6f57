/* This file implements --sort, --top and --show, which act on a query's first table. */
#include "run/run.h"

#include "base/number.h"
#include "query/planned_rows.h"

#define MOST_ROWS_KEPT 4096 /* of those that are planned and written */

/* A column may also be named by its heading in text output, which lacks the unit. */
static gtl_error *find_column(const gtl_table *table, const char *option, struct slice name,
                              size_t *column)
{
    static const char *const units[] = {"", "_ns", "_bytes", "_pct", "_w", "_j", "_c"};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (*column = 0; *column < table->columns.count; ++*column) {
            const char *full = table->columns.items[*column].name;
            if (strncmp(full, name.start, name.length) == 0 &&
                same_string(full + name.length, units[i]))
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

static gtl_error *parse_sort(struct asked *asked, const gtl_table *table, const char *value)
{
    struct slice direction = slice_of(value);
    struct slice name = {0};
    slice_split(&direction, ':', &name);
    if (table->is_tree)
        return error_usage("--sort would take the tree apart");
    TRY(find_column(table, "sort", name, &asked->sort_column));
    if (direction.start && !slice_is(direction, "asc") && !slice_is(direction, "desc"))
        return error_usage("--sort takes COLUMN, COLUMN:asc or COLUMN:desc, not '%s'", value);
    /* Amounts are wanted largest first; labels and times in their own order. */
    enum gtl_unit unit = table->columns.items[asked->sort_column].unit;
    asked->descending = direction.start ? slice_is(direction, "desc")
                                        : unit != GTL_UNIT_NONE && unit != GTL_UNIT_TIME;
    return NULL;
}

static gtl_error *sort_and_cut(const struct asked *asked, gtl_table *table)
{
    if (asked->sort_column != NO_INDEX)
        TRY(table_sort(table, asked->sort_column, asked->descending));
    table_keep_first(table, asked->top);
    return NULL;
}

static gtl_error *find_columns(struct asked *asked, gtl_query *query)
{
    gtl_table *table = query_rows(query);
    if (query_option(query, "sort")) {
        TRY(parse_sort(asked, table, query_option(query, "sort")));
        table->columns.items[asked->sort_column].prominence = SHOW_ALWAYS;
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
    const struct asked *asked = context;
    return gtl_table_row_count(table) / 2 > asked->top ? sort_and_cut(asked, table) : NULL;
}

void set_top(struct asked *asked, size_t rows)
{
    asked->top = rows;
    if (asked->sort_column == NO_INDEX)
        asked->query->rows_wanted = rows;
}

gtl_error *prepare_table_options(struct asked *asked)
{
    gtl_query *query = asked->query;
    gtl_table *table = query_rows(query);
    const char *top = query_option(query, "top");
    asked->sort_column = NO_INDEX;
    asked->has_top = top;
    asked->top = SIZE_MAX;
    if (!query->has_late_columns)
        TRY(find_columns(asked, query));
    if (top) {
        int64_t rows = parse_integer(slice_of(top));
        if (rows < 0)
            return error_usage("--top takes a number of rows, or 0 for all, not '%s'", top);
        set_top(asked, rows ? (size_t)rows : SIZE_MAX);
    }
    if (query->list && query->tables.count) {
        table->drain = drop_surplus;
        table->drain_context = asked;
    }
    return NULL;
}

gtl_error *apply_table_options(struct asked *asked)
{
    gtl_query *query = asked->query;
    if (query->has_late_columns)
        TRY(find_columns(asked, query));
    if (!query->planned)
        return sort_and_cut(asked, query_rows(query));
    TRY(sort_planned_rows(query, asked->sort_column, asked->descending, asked->top));
    return query->is_written && planned_row_count(query) > MOST_ROWS_KEPT
               ? NULL
               : make_planned_rows(query);
}
