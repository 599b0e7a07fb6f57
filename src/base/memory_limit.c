#include "base/memory_limit.h"

#include "base/quota.h"
#include "base/system.h"

#define STEPS 64              /* of the limit; the resident memory is read at each */
#define UNTOUCHED_SHARE 6     /* one part in this many of what arrays hold may never be used */
#define FASTEST_GROWTH 8      /* bytes in a nanosecond */
#define SHORTEST_PAUSE 200000 /* nanoseconds between readings that only time calls for */

#define LOAD(value) __atomic_load_n(&(value), __ATOMIC_RELAXED)
#define STORE(value, to) __atomic_store_n(&(value), to, __ATOMIC_RELAXED)
#define ADD(value, amount) __atomic_add_fetch(&(value), amount, __ATOMIC_RELAXED)

static _Thread_local struct memory_limit *current;

/* These tell whether the process has grown for one run alone. */
static uint64_t limits_in_force;
static uint64_t turns;

static int64_t step_of(const struct memory_limit *limit)
{
    return max_i64(limit->most / STEPS, 256 * KIB);
}

/*
 * Returns how far the process has grown for this limit, once it has the `wanted` bytes that are
 * counted as held already. While the caller's program or another run was at work too, only the
 * change in what this one holds can be counted.
 */
static int64_t read_growth(struct memory_limit *limit, int64_t wanted)
{
    pthread_mutex_lock(&limit->lock);
    struct memory_reading now = {resident_memory(), LOAD(limit->held) - wanted, LOAD(turns)};
    bool was_alone = now.turns == limit->last.turns && LOAD(limits_in_force) == 1;
#ifdef __SANITIZE_ADDRESS__
    was_alone = false; /* the sanitiser takes memory too, and keeps what was freed */
#endif
    int64_t grown = limit->grown +=
        was_alone ? now.resident - limit->last.resident : now.held - limit->last.held;
    limit->last.resident = now.resident;
    limit->last.turns = now.turns;
    STORE(limit->last.held, now.held);
    STORE(limit->next_reading,
          monotonic_now() + max_i64((limit->most - grown) / FASTEST_GROWTH, SHORTEST_PAUSE));
    pthread_mutex_unlock(&limit->lock);
    return grown + wanted;
}

void memory_limit_enter(struct memory_limit *limit)
{
    current = limit;
    if (!limit->most)
        limit->most = max_i64(usable_memory() / 10 * 9, 1);
    ADD(limits_in_force, 1);
    ADD(turns, 1);
    read_growth(limit, 0);
}

void memory_limit_leave(struct memory_limit *limit)
{
    read_growth(limit, 0);
    ADD(turns, 1);
    ADD(limits_in_force, -1);
    current = NULL;
}

struct memory_limit *current_memory_limit(void)
{
    return current;
}

void use_memory_limit(struct memory_limit *limit)
{
    current = limit;
}

bool memory_take(size_t size)
{
    struct memory_limit *limit = current;
    if (!limit || !size)
        return true;
    int64_t wanted = (int64_t)min_size(size, INT64_MAX / 4);
    int64_t held = ADD(limit->held, wanted);
    bool is_due = wanted >= step_of(limit) || held - LOAD(limit->last.held) >= step_of(limit);
    if (held - held / UNTOUCHED_SHARE <= limit->most &&
        (!is_due || read_growth(limit, wanted) <= limit->most))
        return true;
    ADD(limit->held, -wanted);
    STORE(limit->is_passed, true);
    return false;
}

void memory_give_back(size_t size)
{
    if (current && size)
        ADD(current->held, -(int64_t)size);
}

bool memory_limit_is_passed(struct memory_limit *limit)
{
    if (monotonic_now() >= LOAD(limit->next_reading) && read_growth(limit, 0) > limit->most)
        STORE(limit->is_passed, true);
    return LOAD(limit->is_passed);
}

size_t memory_next_size(size_t size)
{
    return size + (current ? min_size(size, (size_t)step_of(current)) : size);
}
