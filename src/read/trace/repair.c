/*
 * This file is the slow parser for the invalid JSON that PyTorch writes: unescaped quotes,
 * backslashes and control characters, bare words, missing values and quotes, and stray commas. It
 * finds the end of a broken value by what follows it.
 */
#include "read/trace/event.h"

#define LONGEST_KEY 80

/* Reads `"key":` and steps to its value. The opening quote may be missing. */
static bool take_key(const char **at, struct slice *key)
{
    const char *start = *at + (**at == '"');
    const char *stop = start;
    while (stop - start < LONGEST_KEY && *stop != '"' && (unsigned char)*stop >= ' ')
        stop++;
    if (*stop != '"' || *skip_space(stop + 1) != ':' || (start == *at && !is_word_char(*start)))
        return false;
    *key = slice_between(start, stop);
    *at = skip_space(skip_space(stop + 1) + 1);
    return true;
}

#define PHASE_LOOKAHEAD 1024

static bool follows_object(const char *from, const char *at)
{
    while (at > from && (is_space(at[-1]) || at[-1] == ','))
        at--;
    return at > from && at[-1] == '}';
}

/* Recognises an event whose first key is unknown by a "ph" key soon after it. */
static bool has_phase(const char *at, const char *end)
{
    size_t length = at < end ? min_size((size_t)(end - at), PHASE_LOOKAHEAD) : 0;
    const char *phase = memmem(at, length, "\"ph\"", 4);
    return phase && !memchr(at, '{', (size_t)(phase - at));
}

const char *find_event_start(const char *from, const char *end)
{
    for (const char *at = from; (at = memchr(at, '{', (size_t)(end - at))); at++) {
        struct slice key;
        const char *inside = skip_space(at + 1);
        if (*inside != '"' || !take_key(&inside, &key))
            continue;
        /* Arguments and names can hold objects with such keys too, but not in these places. */
        const char *before = at;
        while (before > from && is_space(before[-1]))
            before--;
        bool starts_line = memchr(before, '\n', (size_t)(at - before));
        if (field_named(key, false) == FIELD_OTHER) {
            if (follows_object(from, before) && has_phase(inside, end))
                return at;
        } else if (slice_is(key, "ph") || before == from || before[-1] == ',' ||
                   before[-1] == '}' || (starts_line && before[-1] != ':' && before[-1] != '[')) {
            return at;
        }
    }
    return NULL;
}

const char *find_array_end(const char *from, const char *end)
{
    for (const char *at = from; (at = memchr(at, ']', (size_t)(end - at))); at++) {
        struct slice key;
        const char *next = skip_commas(at + 1);
        if (next == end || (*next == '}' && skip_space(next + 1) == end))
            return at;
        if (follows_object(from, at) && take_key(&next, &key))
            return at;
    }
    return NULL;
}

/* Whether what stands at `at` can follow the value of a member. */
static bool ends_value(const char *at, const char *limit, bool needs_event_key)
{
    struct slice key;
    const char *next = skip_commas(at);
    bool has_comma = memchr(at, ',', (size_t)(next - at));
    if (next >= limit)
        return true;
    if (*next != '}')
        return (has_comma || (*next == '"' && next > at)) && take_key(&next, &key) &&
               (!needs_event_key || field_named(key, false) != FIELD_OTHER);
    next = skip_commas(next + 1);
    if (next >= limit)
        return true;
    if (needs_event_key)
        return *next == ']' && *skip_space(next + 1) != '"';
    return *next == '}' || *next == ']' || take_key(&next, &key);
}

/* One invalid escape shows that the writer escaped nothing, as in C:\users\new. */
static enum json_form string_form(struct slice text)
{
    enum json_form form = JSON_STRING;
    for (const char *at = text.start; at < slice_end(text); at++) {
        if (*at != '\\')
            continue;
        size_t length = json_escape_length(at);
        if (!length || at + length > slice_end(text))
            return JSON_STRING;
        form = JSON_ESCAPED;
        at += length - 1;
    }
    return form;
}

static bool take_broken_value(const char **at, const char *limit, bool in_event,
                              struct json_value *value)
{
    const char *start = *at;
    const char *closer = strchr("\"\"[]{}", *start) + 1;
    for (const char *stop = start + 1; (stop = memchr(stop, *closer, (size_t)(limit - stop)));
         stop++) {
        if (!ends_value(stop + 1, limit, in_event))
            continue;
        struct slice inside = slice_between(start + 1, stop);
        *at = stop + 1;
        *value = *closer == '"' ? (struct json_value){inside, string_form(inside)}
                                : (struct json_value){slice_between(start, *at), JSON_COMPOSITE};
        return true;
    }
    return false;
}

bool repair_value(const char **at, const char *limit, bool in_event, struct json_value *value)
{
    const char *start = *at;
    if (start >= limit)
        return false;
    if (json_take_value(at, value) && *at <= limit && ends_value(*at, limit, false))
        return true;
    *at = start;
    if (*start == '"' || *start == '[' || *start == '{')
        return take_broken_value(at, limit, in_event, value);
    while (*at < limit && **at != ',' && **at != '}' && **at != '\n')
        ++*at;
    *value = (struct json_value){slice_trim(slice_between(start, *at)), JSON_BARE};
    return true;
}

enum member_step repair_key(const char **at, const char *limit, struct slice *key)
{
    *at = skip_commas(*at);
    if (*at >= limit)
        return MEMBER_BROKEN;
    if (**at != '}')
        return take_key(at, key) ? MEMBER_FOUND : MEMBER_BROKEN;
    ++*at;
    return MEMBER_END;
}

bool repair_event(const char **at, const char *limit, struct event *event)
{
    bool in_args = false;
    event->present[0] = event->present[1] = 0;
    for (++*at;;) {
        struct slice key;
        enum member_step step = repair_key(at, limit, &key);
        if (step == MEMBER_BROKEN && in_args) {
            /* Pass over the junk; later arguments may still be whole. */
            while (*at < limit && **at != ',' && **at != '}')
                ++*at;
            step = *at < limit ? repair_key(at, limit, &key) : step;
            if (step == MEMBER_BROKEN && *at < limit)
                continue;
        }
        if (step == MEMBER_BROKEN)
            return false;
        if (step == MEMBER_END) {
            if (!in_args)
                return skip_commas(*at) >= limit || *skip_commas(*at) == ']' ||
                       *skip_commas(*at) == '{';
            in_args = false;
            continue;
        }
        enum field field = field_named(key, in_args);
        if (field == FIELD_ARGS && **at == '{') {
            in_args = true;
            ++*at;
        } else if (repair_value(at, limit, !in_args, &event->values[field])) {
            event->present[field / 64] |= (uint64_t)1 << field % 64;
        } else {
            return false;
        }
    }
}
