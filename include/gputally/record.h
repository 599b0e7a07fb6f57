/*
 * This library times a program's own ranges. It needs only libc: link with -lgputally-record.
 *
 *     void step(void)
 *     {
 *         GTL_SCOPE(GTL_BASIC, "step");
 *         gtl_range solve = gtl_begin(GTL_API, "solve");
 *         ...
 *         gtl_end(&solve);
 *     }
 *
 * Ranges go to the statistics, to NVTX, and to the recording if there is one. Every function may
 * be called from any thread, but not from a signal handler.
 */
#ifndef GPUTALLY_RECORD_H
#define GPUTALLY_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* A range counts if its level is at most the current one. GTL_OFF never counts. */
enum gtl_level { GTL_OFF, GTL_BASIC, GTL_API, GTL_DEBUG, GTL_FULL };

/* Define this to compile out the levels above it. With GTL_OFF, ranges need no library. */
#ifndef GPUTALLY_MAX_LEVEL
#define GPUTALLY_MAX_LEVEL GTL_FULL
#endif

/* It starts as GPUTALLY_LEVEL says, or as GTL_BASIC. Change it with gtl_set_level. */
extern int gtl_current_level;
void gtl_set_level(enum gtl_level level);
/* Returns the level called "off", "basic", "api", "debug" or "full" in any case; else -1. */
int gtl_level_named(const char *name);

/* This stands for a range from its beginning to its end. It is NULL for one that does not count. */
typedef struct gtl_open_range *gtl_range;

enum gtl_range_flag {
    /* It may end on another thread, or after a range that began before it has ended. */
    GTL_UNNESTED = 1,
    /* A task: it adds to the total even while others of its name are open. Implies the above. */
    GTL_CONCURRENT = 2,
    /* It lies inside another of its name, whichever thread that is on, and adds to no total. */
    GTL_RECURSIVE = 4,
};

/* These two take no notice of levels. The name is copied. */
gtl_range gtl_range_open(const char *name, unsigned flags);
void gtl_range_close(gtl_range range);
/*
 * For work that is suspended and resumed: each part is a range in a recording, and all parts are
 * one call in the statistics. Adds this part to `*elapsed_ns`.
 */
void gtl_range_close_part(gtl_range range, int64_t *elapsed_ns, bool is_last);

static inline __attribute__((always_inline)) bool gtl_is_on(enum gtl_level level)
{
    return level != GTL_OFF && (int)level <= (int)(GPUTALLY_MAX_LEVEL) &&
           (int)level <= __atomic_load_n(&gtl_current_level, __ATOMIC_RELAXED);
}

static inline __attribute__((always_inline)) gtl_range
gtl_begin_with(enum gtl_level level, const char *name, unsigned flags)
{
    return (int)(GPUTALLY_MAX_LEVEL) != GTL_OFF && gtl_is_on(level) ? gtl_range_open(name, flags)
                                                                    : NULL;
}

/* End it on the same thread, before any range that began earlier. */
static inline __attribute__((always_inline)) gtl_range gtl_begin(enum gtl_level level,
                                                                 const char *name)
{
    return gtl_begin_with(level, name, 0);
}

/* Sets `*range` to NULL, so ending it again does nothing. */
static inline __attribute__((always_inline)) void gtl_end(gtl_range *range)
{
    if ((int)(GPUTALLY_MAX_LEVEL) != GTL_OFF && *range)
        gtl_range_close(*range);
    *range = NULL;
}

/* Makes a range from here to the end of the enclosing block, however that is left. */
#define GTL_SCOPE(level, name) GTL_SCOPE_AT_(level, name, __COUNTER__)
#define GTL_SCOPE_AT_(level, name, number) GTL_SCOPE_AS_(level, name, number)
#define GTL_SCOPE_AS_(level, name, number) \
    __attribute__((cleanup(gtl_end), unused)) gtl_range gtl_scope_##number = gtl_begin(level, name)

/* These functions record to files, without `gputally record` or GPUTALLY_OUTPUT. */

enum gtl_record_flag { GTL_NO_SAMPLES = 1, GTL_NO_CUPTI = 2 };

/*
 * `folder` must be new, empty, or in use by this job. Returns 0 or an errno value: EEXIST if the
 * folder holds something else, and EALREADY if the process is being recorded.
 */
int gtl_record_start(const char *folder, unsigned flags);
/* Ends the recording of this process. It does not wait for GPU work that is still running. */
void gtl_record_stop(void);
/* Waits for the work of this thread's CUDA context, writes it out, and takes a sample. */
void gtl_record_flush(void);
/* Returns the file that this process writes or last wrote, for the caller to free; or NULL. */
char *gtl_record_path(void);

/* These functions give statistics of the ranges that have ended. */

typedef struct gtl_times {
    int64_t count;
    int64_t total_ns; /* a range inside one of its name does not count twice */
    int64_t min_ns;
    int64_t max_ns;
    double mean_ns;
    double median_ns; /* exact below 4,096 calls on each thread; else within 0.4% */
    double stddev_ns; /* the sample form; 0 for one call */
} gtl_times;

typedef struct gtl_stat {
    const char *name;
    int64_t ranks; /* how many of the merged processes have it */
    gtl_times host;
    gtl_times device; /* only the Python package fills this */
} gtl_stat;

typedef struct gtl_stats {
    size_t count;
    gtl_stat *rows; /* the largest total first */
} gtl_stats;

/* Returns this process's statistics as one block to free(), or NULL when out of memory. */
gtl_stats *gtl_stats_take(void);
/* Returns them as plain bytes, to send to another process. The caller frees them. */
void *gtl_stats_pack(size_t *size);
/* Merges packs that lie end to end, as MPI_Gatherv leaves them. Other bytes give NULL. */
gtl_stats *gtl_stats_merge(const void *packs, size_t size);
void gtl_stats_print(const gtl_stats *stats, FILE *file);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
