/* This file walks through the header and the event array of a trace that arrives in pieces. */
#include "read/trace/trace.h"

/* A fault this near the end of the text may only be an incomplete word or escape. */
#define LONGEST_TOKEN 6

/* A name such as `a"}` seems to end its event, so what follows the event is checked too. */
static bool follows_event(const char *at, const char *end)
{
    return at == end || *at == '{' || *at == ']';
}

/* Reads or gives up on the invalid event at `*at`. Leaves `*at` alone if that needs more text. */
static gtl_error *read_invalid_event(struct batch *batch, const char **at, const char *end,
                                     bool is_final)
{
    const char *start = *at;
    const char *next = find_event_start(start + 1, end);
    if (!next && !is_final)
        return NULL;
    struct event event = {0};
    if (*start == '{' && repair_event(at, next ? next : end, &event)) {
        /* A run of zeros is a hole in the file, which may have swallowed any number of events. */
        if (memmem(start, (size_t)(*at - start), "\0\0", 2)) {
            notes_add(&batch->records.notes, NOTE_DAMAGED_EVENT, 1, "a run of zero bytes");
            return NULL;
        }
        notes_count(&batch->records.notes, NOTE_REPAIRED, 1);
        return batch_add_event(batch, &event);
    }
    *at = next ? next : find_array_end(start, end);
    if (*at)
        notes_add(&batch->records.notes, NOTE_DAMAGED_EVENT, 1, "invalid JSON beyond repair");
    else
        *at = start;
    return NULL;
}

gtl_error *read_events(struct event_reader *reader, const char **at, const char *end, bool is_final)
{
    struct event event;
    for (*at = skip_commas(*at); *at < end && **at != ']'; *at = skip_commas(*at)) {
        const char *start = *at;
        const char *stop = start;
        if (*start == '{' && scanner_take_event(&reader->scanner, &stop, &event)) {
            const char *next = skip_commas(stop);
            bool has_comma = *stop == ',' || memchr(stop, ',', (size_t)(next - stop));
            if (next == end && !has_comma && !is_final)
                return NULL;
            if (has_comma ? *next != '"' : follows_event(next, end)) {
                TRY(batch_add_event(&reader->batch, &event));
                *at = next;
                continue;
            }
        } else if (end - stop <= LONGEST_TOKEN && !is_final &&
                   (size_t)(end - start) < LARGEST_ITEM) {
            return NULL;
        }
        TRY(read_invalid_event(&reader->batch, at, end, is_final));
        if (*at == start)
            return NULL;
    }
    return NULL;
}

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

static int64_t integer_member(struct slice object, const char *key)
{
    return parse_scaled(member_of(object, key).text, 0);
}

