/*
 * This file assigns a profile's events to a viewer's rows. A row is named on first use, with the
 * facts needed to read the export back. Perfetto drops a slice that partly overlaps another on its
 * row, so a thread or stream gets extra rows, called lanes.
 */
#include "base/disjoint_sets.h"
#include "commands/export/export.h"
#include "model/provenance.h"

#define MOST_LANES 128 /* of one thread or stream; further slices overlap on the last */

static uint32_t device_node(const struct rows *rows, uint32_t device)
{
    return (uint32_t)rows->view->profile->processes.count + device;
}

static void join(struct rows *rows, uint32_t process, uint32_t device)
{
    if (device == NO_INDEX)
        return;
    uint32_t root = root_of(rows->joined, process);
    rows->joined[root_of(rows->joined, device_node(rows, device))] = root;
}

/*
 * GPU numbers repeat across machines, and a re-exported export can hold many GPUs numbered 0. So
 * each connected group of processes and GPUs gets a capture number of its own.
 */
static gtl_error *find_captures(struct rows *rows, struct view *view)
{
    const struct profile *profile = view->profile;
    size_t nodes = profile->processes.count + profile->devices.count;
    CHECK_ALLOC(rows->joined = arena_array(&view->arena, uint32_t, nodes));
    for (uint32_t i = 0; i < nodes; i++)
        rows->joined[i] = i;
    for (size_t i = 0; i < profile->ops.count; i++)
        join(rows, profile->ops.items[i].process, profile->ops.items[i].device);
    for (size_t i = 0; i < profile->memory_events.count; i++) {
        const struct memory_event *event = &profile->memory_events.items[i];
        join(rows, profile->threads.items[event->thread].process, event->device);
    }
    rows->first_capture = rows->file->captures + 1;
    rows->file->captures += (int64_t)nodes;
    return NULL;
}

gtl_error *rows_init(struct rows *rows, struct trace_file *file, struct view *view)
{
    const struct profile *profile = view->profile;
    *rows =
        (struct rows){.file = file,
                      .view = view,
                      .process_ids = arena_array(&view->arena, int64_t, profile->processes.count),
                      .device_ids = arena_array(&view->arena, int64_t, profile->devices.count),
                      .of_thread = arena_array(&view->arena, lanes, profile->threads.count)};
    CHECK_ALLOC(rows->process_ids && rows->device_ids && rows->of_thread);
    return find_captures(rows, view);
}

static void lanes_free(lanes *all)
{
    for (size_t i = 0; i < all->count; i++)
        vec_free(&all->items[i].ends);
    vec_free(all);
}

void rows_free(struct rows *rows)
{
    for (size_t i = 0; rows->of_thread && i < rows->view->profile->threads.count; i++)
        lanes_free(&rows->of_thread[i]);
    for (size_t i = 0; i < rows->of_stream.count; i++)
        lanes_free(&rows->of_stream.items[i]);
    vec_free(&rows->of_stream);
    pool_free(&rows->stream_keys);
    text_free(&rows->name);
}

/* Names the row after `rows->name`. Arguments added before end_naming become its facts. */
static gtl_error *begin_naming(struct rows *rows, struct row row, const char *kind)
{
    struct trace_file *file = rows->file;
    bool is_process = row.pid == row.tid;
    event_begin(file, "M", NULL, is_process ? "process_sort_index" : "thread_sort_index", row);
    event_integer_arg(file, "sort_index", row.tid);
    TRY(event_end(file));
    CHECK_ALLOC(!rows->name.failed);
    event_begin(file, "M", NULL, is_process ? "process_name" : "thread_name", row);
    event_text_arg(file, "name", text_string(&rows->name));
    text_truncate(&rows->name, 0);
    event_arg(file, "gputally");
    text_printf(file->out, "{\"kind\":\"%s\"", kind);
    return NULL;
}

static void add_capture_fact(struct rows *rows, uint32_t node)
{
    event_integer_arg(rows->file, "capture", rows->first_capture + root_of(rows->joined, node));
}

static gtl_error *end_naming(struct rows *rows)
{
    text_add(rows->file->out, "}");
    return event_end(rows->file);
}

/* True if the row is new, and so needs a name. */
static bool claim_process_id(struct rows *rows, int64_t *id, struct row *row)
{
    bool is_new = !*id;
    if (is_new)
        *id = ++rows->file->last_id;
    *row = (struct row){*id, *id};
    return is_new;
}

static void name_owner(struct rows *rows, uint32_t process)
{
    const struct profile *profile = rows->view->profile;
    if (process != NO_INDEX && profile->processes.items[process].rank != UNKNOWN)
        text_printf(&rows->name, "Rank %lld", (long long)profile->processes.items[process].rank);
    else
        text_add(&rows->name, profile_string(profile, rows->view->file));
}

