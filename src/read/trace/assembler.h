/* Joins batches, in the order of the file, into one profile. */
#pragma once

#include "read/trace/batch.h"

/* What the ids of one batch's pools mean in the profile: each holds its id or index plus one. */
struct translation {
    VEC(uint32_t) strings;
    VEC(uint32_t) call_names;
    VEC(uint32_t) threads;
    VEC(uint32_t) configs;
    VEC(uint32_t) attributes;
};

struct assembler {
    struct profile *profile;
    unsigned parts;
    VEC(struct loose_event) loose_events;
    VEC(string_id) process_names; /* by process */
    bool is_export; /* of ours; an operation's `process` is then the viewer's pid until the end */
    VEC(struct row_note) row_facts;
    VEC(struct loose_sample) samples;
    size_t recognised;
    bool has_shapes;
    int64_t rank;
    int64_t world_size;
};

/* Moves the batch's records into the profile, and clears the batch. */
gtl_error *assembler_add(struct assembler *assembler, struct batch *batch,
                         struct translation *translation);
/* Settles what only the whole file can tell. */
gtl_error *assembler_finish(struct assembler *assembler);
void assembler_free(struct assembler *assembler);
void translation_free(struct translation *translation);

/* Gives events without a category their place: JAX, and PyTorch's legacy profiler. */
gtl_error *place_loose_events(struct assembler *assembler);
