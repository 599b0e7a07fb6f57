#include "record/stream.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#define LARGEST_GROWTH (256 * KIB)
#define WORD_SIZE sizeof(uint64_t)

/* Numbers never repeat, so the id of a range from before a fork or restart fits no other range. */
static void take_new_number(struct stream *stream)
{
    static uint64_t streams;
    stream->last_id = __atomic_add_fetch(&streams, 1, __ATOMIC_RELAXED) << RANGE_INDEX_BITS;
    stream->sequence = 0;
    stream->is_interrupted = false;
    memset(stream->names, 0, sizeof stream->names);
}

void stream_open(struct stream *stream, struct record_file *file)
{
    memset(stream, 0, offsetof(struct stream, names));
    stream->file = record_file_hold(file);
    stream->time = file->header->started;
    take_new_number(stream);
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
    stream->is_interrupted = false;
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
    if (!chunk && LOAD(stream->file->header->stopped)) {
        stream_close(stream);
    } else if (!chunk && !stream->is_interrupted) {
        stream->is_interrupted = true;
        __atomic_add_fetch(&stream->file->header->interruptions, 1, __ATOMIC_RELAXED);
    }
    if (!chunk)
        return;
    if (stream->is_interrupted)
        take_new_number(stream);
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

/* The program sees neither our errors nor a new point of cancellation. */
static void add_chunk_unnoticed(struct stream *stream, size_t words)
{
    int fault = errno;
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    add_chunk(stream, words);
    pthread_setcancelstate(cancellation, NULL);
    errno = fault;
}

bool stream_resume(struct stream *stream)
{
    if (!stream->is_interrupted)
        return false;
    add_chunk_unnoticed(stream, 1);
    return stream->next;
}

/* `is_event` says that the entry counts as missed if the stream is interrupted. */
static bool make_room(struct stream *stream, size_t words, bool is_event)
{
    if (stream->file && !stream->is_interrupted &&
        (!stream->next || (size_t)(stream->end - stream->next) < words))
        add_chunk_unnoticed(stream, words);
    if (stream->file && stream->is_interrupted && is_event)
        record_file_count_missed(stream->file, 1);
    return stream->next;
}

void stream_add_record(struct stream *stream, enum record_kind kind, const void *fixed, size_t size,
                       const char *text)
{
    size_t length = text ? strnlen(text, LONGEST_RECORDED_NAME) : 0;
    size_t words = 1 + (size + length + WORD_SIZE - 1) / WORD_SIZE;
    bool is_event = kind == RECORD_KERNEL || kind == RECORD_TRANSFER || kind == RECORD_CALL ||
                    kind == RECORD_HOST_SAMPLE || kind == RECORD_GPU_SAMPLE;
    if (!make_room(stream, words, is_event))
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
    /* The reader counts the ranges of which only the end is missing. */
    uint64_t tag = word >> (WORD_TIME_BITS + WORD_ARGUMENT_BITS);
    if (!make_room(stream, 1, tag != WORD_POP && tag != WORD_END))
        return;
    __atomic_store_n(stream->next++, word | (uint64_t)(time - stream->time), __ATOMIC_RELEASE);
    stream->time = time;
}