/* Writes the UUID by which a log knows the device, or else `own`. */
static void add_uuid_fact(struct rows *rows, const char *key, uint32_t device, string_id own)
{
    const struct view *view = rows->view;
    struct text uuid = {0};
    if (view->profile->is_log && device < view->profile->devices.count)
        add_logged_uuid(&uuid, profile_string(view->profile, view->file), view->profile, device);
    else
        add_overlaid_uuid(&uuid, &view->overlay, device);
    event_text_arg(rows->file, key, uuid.length ? uuid.bytes : profile_string(view->profile, own));
    rows->file->out->failed |= uuid.failed;
    text_free(&uuid);
}

gtl_error *process_row(struct rows *rows, uint32_t index, struct row *row)
{
    const struct process *process = &rows->view->profile->processes.items[index];
    if (!claim_process_id(rows, &rows->process_ids[index], row))
        return NULL;
    struct exported_process exported = {
        pool_add(&rows->file->names, profile_slice(rows->view->profile, rows->view->file)), index,
        row->pid};
    CHECK_ALLOC(exported.file && vec_push(&rows->file->processes, exported));
    name_owner(rows, index);
    text_add(&rows->name, " host");
    if (process->pid != UNKNOWN)
        text_printf(&rows->name, " (pid %lld)", (long long)process->pid);
    TRY(begin_naming(rows, *row, "process"));
    add_capture_fact(rows, index);
    event_integer_arg(rows->file, "pid", process->pid);
    event_integer_arg(rows->file, "rank", process->rank);
    event_integer_arg(rows->file, "world_size", process->world_size);
    add_uuid_fact(rows, "logged_gpu", (uint32_t)rows->view->profile->devices.count,
                  process->logged_gpu);
    return end_naming(rows);
}

gtl_error *add_window_labels(struct trace_file *file, const struct query_results *results)
{
    const struct runs *runs = results->runs;
    for (size_t i = 0; runs->window_count > 1 && i < file->processes.count; i++) {
        const struct exported_process *process = &file->processes.items[i];
        uint32_t window =
            window_index(runs,
                         pool_find(&results->reduction->strings,
                                   pool_slice(&file->names, (string_id)process->file)),
                         process->process);
        if (window == NO_INDEX)
            continue;
        event_begin(file, "M", NULL, "process_labels", (struct row){process->id, process->id});
        event_arg(file, "labels");
        text_add(file->out, "\"");
        add_window_name(file->out, runs, &runs->windows[window]);
        text_printf(file->out, "\",\"gputally\":{\"kind\":\"window\",\"run\":%lld,\"window\":%u}",
                    (long long)runs->windows[window].run, window + 1);
        TRY(event_end(file));
    }
    return NULL;
}

static gtl_error *begin_naming_device(struct rows *rows, uint32_t index, struct row row)
{
    const struct profile *profile = rows->view->profile;
    const struct device *device = &profile->devices.items[index];
    text_add(&rows->name, " GPU");
    if (device->number != UNKNOWN)
        text_printf(&rows->name, " %lld", (long long)device->number);
    if (device->name)
        text_printf(&rows->name, " (%s)", profile_string(profile, device->name));
    TRY(begin_naming(rows, row, "device"));
    add_capture_fact(rows, device_node(rows, index));
    event_integer_arg(rows->file, "number", device->number);
    event_text_arg(rows->file, "name", profile_string(profile, device->name));
    event_text_arg(rows->file, "bus", profile_string(profile, device->bus));
    event_integer_arg(rows->file, "memory_bytes", device->memory_bytes);
    event_integer_arg(rows->file, "sm_count", device->sm_count);
    event_integer_arg(rows->file, "capability", device->capability);
    event_integer_arg(rows->file, "bytes_per_second", device->bytes_per_second);
    event_integer_arg(rows->file, "visible_gpus", (int64_t)profile->visible_gpus);
    event_integer_arg(rows->file, "own", device->is_own ? 1 : UNKNOWN);
    add_uuid_fact(rows, "uuid", index, device->uuid);
    return NULL;
}

static gtl_error *name_device(struct rows *rows, uint32_t index, uint32_t process, struct row *row)
{
    if (!claim_process_id(rows, &rows->device_ids[index], row))
        return NULL;
    name_owner(rows, process);
    TRY(begin_naming_device(rows, index, *row));
    return end_naming(rows);
}

