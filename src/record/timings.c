#include "record/timings.h"

#include <errno.h>
#include <stdlib.h>

/* Each power of two has 128 buckets, whose middles are within 0.4% of all that they hold. */
#define BUCKET_BITS 7
#define LONGEST_BITS 48 /* three days */
#define BUCKET_COUNT ((LONGEST_BITS - BUCKET_BITS + 1) << BUCKET_BITS)

static size_t bucket_of(int64_t duration)
{
    uint64_t value = (uint64_t)min_i64(duration, ((int64_t)1 << LONGEST_BITS) - 1);
    unsigned shift = 63 - BUCKET_BITS - (unsigned)__builtin_clzll(value | 1 << BUCKET_BITS);
    return ((size_t)shift << BUCKET_BITS) + (value >> shift);
}

static int64_t middle_of(size_t bucket)
{
    size_t shift = max_size(bucket >> BUCKET_BITS, 1) - 1;
    return (int64_t)(((bucket - (shift << BUCKET_BITS)) << shift) + ((size_t)1 << shift) / 2);
}

void moments_merge(struct moments *moments, const struct moments *other)
{
    if (!moments->count || !other->count) {
        *moments = other->count ? *other : *moments;
        return;
    }
    double difference = other->mean - moments->mean;
    double share = (double)other->count / ((double)moments->count + (double)other->count);
    moments->squares += other->squares + difference * difference * (double)moments->count * share;
    moments->mean += difference * share;
    moments->count += other->count;
    moments->min = min_i64(moments->min, other->min);
    moments->max = max_i64(moments->max, other->max);
}

/* Also counts the durations in `buckets`, unless that is NULL. One loop for both is faster. */
static ALWAYS_INLINE struct moments moments_of(const int64_t *durations, size_t count,
                                               uint64_t *buckets)
{
    struct moments moments = {(int64_t)count, INT64_MAX, 0, 0, 0};
    int64_t sum = 0; /* of the differences from the first, which keeps the squares small */
    for (size_t i = 0; i < count; i++) {
        int64_t difference = durations[i] - durations[0];
        sum += difference;
        moments.squares += (double)difference * (double)difference;
        moments.min = min_i64(moments.min, durations[i]);
        moments.max = max_i64(moments.max, durations[i]);
        if (buckets)
            buckets[bucket_of(durations[i])]++;
    }
    if (count) {
        moments.mean = (double)durations[0] + (double)sum / (double)count;
        moments.squares -= (double)sum * (double)sum / (double)count;
    }
    return moments;
}

static size_t slot_count(const struct timings *timings)
{
    return timings->slots ? timings->mask + 1 : 0;
}

