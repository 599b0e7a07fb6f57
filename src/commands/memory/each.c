/* `memory --each` gives the peak and growth in each occurrence of each range. */
#include "base/range_max.h"
#include "commands/memory/memory.h"
#include "query/listing.h"

static const struct column columns[] = {
    {"device", GTL_INTEGER, GTL_UNIT_NONE, SHOW_ALWAYS, .null_text = "host"},
    BYTES_COLUMN("peak_bytes", SHOW_ALWAYS),
    BYTES_COLUMN("growth_max_bytes", SHOW_ALWAYS),
    COLUMN("growth_mean_bytes", GTL_REAL, GTL_UNIT_BYTES, SHOW_ALWAYS),
    BYTES_COLUMN("growth_end_bytes", SHOW_IF_WIDE),
    COUNT_COLUMN("events", SHOW_IF_WIDE),
    COUNT_COLUMN("oom_count", SHOW_IF_VARIED),
};

/* Prefix sums over one allocator's changes, so that a range's events need not be scanned. */
struct history {
    int64_t *grown;     /* by position, and one more: the sum of the changes before it */
    int128 *grown_sums; /* likewise: the sum of `grown` after each of those changes */
    struct range_max most_grown;
    struct range_max most_allocated;
};

static gtl_error *build_history(struct view *view, const struct allocator *allocator,
                                struct history *history)
{
    size_t count = allocator->changes.count;
    int64_t *grown = range_max_init(&history->most_grown, &view->arena, count + 1);
    int64_t *allocated = range_max_init(&history->most_allocated, &view->arena, count + 1);
    history->grown = grown;
    history->grown_sums = arena_array(&view->arena, int128, count + 1);
    CHECK_ALLOC(grown && allocated && history->grown_sums);
    allocated[0] = level_before(view, allocator, 0);
    for (size_t i = 1; i <= count; i++) {
        grown[i] = grown[i - 1] + change_at(view, allocator, i - 1)->bytes;
        history->grown_sums[i] = history->grown_sums[i - 1] + grown[i];
        allocated[i] = level_before(view, allocator, i);
    }
    range_max_build(&history->most_grown);
    range_max_build(&history->most_allocated);
    return NULL;
}

static void add_memory_cells(gtl_table *table, const struct allocator *allocator,
                             const struct history *history, const struct range *range)
{
    struct stretch changes = events_between(&allocator->changes, range->start, range->end);
    int64_t count = changes.end - changes.first;
    int64_t entry = history->grown[changes.first];
    int128 sum = history->grown_sums[changes.end] - history->grown_sums[changes.first] -
                 (int128)count * entry;
    table_add_integer(table,
                      range_max_of(&history->most_allocated, changes.first, changes.end + 1));
    table_add_integer(
        table, count ? range_max_of(&history->most_grown, changes.first, changes.end + 1) - entry
                     : UNKNOWN);
    table_add_real(table, count ? (double)sum / (double)count : NAN);
    table_add_integer(table, count ? history->grown[changes.end] - entry : UNKNOWN);
    table_add_integer(table, count);
    table_add_integer(table, failures_between(allocator, range->start, range->end));
}

static gtl_error *list(gtl_query *query, struct view *view)
{
    const struct profile *profile = view->profile;
    gtl_table *table = query_rows(query);
    const struct listing *listing = query->state;
    struct range_rows rows;
    TRY(open_range_rows(view, (struct range_request){ROLE_USER_RANGE, .arena = &view->arena},
                        &rows));
    struct allocators allocators = rows.source.allocators;
    note_memory_limits(view, &allocators);
    struct history *histories = arena_array(&view->arena, struct history, allocators.count);
    CHECK_ALLOC(histories);
    for (size_t k = 0; k < allocators.count; k++)
        TRY(build_history(view, &allocators.items[k], &histories[k]));

    for (size_t i = 0; i < rows.count; i++) {
        const struct range *range = &profile->ranges.items[rows.source.occurrences[i].range];
        for (size_t k = 0; k < allocators.count; k++) {
            const struct allocator *allocator = &allocators.items[k];
            int64_t device = device_number(profile, allocator->device);
            if (allocator->process != profile->threads.items[range->thread].process ||
                !selection_allows_number(view->selection, SELECT_DEVICE, device) ||
                skips_row(query))
                continue;
            add_field_cells(table, &listing->fields, &rows.source, i);
            table_add_integer(table, device);
            add_memory_cells(table, allocator, &histories[k], range);
            TRY(table_end_row(table));
        }
    }
    return NULL;
}

gtl_error *prepare_memory_of_each_range(gtl_query *query)
{
    TRY(prepare_listing(query, SUBJECT_RANGES, IN_MEMORY));
    table_add_columns(query_rows(query), columns, COUNT_OF(columns));
    query->list = list;
    return NULL;
}