static gtl_error *read_device(struct profile *profile, struct slice object)
{
    int64_t number = integer_member(object, "id");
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
    device->memory_bytes = integer_member(object, "totalGlobalMem");
    set_device_limits(device, integer_member(object, "numSms"),
                      integer_member(object, "computeMajor"),
                      integer_member(object, "computeMinor"), UNKNOWN);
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

static gtl_error *read_header_member(struct assembler *assembler, struct slice key,
                                     const struct json_value *value)
{
    struct profile *profile = assembler->profile;
    if (slice_is(key, "deviceProperties"))
        return read_devices(profile, value->text);
    if (slice_is(key, "distributedInfo")) {
        int64_t rank = integer_member(value->text, "rank");
        assembler->rank = rank >= 0 ? rank : UNKNOWN;
        assembler->world_size = integer_member(value->text, "world_size");
    } else if (slice_is(key, "host_name") && value->form == JSON_STRING) {
        set_host_name(profile, value->text);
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

/* The opening quote of the next top-level key in [from, end) that is needed; or NULL. */
static const char *find_header_key(const char *from, const char *end)
{
    static const char *const keys[] = {"\"traceEvents\"", "\"deviceProperties\"",
                                       "\"distributedInfo\"", "\"baseTimeNanoseconds\""};
    for (const char *at = from; (at = memchr(at, '"', (size_t)(end - at))); at++)
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (starts_with(at, keys[i]) && *skip_space(at + strlen(keys[i])) == ':')
                return at;
    return NULL;
}

static struct notes *notes_of(const struct document *document)
{
    return &document->assembler.profile->notes;
}

static void enter_events(struct document *document, const char *first)
{
    document->place = IN_EVENTS;
    document->has_events = true;
    document->at = first;
}

static gtl_error *open_document(struct document *document)
{
    document->is_bare_array = *document->at == '[';
    document->place = document->is_bare_array ? IN_EVENTS : IN_HEADER;
    document->has_events = document->is_bare_array;
    document->at++;
    return NULL;
}

static gtl_error *continue_events(struct document *document)
{
    struct event_reader *reader = &document->reader;
    TRY(read_events(reader, &document->at, document->end, document->is_final));
    const char *after = *document->at == ']' ? skip_commas(document->at + 1) : NULL;
    if (after && (after < document->end || document->is_final)) {
        /* A stray bracket must not end the array while events follow it. */
        if (*after == '{')
            notes_count(notes_of(document), NOTE_REPAIRED, 1);
        else
            document->place = document->is_bare_array ? AFTER_DOCUMENT : IN_HEADER;
        document->at = after;
    }
    return assembler_add(&document->assembler, &reader->batch);
}

/* Skips a broken part of the header, up to the next event or the next key that is needed. */
static gtl_error *recover_header(struct document *document, struct slice key, const char *value)
{
    const char *from = value ? value : document->at + 1;
    const char *next = find_header_key(from, document->end);
    const char *event =
        document->has_events ? find_event_start(document->at, next ? next : document->end) : NULL;
    if (event && !value) {
        notes_add(notes_of(document), NOTE_DAMAGED_EVENT, 1, "invalid JSON beyond repair");
        enter_events(document, event);
        return NULL;
    }
    if (!next && !document->is_final)
        return NULL;
    if (next || slice_ends_with(slice_trim(slice_between(from, document->end)), "}")) {
        notes_count(notes_of(document), NOTE_REPAIRED, 1);
        document->place = next ? IN_HEADER : AFTER_DOCUMENT;
    }
    document->at = next ? next : document->end;
    struct json_value broken = {slice_between(from, document->at), JSON_COMPOSITE};
    /* A number at the very end of a cut file may have lost digits. */
    if (!value || (!next && is_digit(*value)))
        return NULL;
    return read_header_member(&document->assembler, key, &broken);
}

static gtl_error *continue_header(struct document *document)
{
    const char *at = document->at;
    struct slice key = {0};
    enum member_step found = repair_key(&at, document->end, &key);
    if (found == MEMBER_END) {
        /* A stray brace must not end the header while members or events follow it. */
        const char *after = skip_space(at);
        if (after == document->end && !document->is_final)
            return NULL;
        if (after == document->end || *after == '{' || !*after)
            document->place = AFTER_DOCUMENT;
        else
            notes_count(notes_of(document), NOTE_REPAIRED, 1);
        document->at = after;
        return NULL;
    }
    if (found == MEMBER_BROKEN)
        return recover_header(document, key, NULL);
    if (slice_is(key, "traceEvents") && *at == '[') {
        enter_events(document, at + 1);
        return NULL;
    }

    const char *start = at;
    struct json_value value;
    bool valid = json_take_value(&at, &value);
    at = skip_space(at);
    if (document->end - at <= (valid ? 0 : LONGEST_TOKEN) && !document->is_final)
        return NULL;
    if (!valid || (*at != ',' && *at != '}'))
        return recover_header(document, key, start);
    document->at = at;
    return read_header_member(&document->assembler, key, &value);
}

static gtl_error *pass_trailing_data(struct document *document)
{
    while (document->at < document->end && (!*document->at || is_space(*document->at)))
        document->at++;
    if (document->at < document->end)
        notes_of(document)->counts[NOTE_TRAILING_DATA] = 1;
    document->at = document->end;
    return NULL;
}

gtl_error *document_read(struct document *document, struct text *text, bool is_final)
{
    /* Each step reads one piece. One that changes neither `at` nor `place` needs more text. */
    static gtl_error *(*const steps[])(struct document *) = {
        [BEFORE_DOCUMENT] = open_document,
        [IN_HEADER] = continue_header,
        [IN_EVENTS] = continue_events,
        [AFTER_DOCUMENT] = pass_trailing_data,
    };
    CHECK_ALLOC(text_reserve(text, 0) && !text->failed);
    text_pad(text);
    document->at = text->bytes;
    document->end = text->bytes + text->length;
    document->is_final = is_final;
    for (;;) {
        const char *before = document->at = skip_commas(document->at);
        enum document_place place = document->place;
        if (document->at == document->end)
            break;
        TRY(steps[place](document));
        if (document->at == before && document->place == place)
            break;
    }
    text_drop(text, (size_t)(document->at - text->bytes));
    return NULL;
}