void timings_init(struct timings *timings)
{
    *timings = (struct timings){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void timings_restart(struct timings *timings)
{
    for (size_t i = 0; i < slot_count(timings); i++) {
        struct gtl_timing *timing = timings->slots[i];
        if (!timing)
            continue;
        free(timing->recent);
        free(timing->buckets);
        *timing = (struct gtl_timing){.owner = timings, .name = timing->name};
    }
}

void timings_free(struct timings *timings)
{
    timings_restart(timings);
    for (size_t i = 0; i < slot_count(timings); i++)
        free(timings->slots[i]);
    free(timings->slots);
}

static void place(struct gtl_timing **slots, size_t mask, struct gtl_timing *timing)
{
    size_t at = timing->name.hash;
    while (slots[at & mask])
        at++;
    slots[at & mask] = timing;
}

static bool add_slots(struct timings *timings)
{
    size_t count = max_size(2 * slot_count(timings), 64);
    struct gtl_timing **slots = calloc(count, sizeof(struct gtl_timing *));
    if (!slots)
        return false;
    for (size_t i = 0; i < slot_count(timings); i++)
        if (timings->slots[i])
            place(slots, count - 1, timings->slots[i]);
    free(timings->slots);
    timings->slots = slots;
    timings->mask = count - 1;
    return true;
}

struct gtl_timing *timings_add_name(struct timings *timings, struct name name)
{
    static const char others[] = "[other names]";
    if (timings->count >= MOST_TIMED_NAMES && name.text != others)
        return timings_find(timings, name_of(others));
    int fault = errno;
    pthread_mutex_lock(&timings->lock);
    bool has_room = 2 * timings->count < slot_count(timings) || add_slots(timings);
    struct gtl_timing *timing = has_room ? calloc(1, sizeof *timing + name.length + 1) : NULL;
    if (timing) {
        name.text = memcpy(timing + 1, name.text, name.length);
        timing->name = name;
        timing->owner = timings;
        place(timings->slots, timings->mask, timing);
        timings->count++;
    }
    pthread_mutex_unlock(&timings->lock);
    errno = fault;
    return timing;
}

static void fold_recent(struct gtl_timing *timing)
{
    if (!timing->buckets && !(timing->buckets = calloc(BUCKET_COUNT, sizeof *timing->buckets)))
        return;
    struct moments recent = moments_of(timing->recent, timing->recent_count, timing->buckets);
    moments_merge(&timing->older, &recent);
    timing->recent_count = 0;
}

bool timing_make_room(struct gtl_timing *timing)
{
    int fault = errno;
    pthread_mutex_lock(&timing->owner->lock);
    if (timing->capacity == MOST_EXACT_DURATIONS) {
        fold_recent(timing);
    } else {
        size_t capacity = max_size(4 * timing->capacity, 4);
        int64_t *recent = realloc(timing->recent, capacity * sizeof *recent);
        timing->recent = recent ? recent : timing->recent;
        timing->capacity = recent ? capacity : timing->capacity;
    }
    pthread_mutex_unlock(&timing->owner->lock);
    errno = fault;
    return timing->recent_count < timing->capacity;
}

static void append(pack *out, const void *bytes, size_t size)
{
    memcpy(out->items + out->count, bytes, size);
    out->count += size;
}

static bool pack_timing(struct gtl_timing *timing, enum entry_kind kind, pack *out)
{
    size_t recent = __atomic_load_n(&timing->recent_count, __ATOMIC_ACQUIRE);
    struct pack_entry entry = {PACK_MAGIC,
                               kind,
                               (uint32_t)(timing->name.length / 8 + 1) * 8,
                               (uint32_t)recent,
                               LOAD(timing->total),
                               moments_of(timing->recent, recent, NULL)};
    moments_merge(&entry.moments, &timing->older);
    if (!entry.moments.count)
        return true;
    for (size_t i = 0; timing->buckets && i < BUCKET_COUNT; i++)
        entry.pair_count += timing->buckets[i] > 0;
    if (!vec_reserve(out, sizeof entry + entry.name_size +
                              entry.pair_count * sizeof(struct duration_pair)))
        return false;
    append(out, &entry, sizeof entry);
    append(out, timing->name.text, timing->name.length);
    append(out, &(uint64_t){0}, entry.name_size - timing->name.length);
    for (size_t i = 0; i < recent; i++)
        append(out, &(struct duration_pair){timing->recent[i], 1}, sizeof(struct duration_pair));
    for (size_t i = 0; timing->buckets && i < BUCKET_COUNT; i++) {
        int64_t middle = min_i64(max_i64(middle_of(i), timing->older.min), timing->older.max);
        if (timing->buckets[i])
            append(out, &(struct duration_pair){middle, (int64_t)timing->buckets[i]},
                   sizeof(struct duration_pair));
    }
    return true;
}

bool timings_pack(struct timings *timings, enum entry_kind kind, pack *out)
{
    bool is_done = true;
    pthread_mutex_lock(&timings->lock);
    for (size_t i = 0; is_done && i < slot_count(timings); i++)
        is_done = !timings->slots[i] || pack_timing(timings->slots[i], kind, out);
    pthread_mutex_unlock(&timings->lock);
    return is_done;
}
