/* This file rebuilds each GPU's memory over time from a snapshot's history and its final state. */
#include "base/intmap.h"
#include "read/duplicates.h"
#include "read/snapshot/records.h"

#define MOST_DEVICES 4096
#define ORDER_STEP_NS 1000 /* between the entries of a history without times */

struct reader {
    struct records records;
    struct profile *profile;
    uint32_t thread;
    int64_t total_size; /* of all that was counted, which bounds every level */
    bool has_times;
    bool has_pending_frees;
    int64_t latest; /* time of any entry */
    /* The blocks in use at the dump. Those that the history does not explain came before it. */
    VEC(struct memory_block) in_use;
    /* By device and address: the index of the event that allocated it, or NO_INDEX once freed. */
    VEC(struct intmap) live;
};

/* Whether the size can be counted. If not, this adds a note, and the caller drops the record. */
static bool take_size(struct reader *reader, int64_t size, const char *owner)
{
    bool is_valid = size >= 0 && size <= TIME_LIMIT / 4 - reader->total_size;
    if (is_valid)
        reader->total_size += size;
    else
        notes_add(&reader->profile->notes, NOTE_DAMAGED_EVENT, 1, "%s has no valid size", owner);
    return is_valid;
}

/* A profile's devices and its dumps have the same indexes. */
static gtl_error *find_dump(struct reader *reader, int64_t number, uint32_t *device)
{
    struct profile *profile = reader->profile;
    *device = profile_device(profile, number < 0 ? UNKNOWN : number);
    if (profile->devices.count > MOST_DEVICES)
        return error_failed("it has more than the limit of %d GPUs", MOST_DEVICES);
    CHECK_ALLOC(*device != NO_INDEX && vec_extend_to(&profile->dumps, profile->devices.count) &&
                vec_extend_to(&reader->live, profile->devices.count));
    return NULL;
}

/* Old releases keep a block's stack and requested size in its `history`, latest first. */
static struct memory_block block_in_use(const struct records *records, const struct record *block,
                                        int64_t address, uint32_t device)
{
    const struct record *past = first_record(records, block->parts);
    int64_t requested = block->requested_size >= 0 ? block->requested_size : past->requested_size;
    return (struct memory_block){
        address, requested >= 0 && requested <= block->size ? requested : block->size,
        source_of(records, block->frames ? block : past), device};
}

static gtl_error *read_segment(struct reader *reader, const struct record *segment)
{
    uint32_t device;
    uint32_t cursor;
    if (!take_size(reader, segment->size, "a segment"))
        return NULL;
    TRY(find_dump(reader, segment->device, &device));
    struct allocator_dump *dump = &reader->profile->dumps.items[device];
    dump->reserved += segment->size;
    /* Blocks tile their segment, and old releases give them no address. */
    int64_t address = max_i64(segment->address, 0);
    TRY(open_list(&reader->records, segment->parts, &cursor));
    for (container_id id; next_item(&reader->records, &cursor, &id);) {
        const struct record *block = record_of(&reader->records, id);
        if (!take_size(reader, block->size, "a block"))
            continue;
        address = block->address == UNKNOWN ? address : block->address;
        dump->allocated += block->word == WORD_active_allocated ? block->size : 0;
        /* The third state is of a block that was freed, but that a stream still uses. */
        reader->has_pending_frees |=
            block->word != WORD_active_allocated && block->word != WORD_inactive;
        if (block->word == WORD_inactive)
            dump->largest_free = max_i64(dump->largest_free, block->size);
        else
            CHECK_ALLOC(
                vec_push(&reader->in_use, block_in_use(&reader->records, block, address, device)));
        address += block->size;
    }
    return NULL;
}

/* UNKNOWN without a valid time. */
static int64_t time_of(const struct record *record)
{
    return record->time_us > 0 && record->time_us < TIME_LIMIT / 1000 ? 1000 * record->time_us
                                                                      : UNKNOWN;
}

