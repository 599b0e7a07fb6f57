/*
 * JAX writes a trace JSON beside each XPlane file, with the same events or only the first million.
 * This file pairs the two by content: the XPlane file has an event with exactly the start and the
 * duration of the trace's first. It is then read in the trace's place, unless it is cut short.
 */
#include <stdlib.h>

#include "base/source.h"
#include "read/common/json/json.h"
#include "read/duplicates.h"
#include "read/xplane/xplane.h"

#define TRACE_HEAD MIB /* the names of all threads come before the first event */

struct trace {
    struct input_file *file;
    int64_t start;
    int64_t duration;
};

typedef VEC(struct trace) trace_list;

/* Steps over one event of a trace, and takes its times. False if it is not valid. */
static bool take_times(const char **at, struct trace *trace)
{
    trace->start = trace->duration = UNKNOWN;
    for (struct json_value key, value; **at == '{' || **at == ','; *at = skip_space(*at)) {
        *at = skip_space(*at + 1);
        if (!json_take_key(at, &key) || !json_take_value(at, &value))
            return false;
        if (slice_is(key.text, "ts"))
            trace->start = parse_scaled(value.text, 3);
        else if (slice_is(key.text, "dur"))
            trace->duration = parse_scaled(value.text, 3);
    }
    return *(*at)++ == '}';
}

/* The trace gives the least duration to events that have none, so those are passed over. */
static bool find_first_event(struct slice head, struct trace *trace)
{
    const char *at = slice_find(head, "\"traceEvents\"");
    if (!at || !(slice_find(head, "/host:") || slice_find(head, "/device:")))
        return false;
    for (at += strcspn(at, "["); json_next_item(&at) && take_times(&at, trace);)
        if (trace->duration > 1 && is_valid_span(trace->start, trace->start))
            return true;
    return false;
}

static gtl_error *list_traces(struct file_set *files, trace_list *traces, struct intmap *starts)
{
    for (struct input_file *file = files->items; file < files->items + files->count; file++) {
        if (!file->format || file->duplicate_of || !same_string(file->format->name, "pytorch"))
            continue;
        struct text head = {0};
        struct trace trace = {.file = file};
        gtl_error_destroy(read_file_start(file->path, TRACE_HEAD, &head));
        bool is_found = head.length && find_first_event(text_slice(&head), &trace);
        text_free(&head);
        /* The two files may round picoseconds differently. */
        for (int64_t slack = -1; is_found && slack <= 1; slack++)
            CHECK_ALLOC(intmap_set(starts, trace.start + slack, 0));
        CHECK_ALLOC(!is_found || vec_push(traces, trace));
    }
    return NULL;
}

/* Returns whether any trace begins with this event. */
static bool pair_at(const trace_list *traces, struct input_file *file, bool is_cut, int64_t start,
                    int64_t duration)
{
    bool is_found = false;
    for (struct trace *trace = traces->items; trace < traces->items + traces->count; trace++) {
        if (llabs(trace->start - start) > 1 || llabs(trace->duration - duration) > 1)
            continue;
        is_found = true;
        if (is_cut)
            file->duplicate_of = trace->file;
        else
            trace->file->duplicate_of = file;
    }
    return is_found;
}

static void pair_space(const trace_list *traces, const struct intmap *starts,
                       struct input_file *file, const struct space *space)
{
    bool is_damaged = false;
    struct message planes = message_of(space->whole_fields, &is_damaged);
    for (struct message plane, line, event; next_child(&planes, SPACE_PLANE, &plane);)
        while (next_child(&plane, PLANE_LINE, &line)) {
            int64_t base = integer_at(line, LINE_START, 0);
            while (is_valid_span(base, base) && next_child(&line, LINE_EVENT, &event)) {
                int64_t start = base + ns_of_ps((uint64_t)integer_at(event, EVENT_OFFSET, 0));
                if (is_valid_span(start, start) && intmap_get(starts, start) != NO_INDEX &&
                    pair_at(traces, file, space->is_cut, start,
                            ns_of_ps((uint64_t)integer_at(event, EVENT_DURATION, 0))))
                    return;
            }
        }
}

gtl_error *pair_with_traces(struct file_set *files)
{
    trace_list traces = {0};
    struct intmap starts = {0};
    gtl_error *error = list_traces(files, &traces, &starts);
    for (size_t i = 0; !error && traces.count && i < files->count; i++) {
        if (!is_unpaired(&files->items[i], &xplane_format))
            continue;
        /* A file that cannot be read says why when its turn comes. */
        struct space space;
        gtl_error *fault = load_space(files->items[i].path, NULL, &space);
        if (!fault)
            pair_space(&traces, &starts, &files->items[i], &space);
        gtl_error_destroy(fault);
        vec_free(&space.bytes);
    }
    vec_free(&traces);
    intmap_free(&starts);
    return error;
}
