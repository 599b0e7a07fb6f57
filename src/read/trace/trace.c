/*
 * This file reads a trace in parallel chunks. Each thread guesses where the first event of its
 * chunk starts, and reads from there. The chunks are then joined in order: what is left over from
 * one, and the head of the next, must read as whole events. If so the guess was right; if not, the
 * guessed events are thrown away and the chunk is read again as a continuation.
 */
#include <stdlib.h>

#include "base/pipeline.h"
#include "base/source.h"
#include "read/trace/exported.h"
#include "read/trace/trace.h"

#define CHUNK_SIZE (256 * KIB) /* stays in a core's own cache between reading and scanning */
#define MOST_THREADS 16        /* joining is serial, and more would only wait for it */

struct chunk {
    struct text text;
    uint64_t file_bytes;
    size_t guess; /* the offset from which events were read */
    size_t stop;  /* the offset at which that stopped */
    struct event_reader reader;
};

struct reading {
    const struct read_request *request;
    struct source *source;
    size_t chunk_size;
    size_t window;
    struct chunk *chunks;
    uint64_t claimed_bytes;
    struct document document;
    struct text pending; /* not yet read by the document */
    size_t retry_length; /* that `pending` must reach before it is worth another try */
    uint64_t joined_bytes;
};

static gtl_error *inflate_chunk(void *context, size_t item, bool *is_last)
{
    struct reading *reading = context;
    struct chunk *chunk = &reading->chunks[item % reading->window];
    text_truncate(&chunk->text, 0);
    TRY(source_read(reading->source, &chunk->text, reading->chunk_size));
    chunk->file_bytes = source_position(reading->source) - reading->claimed_bytes;
    reading->claimed_bytes += chunk->file_bytes;
    *is_last = chunk->text.length < reading->chunk_size;
    return NULL;
}

/* The first `{` that follows `},`. */
static const char *guess_event_start(const char *at, const char *end)
{
    for (; (at = memchr(at, '}', (size_t)(end - at))); at++) {
        const char *comma = skip_space(at + 1);
        if (*comma == ',' && *skip_space(comma + 1) == '{')
            return skip_space(comma + 1);
    }
    return end;
}

static gtl_error *scan_chunk(void *context, size_t item)
{
    struct reading *reading = context;
    struct chunk *chunk = &reading->chunks[item % reading->window];
    if (source_is_plain(reading->source)) {
        text_truncate(&chunk->text, 0);
        TRY(source_read_at(reading->source, &chunk->text, reading->chunk_size,
                           item * reading->chunk_size));
        chunk->file_bytes = chunk->text.length;
    }
    const char *start = chunk->text.bytes;
    const char *end = start + chunk->text.length;
    /* The first chunk starts in the header, where a guess is more often wrong than right. */
    const char *at = item ? guess_event_start(start, end) : end;
    chunk->guess = (size_t)(at - start);
    TRY(read_events(&chunk->reader, &at, end, false));
    chunk->stop = (size_t)(at - start);
    return NULL;
}

/* Appends a part of a chunk to the pending text, and lets the document read what it can. */
static gtl_error *continue_with(struct reading *reading, const struct chunk *chunk, size_t from,
                                size_t to)
{
    text_add_bytes(&reading->pending, chunk->text.bytes + from, to - from);
    reading->joined_bytes += to - from;
    /* Trying only when the text has doubled keeps a huge item from costing quadratic time. */
    if (reading->pending.length < reading->retry_length)
        return NULL;
    TRY(document_read(&reading->document, &reading->pending, false));
    size_t left = reading->pending.length;
    reading->retry_length = left > reading->chunk_size ? min_size(2 * left, LARGEST_ITEM) : 0;
    if (left < LARGEST_ITEM)
        return NULL;
    return error_new(reading->document.has_events ? GTL_ERROR_FAILED : GTL_ERROR_FORMAT,
                     "the JSON value at byte %llu is longer than the limit of 64 MiB",
                     (unsigned long long)(reading->joined_bytes - left));
}

static gtl_error *join_chunk(void *context, size_t item)
{
    struct reading *reading = context;
    struct chunk *chunk = &reading->chunks[item % reading->window];
    size_t rest = chunk->guess;
    TRY(continue_with(reading, chunk, 0, chunk->guess));
    if (reading->document.place == IN_EVENTS && !reading->pending.length) {
        TRY(assembler_add(&reading->document.assembler, &chunk->reader.batch));
        rest = chunk->stop;
        reading->joined_bytes += chunk->stop - chunk->guess;
    }
    batch_clear(&chunk->reader.batch);
    TRY(continue_with(reading, chunk, rest, chunk->text.length));
    return request_advance(reading->request, chunk->file_bytes);
}