gtl_error *device_row(struct rows *rows, uint32_t index, uint32_t process, struct row *row)
{
    const struct profile *profile = rows->view->profile;
    const struct device *devices = profile->devices.items;
    bool is_new = !rows->device_ids[index];
    TRY(name_device(rows, index, process, row));
    /* If this GPU's model is known only from another GPU, that one is named too. */
    return is_new
               ? name_device(rows, (uint32_t)(described_device(profile, &devices[index]) - devices),
                             process, &(struct row){0})
               : NULL;
}

gtl_error *logged_row(struct rows *rows, const struct track *track, bool is_closed, struct row *row)
{
    claim_process_id(rows, &(int64_t){0}, row);
    name_owner(rows, NO_INDEX);
    text_add(&rows->name, track->device == NO_INDEX ? " host samples" : "");
    TRY(track->device == NO_INDEX ? begin_naming(rows, *row, "host")
                                  : begin_naming_device(rows, track->device, *row));
    event_integer_arg(rows->file, "period", track->period);
    event_integer_arg(rows->file, "closed", is_closed);
    return end_naming(rows);
}

/* Adds a lane, and appends its number to `rows->name`. */
static gtl_error *add_lane(struct rows *rows, lanes *all, struct row *row, const char *kind)
{
    CHECK_ALLOC(vec_push(all, (struct lane){.tid = row->tid = ++rows->file->last_id}));
    if (all->count > 1)
        text_printf(&rows->name, ", overlapping %zu", all->count - 1);
    return begin_naming(rows, *row, kind);
}

static gtl_error *add_thread_lane(struct rows *rows, uint32_t index, struct row *row)
{
    const struct profile *profile = rows->view->profile;
    const struct thread *thread = &profile->threads.items[index];
    text_add(&rows->name, thread->name ? profile_string(profile, thread->name) : "thread");
    if (!thread->name && thread->tid != UNKNOWN)
        text_printf(&rows->name, " %lld", (long long)thread->tid);
    TRY(add_lane(rows, &rows->of_thread[index], row, "thread"));
    event_integer_arg(rows->file, EXPORT_FIRST_ROW, rows->of_thread[index].items[0].tid);
    event_integer_arg(rows->file, "tid", thread->tid);
    event_text_arg(rows->file, "name", profile_string(profile, thread->name));
    event_integer_arg(rows->file, "autograd", thread->is_autograd);
    return end_naming(rows);
}

gtl_error *thread_row(struct rows *rows, uint32_t thread, struct row *row)
{
    TRY(process_row(rows, rows->view->profile->threads.items[thread].process, row));
    if (!rows->of_thread[thread].count)
        return add_thread_lane(rows, thread, row);
    row->tid = rows->of_thread[thread].items[0].tid;
    return NULL;
}

/* The first lane with room for a slice; the number of lanes if a new one is needed. */
static size_t find_lane(lanes *all, int64_t start, int64_t end, bool may_nest)
{
    size_t index = 0;
    for (; index < all->count; index++) {
        struct lane *lane = &all->items[index];
        while (lane->ends.count && *vec_last(&lane->ends) <= start)
            lane->ends.count--;
        if (!lane->ends.count || (may_nest && *vec_last(&lane->ends) >= end))
            break;
    }
    return min_size(index, MOST_LANES - 1);
}

static gtl_error *enter_lane(struct lane *lane, int64_t end, struct row *row)
{
    row->tid = lane->tid;
    CHECK_ALLOC(vec_push(&lane->ends, end));
    return NULL;
}

gtl_error *place_on_thread(struct rows *rows, uint32_t thread, int64_t start, int64_t end,
                           struct row *row)
{
    lanes *all = &rows->of_thread[thread];
    TRY(process_row(rows, rows->view->profile->threads.items[thread].process, row));
    size_t lane = find_lane(all, start, end, true);
    if (lane == all->count)
        TRY(add_thread_lane(rows, thread, row));
    return enter_lane(&all->items[lane], end, row);
}

gtl_error *place_on_stream(struct rows *rows, const struct gpu_op *op, struct row *row)
{
    int64_t key[] = {op->process, op->device, op->stream};
    size_t id = pool_add_value(&rows->stream_keys, &key);
    CHECK_ALLOC(id && vec_extend_to(&rows->of_stream, id));
    lanes *all = &rows->of_stream.items[id - 1];
    TRY(device_row(rows, op->device, op->process, row));
    size_t lane = find_lane(all, op->start, op->end, false);
    if (lane == all->count) {
        text_add(&rows->name, "stream");
        if (op->stream != UNKNOWN)
            text_printf(&rows->name, " %lld", (long long)op->stream);
        TRY(add_lane(rows, all, row, "stream"));
        TRY(end_naming(rows));
    }
    return enter_lane(&all->items[lane], op->end, row);
}
