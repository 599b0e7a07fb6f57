/* This file writes the syntax of a Trace Event document: its head, its events and its end. */
#include <stdlib.h>

#include "commands/export/export.h"
#include "model/provenance.h"

#define FLUSH_SIZE (256 * KIB)

static gtl_error *flush(struct trace_file *file, bool is_last)
{
    if (!file->gzip)
        return writer_flush(file->writer);
    CHECK_ALLOC(!file->out->failed);
    TRY(gzip_sink_write(file->gzip, text_slice(file->out), is_last));
    text_truncate(file->out, 0);
    return NULL;
}

gtl_error *trace_file_open(struct trace_file *file, const gtl_query *query,
                           const struct run_clock *clock)
{
    *file = (struct trace_file){.writer = query->writer, .out = &query->writer->pending};
    if (query->writer->output.format == GTL_FORMAT_TRACE_GZIP)
        CHECK_ALLOC(file->gzip = gzip_sink_create(query->writer->output.file));
    text_add(file->out, EXPORT_START);
    for (size_t i = 0, listed = 0; i < query->facts->file_count && listed < MOST_EXPORT_SOURCES;
         i++) {
        const struct input_file *source = &query->facts->files[i];
        if (!source->format || source->duplicate_of || source->repeats ||
            (source->is_log && clock->profiles))
            continue;
        text_printf(file->out, "%016llx ", (unsigned long long)source->fingerprint);
        listed++;
    }
    text_printf(file->out, "\",\"version\":\"%s\"},\n\"displayTimeUnit\":\"ns\",", gtl_version());

    int64_t first = min_i64(clock->first_wall, clock->first_relative);
    int64_t wall = clock->profiles ? clock->first_wall : clock->first_sample;
    file->shift = first == INT64_MAX ? 0 : max_i64(-since_zero(clock, first), 0);
    if (wall != INT64_MAX && wall >= EARLIEST_WALL_CLOCK)
        text_printf(file->out, "\"baseTimeNanoseconds\":%lld,",
                    (long long)(wall - since_zero(clock, wall) - file->shift));
    text_add(file->out, "\n\"traceEvents\":[");
    return NULL;
}

gtl_error *trace_file_finish(struct trace_file *file, const gtl_table *notes)
{
    bool is_lossy = first_loss(notes) != NO_INDEX;
    text_printf(file->out, "\n]%s}\n", is_lossy ? ",\"" EXPORT_IS_LOSSY "\":true" : "");
    return flush(file, true);
}

void trace_file_free(struct trace_file *file)
{
    free(file->gzip);
    vec_free(&file->processes);
    pool_free(&file->names);
}

void event_begin(struct trace_file *file, const char *phase, const char *category, const char *name,
                 struct row row)
{
    struct text *out = file->out;
    if (file->has_events)
        text_add_char(out, ',');
    text_add(out, "\n{\"ph\":\"");
    text_add_char(out, *phase);
    if (category) {
        text_add(out, "\",\"cat\":\"");
        text_add(out, category);
    }
    text_add(out, "\",\"name\":");
    add_json_string(out, name ? name : "");
    text_add(out, ",\"pid\":");
    text_add_integer(out, row.pid);
    text_add(out, ",\"tid\":");
    text_add_integer(out, row.tid);
    file->has_events = true;
}

/* Writes microseconds, with three decimals unless they are all zero. */
void event_time(struct trace_file *file, const char *key, int64_t ns)
{
    int fraction = (int)(ns % 1000);
    text_add(file->out, ",\"");
    text_add(file->out, key);
    text_add(file->out, "\":");
    text_add_integer(file->out, ns / 1000);
    if (fraction)
        text_add_bytes(file->out,
                       (char[]){'.', (char)('0' + fraction / 100), (char)('0' + fraction / 10 % 10),
                                (char)('0' + fraction % 10)},
                       4);
}

void event_arg(struct trace_file *file, const char *key)
{
    text_add(file->out, file->has_args ? ",\"" : ",\"args\":{\"");
    text_add(file->out, key);
    text_add(file->out, "\":");
    file->has_args = true;
}

void event_integer_arg(struct trace_file *file, const char *key, int64_t value)
{
    if (value == UNKNOWN)
        return;
    event_arg(file, key);
    text_add_integer(file->out, value);
}

void event_text_arg(struct trace_file *file, const char *key, const char *text)
{
    if (!text)
        return;
    event_arg(file, key);
    add_json_string(file->out, text);
}

gtl_error *event_end(struct trace_file *file)
{
    if (file->has_args)
        text_add_char(file->out, '}');
    text_add_char(file->out, '}');
    file->has_args = false;
    return file->out->length >= FLUSH_SIZE || file->out->failed ? flush(file, false) : NULL;
}
