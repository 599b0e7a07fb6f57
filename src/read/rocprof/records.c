/* This file puts the agents, GPU work and host events of any form of rocprof into a profile. */
#include "base/pattern.h"
#include "model/faults/unread_calls.h"
#include "read/common/copies.h"
#include "read/rocprof/rocprof.h"

void survey_id(struct rocprof *rocprof, int64_t id)
{
    struct survey *survey = rocprof->survey;
    if (!survey || id <= 0 || survey->id_count == COUNT_OF(survey->ids))
        return;
    for (size_t i = 0; i < survey->id_count; i++)
        if (survey->ids[i] == id)
            return;
    survey->ids[survey->id_count++] = id;
}

static void survey_event(struct survey *survey, enum work work, int64_t start, int64_t end)
{
    survey->first = min_i64(survey->first, start);
    survey->last = max_i64(survey->last, end);
    survey->times[work] = (int64_t)((uint64_t)survey->times[work] + (uint64_t)(end - start));
}

uint32_t process_of_pid(struct rocprof *rocprof, int64_t pid)
{
    struct profile *profile = rocprof->profile;
    survey_id(rocprof, pid);
    if (!profile->processes.count)
        return profile_process(profile, UNKNOWN, pid);
    if (profile->processes.items[0].pid == UNKNOWN)
        profile->processes.items[0].pid = pid;
    return pid == UNKNOWN || pid == profile->processes.items[0].pid
               ? 0
               : profile_process(profile, pid, pid);
}

gtl_error *add_gpu_agent(struct rocprof *rocprof, const struct gpu_agent *agent)
{
    struct profile *profile = rocprof->profile;
    uint32_t index = profile_device(profile, agent->number);
    CHECK_ALLOC(index != NO_INDEX && intmap_set(&rocprof->gpus, agent->id, index));
    struct device *device = &profile->devices.items[index];
    device->name = agent->name.length ? profile_add_text(profile, agent->name) : 0;
    device->memory_bytes = agent->memory_bytes > 0 ? agent->memory_bytes : UNKNOWN;
    set_device_limits(device, agent->compute_units, agent->gfx_version / 10000,
                      agent->gfx_version / 100 % 100, 0);
    return NULL;
}

uint32_t device_of_agent(struct rocprof *rocprof, int64_t agent)
{
    uint32_t device = intmap_get(&rocprof->gpus, agent);
    return device == NO_INDEX ? profile_device(rocprof->profile, agent) : device;
}

string_id add_kernel_name(struct profile *profile, struct slice name)
{
    /* v1's database keeps the quotes of its CSV. */
    if (name.length > 1 && name.start[0] == '"' && slice_ends_with(name, "\""))
        name = slice_between(name.start + 1, slice_end(name) - 1);
    return profile_add_text(profile, without_descriptor_suffix(name));
}

static bool is_size(int64_t value)
{
    return value >= 0 && value <= TIME_LIMIT;
}

uint32_t add_dispatch_config(struct profile *profile, const int64_t grid[3],
                             const int64_t workgroup[3], int64_t lds_bytes, int64_t vgprs,
                             int64_t accum_vgprs)
{
    struct launch_config config = unknown_config;
    /* v1 and v2 give only the products, which then stand in the first dimension. */
    for (int i = 0; i < 3 && workgroup[0] > 0; i++) {
        config.block[i] = workgroup[i] > 0 ? workgroup[i] : 1;
        int64_t threads = i && grid[0] > 0 && grid[i] == UNKNOWN ? 1 : grid[i];
        config.grid[i] = threads > 0 ? (threads - 1) / config.block[i] + 1 : UNKNOWN;
    }
    if (is_size(vgprs))
        config.registers = vgprs + (is_size(accum_vgprs) ? accum_vgprs : 0);
    if (is_size(lds_bytes))
        config.shared_bytes = lds_bytes;
    return pool_add_value(&profile->configs, &config);
}

