/* Timings keep each name's durations in bounded memory. One thread adds, and any may pack them. */
#pragma once

#include <pthread.h>

#include "base/vec.h"
#include "record/file.h"
#include "record/name.h"

#define MOST_TIMED_NAMES 16384 /* further ones share one row */
#define MOST_EXACT_DURATIONS 4096

/* Moments give the mean and deviation of a set, and can be merged with those of another set. */
struct moments {
    int64_t count;
    int64_t min;
    int64_t max;
    double mean;
    double squares; /* the sum of the squared deviations */
};

void moments_merge(struct moments *moments, const struct moments *other);

struct gtl_timing {
    int64_t open;             /* ranges that the owner's thread has begun and not ended itself */
    int64_t closed_elsewhere; /* how many of those other threads have ended */
    int64_t total;
    int64_t *recent; /* durations that are not yet in `older` and `buckets` */
    size_t recent_count;
    size_t capacity;
    struct timings *owner;
    struct moments older;
    uint64_t *buckets;
    struct name name;
};

struct timings {
    struct gtl_timing **slots; /* at most half are in use */
    size_t mask;
    size_t count;
    pthread_mutex_t lock; /* for packing, and for the owner whenever it moves memory */
};

void timings_init(struct timings *timings);
void timings_free(struct timings *timings);
/* Forgets the durations, but keeps what open ranges point to. */
void timings_restart(struct timings *timings);

/* These are the slower paths of the two functions below. */
struct gtl_timing *timings_add_name(struct timings *timings, struct name name);
bool timing_make_room(struct gtl_timing *timing);

/* Returns NULL when out of memory. */
static ALWAYS_INLINE struct gtl_timing *timings_find(struct timings *timings, struct name name)
{
    for (size_t at = name.hash; timings->slots && timings->slots[at & timings->mask]; at++)
        if (timings->slots[at & timings->mask]->name.hash == name.hash)
            return timings->slots[at & timings->mask];
    return timings_add_name(timings, name);
}

static ALWAYS_INLINE void timing_add(struct gtl_timing *timing, int64_t duration)
{
    if (timing->recent_count == timing->capacity && !timing_make_room(timing))
        return;
    timing->recent[timing->recent_count] = duration;
    __atomic_store_n(&timing->recent_count, timing->recent_count + 1, __ATOMIC_RELEASE);
}

/* A pack is a run of entries, each followed by its name, padded to 8 bytes, and by its pairs. */
#define PACK_MAGIC 0x31534754U /* "TGS1" */

enum entry_kind { ENTRY_PROCESS, ENTRY_HOST, ENTRY_DEVICE };

struct pack_entry {
    uint32_t magic;
    uint32_t kind; /* ENTRY_PROCESS starts the entries of another process */
    uint32_t name_size;
    uint32_t pair_count;
    int64_t total;
    struct moments moments;
};

struct duration_pair {
    int64_t duration;
    int64_t count;
};

typedef VEC(char) pack;

/* Returns false when out of memory. */
bool timings_pack(struct timings *timings, enum entry_kind kind, pack *out);
