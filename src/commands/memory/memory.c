/* This file gives each device's peak memory, where it was reached, and failed allocations. */
#include "commands/memory/memory.h"

#include "measure/allocators.h"

struct row {
    int64_t file, rank, device, peak, peak_reserved, capacity, peak_time, peak_range, peak_operator;
    int64_t growth, oom_count, oom_time, oom_bytes, oom_range;
    /* Only snapshots give these. */
    int64_t oom_cause, allocated, reserved, largest_free, peak_source, oom_source, oom_unused;
    int64_t oom_device_free;
};

static const struct column columns[] = {
    TEXT_COLUMN("file", SHOW_IF_VARIED),
    ID_COLUMN("rank", SHOW_IF_VARIED),
    {"device", GTL_INTEGER, GTL_UNIT_NONE, SHOW_ALWAYS, .null_text = "host"},
    BYTES_COLUMN("peak_bytes", SHOW_ALWAYS),
    BYTES_COLUMN("peak_reserved_bytes", SHOW_IF_ROOM),
    BYTES_COLUMN("capacity_bytes", SHOW_IF_WIDE),
    TIME_COLUMN("peak_time_ns", SHOW_IF_ROOM),
    TEXT_COLUMN("peak_range", SHOW_ALWAYS),
    TEXT_COLUMN("peak_operator", SHOW_ALWAYS),
    BYTES_COLUMN("growth_max_bytes", SHOW_IF_WIDE),
    COUNT_COLUMN("oom_count", SHOW_ALWAYS),
    TIME_COLUMN("oom_time_ns", SHOW_IF_WIDE),
    BYTES_COLUMN("oom_request_bytes", SHOW_IF_WIDE),
    TEXT_COLUMN("oom_range", SHOW_IF_WIDE),
    TEXT_COLUMN("oom_cause", SHOW_ALWAYS),
    BYTES_COLUMN("allocated_bytes", SHOW_ALWAYS),
    BYTES_COLUMN("reserved_bytes", SHOW_ALWAYS),
    BYTES_COLUMN("largest_free_bytes", SHOW_ALWAYS),
    TEXT_COLUMN("peak_source", SHOW_IF_WIDE),
    TEXT_COLUMN("oom_source", SHOW_IF_WIDE),
    BYTES_COLUMN("oom_unused_bytes", SHOW_IF_WIDE),
    BYTES_COLUMN("oom_device_free_bytes", SHOW_IF_WIDE),
};

/* Growth restarts at each outermost range that --range chose. Returns if any change is selected. */
static bool add_changes(const struct view *view, const struct allocator *allocator, struct row *row)
{
    int64_t growth = 0;
    bool any = false;
    size_t count;
    const struct scope_entry *picked = scope_of_process(&view->scope, allocator->process, &count);
    for (size_t i = 0, next = 0; i < allocator->changes.count; i++) {
        const struct memory_event *event = change_at(view, allocator, i);
        bool is_selected = memory_event_is_selected(view, event);
        for (; next < count && picked[next].start <= event->time; next++)
            growth = next && picked[next - 1].reach > picked[next].start ? growth : 0;
        growth = is_selected ? growth + event->bytes : 0;
        row->growth = max_i64(row->growth, growth);
        if (is_selected)
            row->peak_reserved = max_i64(row->peak_reserved, event->reserved);
        any |= is_selected;
    }
    return any;
}

static int64_t run_time(const struct profile *profile, int64_t time)
{
    return profile->has_only_order ? UNKNOWN : profile->origin + time;
}

static void add_first_failure(struct profile *profile, const struct memory_event *event,
                              const struct locator *locator, struct row *row)
{
    struct shortage shortage;
    row->oom_time = run_time(profile, event->time);
    row->oom_bytes = event->bytes;
    row->oom_range = locator ? range_of_event(locator, event) : 0;
    row->oom_source = event->source;
    row->oom_device_free = profile->dumps.count ? event->device_free : UNKNOWN;
    if (!explain_failure(profile, event, &shortage))
        return;
    row->oom_cause =
        pool_add_string(&profile->strings, shortage.is_fragmented ? "fragmented" : "full");
    row->oom_unused = shortage.unused;
}

static void add_failures(const struct view *view, const struct allocator *allocator,
                         const struct locator *locator, struct row *row)
{
    for (size_t i = 0; i < allocator->failures.count; i++) {
        const struct memory_event *event =
            &view->profile->memory_events.items[allocator->failures.events[i]];
        if (!memory_event_is_selected(view, event))
            continue;
        if (!row->oom_count++)
            add_first_failure(view->profile, event, locator, row);
        if (!allocator->changes.count) {
            row->peak = max_i64(row->peak, event->allocated);
            row->peak_reserved = max_i64(row->peak_reserved, event->reserved);
        }
    }
}