static gtl_error *finish_document(struct reading *reading)
{
    struct document *document = &reading->document;
    struct notes *notes = &document->assembler.profile->notes;
    TRY(document_read(document, &reading->pending, true));
    bool is_cut = document->place != AFTER_DOCUMENT || source_was_cut(reading->source);
    if (is_cut && !document->assembler.recognised)
        return error_failed("the file is cut short before its first event");
    if (!document->has_events)
        return error_new(GTL_ERROR_FORMAT, "this JSON has no traceEvents, so it is not a trace");
    if (!document->assembler.recognised && notes->counts[NOTE_UNKNOWN_EVENT])
        return error_new(GTL_ERROR_FORMAT, "this trace is not from PyTorch or JAX (%s)",
                         notes->details[NOTE_UNKNOWN_EVENT]);
    notes_count(notes, NOTE_CUT, is_cut);
    return assembler_finish(&document->assembler);
}

static gtl_error *read_chunks(struct reading *reading)
{
    struct pipeline pipeline = {
        .context = reading,
        .count = SIZE_MAX,
        .threads = min_size(reading->request->threads, MOST_THREADS),
        .produce = scan_chunk,
        .consume = join_chunk,
    };
    if (source_is_plain(reading->source))
        pipeline.count = source_size(reading->source) / reading->chunk_size + 1;
    else
        pipeline.claim = inflate_chunk;
    /* A thread takes longer to start than a small file takes to read. */
    if (source_size(reading->source) <
        (source_is_plain(reading->source) ? 8 : 1) * reading->chunk_size)
        pipeline.threads = 1;
    pipeline.window = pipeline.threads == 1 ? 1 : min_size(2 * pipeline.threads, pipeline.count);
    reading->chunks = calloc(pipeline.window, sizeof *reading->chunks);
    CHECK_ALLOC(reading->chunks);
    reading->window = pipeline.window;
    for (size_t i = 0; i < reading->window; i++)
        batch_init(&reading->chunks[i].reader.batch, reading->request->parts);
    TRY(pipeline_run(&pipeline));
    return finish_document(reading);
}

static gtl_error *read_once(const struct read_request *request, struct profile *profile,
                            bool *lacks_calls)
{
    struct reading *reading = calloc(1, sizeof *reading);
    CHECK_ALLOC(reading);
    reading->request = request;
    reading->chunk_size = request->block_size ? request->block_size : CHUNK_SIZE;
    reading->document.assembler = (struct assembler){
        .profile = profile, .parts = request->parts, .rank = UNKNOWN, .world_size = UNKNOWN};
    batch_init(&reading->document.reader.batch, request->parts);

    gtl_error *error = source_open(request->path, &reading->source);
    if (!error)
        error = read_chunks(reading);
    *lacks_calls = reading->document.assembler.lacks_calls;

    for (size_t i = 0; i < reading->window; i++) {
        text_free(&reading->chunks[i].text);
        batch_free(&reading->chunks[i].reader.batch);
    }
    free(reading->chunks);
    batch_free(&reading->document.reader.batch);
    assembler_free(&reading->document.assembler);
    text_free(&reading->pending);
    source_close(reading->source);
    free(reading);
    return error;
}

/* Only at its end does a trace turn out to be a merged one, whose calls are always needed. */
static gtl_error *read_trace(const struct read_request *request, struct profile *profile)
{
    bool lacks_calls = false;
    TRY(read_once(request, profile, &lacks_calls));
    if (!lacks_calls)
        return NULL;
    struct read_request wider = *request;
    wider.parts |= PART_CALLS;
    profile_free(profile);
    profile_init(profile);
    return read_once(&wider, profile, &lacks_calls);
}

static bool is_trace(const struct probe *probe)
{
    struct slice head = slice_trim(probe->head);
    if (slice_starts_with(head, "["))
        return slice_find(head, "\"ph\"");
    /* The events may follow a header of any length. Our own results start with their rows. */
    return slice_starts_with(head, "{") && !slice_starts_with(head, "{\"rows\"") &&
           (!probe->is_whole || slice_find(head, "\"traceEvents\"") ||
            slice_find(head, "\"deviceProperties\"") ||
            (slice_find(head, "\"schemaVersion\"") && !slice_ends_with(head, "}")));
}

const struct format trace_format = {"pytorch",
                                    is_trace,
                                    .read = read_trace,
                                    .title = "PyTorch",
                                    .extensions = ".json, .json.gz, .json.zst",
                                    .group = pass_over_exports};
