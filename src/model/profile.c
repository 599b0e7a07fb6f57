#include "model/profile.h"

#include "base/utf8.h"

const struct launch_config unknown_config = {
    {UNKNOWN, UNKNOWN, UNKNOWN}, {UNKNOWN, UNKNOWN, UNKNOWN}, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN,
};

void profile_init(struct profile *profile)
{
    *profile = (struct profile){.first_event = INT64_MAX};
}

void profile_free(struct profile *profile)
{
    for (size_t i = 0; i < profile->series.count; i++)
        vec_free(&profile->series.items[i].samples);
    vec_free(&profile->series);
    vec_free(&profile->processes);
    vec_free(&profile->threads);
    vec_free(&profile->devices);
    vec_free(&profile->collectives);
    vec_free(&profile->ops);
    vec_free(&profile->calls);
    vec_free(&profile->ranges);
    vec_free(&profile->memory_events);
    pool_free(&profile->strings);
    pool_free(&profile->configs);
    pool_free(&profile->device_numbers);
    pool_free(&profile->process_keys);
    pool_free(&profile->thread_keys);
    pool_free(&profile->series_keys);
    arena_free(&profile->arena);
    notes_free(&profile->notes);
}

string_id profile_add_text(struct profile *profile, struct slice text)
{
    string_id id = pool_find(&profile->strings, text);
    if (id)
        return id;
    if (utf8_is_clean(text))
        return pool_add(&profile->strings, text);
    struct text cleaned = {0};
    utf8_add_cleaned(&cleaned, text);
    size_t known = profile->strings.entries.count;
    id = pool_add(&profile->strings, text_slice(&cleaned));
    notes_count(&profile->notes, NOTE_INVALID_TEXT, id > known);
    profile->strings.failed |= cleaned.failed;
    text_free(&cleaned);
    return id;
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

uint32_t profile_device(struct profile *profile, int64_t number)
{
    uint32_t id = pool_add_value(&profile->device_numbers, &number);
    struct device device = {.number = number, .memory_bytes = UNKNOWN};
    return id > profile->devices.count && !vec_push(&profile->devices, device) ? NO_INDEX : id - 1;
}

uint32_t profile_process(struct profile *profile, int64_t key, int64_t pid)
{
    uint32_t id = pool_add_value(&profile->process_keys, &key);
    struct process process = {pid, UNKNOWN, UNKNOWN, NO_INDEX};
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

uint32_t profile_series(struct profile *profile, uint32_t device, const char *metric)
{
    struct series series = {.metric = pool_add_string(&profile->strings, metric), .device = device};
    if (device == NO_INDEX || !series.metric)
        return NO_INDEX;
    uint32_t both[] = {series.metric, device};
    uint32_t id = pool_add_value(&profile->series_keys, &both);
    return id > profile->series.count && !vec_push(&profile->series, series) ? NO_INDEX : id - 1;
}
