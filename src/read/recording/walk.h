/*
 * This folder reads the files that the recorder writes; docs/recording-format.md specifies them.
 *
 * walk.c checks a file's header and steps through its chunks and words. process.c reads the file of
 * a process, with ranges.c to pair up its ranges and gpu_work.c for its GPU operations. samples.c
 * reads a sampler's file. losses.c turns what a header says went wrong into notes. grouping.c
 * decides which files make one profile together.
 */
#pragma once

#include "read/format.h"
#include "record/layout.h"

/* Fails if the file is not a recording that this release can read. */
gtl_error *read_recording_header(const char *path, struct file_header *header);

struct recorded_file {
    const char *path;
    struct file_header header;
};

/* Lists the request's files, earliest first, in the profile's arena. Sets its clock and host. */
gtl_error *list_recorded_files(const struct read_request *request, struct profile *profile,
                               struct recorded_file **files, size_t *count);

struct chunk {
    struct chunk_header header;
    const uint64_t *next;
    const uint64_t *end;
    bool is_damaged; /* set by whoever finds a word that makes no sense */
};

/* Calls `take` for each chunk, and notes any damage. `*is_whole` tells that there was none. */
gtl_error *walk_chunks(const struct read_request *request, const struct recorded_file *file,
                       struct notes *notes, gtl_error *(*take)(void *context, struct chunk *chunk),
                       void *context, bool *is_whole);

struct word {
    enum word_tag tag;
    uint32_t argument;
    int64_t step;
    struct slice body; /* of a record */
};

/* Returns false at the end of what the chunk holds. */
static inline bool next_word(struct chunk *chunk, struct word *word)
{
    if (chunk->next == chunk->end || !*chunk->next || chunk->is_damaged)
        return false;
    uint64_t bits = *chunk->next++;
    *word = (struct word){(enum word_tag)(bits >> (WORD_TIME_BITS + WORD_ARGUMENT_BITS)),
                          (uint32_t)((bits >> WORD_TIME_BITS) % WORD_ARGUMENT_LIMIT),
                          (int64_t)(bits % WORD_TIME_LIMIT),
                          {(const char *)chunk->next, 0}};
    if (word->tag != WORD_RECORD)
        return true;
    word->body.length = (size_t)word->step;
    size_t words = (word->body.length + 7) / 8;
    chunk->is_damaged = words > (size_t)(chunk->end - chunk->next);
    chunk->next += chunk->is_damaged ? 0 : words;
    return !chunk->is_damaged;
}

/* Copies a record's fixed part and leaves the rest in its body. */
static inline bool take_fixed(struct chunk *chunk, struct word *word, void *fixed, size_t size)
{
    chunk->is_damaged = word->body.length < size;
    if (chunk->is_damaged)
        return false;
    memcpy(fixed, word->body.start, size);
    word->body = slice_between(word->body.start + size, slice_end(word->body));
    return true;
}

#define TAKE_FIXED(chunk, word, pointer) take_fixed(chunk, word, pointer, sizeof *(pointer))

/* Adds the text of a fixed-size field to the profile. Returns 0 if it is empty. */
string_id add_field_text(struct profile *profile, const char *field, size_t size);
struct device describe_recorded_device(struct profile *profile, const struct device_record *record,
                                       struct slice name);
/* Notes whether the run failed, and what the header says was not recorded. */
void note_recording_losses(struct notes *notes, const struct file_header *header);
/* Notes events that were lost because the process had no free descriptor. */
void note_missed(struct notes *notes, const struct file_header *header, int64_t count);

/* This key is equal in all the files of one process. */
static inline uint64_t recorded_process_key(const struct file_header *header)
{
    return (uint64_t)header->process_start << 24 ^ (uint64_t)header->pid;
}

static inline bool has_recording_role(const struct probe *probe, enum file_role role)
{
    return slice_starts_with(probe->head, RECORDING_MAGIC) &&
           (probe->head.length > offsetof(struct file_header, role) &&
            probe->head.start[offsetof(struct file_header, role)] == ROLE_OF_SAMPLER) ==
               (role == ROLE_OF_SAMPLER);
}

/* These make companions of the processes that share a GPU, and of the samplers of one host. */
gtl_error *group_processes(struct file_set *files);
gtl_error *group_samplers(struct file_set *files);