bool op_of_name(struct profile *profile, string_id id, int64_t count, struct gpu_op *op)
{
    struct slice name = profile_slice(profile, id);
    *op = new_gpu_op(OP_KERNEL, id);
    if (name.length > strlen("MEMORY_COPY_DEVICE_TO_DEVICE") + 4 || slice_find(name, "("))
        return true;
    if (slice_is(name, "<barrier packet>") || slice_is(name, "Marker")) {
        notes_add(&profile->notes, NOTE_NOT_KERNEL_TIME, count, "barrier packets only wait");
        return false;
    }
    if (slice_is(name, "FillBuffer")) {
        op->kind = OP_FILL;
    } else if (any_pattern_matches("MEMORY_COPY_*|HOST_TO_*|DEVICE_TO_*|CopyHostTo*|CopyDeviceTo*|"
                                   "CopyImage*|CopyBufferToImage|async-copy*",
                                   name)) {
        op->kind = OP_COPY;
        describe_copy(op, name);
    }
    return true;
}

static bool has_valid_times(struct profile *profile, int64_t start, int64_t end, string_id name)
{
    if (start >= 0 && is_valid_span(start, end))
        return true;
    notes_add(&profile->notes, NOTE_DAMAGED_EVENT, 1, "'%.60s' has no valid times",
              profile_slice(profile, name).start);
    return false;
}

gtl_error *add_work(struct rocprof *rocprof, struct gpu_op op, int64_t queue)
{
    struct profile *profile = rocprof->profile;
    CHECK_ALLOC(op.process != NO_INDEX && op.device != NO_INDEX);
    rocprof->kernel_count += op.kind == OP_KERNEL;
    /* rocprof writes zero for a time that it failed to take. */
    if (!op.start || !op.end) {
        notes_count(&profile->notes, NOTE_UNTIMED, 1);
        return NULL;
    }
    if (!has_valid_times(profile, op.start, op.end, op.name))
        return NULL;
    if (rocprof->survey) {
        survey_event(rocprof->survey, op.kind == OP_KERNEL ? WORK_KERNELS : WORK_COPIES, op.start,
                     op.end);
        /* The counters of a database refer to its dispatches. */
        if (!rocprof->survey->names_counters)
            return NULL;
    }
    op.correlation = op.correlation ? op.correlation : UNKNOWN;
    op.bytes = is_size(op.bytes) ? op.bytes : UNKNOWN;
    rocprof->has_streams |= op.kind == OP_KERNEL && op.stream > 0;
    CHECK_ALLOC(vec_push(&profile->ops, op) &&
                vec_push(&rocprof->queues, queue >= 0 && queue <= INT32_MAX ? (int32_t)queue : -1));
    return NULL;
}

enum region_kind kind_of_domain(struct slice domain)
{
    if (any_pattern_matches("HIP_*API*|HSA_*API*", domain))
        return REGION_CALL;
    if (slice_starts_with(domain, "MARKER_"))
        return slice_starts_with(domain, "MARKER_CORE") ? REGION_MARKER : REGION_UNUSED;
    return slice_find(domain, "_API") ? REGION_LIBRARY : REGION_UNUSED;
}

static uint32_t thread_of(struct rocprof *rocprof, uint32_t process, int64_t tid)
{
    __typeof__(rocprof->recent_thread) *recent = &rocprof->recent_thread;
    if (!recent->index || recent->tid != tid || recent->process != process) {
        recent->tid = tid;
        recent->process = process;
        recent->index = profile_thread(rocprof->profile, process, tid, tid) + 1;
    }
    return recent->index - 1;
}

