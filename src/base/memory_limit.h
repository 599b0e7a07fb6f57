/*
 * A memory limit makes allocations fail before Linux would kill the process. It is in force on the
 * thread that entered it and on that thread's pipelines, so runs in one process have a limit each.
 *
 * It bounds the growth of the process's resident memory, which also shows what libraries take and
 * what malloc wastes. That lags behind allocations until they are touched, so it also bounds what
 * blocks and large texts hold, less an allowance for their unused capacity.
 */
#pragma once

#include <pthread.h>

#include "base/base.h"

/* A zeroed limit is the default one. */
struct memory_limit {
    int64_t most; /* this and the other sizes are in bytes */
    int64_t held;
    bool is_passed;
    pthread_mutex_t lock; /* guards the rest */
    int64_t grown;
    struct memory_reading {
        int64_t resident, held;
        uint64_t turns; /* how often any limit had been entered or left */
    } last;
    int64_t next_reading; /* on the monotonic clock */
};

/* The thread must not have a limit in force already. */
void memory_limit_enter(struct memory_limit *limit);
void memory_limit_leave(struct memory_limit *limit);

/* The limit that is in force on this thread, or NULL. */
struct memory_limit *current_memory_limit(void);
/* Puts a limit that was entered already in force on this thread. NULL lifts it. */
void use_memory_limit(struct memory_limit *limit);

/* Counts memory that is about to be allocated. False if it would pass the limit. */
bool memory_take(size_t size);
void memory_give_back(size_t size);
/* Whether the limit was ever passed. Call it often while a library allocates: it is cheap. */
bool memory_limit_is_passed(struct memory_limit *limit);

/*
 * The size to which an array of `size` bytes should grow. It doubles until that would set aside a
 * notable part of the limit, which might never be used.
 */
size_t memory_next_size(size_t size);
