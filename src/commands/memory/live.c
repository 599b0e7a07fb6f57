/* `memory --live` shows what was allocated at each device's peak, by operator and range. */
#include "base/intmap.h"
#include "commands/memory/memory.h"
#include "measure/allocators.h"

#define BEFORE_PROFILING "(before profiling)"

struct row {
    int64_t file, rank, device, operator, range, peak;
    int64_t count, bytes;
};

static const struct row shape = {.file = FOLD_TEXT_KEY,
                                 .operator= FOLD_TEXT_KEY,
                                 .range = FOLD_TEXT_KEY,
                                 .count = FOLD_SUM_OF_KNOWN,
                                 .bytes = FOLD_SUM};

static const struct column columns[] = {
    TEXT_COLUMN("file", SHOW_IF_VARIED),
    ID_COLUMN("rank", SHOW_IF_VARIED),
    {"device", GTL_INTEGER, GTL_UNIT_NONE, SHOW_ALWAYS, .null_text = "host"},
    TEXT_COLUMN("operator", SHOW_ALWAYS),
    TEXT_COLUMN("range", SHOW_ALWAYS),
    BYTES_COLUMN("peak_bytes", SHOW_ON_REQUEST),
    COUNT_COLUMN("count", SHOW_ALWAYS),
    BYTES_COLUMN("bytes", SHOW_ALWAYS),
    PERCENT_COLUMN("percent", SHOW_ALWAYS),
};

/* An allocation is live if nothing later touches its address before the peak. */
static gtl_error *add_live(const struct locator *locator, const struct allocator *allocator,
                           struct peak peak, struct intmap *touched_later, struct tally *tally)
{
    const struct view *view = locator->view;
    struct row row = {.file = view->file,
                      .rank = view->profile->processes.items[allocator->process].rank,
                      .device = device_number(view->profile, allocator->device),
                      .peak = peak.bytes};
    int64_t earlier = peak.bytes;
    for (size_t i = peak.position; i--;) {
        if (change_at(view, allocator, i)->address == UNKNOWN) {
            view->profile->notes.counts[NOTE_NO_ADDRESSES] = 1;
            return NULL;
        }
    }
    for (size_t i = peak.position; i--;) {
        const struct memory_event *event = change_at(view, allocator, i);
        if (event->bytes > 0 && intmap_get(touched_later, event->address) == NO_INDEX) {
            row.operator= operator_of_event(locator, event);
            row.range = range_of_event(locator, event);
            row.count = 1;
            row.bytes = event->bytes;
            earlier -= event->bytes;
            CHECK_ALLOC(tally_fold(tally, &row));
        }
        CHECK_ALLOC(intmap_set(touched_later, event->address, 0));
    }
    row.operator= row.range = pool_add_string(&view->profile->strings, BEFORE_PROFILING);
    row.count = UNKNOWN;
    row.bytes = earlier;
    CHECK_ALLOC(earlier <= 0 || tally_fold(tally, &row));
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    struct allocators allocators;
    struct locator locator;
    (void)query;
    TRY(find_allocators(view, &allocators));
    TRY(open_locator(view, &locator));
    note_memory_limits(view, &allocators);
    for (size_t i = 0; i < allocators.count; i++) {
        struct peak peak = find_peak(view, &allocators.items[i]);
        if (peak.bytes == UNKNOWN)
            continue;
        struct intmap touched_later = {0};
        gtl_error *error = add_live(&locator, &allocators.items[i], peak, &touched_later, tallies);
        intmap_free(&touched_later);
        TRY(error);
    }
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    gtl_table *table = query_rows(query);
    for (size_t i = 0; i < results->tallies->count; i++) {
        const struct row *row = tally_row(results->tallies, i);
        add_tally_cells(table, results, row, sizeof *row / sizeof(int64_t));
        table_add_real(table, percent_of(row->bytes, row->peak));
        TRY(table_end_row(table));
    }
    return table_sort_fully(table, "bytes");
}

gtl_error *prepare_live_memory(gtl_query *query)
{
    query->reduce = reduce;
    query->finish = finish;
    query_add_table(query, "rows", columns, COUNT_OF(columns));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, shape));
    return NULL;
}
