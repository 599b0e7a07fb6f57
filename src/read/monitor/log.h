/* The state of a monitor log that is being read. */
#pragma once

#include "read/monitor/fields.h"
#include "read/monitor/timestamps.h"

#define MOST_GPUS 4096

struct log {
    struct sheet sheet;
    const struct read_request *request;
    struct profile *profile;
    enum monitor monitor;
    bool in_table;
    bool may_start_blank;
    struct text header;
    struct text line_above; /* the first header */
    struct fields fields;
    struct log_clock clock;
    struct pool identities;          /* of GPUs: an id is a track's index plus one */
    bool is_at_own_index[MOST_GPUS]; /* which saves looking it up */
    size_t last_cell_length[MOST_GPUS];

    /* Rows that do not say which GPU they are of. */
    struct track unassigned;
    VEC(string_id) names; /* of the first of them */
    bool names_vary;
    string_id host;
    size_t rows_at_header;
    size_t rows_per_header; /* if it is repeated for each poll; SIZE_MAX once they differ */
};

/* The track of the current row's GPU, or `unassigned`. `index` may be UNKNOWN. */
gtl_error *find_track(struct log *log, int64_t index, struct track **track);
/* Deals the unassigned rows out to GPUs, or says why that cannot be done. */
gtl_error *assign_rows(struct log *log);
