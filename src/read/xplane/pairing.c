/*
 * JAX writes a trace JSON beside each XPlane file, with the same events or only the first million.
 * This file pairs the two by content: the XPlane file has an event with exactly the start and the
 * duration of the trace's first. It is then read in the trace's place, unless it is cut short.
 */
#include <stdlib.h>

#include "read/common/json/json.h"
#include "read/duplicates.h"
#include "read/xplane/xplane.h"

#define MOST_PLANES 64
#define TRACE_HEAD MIB /* the names of all threads come before the first event */

/* An event with which a trace, or one process of it, begins. */
struct trace {
    struct input_file *file;
    int64_t pid;
    int64_t start;
    int64_t duration;
};

typedef VEC(struct trace) trace_list;

/* Steps over one event of a trace, and takes its times. False if it is not valid. */
static bool take_times(const char **at, struct trace *trace)
{
    trace->pid = trace->start = trace->duration = UNKNOWN;
    for (struct json_value key, value; **at == '{' || **at == ','; *at = skip_space(*at)) {
        *at = skip_space(*at + 1);
        if (!json_take_key(at, &key) || !json_take_value(at, &value))
            return false;
        if (slice_is(key.text, "pid"))
            trace->pid = parse_integer(value.text);
        else if (slice_is(key.text, "ts"))
            trace->start = parse_scaled(value.text, 3);
        else if (slice_is(key.text, "dur"))
            trace->duration = parse_scaled(value.text, 3);
    }
    return *(*at)++ == '}';
}

/*
 * Lists the first event of each process, which is a plane, as a cut XPlane file has only some. The
 * trace gives the least duration to events that have none, so those are passed over.
 */
static gtl_error *list_first_events(struct input_file *file, struct slice head, trace_list *traces,
                                    struct intmap *starts)
{
    const char *at = slice_find(head, "\"traceEvents\"");
    if (!at || !(slice_find(head, "/host:") || slice_find(head, "/device:")))
        return NULL;
    size_t first = traces->count;
    struct trace trace = {.file = file};
    for (at += strcspn(at, "["); json_next_item(&at) && take_times(&at, &trace);) {
        bool is_new = trace.duration > 1 && is_valid_span(trace.start, trace.start) &&
                      traces->count - first < MOST_PLANES;
        for (size_t i = first; is_new && i < traces->count; i++)
            is_new = traces->items[i].pid != trace.pid;
        /* The two files may round picoseconds differently. */
        for (int64_t slack = -1; is_new && slack <= 1; slack++)
            CHECK_ALLOC(intmap_set(starts, trace.start + slack, 0));
        CHECK_ALLOC(!is_new || vec_push(traces, trace));
    }
    return NULL;
}

static gtl_error *list_traces(struct file_set *files, trace_list *traces, struct intmap *starts)
{
    gtl_error *error = NULL;
    for (struct input_file *file = files->items; !error && file < files->items + files->count;
         file++) {
        if (!file->format || file->duplicate_of || !same_string(file->format->name, "pytorch"))
            continue;
        struct text head = {0};
        gtl_error *fault = read_file_start(file->path, TRACE_HEAD, &head);
        if (!fault)
            error = list_first_events(file, text_slice(&head), traces, starts);
        gtl_error_destroy(fault);
        text_free(&head);
    }
    return error;
}

static bool begins_with(const struct trace *trace, int64_t start, int64_t duration)
{
    return llabs(trace->start - start) <= 1 && llabs(trace->duration - duration) <= 1;
}

/* The trace that begins with one of the plane's events, or NULL. */
static const struct trace *find_trace(const trace_list *traces, const struct intmap *starts,
                                      struct slice bytes)
{
    bool is_damaged = false;
    struct message plane = message_of(bytes, &is_damaged);
    for (struct message line, event; next_child(&plane, PLANE_LINE, &line);) {
        int64_t base = integer_at(line, LINE_START, 0);
        while (is_valid_span(base, base) && next_child(&line, LINE_EVENT, &event)) {
            int64_t start = start_of_event(base, (uint64_t)integer_at(event, EVENT_OFFSET, 0));
            if (!is_valid_span(start, start) || intmap_get(starts, start) == NO_INDEX)
                continue;
            int64_t duration = ns_of_ps((uint64_t)integer_at(event, EVENT_DURATION, 0));
            for (size_t i = 0; i < traces->count; i++)
                if (begins_with(&traces->items[i], start, duration))
                    return &traces->items[i];
        }
    }
    return NULL;
}

static gtl_error *pair_space(const trace_list *traces, const struct intmap *starts,
                             struct input_file *file, struct space *space)
{
    const struct trace *found = NULL;
    TRY(open_space(file->path, NULL, space));
    for (struct slice plane;;) {
        TRY(next_plane(space, found ? NO_PLANES : ALL_PLANES, &plane));
        if (!plane.start)
            break;
        found = find_trace(traces, starts, plane);
    }
    if (found && space_is_cut(space))
        file->duplicate_of = found->file;
    /* There may be several copies of the trace. */
    for (size_t i = 0; found && !file->duplicate_of && i < traces->count; i++)
        if (begins_with(&traces->items[i], found->start, found->duration))
            traces->items[i].file->duplicate_of = file;
    return NULL;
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
        gtl_error_destroy(pair_space(&traces, &starts, &files->items[i], &space));
        close_space(&space);
    }
    vec_free(&traces);
    intmap_free(&starts);
    return error;
}
