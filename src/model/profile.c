#include "model/profile.h"

#include "base/number.h"
#include "base/pattern.h"
#include "base/sort.h"

const struct launch_config unknown_config = {
    {UNKNOWN, UNKNOWN, UNKNOWN}, {UNKNOWN, UNKNOWN, UNKNOWN}, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN,
};

void profile_init(struct profile *profile)
{
    *profile = (struct profile){.first_event = INT64_MAX,
                                .condensed_ops = {.last_end = -TIME_LIMIT},
                                .condensed_calls = {.first = INT64_MAX, .last = -TIME_LIMIT}};
}

#define BYTES_OF(vec) ((vec).count * sizeof *(vec).items)
#define COPY_VEC(to, from)                 \
    (vec_extend_to(&(to), (from).count) && \
     (!(from).count || memcpy((to).items, (from).items, BYTES_OF(from))))

gtl_error *profile_borrow(struct profile *profile, const struct profile *from)
{
    *profile = *from;
    profile->is_borrowed = true;
    profile->strings = (struct pool){0};
    profile->notes = (struct notes){0};
    profile->arena = (struct arena){0};
    for (enum note_kind kind = 0; kind < NOTE_KIND_COUNT; kind++) {
        profile->notes.counts[kind] = from->notes.counts[kind];
        CHECK_ALLOC(!from->notes.details[kind] ||
                    (profile->notes.details[kind] = strdup(from->notes.details[kind])));
    }
    CHECK_ALLOC(COPY_VEC(profile->strings.entries, from->strings.entries) &&
                COPY_VEC(profile->strings.slots, from->strings.slots));
    return NULL;
}

size_t profile_bytes(const struct profile *profile)
{
    enum { SMALL_TABLES = 32 * KIB, PER_STRING = 48 };
    size_t bytes = SMALL_TABLES + BYTES_OF(profile->ops) + BYTES_OF(profile->calls) +
                   BYTES_OF(profile->syncs) + BYTES_OF(profile->stated_launches) +
                   BYTES_OF(profile->ranges) + BYTES_OF(profile->memory_events) +
                   BYTES_OF(profile->earlier_blocks) +
                   (sizeof(struct attributes) + PER_STRING) * profile->attributes.entries.count +
                   BYTES_OF(profile->op_summaries) + BYTES_OF(profile->kernel_metrics) +
                   4 * sizeof(uint32_t) * profile->ops.count +
                   (sizeof(struct launch_config) + PER_STRING) * profile->configs.entries.count;
    for (size_t i = 0; i < profile->strings.entries.count; i++)
        bytes += profile->strings.entries.items[i].length + PER_STRING;
    for (const struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++) {
        bytes += BYTES_OF(track->times);
        for (size_t i = 0; i < track->series.count; i++)
            bytes += BYTES_OF(track->series.items[i].thousandths) +
                     BYTES_OF(track->series.items[i].reals);
    }
    return bytes;
}

void profile_free(struct profile *profile)
{
    pool_free(&profile->strings);
    arena_free(&profile->arena);
    notes_free(&profile->notes);
    if (profile->is_borrowed) {
        profile_init(profile);
        return;
    }
    for (size_t i = 0; i < profile->tracks.count; i++)
        track_free(&profile->tracks.items[i]);
    vec_free(&profile->tracks);
    vec_free(&profile->metric_summaries);
    vec_free(&profile->op_summaries);
    vec_free(&profile->call_summaries);
    vec_free(&profile->range_summaries);
    vec_free(&profile->kernel_metrics);
    vec_free(&profile->processes);
    vec_free(&profile->threads);
    vec_free(&profile->devices);
    pool_free(&profile->attributes);
    vec_free(&profile->ops);
    vec_free(&profile->condensed_ops.repeats);
    free_duration_watch(&profile->condensed_ops.watch);
    vec_free(&profile->calls);
    for (size_t i = 0; i < profile->condensed_calls.durations.count; i++)
        distribution_free(&profile->condensed_calls.durations.items[i]);
    vec_free(&profile->condensed_calls.durations);
    vec_free(&profile->condensed_calls.latest);
    vec_free(&profile->unread_calls.launches);
    pool_free(&profile->condensed_calls.groups);
    vec_free(&profile->syncs);
    vec_free(&profile->stated_launches);
    vec_free(&profile->ranges);
    vec_free(&profile->memory_events);
    vec_free(&profile->dumps);
    vec_free(&profile->earlier_blocks);
    pool_free(&profile->configs);
    pool_free(&profile->device_numbers);
    pool_free(&profile->process_keys);
    pool_free(&profile->thread_keys);
    pool_free(&profile->track_keys);
}

string_id profile_add_text(struct profile *profile, struct slice text)
{
    string_id id = pool_find(&profile->strings, text);
    if (id)
        return id;
    size_t known = profile->strings.entries.count;
    id = pool_add_clean(&profile->strings, text);
    notes_count(&profile->notes, NOTE_INVALID_TEXT,
                id > known && !slices_equal(profile_slice(profile, id), text));
    return id;
}

void set_host_name(struct profile *profile, struct slice name)
{
    if (name.length)
        profile->host.name_hash = hash_bytes(name, 0) | 1;
}

