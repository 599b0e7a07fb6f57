/* This file reads the top-level members of a trace other than its events. */
#include "read/trace/trace.h"

#include "model/provenance.h"

/* Finds a member of an object, which may be invalid JSON. Empty when absent. */
static struct json_value member_of(struct slice object, const char *wanted)
{
    const char *at = object.start + 1;
    struct slice key;
    struct json_value value;
    while (slice_starts_with(object, "{") &&
           repair_key(&at, slice_end(object), &key) == MEMBER_FOUND &&
           repair_value(&at, slice_end(object), false, &value))
        if (slice_is(key, wanted))
            return value;
    return (struct json_value){slice_of(""), JSON_BARE};
}

static gtl_error *read_device(struct profile *profile, struct slice object)
{
    int64_t number = parse_integer(member_of(object, "id").text);
    if (number == UNKNOWN)
        return NULL;
    uint32_t index = profile_device(profile, number);
    CHECK_ALLOC(index != NO_INDEX);
    profile->visible_gpus++;
    struct device *device = &profile->devices.items[index];
    struct json_value name = member_of(object, "name");
    struct text scratch = {0};
    if (name.text.length)
        device->name = profile_add_text(profile, json_text(&name, &scratch));
    text_free(&scratch);
    device->memory_bytes = parse_integer(member_of(object, "totalGlobalMem").text);
    return NULL;
}

static gtl_error *read_devices(struct profile *profile, struct slice list)
{
    /* The objects hold no others, so braces alone delimit them. */
    struct slice object;
    while (slice_split(&list, '}', &object) && list.start) {
        const char *start = memchr(object.start, '{', object.length);
        if (start)
            TRY(read_device(profile, slice_between(start, list.start)));
    }
    return NULL;
}

gtl_error *read_header_member(struct assembler *assembler, struct slice key,
                              const struct json_value *value)
{
    struct profile *profile = assembler->profile;
    if (slice_is(key, "deviceProperties"))
        return read_devices(profile, value->text);
    if (slice_is(key, "distributedInfo")) {
        int64_t rank = parse_integer(member_of(value->text, "rank").text);
        assembler->rank = rank >= 0 ? rank : UNKNOWN;
        assembler->world_size = parse_integer(member_of(value->text, "world_size").text);
    } else if (slice_is(key, "baseTimeNanoseconds")) {
        profile->origin = max_i64(parse_scaled(value->text, 0), 0);
    } else if (slice_is(key, "gputally")) {
        assembler->is_export |= !profile->ops.count;
    } else if (slice_is(key, EXPORT_IS_LOSSY)) {
        notes_count(&profile->notes, NOTE_LOSSY_SOURCE, 1);
    } else if (slice_is(key, "INFO") || slice_is(key, "WARNING") || slice_is(key, "ERROR")) {
        if (slice_find(value->text, "stopped early? = 1") ||
            slice_find(value->text, "Exceeded max GPU buffer count"))
            notes_add(&profile->notes, NOTE_DROPPED, 1, "its GPU buffers filled up");
    }
    return NULL;
}

const char *find_header_key(const char *from, const char *end)
{
    static const char *const keys[] = {"\"traceEvents\"", "\"deviceProperties\"",
                                       "\"distributedInfo\"", "\"baseTimeNanoseconds\""};
    for (const char *at = from; (at = memchr(at, '"', (size_t)(end - at))); at++)
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (starts_with(at, keys[i]) && *skip_space(at + strlen(keys[i])) == ':')
                return at;
    return NULL;
}