gtl_error *add_region(struct rocprof *rocprof, struct region region)
{
    struct profile *profile = rocprof->profile;
    bool is_call = region.kind == REGION_CALL;
    CHECK_ALLOC(region.process != NO_INDEX);
    if (region.kind == REGION_UNUSED ||
        !has_valid_times(profile, region.start, region.end, region.name))
        return NULL;
    if (rocprof->survey) {
        survey_id(rocprof, region.tid);
        survey_event(rocprof->survey, is_call ? WORK_CALLS : WORK_RANGES, region.start, region.end);
        return NULL;
    }
    /* A mark has no duration, and is no range. */
    if (!is_call && region.start == region.end)
        return NULL;
    profile->first_event = min_i64(profile->first_event, region.start);
    if (is_call && needs_unread_calls(rocprof->parts))
        CHECK_ALLOC(add_unread_call(profile, profile_slice(profile, region.name),
                                    region.correlation ? region.correlation : UNKNOWN,
                                    profile->processes.items[region.process].pid));
    if (!(rocprof->parts & (is_call ? PART_CALLS : PART_RANGES)))
        return NULL;
    /* A range from roctxRangeStart may have no thread, and is then put on the main one. */
    uint32_t thread =
        thread_of(rocprof, region.process,
                  region.tid ? region.tid : profile->processes.items[region.process].pid);
    CHECK_ALLOC(thread != NO_INDEX);
    if (is_call)
        CHECK_ALLOC(vec_push(&profile->calls,
                             (struct api_call){region.start, region.end,
                                               region.correlation ? region.correlation : UNKNOWN,
                                               region.name, thread}));
    else
        CHECK_ALLOC(vec_push(
            &profile->ranges,
            (struct range){region.start, region.end, region.name, .thread = thread,
                           .kind = region.kind == REGION_MARKER ? RANGE_ANNOTATION : RANGE_OPERATOR,
                           .is_task = !region.tid}));
    return NULL;
}

/* Whether some GPU ran kernels from two queues. */
static gtl_error *has_several_queues(const struct rocprof *rocprof, bool *is_so)
{
    struct profile *profile = rocprof->profile;
    int64_t *seen =
        arena_array(&profile->arena, int64_t, profile->devices.count); /* queues, plus one */
    CHECK_ALLOC(seen);
    *is_so = false;
    for (size_t i = 0; i < profile->ops.count && !*is_so; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (op->kind != OP_KERNEL || rocprof->queues.items[i] < 0)
            continue;
        *is_so = seen[op->device] && seen[op->device] != (int64_t)rocprof->queues.items[i] + 1;
        seen[op->device] = (int64_t)rocprof->queues.items[i] + 1;
    }
    return NULL;
}

/* Old releases know only queues, and some give stream 0 to all work. The queue is then used. */
static gtl_error *choose_streams(const struct rocprof *rocprof)
{
    bool lacks_streams = false;
    if (!rocprof->has_streams)
        TRY(has_several_queues(rocprof, &lacks_streams));
    for (size_t i = 0; i < rocprof->queues.count; i++) {
        struct gpu_op *op = &rocprof->profile->ops.items[i];
        if (lacks_streams || op->stream == UNKNOWN)
            op->stream = rocprof->queues.items[i] < 0 ? UNKNOWN : rocprof->queues.items[i];
    }
    return NULL;
}

gtl_error *read_rocprof(read_fn *read, const struct read_request *request, struct profile *profile,
                        struct survey *survey)
{
    struct rocprof rocprof = {profile, request->parts, .survey = survey};
    profile->has_boot_clock = true;
    gtl_error *error = read(&rocprof, request);
    if (!error && !survey)
        error = choose_streams(&rocprof);
    if (!error && !survey)
        error = place_statistics(&rocprof);
    if (survey) {
        survey->has_counters = rocprof.sums.count;
        survey->is_unclear = rocprof.unclear_statistics;
    }
    intmap_free(&rocprof.gpus);
    vec_free(&rocprof.queues);
    vec_free(&rocprof.groups);
    pool_free(&rocprof.group_keys);
    vec_free(&rocprof.sums);
    intmap_free(&rocprof.metric_keys);
    vec_free(&rocprof.statistics);
    return error;
}
