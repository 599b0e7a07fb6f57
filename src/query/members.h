/*
 * This file reduces each process of a profile to a member: the few facts that tell which process it
 * is, and when it was profiled. From the members of all inputs, run/repeats.c finds the files that
 * repeat others, and runs.c finds which belong together. No file's name plays a part in either.
 */
#pragma once

#include "query/reduction.h"
#include "view/view.h"

/* Hosts' wall clocks may differ by this much. A larger difference needs proof. */
#define USUAL_CLOCK_SKEW ((int64_t)10 * 1000 * 1000 * 1000)

/* A file's members are consecutive rows of their tally, in the order of its processes. */
struct run_member {
    int64_t file, process;
    int64_t pid, rank, world_size;
    int64_t host;                      /* a hash of its name, or 0 */
    int64_t recording;                 /* the id that all files of one recording share, or 0 */
    int64_t stated_run, stated_window; /* by an export; else 0 */
    int64_t is_lossy;                  /* work is missing from its file */

    /* The rest describes its GPU operations; in a file without any, its host events or samples. */
    int64_t events;
    int64_t fingerprint;    /* of the events' names and durations */
    int64_t timing;         /* of their starts and durations, wherever their clock has its zero */
    int64_t durations;      /* a bit for each different duration, chosen by its hash */
    int64_t origin;         /* of its file's clock, which the times below are on */
    int64_t has_boot_clock; /* that clock is shared by all processes of its host */
    int64_t first, last;    /* UNKNOWN without a timeline */
    int64_t file_start, file_end; /* of the file's events of any kind */

    int64_t summed_from, summed_to; /* of its file's GPU work, if that has only totals; else 0 */

    int64_t gpus, device; /* how many it used, and the number of the first */
    int64_t comm_kernels;
    int64_t first_comm_end, last_comm_end; /* on its file's clock; UNKNOWN without such kernels */
    int64_t first_step, last_step;         /* PyTorch's step numbers, or UNKNOWN */
    int64_t first_id, last_id;             /* correlation ids, which only grow within one process */
};

struct tally_shape members_shape(void);
/* `is_alone` skips what serves only to compare the file with others. */
gtl_error *reduce_members(struct view *view, bool is_alone, struct tally *members);

/* Equal for two logs with the same samples. */
uint64_t log_fingerprint(const struct profile *log);

static inline bool has_wall_clock(const struct run_member *member)
{
    return member->first != UNKNOWN && member->origin + member->first >= EARLIEST_WALL_CLOCK;
}

/* Whether two facts, such as ranks, leave room for being the same. */
static inline bool may_be_same(int64_t a, int64_t b)
{
    return a == b || a == UNKNOWN || b == UNKNOWN;
}

static inline bool name_same_host(const struct run_member *a, const struct run_member *b)
{
    return a->host && a->host == b->host;
}

static inline bool may_share_host(const struct run_member *a, const struct run_member *b)
{
    return a->host == b->host || !a->host || !b->host;
}
