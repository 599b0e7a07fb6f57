/*
 * This file reads what a trace says of waits and event records. They lie on a GPU's row, and name
 * their call only by a correlation id, which the processes of a merged trace may share.
 */
#include <stdlib.h>

#include "base/intmap.h"
#include "base/sort.h"
#include "read/trace/trace.h"

#define MOST_RIVALS 64 /* calls with a sync's id that are tried, on each side of its time */

/* Kineto writes a missing id as -1, with or without its sign. */
static int64_t id_of(const struct event *event, enum field field)
{
    int64_t id = event_integer(event, field);
    return id < 0 || id == UINT32_MAX ? UNKNOWN : id;
}

gtl_error *batch_add_sync(struct batch *batch, const struct event *event, bool is_record)
{
    int64_t call = id_of(event, ARG_CORRELATION);
    int64_t time = parse_scaled(event_raw(event, FIELD_START), 3);
    struct loose_sync sync = {
        .sync = {call, id_of(event, ARG_STREAM), id_of(event, ARG_EVENT),
                 is_record ? call : id_of(event, ARG_RECORD_CALL), .is_record = is_record},
        .time = is_valid_span(time, time) ? time : 0,
        .device = event_integer(event, event_has(event, ARG_DEVICE) ? ARG_DEVICE : FIELD_PID),
        .record_stream = id_of(event, ARG_RECORD_STREAM),
        .rank = parse_whole_number(event_raw(event, ARG_RANK)),
        .calls_before = batch->records.calls.count,
        .pid = pool_add(&batch->records.strings, event_raw(event, FIELD_PID)),
    };
    CHECK_ALLOC(call == UNKNOWN || vec_push(&batch->syncs, sync));
    return NULL;
}

gtl_error *batch_add_exported_syncs(struct batch *batch, struct slice list)
{
    for (struct slice row; slice_split(&list, ']', &row);) {
        const char *open = memrchr(row.start, '[', row.length);
        if (!open)
            break;
        row = slice_between(open + 1, slice_end(row));
        int64_t values[5];
        struct slice item;
        for (size_t i = 0; i < COUNT_OF(values); i++)
            values[i] =
                slice_split(&row, ',', &item) ? parse_whole_number(slice_trim(item)) : UNKNOWN;
        struct loose_sync sync = {.sync = {vec_last(&batch->records.calls)->correlation, values[2],
                                           values[3], values[4], .is_record = values[0] > 0},
                                  .device = values[1],
                                  .record_stream = UNKNOWN,
                                  .calls_before = batch->records.calls.count,
                                  .is_in_call = true};
        CHECK_ALLOC(vec_push(&batch->syncs, sync));
    }
    return NULL;
}

enum fact { WORKS_ON_ROW, WORKS_ON_NUMBER, WORKS_ON_STREAM, HAS_RECORD };

struct placing {
    const struct assembler *assembler;
    struct profile *profile;
    struct pool keys;      /* of a fact, a process and a number */
    VEC(uint32_t) devices; /* by key */
    struct intmap wanted;  /* the correlation ids of syncs */
    VEC(uint32_t) callers; /* the calls that have them, by id and then start */
};

/* The first device that is given for a key stays. */
static bool remember(struct placing *placing, enum fact fact, uint32_t process, int64_t number,
                     uint32_t device)
{
    int64_t key[] = {fact, process, number};
    string_id id = pool_add_value(&placing->keys, &key);
    return id && (id <= placing->devices.count || vec_push(&placing->devices, device));
}

static uint32_t recall(const struct placing *placing, enum fact fact, uint32_t process,
                       int64_t number)
{
    int64_t key[] = {fact, process, number};
    string_id id = pool_find_value(&placing->keys, &key);
    return id && id <= placing->devices.count ? placing->devices.items[id - 1] : NO_INDEX;
}

static bool call_before(const void *a, const void *b, const void *context)
{
    const struct api_call *left = (const struct api_call *)context + *(const uint32_t *)a;
    const struct api_call *right = (const struct api_call *)context + *(const uint32_t *)b;
    return left->correlation != right->correlation ? left->correlation < right->correlation
                                                   : left->start < right->start;
}