/* `event` is the one before, and becomes this one. Its levels count from the history's start. */
static gtl_error *add_event(struct reader *reader, struct memory_event *event, int64_t bytes)
{
    event->bytes = bytes;
    event->allocated += event->is_failure ? 0 : bytes;
    CHECK_ALLOC(vec_push(&reader->profile->memory_events, *event));
    return NULL;
}

static gtl_error *take_alloc_or_free(struct reader *reader, const struct record *entry,
                                     struct memory_event *event)
{
    struct profile *profile = reader->profile;
    struct intmap *live = &reader->live.items[event->device];
    bool is_alloc = entry->word == WORD_alloc;
    uint32_t earlier = intmap_get(live, entry->address);
    event->address = entry->address;
    if (earlier != NO_INDEX) {
        if (is_alloc)
            notes_add(&profile->notes, NOTE_DROPPED, 1, "the history lacks frees");
        TRY(add_event(reader, event, -profile->memory_events.items[earlier].bytes));
    } else if (!is_alloc) {
        CHECK_ALLOC(vec_push(&profile->earlier_blocks,
                             (struct memory_block){entry->address, entry->size, 0, event->device}));
        TRY(add_event(reader, event, -entry->size));
    }
    CHECK_ALLOC(intmap_set(live, entry->address,
                           is_alloc ? (uint32_t)profile->memory_events.count : NO_INDEX));
    event->source = is_alloc ? source_of(&reader->records, entry) : 0;
    return is_alloc ? add_event(reader, event, entry->size) : NULL;
}

/* A free appears when it is asked for and when it is complete, unless one kind was not recorded. */
static enum word find_free_action(const struct records *records, uint32_t cursor)
{
    for (container_id id; next_item(records, &cursor, &id);)
        if (record_of(records, id)->word == WORD_free_completed)
            return WORD_free_completed;
    return WORD_free_requested;
}

static gtl_error *take_entry(struct reader *reader, const struct record *entry,
                             enum word free_action, struct memory_event *event)
{
    event->address = event->device_free = UNKNOWN;
    event->source = 0;
    event->is_failure = entry->word == WORD_oom;
    if (event->is_failure) {
        event->device_free = entry->device_free < 0 ? UNKNOWN : entry->device_free;
        event->source = source_of(&reader->records, entry);
        return add_event(reader, event, entry->size < 0 ? UNKNOWN : entry->size);
    }
    if (entry->word == WORD_alloc || entry->word == free_action) {
        if (!take_size(reader, entry->address == UNKNOWN ? UNKNOWN : entry->size, "an event"))
            return NULL;
        return take_alloc_or_free(reader, entry, event);
    }
    bool grows = entry->word == WORD_segment_alloc || entry->word == WORD_segment_map;
    bool shrinks = entry->word == WORD_segment_free || entry->word == WORD_segment_unmap;
    if (!(grows || shrinks) || !take_size(reader, entry->size, "an event"))
        return NULL;
    event->reserved += grows ? entry->size : -entry->size;
    /* An allocation follows each new segment, but nothing else would show a released one. */
    return shrinks ? add_event(reader, event, 0) : NULL;
}

