/* `memory --live` shows what was allocated at each device's peak, by who allocated it. */
#include "base/intmap.h"
#include "commands/memory/memory.h"
#include "measure/allocators.h"

#define BEFORE_PROFILING "(before profiling)"

enum owner { OPERATOR, RANGE, MODULE, SOURCE, OWNER_COUNT };
/* These are the keys without --by. */
enum { TRACE_OWNERS = 1 << OPERATOR | 1 << RANGE, SNAPSHOT_OWNERS = 1 << SOURCE };

/* The owners that are not keys stay 0. */
struct row {
    int64_t file, rank, device, owners[OWNER_COUNT], peak;
    int64_t count, bytes;
    int64_t whole; /* that `bytes` is a part of: the peak, or else what is in use at the dump */
    int64_t usual_owners; /* a bit for each that suits the file */
};

static const struct row shape = {
    .file = FOLD_TEXT_KEY,
    .owners = {FOLD_TEXT_KEY, FOLD_TEXT_KEY, FOLD_TEXT_KEY, FOLD_TEXT_KEY},
    .count = FOLD_SUM_OF_KNOWN,
    .bytes = FOLD_SUM,
    .whole = FOLD_MAX,
    .usual_owners = FOLD_OR};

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
    unsigned keys; /* a bit for each owner */
    struct locator locator;
    struct timeline code[OWNER_COUNT]; /* for MODULE and SOURCE */
};

static bool has_owner(unsigned owners, enum owner owner)
{
    return owners >> owner & 1;
}

/* The owners that --by names. */
static unsigned chosen_owners(const gtl_query *query)
{
    unsigned owners = 0;
    struct slice key;
    for (struct item_cursor keys = {0}; query_next_item(query, "by", &keys, &key);)
        for (enum owner i = 0; i < OWNER_COUNT; i++)
            owners |= (unsigned)slice_is(key, owner_names[i]) << i;
    return owners;
}

static unsigned usual_owners(const struct profile *profile)
{
    return profile->dumps.count ? SNAPSHOT_OWNERS : TRACE_OWNERS;
}

static string_id owner_of_event(const struct namer *namer, const struct memory_event *event,
                                enum owner owner)
{
    if (owner == OPERATOR)
        return operator_of_event(&namer->locator, event);
    if (owner == RANGE)
        return range_of_event(&namer->locator, event);
    return owner == SOURCE && event->source
               ? event->source
               : timeline_name_at(&namer->code[owner], event->thread, event->time);
}

/* For memory from before the first event, `event` is NULL and `source` may be known. */
static void name_owners(const struct namer *namer, const struct memory_event *event,
                        string_id source, struct row *row)
{
    struct pool *strings = &namer->locator.view->profile->strings;
    for (enum owner i = 0; i < OWNER_COUNT; i++)
        if (has_owner(namer->keys, i))
            row->owners[i] = event                   ? owner_of_event(namer, event, i)
                             : i == SOURCE && source ? source
                                                     : pool_add_string(strings, BEFORE_PROFILING);
}

/* A snapshot lists the blocks from before its history. Takes their bytes from `*earlier`. */
static gtl_error *add_earlier_blocks(const struct namer *namer, const struct allocator *allocator,
                                     const struct intmap *touched_later, struct row *row,
                                     struct tally *tally, int64_t *earlier)
{
    const struct profile *profile = namer->locator.view->profile;
    for (size_t i = 0; i < profile->earlier_blocks.count; i++) {
        const struct memory_block *block = &profile->earlier_blocks.items[i];
        if (block->device != allocator->device ||
            intmap_get(touched_later, block->address) != NO_INDEX)
            continue;
        name_owners(namer, NULL, block->source, row);
        row->count = 1;
        row->bytes = block->bytes;
        *earlier -= block->bytes;
        CHECK_ALLOC(tally_fold(tally, row));
    }
    return NULL;
}

