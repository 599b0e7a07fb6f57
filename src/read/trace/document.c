#include "read/trace/document.h"

#include "read/trace/header.h"
#include "read/trace/repair.h"

/* A fault this near the end of the text may be only a word or an escape that is not all there. */
#define LONGEST_TOKEN 6

static const char *skip_separators(const char *at)
{
    while (*at == ',' || is_space(*at))
        at++;
    return at;
}

/* An event with a name such as `a"}` parses, but is not followed by what follows an event. */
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
    for (*at = skip_separators(*at); *at < end && **at != ']'; *at = skip_separators(*at)) {
        const char *start = *at;
        const char *stop = start;
        if (*start == '{' && scanner_take_event(&reader->scanner, &stop, &event)) {
            const char *next = skip_separators(stop);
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

/* Each step reads one piece and moves `*at`, or leaves both it and the place alone. */
struct step {
    struct document *document;
    const char *at;
    const char *end;
    bool is_final;
};

static struct notes *notes_of(const struct step *step)
{
    return &step->document->assembler.profile->notes;
}

static void enter_events(struct step *step, const char *first)
{
    step->document->place = IN_EVENTS;
    step->document->has_events = true;
    step->at = first;
}

static gtl_error *open_document(struct step *step)
{
    step->document->is_bare_array = *step->at == '[';
    if (*step->at == '[') {
        enter_events(step, step->at + 1);
    } else {
        step->document->place = IN_HEADER;
        step->at++;
    }
    return NULL;
}

static gtl_error *continue_events(struct step *step)
{
    struct document *document = step->document;
    struct event_reader *reader = &document->reader;
    TRY(read_events(reader, &step->at, step->end, step->is_final));
    const char *after = *step->at == ']' ? skip_separators(step->at + 1) : NULL;
    if (after && (after < step->end || step->is_final)) {
        /* A stray bracket must not end the array while events follow it. */
        if (*after == '{')
            notes_count(notes_of(step), NOTE_REPAIRED, 1);
        else
            document->place = document->is_bare_array ? AFTER_DOCUMENT : IN_HEADER;
        step->at = after;
    }
    return assembler_add(&document->assembler, &reader->batch, &reader->translation);
}

/* Steps over a broken stretch of the header, to the next thing that matters. */
static gtl_error *recover_header(struct step *step, struct slice key, const char *value)
{
    const char *from = value ? value : step->at + 1;
    const char *next = find_header_key(from, step->end);
    const char *event =
        step->document->has_events ? find_event_start(step->at, next ? next : step->end) : NULL;
    if (event && !value) {
        notes_add(notes_of(step), NOTE_DAMAGED_EVENT, 1, "invalid JSON beyond repair");
        enter_events(step, event);
        return NULL;
    }
    if (!next && !step->is_final)
        return NULL;
    if (next || slice_ends_with(slice_trim(slice_between(from, step->end)), "}")) {
        notes_count(notes_of(step), NOTE_REPAIRED, 1);
        step->document->place = next ? IN_HEADER : AFTER_DOCUMENT;
    }
    step->at = next ? next : step->end;
    struct json_value broken = {slice_between(from, step->at), JSON_COMPOSITE};
    /* A number at the very end of a cut file may have lost digits. */
    if (!value || (!next && is_digit(*value)))
        return NULL;
    return read_header_member(&step->document->assembler, key, &broken);
}

static gtl_error *continue_header(struct step *step)
{
    const char *at = step->at;
    struct slice key = {0};
    enum member_step found = repair_key(&at, step->end, &key);
    if (found == MEMBER_END) {
        /* A stray brace must not end the header while members or events follow it. */
        const char *after = skip_space(at);
        if (after == step->end && !step->is_final)
            return NULL;
        if (after == step->end || *after == '{' || !*after)
            step->document->place = AFTER_DOCUMENT;
        else
            notes_count(notes_of(step), NOTE_REPAIRED, 1);
        step->at = after;
        return NULL;
    }
    if (found == MEMBER_BROKEN)
        return recover_header(step, key, NULL);
    if (slice_is(key, "traceEvents") && *at == '[') {
        enter_events(step, at + 1);
        return NULL;
    }

    const char *start = at;
    struct json_value value;
    bool valid = json_take_value(&at, &value);
    at = skip_space(at);
    if (step->end - at <= (valid ? 0 : LONGEST_TOKEN) && !step->is_final)
        return NULL;
    if (!valid || (*at != ',' && *at != '}'))
        return recover_header(step, key, start);
    step->at = at;
    return read_header_member(&step->document->assembler, key, &value);
}

static gtl_error *pass_trailing_data(struct step *step)
{
    while (step->at < step->end && (!*step->at || is_space(*step->at)))
        step->at++;
    if (step->at < step->end)
        notes_of(step)->counts[NOTE_TRAILING_DATA] = 1;
    step->at = step->end;
    return NULL;
}

gtl_error *document_read(struct document *document, struct text *text, bool is_final)
{
    static gtl_error *(*const steps[])(struct step *) = {
        [BEFORE_DOCUMENT] = open_document,
        [IN_HEADER] = continue_header,
        [IN_EVENTS] = continue_events,
        [AFTER_DOCUMENT] = pass_trailing_data,
    };
    CHECK_ALLOC(text_reserve(text, 0) && !text->failed);
    text_pad(text);
    struct step step = {document, text->bytes, text->bytes + text->length, is_final};
    for (;;) {
        const char *before = step.at = skip_separators(step.at);
        enum document_place place = document->place;
        if (step.at == step.end)
            break;
        TRY(steps[place](&step));
        if (step.at == before && document->place == place)
            break;
    }
    text_drop(text, (size_t)(step.at - text->bytes));
    return NULL;
}