static gtl_error *read_history(struct reader *reader, int64_t number, container_id entries)
{
    struct profile *profile = reader->profile;
    struct records *records = &reader->records;
    struct memory_event event = {.thread = reader->thread};
    uint32_t cursor;
    TRY(open_list(records, entries, &cursor));
    if (!cursor)
        return NULL;
    /* With the oldest way of recording, the history has room for only one entry. */
    bool is_lone = !records->links.items[cursor - 1].next;
    if (is_lone && first_record(records, entries)->word != WORD_oom)
        return NULL;
    TRY(find_dump(reader, number, &event.device));
    size_t first = profile->memory_events.count;
    if (!first)
        reader->has_times = time_of(first_record(records, entries)) != UNKNOWN;
    enum word free_action =
        reader->has_pending_frees ? WORD_free_completed : find_free_action(records, cursor);
    for (container_id id; next_item(records, &cursor, &id);) {
        const struct record *entry = record_of(records, id);
        /* The order of entries is certain, so a time that goes back is raised to the one before. */
        event.time =
            reader->has_times ? max_i64(event.time, time_of(entry)) : event.time + ORDER_STEP_NS;
        TRY(take_entry(reader, entry, free_action, &event));
    }
    reader->latest = max_i64(reader->latest, event.time);
    struct allocator_dump *dump = &profile->dumps.items[event.device];
    int64_t reserved_before = dump->reserved - event.reserved;
    for (size_t i = first; i < profile->memory_events.count; i++) {
        struct memory_event *own = &profile->memory_events.items[i];
        own->reserved = reserved_before < 0 || own->reserved + reserved_before < 0
                            ? UNKNOWN
                            : own->reserved + reserved_before;
        dump->has_history |= own->bytes && !own->is_failure;
    }
    return NULL;
}

/* Raises each level by what was allocated before the history began. */
static gtl_error *add_starting_levels(struct reader *reader)
{
    struct profile *profile = reader->profile;
    int64_t *levels = arena_array(&profile->arena, int64_t, profile->devices.count);
    int64_t *addresses = arena_array(&profile->arena, int64_t, profile->devices.count);
    CHECK_ALLOC(levels && addresses);
    for (size_t i = 0; i < reader->in_use.count; i++) {
        const struct memory_block *block = &reader->in_use.items[i];
        addresses[block->device] = block->address;
        CHECK_ALLOC(intmap_get(&reader->live.items[block->device], block->address) != NO_INDEX ||
                    vec_push(&profile->earlier_blocks, *block));
    }
    for (size_t i = 0; i < profile->earlier_blocks.count; i++)
        levels[profile->earlier_blocks.items[i].device] += profile->earlier_blocks.items[i].bytes;
    for (size_t i = 0; i < profile->memory_events.count; i++)
        profile->memory_events.items[i].allocated += levels[profile->memory_events.items[i].device];
    /* Without a history, one event that changes nothing stands for the dump. */
    for (uint32_t i = 0; i < profile->devices.count; i++)
        CHECK_ALLOC(profile->dumps.items[i].has_history ||
                    vec_push(&profile->memory_events,
                             (struct memory_event){reader->latest, 0, addresses[i], levels[i],
                                                   profile->dumps.items[i].reserved, reader->thread,
                                                   i, .device_free = UNKNOWN}));
    return NULL;
}

/* Annotations name no thread, so an end closes the latest open range of its name. */
static gtl_error *read_annotations(struct reader *reader)
{
    struct profile *profile = reader->profile;
    struct records *records = &reader->records;
    uint32_t cursor;
    TRY(open_list(records, reader->has_times ? records->annotations : 0, &cursor));
    /* These hold a range's index plus one: the latest by name, and the one before it by range. */
    uint32_t *latest = arena_array(&profile->arena, uint32_t,
                                   cursor ? pool_id_limit(&records->builder.strings) : 1);
    VEC(uint32_t) before = {0};
    bool has_room = latest;
    for (container_id id; has_room && next_item(records, &cursor, &id);) {
        const struct record *mark = record_of(records, id);
        uint32_t *open = &latest[mark->name];
        int64_t time = time_of(mark);
        if (time == UNKNOWN || !mark->name)
            continue;
        reader->latest = max_i64(reader->latest, time);
        if (mark->word == WORD_START) {
            string_id name =
                profile_add_text(profile, pool_slice(&records->builder.strings, mark->name));
            has_room = name && vec_push(&before, *open) &&
                       vec_push(&profile->ranges,
                                (struct range){time, time, name, .thread = reader->thread,
                                               .is_open = true});
            *open = (uint32_t)profile->ranges.count;
        } else if (mark->word == WORD_END && *open) {
            struct range *range = &profile->ranges.items[*open - 1];
            range->end = max_i64(range->start, time);
            range->is_open = false;
            *open = before.items[*open - 1];
        }
    }
    vec_free(&before);
    CHECK_ALLOC(has_room);
    for (size_t i = 0; i < profile->ranges.count; i++)
        if (profile->ranges.items[i].is_open) {
            profile->ranges.items[i].end = reader->latest;
            notes_count(&profile->notes, NOTE_OPEN_RANGE, 1);
        }
    return NULL;
}

