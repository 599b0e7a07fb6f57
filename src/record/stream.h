/*
 * A stream is what one thread at a time appends to a file. Each entry is made valid by a single
 * store of its first word, so a process that is killed leaves whole entries.
 */
#pragma once

#include "record/file.h"
#include "record/name.h"

#define NAME_WAYS 8 /* a name may be in any of this many neighbouring slots */

/* A zeroed stream is closed, and takes entries without keeping them. */
struct stream {
    uint64_t *next;
    uint64_t *end;
    int64_t time;
    uint64_t last_id; /* of the range that started last */
    struct record_file *file;
    struct chunk_header *chunk;
    size_t chunk_size;
    uint64_t written;
    uint32_t sequence;
    uint32_t evictions;
    bool is_interrupted; /* it lacked a descriptor, and only counts entries until stream_resume */
    /* These are the hashes of recent names. Older names are written again, which bounds memory. */
    uint64_t names[NAME_SLOTS];
};

void stream_open(struct stream *stream, struct record_file *file);
void stream_close(struct stream *stream);
/* Returns true if an interrupted stream goes on. It does so as a new one, which knows no names. */
bool stream_resume(struct stream *stream);

/* The fixed part's size is a multiple of 8. `text` may be NULL. */
void stream_add_record(struct stream *stream, enum record_kind kind, const void *fixed, size_t size,
                       const char *text);
#define STREAM_ADD(stream, kind, pointer, text) \
    stream_add_record(stream, kind, pointer, sizeof *(pointer), text)

/* These are the slower paths of the functions below. */
uint32_t stream_add_name(struct stream *stream, const char *text, uint64_t key, uint32_t domain);
void stream_add_distant_word(struct stream *stream, uint64_t word, int64_t time);

static ALWAYS_INLINE uint32_t stream_name(struct stream *stream, struct name name, uint32_t domain)
{
    uint64_t key = name.hash ^ domain;
    for (uint32_t way = 0; way < NAME_WAYS; way++) {
        uint32_t slot = ((uint32_t)key + way) % NAME_SLOTS;
        if (stream->names[slot] == key)
            return slot;
    }
    return stream_add_name(stream, name.text, key, domain);
}

static ALWAYS_INLINE void stream_add_word(struct stream *stream, enum word_tag tag,
                                          uint64_t argument, int64_t time)
{
    uint64_t step = (uint64_t)(time - stream->time);
    if (stream->next == stream->end || step >= WORD_TIME_LIMIT) {
        stream_add_distant_word(stream, make_word(tag, argument, 0), time);
        return;
    }
    __atomic_store_n(stream->next++, make_word(tag, argument, step), __ATOMIC_RELEASE);
    stream->time = time;
}

/* Returns the range's id. */
static ALWAYS_INLINE uint64_t stream_start_range(struct stream *stream, enum word_tag tag,
                                                 uint32_t slot, int64_t time)
{
    stream_add_word(stream, tag, slot, time);
    return ++stream->last_id;
}

static ALWAYS_INLINE void stream_end_range(struct stream *stream, uint64_t id, int64_t time)
{
    if (stream->last_id - id < WORD_ARGUMENT_LIMIT)
        stream_add_word(stream, WORD_END, stream->last_id - id, time);
    else if (id)
        STREAM_ADD(stream, RECORD_END, (&(struct end_record){time, id}), NULL);
}