static gtl_error *add_allocator(const struct view *view, const struct allocator *allocator,
                                const struct locator *locator, struct tally *tally)
{
    const struct profile *profile = view->profile;
    struct peak peak = find_peak(view, allocator);
    struct row row = {
        .file = view->file,
        .rank = profile->processes.items[allocator->process].rank,
        .device = device_number(profile, allocator->device),
        .peak = peak.bytes,
        .peak_reserved = UNKNOWN,
        .capacity = allocator->device == NO_INDEX
                        ? UNKNOWN
                        : profile->devices.items[allocator->device].memory_bytes,
        .peak_time = peak.bytes != UNKNOWN ? run_time(profile, peak.event.time) : UNKNOWN,
        .oom_time = UNKNOWN,
        .oom_bytes = UNKNOWN,
        .allocated = allocator->dump ? allocator->dump->allocated : UNKNOWN,
        .reserved = allocator->dump ? allocator->dump->reserved : UNKNOWN,
        .largest_free = allocator->dump ? allocator->dump->largest_free : UNKNOWN,
        .peak_source = peak.is_on_entry ? 0 : peak.event.source,
        .oom_unused = UNKNOWN,
        .oom_device_free = UNKNOWN,
    };
    if (peak.bytes != UNKNOWN && locator) {
        row.peak_range = range_of_event(locator, &peak.event);
        row.peak_operator = peak.is_on_entry ? 0 : operator_of_event(locator, &peak.event);
    }
    bool has_changes = add_changes(view, allocator, &row);
    add_failures(view, allocator, locator, &row);
    if (lacks_history(allocator)) {
        row.peak_reserved = row.growth = UNKNOWN;
        row.oom_count = row.oom_count ? row.oom_count : UNKNOWN;
    }
    if (has_changes || row.oom_count > 0 || peak.bytes != UNKNOWN)
        CHECK_ALLOC(tally_find(tally, &row));
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    struct allocators allocators;
    struct locator locator;
    TRY(find_allocators(view, &allocators));
    bool has_places = !query_option(query, AMOUNTS_ONLY);
    if (has_places)
        note_memory_limits(view, &allocators);
    if (has_places && allocators.count)
        TRY(open_locator(view, &locator));
    for (size_t i = 0; i < allocators.count; i++)
        TRY(add_allocator(view, &allocators.items[i], has_places ? &locator : NULL, tallies));
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    TRY(add_tally_rows(query_rows(query), results, results->tallies));
    return table_sort_fully(query_rows(query), NULL);
}

static gtl_error *prepare(gtl_query *query)
{
    query->subject = SUBJECT_MEMORY;
    query->needs = PART_MEMORY | PART_RANGES;
    if (query_option(query, "by") && !query_option(query, "live"))
        return error_usage("--by goes with --live");
    if (query_option(query, "each"))
        return query_option(query, "live") ? error_usage("choose one of --each and --live")
                                           : prepare_memory_of_each_range(query);
    query->unused_selectors = SELECTOR(MATCH) | SELECTOR(EXCLUDE);
    if (query_option(query, "live"))
        return prepare_live_memory(query);
    query->needs |= PART_FIRST_EVENT;
    query->reduce = reduce;
    query->finish = finish;
    query_add_list(query, "rows", columns, COUNT_OF(columns));
    return NULL;
}

const struct analysis memory_analysis = {
    {"memory", "peak memory per device and range, and out-of-memory events",
     "The allocator's true peak on each device, when and where it was reached, and failed "
     "allocations. It needs a PyTorch trace recorded with profile_memory=True, or a snapshot of "
     "PyTorch's allocator, which also tells how fragmented memory was.",
     "gputally memory trace.json\n"
     "gputally memory trace.json --live\n"
     "gputally memory snapshot.pickle --live\n"
     "gputally memory trace.json --each --match forward\n"},
    (const gtl_option[]){
        FLAG_OPTION("each", "peak and growth in each occurrence of each range"),
        FLAG_OPTION("live", "what was allocated at the peak, by operator and range or by source"),
        CHOICES_OPTION("by", "with --live, group by ", "operator, range, module, source"),
        {0}},
    ALL_SELECTORS & ~(SELECTOR(STREAM) | SELECTOR(CATEGORY) | SELECTOR(EXCLUDE_CATEGORY)),
    .prepare = prepare,
};