static gtl_error *read_parts(struct reader *reader)
{
    struct profile *profile = reader->profile;
    struct records *records = &reader->records;
    uint32_t cursor;
    container_id id;
    reader->thread =
        profile_thread(profile, profile_process(profile, UNKNOWN, UNKNOWN), UNKNOWN, UNKNOWN);
    CHECK_ALLOC(reader->thread != NO_INDEX);
    if (!records->segments)
        return error_failed("this pickle has no list of segments, as an allocator snapshot has");
    TRY(open_list(records, records->segments, &cursor));
    while (next_item(records, &cursor, &id))
        TRY(read_segment(reader, record_of(records, id)));
    TRY(open_list(records, records->device_traces, &cursor));
    for (int64_t number = 0; next_item(records, &cursor, &id); number++)
        TRY(read_history(reader, number, id));
    if (!profile->devices.count)
        return error_failed("this snapshot is empty: PyTorch had allocated nothing on a GPU");
    profile->has_only_order = !reader->has_times;
    profile->notes.counts[NOTE_NO_TIMES] = !reader->has_times && profile->memory_events.count > 1;
    TRY(add_starting_levels(reader));
    return read_annotations(reader);
}

static gtl_error *read_snapshot(const struct read_request *request, struct profile *profile)
{
    struct reader reader = {.profile = profile};
    gtl_error *error = read_records(request, profile, &reader.records);
    if (!error)
        error = read_parts(&reader);
    for (size_t i = 0; i < reader.live.count; i++)
        intmap_free(&reader.live.items[i]);
    vec_free(&reader.live);
    vec_free(&reader.in_use);
    free_records(&reader.records);
    return error;
}

static gtl_error *read_beside_traces(const struct read_request *request, struct profile *profile)
{
    TRY(read_snapshot(request, profile));
    profile->threads.items[0].is_copy = true;
    return NULL;
}

/* A trace of the same program has the annotations too. They then only say where events happened. */
static gtl_error *defer_to_traces(struct file_set *files)
{
    static const struct format beside_traces = {"snapshot", .read = read_beside_traces};
    bool has_traces = false;
    for (size_t i = 0; i < files->count; i++) {
        const struct format *format = files->items[i].format;
        has_traces |= format && format->read && format->read != read_snapshot && !format->is_log;
    }
    for (size_t i = 0; has_traces && i < files->count; i++)
        if (files->items[i].format && files->items[i].format->read == read_snapshot)
            files->items[i].format = &beside_traces;
    return NULL;
}

static bool is_pickle(const struct probe *probe)
{
    return starts_as_pickle(probe->head);
}

static bool is_snapshot(const struct probe *probe)
{
    struct slice head = probe->head;
    return is_pickle(probe) &&
           (slice_find(head, "device_traces") ||
            (slice_find(head, "total_size") &&
             (slice_find(head, "allocated_size") || slice_find(head, "blocks"))));
}

const struct format snapshot_format = {"snapshot",
                                       is_snapshot,
                                       .read = read_snapshot,
                                       .title = "PyTorch",
                                       .extensions = ".pickle",
                                       .group = defer_to_traces};
const struct format pickle_format = {
    "pickle", is_pickle,
    .refusal = "this is a pickle, but it does not start as a snapshot of PyTorch's allocator does"};
