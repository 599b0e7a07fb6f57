/*
 * This folder reads the snapshots of PyTorch's caching allocator. pickle.c decodes the file,
 * records.c keeps the keys that matter of each dict and one frame of each stack, and snapshot.c
 * turns the records into memory events and the state at the dump.
 */
#pragma once

#include "read/snapshot/pickle.h"

/* The strings that mean something in a snapshot. They have these ids. */
/* clang-format off */
#define WORDS(X) \
    X(addr) X(address) X(size) X(total_size) X(requested_size) X(real_size) X(device_free) \
    X(time_us) X(device) X(action) X(state) X(stage) X(name) X(filename) X(line) X(frames) \
    X(history) X(blocks) X(segments) X(device_traces) X(external_annotations) \
    X(alloc) X(free_requested) X(free_completed) X(segment_alloc) X(segment_free) X(segment_map) \
    X(segment_unmap) X(oom) X(active_allocated) X(inactive) X(START) X(END)
/* clang-format on */
#define WORD_NAME(word) WORD_##word,
enum word { NO_WORD, WORDS(WORD_NAME) };

/* The number of a list or dict; 0 for none. */
typedef uint32_t container_id;

/* A segment, block, entry of the history or annotation. Absent numbers are UNKNOWN. */
struct record {
    int64_t address;
    int64_t size;
    union {
        int64_t device;      /* of a segment or annotation */
        int64_t device_free; /* of an entry that ran out of memory */
    };
    union {
        int64_t requested_size; /* of a block or segment */
        int64_t time_us;        /* of an entry or annotation */
    };
    string_id word; /* its action, state or stage */
    string_id name;
    container_id frames;
    container_id parts; /* a segment's blocks, or a block's history */
};

/* What may stand for a stack, from worst to best. The backward pass has no Python frames. */
enum source_rank { NO_SOURCE, BACKWARD_NODE, LIBRARY_LINE, USER_LINE };

struct container {
    uint32_t record;      /* of a dict: its index plus one */
    uint32_t first, last; /* of a list: the indexes of its links, plus one */
    string_id source;     /* in the profile: a frame's name, or that of a stack's source line */
    uint8_t rank;         /* of `source`: an enum source_rank */
    bool is_frame;
    bool was_walked;
};

struct link {
    container_id item;
    uint32_t next; /* plus one */
};

struct records {
    struct pickle_builder builder;
    struct profile *profile;
    VEC(struct container) containers; /* by id */
    VEC(struct record) all;
    VEC(struct link) links;
    container_id segments, device_traces, annotations;
    size_t snapshots; /* the dicts that have a list of segments */
    struct pool frame_keys;
    VEC(struct container) frames; /* by id in `frame_keys`, less one */
};

/* The caller frees the records even if this fails. */
gtl_error *read_records(const struct read_request *request, struct profile *profile,
                        struct records *records);
void free_records(struct records *records);

/*
 * Starts a walk through a list. It fails for one that was walked before, because shared lists could
 * make a small file describe billions of blocks.
 */
gtl_error *open_list(struct records *records, container_id list, uint32_t *cursor);

/* Gives the list's next item, which is 0 if it is no container. False after the last. */
static inline bool next_item(const struct records *records, uint32_t *cursor, container_id *item)
{
    if (!*cursor)
        return false;
    *item = records->links.items[*cursor - 1].item;
    *cursor = records->links.items[*cursor - 1].next;
    return true;
}

/* If the container is not a dict, every member of the record is absent. */
const struct record *record_of(const struct records *records, container_id id);
/* The record of a list's first item. */
const struct record *first_record(const struct records *records, container_id list);

/* What best stands for a record's stack; or 0. */
static inline string_id source_of(const struct records *records, const struct record *record)
{
    return records->containers.items[record->frames].source;
}
