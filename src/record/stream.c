#include "record/stream.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#define LARGEST_GROWTH (256 * KIB)
#define WORD_SIZE sizeof(uint64_t)

void stream_open(struct stream *stream, struct record_file *file)
{
    /* Numbers never repeat, so the id of a range from before a fork or restart fits no other. */
    static uint64_t streams;
    memset(stream, 0, sizeof *stream);
    stream->file = record_file_hold(file);
    stream->time = file->header->started;
    stream->last_id = __atomic_add_fetch(&streams, 1, __ATOMIC_RELAXED) << RANGE_INDEX_BITS;
}

static void drop_chunk(struct stream *stream)
{
    if (stream->chunk)
        munmap(stream->chunk, stream->chunk_size);
    stream->chunk = NULL;
    stream->next = stream->end = NULL;
}

void stream_close(struct stream *stream)
{
    struct record_file *file = stream->file;
    stream->file = NULL;
    drop_chunk(stream);
    record_file_release(file);
}

static void add_chunk(struct stream *stream, size_t words)
{
    /* Growing by a quarter keeps both the unused end and the number of chunks small. */
    uint64_t granule = stream->file->granule;
    size_t size = max_size(min_size(stream->written / 4, LARGEST_GROWTH),
                           sizeof *stream->chunk + words * WORD_SIZE);
    size = (size + granule - 1) / granule * granule;
    drop_chunk(stream);
    struct chunk_header *chunk = record_file_extend(stream->file, size);
    if (!chunk) {
        stream_close(stream);
        return;
    }
    *chunk = (struct chunk_header){0,
                                   (uint32_t)size,
                                   (uint32_t)(stream->last_id >> RANGE_INDEX_BITS),
                                   stream->sequence++,
                                   stream->time,
                                   stream->last_id % ((uint64_t)1 << RANGE_INDEX_BITS)};
    __atomic_store_n(&chunk->magic, CHUNK_MAGIC, __ATOMIC_RELEASE);
    stream->chunk_size = size;
    stream->chunk = chunk;
    stream->written += size;
    stream->next = (uint64_t *)(chunk + 1);
    stream->end = (uint64_t *)chunk + size / WORD_SIZE;
}

static bool make_room(struct stream *stream, size_t words)
{
    if (stream->file && (!stream->next || (size_t)(stream->end - stream->next) < words)) {
        /* The program sees neither our errors nor a new point of cancellation. */
        int fault = errno;
        int cancellation;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
        add_chunk(stream, words);
        pthread_setcancelstate(cancellation, NULL);
        errno = fault;
    }
    return stream->next;
}

void stream_add_record(struct stream *stream, enum record_kind kind, const void *fixed, size_t size,
                       const char *text)
{
    size_t length = text ? strnlen(text, LONGEST_RECORDED_NAME) : 0;
    size_t words = 1 + (size + length + WORD_SIZE - 1) / WORD_SIZE;
    if (!make_room(stream, words))
        return;
    memcpy(stream->next + 1, fixed, size);
    if (length)
        memcpy((char *)(stream->next + 1) + size, text, length);
    __atomic_store_n(stream->next, make_word(WORD_RECORD, kind, size + length), __ATOMIC_RELEASE);
    stream->next += words;
}

uint32_t stream_add_name(struct stream *stream, const char *text, uint64_t key, uint32_t domain)
{
    uint32_t way = 0;
    while (way < NAME_WAYS && stream->names[((uint32_t)key + way) % NAME_SLOTS])
        way++;
    if (way == NAME_WAYS)
        way = stream->evictions++ % NAME_WAYS;
    struct name_record record = {((uint32_t)key + way) % NAME_SLOTS, domain};
    stream->names[record.slot] = key;
    STREAM_ADD(stream, RECORD_NAME, &record, text);
    return record.slot;
}

void stream_add_distant_word(struct stream *stream, uint64_t word, int64_t time)
{
    if ((uint64_t)(time - stream->time) >= WORD_TIME_LIMIT) {
        STREAM_ADD(stream, RECORD_TIME, &time, NULL);
        stream->time = time;
    }
    if (!make_room(stream, 1))
        return;
    __atomic_store_n(stream->next++, word | (uint64_t)(time - stream->time), __ATOMIC_RELEASE);
    stream->time = time;
}