string_id profile_add_call_name(struct profile *profile, struct slice name)
{
    /* A tag is the CUDA version that introduced the call, as in _v7000; _v2 is part of a name. */
    size_t digits = 0;
    while (digits < name.length && is_digit(name.start[name.length - 1 - digits]))
        digits++;
    struct slice stem = {name.start, name.length - digits};
    if (digits >= 4 && slice_ends_with(stem, "_v"))
        name.length = stem.length - 2;
    return profile_add_text(profile, name);
}

struct slice without_descriptor_suffix(struct slice kernel)
{
    static const char *const suffixes[] = {" [clone .kd]", " (.kd)", ".kd"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (slice_ends_with(kernel, suffixes[i]))
            return (struct slice){kernel.start, kernel.length - strlen(suffixes[i])};
    return kernel;
}

uint32_t profile_device(struct profile *profile, int64_t number)
{
    uint32_t id = pool_add_value(&profile->device_numbers, &number);
    struct device device = {.number = number, .memory_bytes = UNKNOWN};
    return id > profile->devices.count && !vec_push(&profile->devices, device) ? NO_INDEX : id - 1;
}

void set_device_limits(struct device *device, int64_t sm_count, int64_t major, int64_t minor,
                       int64_t bytes_per_second)
{
    bool has_capability = major > 0 && major < 100 && minor >= 0 && minor < 10;
    device->sm_count = sm_count > 0 && sm_count <= UINT16_MAX ? (int32_t)sm_count : 0;
    device->capability = has_capability ? (int32_t)(10 * major + minor) : 0;
    device->bytes_per_second = max_i64(bytes_per_second, 0);
}

uint32_t profile_process(struct profile *profile, int64_t key, int64_t pid)
{
    uint32_t id = pool_add_value(&profile->process_keys, &key);
    struct process process = {pid, UNKNOWN, UNKNOWN, .forward_thread = NO_INDEX};
    return id > profile->processes.count && !vec_push(&profile->processes, process) ? NO_INDEX
                                                                                    : id - 1;
}

uint32_t profile_thread(struct profile *profile, uint32_t process, int64_t key, int64_t tid)
{
    if (process == NO_INDEX)
        return NO_INDEX;
    int64_t both[] = {process, key};
    uint32_t id = pool_add_value(&profile->thread_keys, &both);
    struct thread thread = {.tid = tid, .process = process};
    return id > profile->threads.count && !vec_push(&profile->threads, thread) ? NO_INDEX : id - 1;
}

static bool stated_before(const void *a, const void *b, const void *context)
{
    const struct stated_launch *left = a;
    const struct stated_launch *right = b;
    (void)context;
    return left->correlation != right->correlation ? left->correlation < right->correlation
                                                   : left->duration < right->duration;
}

gtl_error *sort_stated_launches(struct profile *profile)
{
    struct stated_launch *all = profile->stated_launches.items;
    CHECK_ALLOC(sort_items(all, profile->stated_launches.count, sizeof *all, stated_before, NULL));
    return NULL;
}

struct stated_launch stated_launch_of(const struct profile *profile, const struct api_call *call)
{
    const struct stated_launch *all = profile->stated_launches.items;
    size_t count = call->correlation < INT64_MAX ? profile->stated_launches.count : 0;
    size_t first = items_below(all, count, correlation, call->correlation);
    size_t end = items_below(all, count, correlation, call->correlation + 1);
    size_t at = first + items_below(all + first, end - first, duration, call->end - call->start);
    return at < end && all[at].duration == call->end - call->start ? all[at]
                                                                   : (struct stated_launch){0};
}

struct track *profile_track(struct profile *profile, uint32_t device, int64_t key)
{
    int64_t both[] = {device, key};
    uint32_t id = pool_add_value(&profile->track_keys, &both);
    if (!id || (id > profile->tracks.count &&
                !vec_push(&profile->tracks, (struct track){.device = device})))
        return NULL;
    return &profile->tracks.items[id - 1];
}

gtl_error *profile_add_op_summary(struct profile *profile, struct gpu_op op, struct summary_row row)
{
    op.is_summary = true;
    CHECK_ALLOC(op.device != NO_INDEX && op.process != NO_INDEX && vec_push(&profile->ops, op) &&
                vec_push(&profile->op_summaries, row));
    return NULL;
}

void profile_prefer_timeline(struct profile *profile)
{
    if (profile->calls.count)
        profile->call_summaries.count = 0;
    if (profile->ranges.count)
        profile->range_summaries.count = 0;
    if (!profile->op_summaries.count || profile->ops.count == profile->op_summaries.count)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < profile->ops.count; i++)
        if (!profile->ops.items[i].is_summary)
            profile->ops.items[kept++] = profile->ops.items[i];
    profile->ops.count = kept;
    profile->op_summaries.count = 0;
}

int64_t profiler_step_number(const struct profile *profile, const struct range *range)
{
    if (!range->detail || range->kind != RANGE_ANNOTATION)
        return UNKNOWN;
    const char *name = profile_string(profile, range->detail);
    return starts_with(name, STEP_NAME "#") ? parse_integer(slice_of(name + sizeof STEP_NAME))
                                            : UNKNOWN;
}

bool names_a_wait(struct slice name)
{
    /* XLA lets the host run 32 programs ahead, and then holds it at a semaphore. */
    return slice_starts_with(name, "ComputeSemaphoreAcquire") ||
           (slice_starts_with(name, "$") && any_pattern_matches(JAX_WAITS, name));
}