static gtl_error *index_events(struct placing *placing, const uint32_t *row_of_op)
{
    const struct profile *profile = placing->profile;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        CHECK_ALLOC(!row_of_op ||
                    remember(placing, WORKS_ON_ROW, op->process, row_of_op[i], op->device));
        if (i && op->process == op[-1].process && op->device == op[-1].device &&
            op->stream == op[-1].stream)
            continue;
        CHECK_ALLOC(remember(placing, WORKS_ON_STREAM, op->process, op->stream, op->device) &&
                    remember(placing, WORKS_ON_NUMBER, op->process,
                             device_number(profile, op->device), op->device));
    }
    for (size_t i = 0; i < placing->assembler->syncs.count; i++)
        if (!placing->assembler->syncs.items[i].is_in_call)
            CHECK_ALLOC(intmap_set(&placing->wanted,
                                   placing->assembler->syncs.items[i].sync.correlation, 0));
    for (uint32_t i = 0; i < profile->calls.count; i++)
        if (intmap_get(&placing->wanted, profile->calls.items[i].correlation) != NO_INDEX)
            CHECK_ALLOC(vec_push(&placing->callers, i));
    CHECK_ALLOC(sort_vec(&placing->callers, call_before, profile->calls.items));
    return NULL;
}

static size_t callers_before(const struct placing *placing, const struct loose_sync *sync)
{
    size_t low = 0;
    for (size_t high = placing->callers.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct api_call *call =
            &placing->profile->calls.items[placing->callers.items[middle]];
        if (call->correlation != sync->sync.correlation ? call->correlation < sync->sync.correlation
                                                        : call->start < sync->time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/*
 * Among calls with the sync's id, one whose process works on the sync's row comes first. Then comes
 * the nearest in time, since a wait starts with its call, and then the nearest in the file. A
 * record is not timed with its call, so it is left out if it has rivals; waits repeat what it says.
 */
static uint32_t find_process(const struct placing *placing, const struct loose_sync *sync)
{
    const struct profile *profile = placing->profile;
    if (sync->is_in_call)
        return profile->threads.items[profile->calls.items[sync->calls_before - 1].thread].process;
    int64_t row = (int64_t)pool_find_value(&placing->assembler->gpu_rows,
                                           (&(struct gpu_row){sync->pid, sync->rank})) -
                  1;
    size_t middle = callers_before(placing, sync);
    size_t end = min_size(middle + MOST_RIVALS, placing->callers.count);
    uint32_t found = NO_INDEX;
    int128 least = 0;
    for (size_t i = middle - min_size(middle, MOST_RIVALS); i < end; i++) {
        const struct api_call *call = &profile->calls.items[placing->callers.items[i]];
        uint32_t process = profile->threads.items[call->thread].process;
        if (call->correlation != sync->sync.correlation)
            continue;
        if (sync->sync.is_record && found != NO_INDEX && found != process)
            return NO_INDEX;
        int128 cost = (int128)(recall(placing, WORKS_ON_ROW, process, row) == NO_INDEX) << 100 |
                      (int128)llabs(call->start - sync->time) << 33 |
                      llabs((int64_t)placing->callers.items[i] - (int64_t)sync->calls_before);
        if (found == NO_INDEX || cost < least) {
            found = process;
            least = cost;
        }
    }
    return found;
}

/* A sync on a GPU that its process gave no work is left out, as is a repeat of a record. */
static gtl_error *add_sync(struct placing *placing, struct sync sync, bool may_repeat)
{
    if (sync.device == NO_INDEX)
        return NULL;
    if (sync.is_record && !may_repeat) {
        if (recall(placing, HAS_RECORD, sync.process, sync.correlation) != NO_INDEX)
            return NULL;
        CHECK_ALLOC(remember(placing, HAS_RECORD, sync.process, sync.correlation, sync.device));
    }
    CHECK_ALLOC(vec_push(&placing->profile->syncs, sync));
    return NULL;
}

static gtl_error *place_sync(struct placing *placing, const struct loose_sync *loose)
{
    struct sync sync = loose->sync;
    if ((sync.process = find_process(placing, loose)) == NO_INDEX)
        return NULL;
    sync.device = recall(placing, WORKS_ON_NUMBER, sync.process, loose->device);
    TRY(add_sync(placing, sync, loose->is_in_call));
    if (sync.is_record || sync.event_use == UNKNOWN || loose->record_stream == UNKNOWN)
        return NULL;
    /* The event may be another GPU's. CUPTI numbers streams over the whole process. */
    uint32_t device = recall(placing, WORKS_ON_STREAM, sync.process, loose->record_stream);
    return add_sync(placing,
                    (struct sync){sync.event_use, loose->record_stream, sync.event, sync.event_use,
                                  sync.process, device == NO_INDEX ? sync.device : device, true},
                    false);
}

gtl_error *place_syncs(const struct assembler *assembler, const uint32_t *row_of_op)
{
    struct placing placing = {.assembler = assembler, .profile = assembler->profile};
    gtl_error *error = assembler->syncs.count ? index_events(&placing, row_of_op) : NULL;
    for (size_t i = 0; !error && i < assembler->syncs.count; i++)
        error = place_sync(&placing, &assembler->syncs.items[i]);
    pool_free(&placing.keys);
    vec_free(&placing.devices);
    intmap_free(&placing.wanted);
    vec_free(&placing.callers);
    return error;
}
