#include "query/planned_rows.h"

#include "base/sort.h"

#define FEWEST_TO_SORT 1024

struct planned_rows {
    add_item_fn *add_item;
    struct query_results results;
    uint32_t *items;
    size_t count;
};

/* What most comparisons of two rows need. */
struct entry {
    gtl_cell key;
    gtl_cell first; /* the row's first cell */
    uint32_t item;
};

struct ordering {
    gtl_query *query;
    size_t column;
    int direction;
    bool breaks_ties; /* by every column from the left */
};

static gtl_error *load_items(gtl_query *query, const uint32_t *items, size_t count)
{
    query_rows(query)->cells.count = 0;
    for (size_t i = 0; i < count; i++)
        TRY(query->planned->add_item(query, &query->planned->results, items[i]));
    return NULL;
}

/* Running out of memory leaves the table failed. */
static int compare_whole_rows(gtl_query *query, uint32_t left, uint32_t right)
{
    gtl_table *table = query_rows(query);
    gtl_error *error = load_items(query, (uint32_t[]){left, right}, 2);
    table->failed |= error != NULL;
    gtl_error_destroy(error);
    int order = 0;
    for (size_t i = 0; !order && !table->failed && i < table->columns.count; i++)
        order = compare_cells(gtl_table_row(table, 0)[i], gtl_table_row(table, 1)[i],
                              table->columns.items[i].type);
    return order;
}

static bool entry_before(const void *a, const void *b, const void *context)
{
    const struct ordering *by = context;
    const struct column *columns = query_rows(by->query)->columns.items;
    const struct entry *left = a;
    const struct entry *right = b;
    int order =
        compare_in_direction(left->key, right->key, columns[by->column].type, by->direction);
    if (!order && by->breaks_ties)
        order = compare_cells(left->first, right->first, columns->type);
    if (!order && by->breaks_ties)
        order = compare_whole_rows(by->query, left->item, right->item);
    return order < 0;
}

static bool sort_entries(struct entry *entries, size_t count, const struct ordering *by)
{
    return sort_items(entries, count, sizeof *entries, entry_before, by);
}

/* Orders the first `kept` items. A row that follows as many others is dropped without a sort. */
static gtl_error *order_first(const struct ordering *by, size_t kept, struct arena *arena)
{
    struct planned_rows *planned = by->query->planned;
    const gtl_table *table = query_rows(by->query);
    size_t room = min_size(2 * kept + FEWEST_TO_SORT, planned->count);
    struct entry *entries = arena_array(arena, struct entry, room);
    CHECK_ALLOC(entries);
    size_t count = 0;
    bool has_cut = false;
    for (size_t i = 0; kept && i < planned->count; i++) {
        if (count == room) {
            CHECK_ALLOC(sort_entries(entries, count, by));
            count = kept;
            has_cut = true;
        }
        TRY(load_items(by->query, &planned->items[i], 1));
        const gtl_cell *cells = gtl_table_row(table, 0);
        entries[count] = (struct entry){cells[by->column], cells[0], planned->items[i]};
        count += !has_cut || entry_before(&entries[count], &entries[kept - 1], by);
    }
    CHECK_ALLOC(sort_entries(entries, count, by) && !table->failed);
    for (size_t i = 0; i < kept; i++)
        planned->items[i] = entries[i].item;
    return NULL;
}

static gtl_error *order_and_cut(struct ordering by, size_t kept)
{
    struct planned_rows *planned = by.query->planned;
    struct arena arena = {0};
    kept = min_size(kept, planned->count);
    gtl_error *error = by.column == NO_INDEX ? NULL : order_first(&by, kept, &arena);
    arena_free(&arena);
    query_rows(by.query)->cells.count = 0;
    query_rows(by.query)->omitted += planned->count - kept;
    planned->count = kept;
    return error;
}

gtl_error *plan_rows(gtl_query *query, const struct query_results *results, add_item_fn *add_item,
                     size_t count, const char *column)
{
    gtl_table *table = query_rows(query);
    uint32_t *items = arena_array(&query->arena, uint32_t, count);
    CHECK_ALLOC(items && (query->planned = arena_array(&query->arena, struct planned_rows, 1)));
    *query->planned = (struct planned_rows){
        add_item, {.reduction = results->reduction, .tallies = results->tallies}, items, count};
    for (uint32_t i = 0; i < count; i++)
        items[i] = i;
    table->borrows_text = true;
    TRY(order_and_cut(
        (struct ordering){query, column ? table_column(table, column) : NO_INDEX, -1, true},
        query->rows_wanted));
    /* A subquery may finish early, and its table then outlives the strings. */
    table->borrows_text = !query->is_subquery;
    return query->is_subquery ? make_planned_rows(query) : NULL;
}

size_t planned_row_count(const gtl_query *query)
{
    return query->planned->count;
}

gtl_error *sort_planned_rows(gtl_query *query, size_t column, bool descending, size_t kept)
{
    return order_and_cut((struct ordering){query, column, descending ? -1 : 1, false}, kept);
}

gtl_error *load_planned_rows(gtl_query *query, size_t first, size_t end)
{
    return load_items(query, query->planned->items + first, end - first);
}

gtl_error *make_planned_rows(gtl_query *query)
{
    TRY(load_planned_rows(query, 0, query->planned->count));
    query->planned = NULL;
    return NULL;
}