/* An allocation is live if nothing later touches its address before the peak. */
static gtl_error *add_live(const struct namer *namer, const struct allocator *allocator,
                           struct peak peak, struct intmap *touched_later, struct tally *tally)
{
    const struct view *view = namer->locator.view;
    struct row row = {.file = view->file,
                      .rank = view->profile->processes.items[allocator->process].rank,
                      .device = device_number(view->profile, allocator->device),
                      .peak = lacks_history(allocator) ? UNKNOWN : peak.bytes,
                      .whole = peak.bytes,
                      .usual_owners = usual_owners(view->profile)};
    int64_t earlier = peak.bytes;
    for (size_t i = peak.position; i--;) {
        if (change_at(view, allocator, i)->address == UNKNOWN && !allocator->dump) {
            view->profile->notes.counts[NOTE_NO_ADDRESSES] = 1;
            return NULL;
        }
    }
    for (size_t i = peak.position; i--;) {
        const struct memory_event *event = change_at(view, allocator, i);
        if (event->bytes > 0 && intmap_get(touched_later, event->address) == NO_INDEX) {
            name_owners(namer, event, 0, &row);
            row.count = 1;
            row.bytes = event->bytes;
            earlier -= event->bytes;
            CHECK_ALLOC(tally_fold(tally, &row));
        }
        CHECK_ALLOC(intmap_set(touched_later, event->address, 0));
    }
    TRY(add_earlier_blocks(namer, allocator, touched_later, &row, tally, &earlier));
    name_owners(namer, NULL, 0, &row);
    row.count = UNKNOWN;
    row.bytes = earlier;
    CHECK_ALLOC(earlier <= 0 || tally_fold(tally, &row));
    return NULL;
}

/* Without a history, the dump takes the place of the peak. */
static struct peak peak_or_dump(const struct view *view, const struct allocator *allocator)
{
    if (lacks_history(allocator) && memory_event_is_selected(view, change_at(view, allocator, 0)))
        return (struct peak){.bytes = level_before(view, allocator, 0)};
    return find_peak(view, allocator);
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    struct allocators allocators;
    if (query_option(query, SNAPSHOTS_ONLY) && !view->profile->dumps.count)
        return NULL;
    struct namer namer = {.keys = chosen_owners(query)};
    namer.keys = namer.keys ? namer.keys : usual_owners(view->profile);
    TRY(find_allocators(view, &allocators));
    TRY(open_locator(view, &namer.locator));
    for (enum owner i = MODULE; i <= SOURCE; i++) {
        enum role role = i == MODULE ? ROLE_MODULE : ROLE_SOURCE;
        if (!has_owner(namer.keys, i))
            continue;
        TRY(build_timeline(view, (struct timeline_filter){.roles = ROLE_BIT(role)},
                           &namer.code[i]));
        if (i == MODULE || !view->profile->dumps.count)
            note_missing_stacks(view, role);
    }
    note_memory_limits(view, &allocators);
    for (size_t i = 0; i < allocators.count; i++) {
        struct peak peak = peak_or_dump(view, &allocators.items[i]);
        if (peak.bytes == UNKNOWN)
            continue;
        struct intmap touched_later = {0};
        gtl_error *error = add_live(&namer, &allocators.items[i], peak, &touched_later, tallies);
        intmap_free(&touched_later);
        TRY(error);
    }
    return NULL;
}

static void add_columns(gtl_table *table, unsigned keys)
{
    for (enum owner i = 0; i < OWNER_COUNT; i++)
        if (has_owner(keys, i))
            table_add_column(table, (struct column)TEXT_COLUMN(owner_names[i], SHOW_ALWAYS));
    table_add_columns(table, amounts, COUNT_OF(amounts));
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    gtl_table *table = query_rows(query);
    unsigned keys = chosen_owners(query);
    if (!keys) {
        for (size_t i = 0; i < results->tallies->count; i++)
            keys |= (unsigned)((struct row *)tally_row(results->tallies, i))->usual_owners;
        keys = keys ? keys : TRACE_OWNERS;
        add_columns(table, keys);
        CHECK_ALLOC(!table->failed);
    }
    for (size_t i = 0; i < results->tallies->count; i++) {
        const struct row *row = tally_row(results->tallies, i);
        add_tally_cells(table, results, row, COUNT_OF(places));
        for (enum owner k = 0; k < OWNER_COUNT; k++)
            if (has_owner(keys, k))
                add_text_cell(table, results, row->owners[k]);
        table_add_integer(table, row->peak);
        table_add_integer(table, row->count);
        table_add_integer(table, row->bytes);
        table_add_real(table, percent_of(row->bytes, row->whole));
        TRY(table_end_row(table));
    }
    return table_sort_fully(table, "bytes");
}

gtl_error *prepare_live_memory(gtl_query *query)
{
    query->reduce = reduce;
    query->finish = finish;
    unsigned keys = chosen_owners(query);
    gtl_table *table = query_add_table(query, "rows", places, COUNT_OF(places));
    /* Without --by, the keys depend on what kinds of file there are. */
    query->has_late_columns = !keys;
    if (keys)
        add_columns(table, keys);
    query->needs |= has_owner(keys, MODULE) || has_owner(keys, SOURCE) ? NEED_CODE : 0;
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, shape));
    return NULL;
}
