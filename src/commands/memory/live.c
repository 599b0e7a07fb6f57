/* `memory --live` shows what was allocated at each device's peak, by who allocated it. */
#include "base/intmap.h"
#include "commands/memory/memory.h"
#include "measure/allocators.h"

#define BEFORE_PROFILING "(before profiling)"

enum owner { OPERATOR, RANGE, MODULE, SOURCE, OWNER_COUNT };

/* The owners that are not keys stay 0. */
struct row {
    int64_t file, rank, device, owners[OWNER_COUNT], peak;
    int64_t count, bytes;
};

static const struct row shape = {
    .file = FOLD_TEXT_KEY,
    .owners = {FOLD_TEXT_KEY, FOLD_TEXT_KEY, FOLD_TEXT_KEY, FOLD_TEXT_KEY},
    .count = FOLD_SUM_OF_KNOWN,
    .bytes = FOLD_SUM};

static const struct column places[] = {
    TEXT_COLUMN("file", SHOW_IF_VARIED),
    ID_COLUMN("rank", SHOW_IF_VARIED),
    {"device", GTL_INTEGER, GTL_UNIT_NONE, SHOW_ALWAYS, .null_text = "host"},
};
static const char *const owner_names[OWNER_COUNT] = {"operator", "range", "module", "source"};
static const struct column amounts[] = {
    BYTES_COLUMN("peak_bytes", SHOW_ON_REQUEST),
    COUNT_COLUMN("count", SHOW_ALWAYS),
    BYTES_COLUMN("bytes", SHOW_ALWAYS),
    PERCENT_COLUMN("percent", SHOW_ALWAYS),
};

struct namer {
    const bool *is_key; /* by owner */
    struct locator locator;
    struct timeline code[OWNER_COUNT]; /* for MODULE and SOURCE */
};

/* `event` is NULL for what was allocated before profiling. */
static void name_owners(const struct namer *namer, const struct memory_event *event,
                        struct row *row)
{
    for (enum owner i = 0; i < OWNER_COUNT; i++)
        if (namer->is_key[i])
            row->owners[i] =
                !event ? pool_add_string(&namer->locator.view->profile->strings, BEFORE_PROFILING)
                : i == OPERATOR ? operator_of_event(&namer->locator, event)
                : i == RANGE    ? range_of_event(&namer->locator, event)
                                : timeline_name_at(&namer->code[i], event->thread, event->time);
}

/* An allocation is live if nothing later touches its address before the peak. */
static gtl_error *add_live(const struct namer *namer, const struct allocator *allocator,
                           struct peak peak, struct intmap *touched_later, struct tally *tally)
{
    const struct view *view = namer->locator.view;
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
            name_owners(namer, event, &row);
            row.count = 1;
            row.bytes = event->bytes;
            earlier -= event->bytes;
            CHECK_ALLOC(tally_fold(tally, &row));
        }
        CHECK_ALLOC(intmap_set(touched_later, event->address, 0));
    }
    name_owners(namer, NULL, &row);
    row.count = UNKNOWN;
    row.bytes = earlier;
    CHECK_ALLOC(earlier <= 0 || tally_fold(tally, &row));
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    struct allocators allocators;
    struct namer namer = {.is_key = query->state};
    TRY(find_allocators(view, &allocators));
    TRY(open_locator(view, &namer.locator));
    for (enum owner i = MODULE; i <= SOURCE; i++) {
        enum role role = i == MODULE ? ROLE_MODULE : ROLE_SOURCE;
        if (!namer.is_key[i])
            continue;
        TRY(build_timeline(view, (struct timeline_filter){.roles = ROLE_BIT(role)},
                           &namer.code[i]));
        note_missing_stacks(view, role);
    }
    note_memory_limits(view, &allocators);
    for (size_t i = 0; i < allocators.count; i++) {
        struct peak peak = find_peak(view, &allocators.items[i]);
        if (peak.bytes == UNKNOWN)
            continue;
        struct intmap touched_later = {0};
        gtl_error *error = add_live(&namer, &allocators.items[i], peak, &touched_later, tallies);
        intmap_free(&touched_later);
        TRY(error);
    }
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    gtl_table *table = query_rows(query);
    const bool *is_key = query->state;
    for (size_t i = 0; i < results->tallies->count; i++) {
        const struct row *row = tally_row(results->tallies, i);
        add_tally_cells(table, results, row, COUNT_OF(places));
        for (enum owner k = 0; k < OWNER_COUNT; k++)
            if (is_key[k])
                add_text_cell(table, results, row->owners[k]);
        table_add_integer(table, row->peak);
        table_add_integer(table, row->count);
        table_add_integer(table, row->bytes);
        table_add_real(table, percent_of(row->bytes, row->peak));
        TRY(table_end_row(table));
    }
    return table_sort_fully(table, "bytes");
}

gtl_error *prepare_live_memory(gtl_query *query)
{
    query->reduce = reduce;
    query->finish = finish;
    bool *is_key = query->state = arena_array(&query->arena, bool, OWNER_COUNT);
    CHECK_ALLOC(is_key);
    gtl_table *table = query_add_table(query, "rows", places, COUNT_OF(places));
    for (enum owner i = 0; i < OWNER_COUNT; i++) {
        struct slice key;
        is_key[i] = i <= RANGE && !query_option(query, "by");
        for (struct item_cursor keys = {0}; query_next_item(query, "by", &keys, &key);)
            is_key[i] |= slice_is(key, owner_names[i]);
        if (is_key[i])
            table_add_column(table, (struct column)TEXT_COLUMN(owner_names[i], SHOW_ALWAYS));
    }
    query->needs |= is_key[MODULE] || is_key[SOURCE] ? NEED_CODE : 0;
    table_add_columns(table, amounts, COUNT_OF(amounts));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, shape));
    return NULL;
}
