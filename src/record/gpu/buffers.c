#include "record/gpu/buffers.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/vec.h"

#define SMALLEST_BUFFER (16 * KIB)
#define LARGEST_BUFFER (4 * MIB)
#define PATIENCE (500 * NS_PER_MS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(struct loan {
    uint8_t *buffer;
    int64_t time;
}) loans;

/*
 * A buffer comes back only when all its work has ended, which on a busy GPU is some time after it
 * is full. Each is therefore sized to fill in about the time between flushes, so a kill costs
 * little.
 */
static size_t next_size(int64_t now)
{
    static size_t size;
    static int64_t last_time;
    int64_t elapsed = now - last_time;
    last_time = now;
    size = elapsed < FLUSH_INTERVAL / 4 ? 2 * size : elapsed > FLUSH_INTERVAL / 2 ? size / 2 : size;
    return size = min_size(max_size(size, SMALLEST_BUFFER), LARGEST_BUFFER);
}

void buffers_lend(uint8_t **buffer, size_t *size, size_t *most_records)
{
    int64_t now = monotonic_now();
    pthread_mutex_lock(&lock);
    *size = next_size(now);
    *buffer = vec_reserve(&loans, 1) ? malloc(*size) : NULL;
    if (*buffer) {
        *(uint64_t *)*buffer = 0; /* for holds_records */
        loans.items[loans.count++] = (struct loan){*buffer, now};
    }
    pthread_mutex_unlock(&lock);
    *size = *buffer ? *size : 0;
    *most_records = 0;
}

bool buffers_take_back(uint8_t *buffer, bool may_free)
{
    size_t i = 0;
    pthread_mutex_lock(&lock);
    while (i < loans.count && loans.items[i].buffer != buffer)
        i++;
    bool is_ours = i < loans.count;
    if (is_ours && may_free)
        loans.items[i] = loans.items[--loans.count];
    else if (is_ours)
        loans.items[i].time = INT64_MAX; /* it stays listed, but is never awaited */
    pthread_mutex_unlock(&lock);
    if (is_ours && may_free)
        free(buffer);
    return is_ours;
}

/* The kernel reads it for us, because a client that took CUPTI unnoticed may have freed it. */
static bool holds_records(uint8_t *buffer)
{
    uint64_t start = 1;
    process_vm_readv(getpid(), &(struct iovec){&start, sizeof start}, 1,
                     &(struct iovec){buffer, sizeof start}, 1, 0);
    return start;
}

static size_t count_awaited(int64_t time, bool gives_up)
{
    size_t count = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = loans.count; i--;) {
        if (loans.items[i].time > time || !holds_records(loans.items[i].buffer))
            continue;
        count++;
        if (gives_up)
            loans.items[i] = loans.items[--loans.count];
    }
    pthread_mutex_unlock(&lock);
    return count;
}

size_t buffers_await(int64_t time)
{
    int64_t deadline = monotonic_now() + PATIENCE;
    while (count_awaited(time, false) && monotonic_now() < deadline)
        nanosleep(&(struct timespec){0, NS_PER_MS}, NULL);
    return count_awaited(time, true);
}

void buffers_forget(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    loans = (__typeof__(loans)){0};
}
