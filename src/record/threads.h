/* What each thread records into. A thread that ends leaves it to the next one that starts. */
#pragma once

#include <pthread.h>

#include "record/clock.h"
#include "record/session.h"
#include "record/stream.h"
#include "record/timings.h"

#define BUSY UINT_MAX

struct thread_state {
    unsigned
        gate; /* `generation`; but BUSY inside the recorder, where a signal may find the thread */
    unsigned generation; /* of the session that `stream` belongs to */
    struct fast_clock clock;
    struct timings timings;
    struct gtl_open_range *spare_ranges;
    size_t spare_count;
    struct thread_state *next;
    bool is_in_use;
    uint32_t domains_written; /* to the stream */
    struct stream stream;
};

extern _Thread_local struct thread_state *own_state;
/* What `own_state` points to while the thread joins a session, or forks. */
extern struct thread_state busy_state;

struct thread_state *join_session(void);

/* NULL if nothing can be recorded now. Otherwise leave_thread must follow. */
static ALWAYS_INLINE struct thread_state *enter_thread(void)
{
    struct thread_state *state = own_state;
    if (!state || state->gate != LOAD(SESSION_GENERATION))
        return join_session();
    state->gate = BUSY;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return state;
}

static ALWAYS_INLINE void leave_thread(struct thread_state *state)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    state->gate = state->generation;
}

void threads_set_up(void);
/* Returns the first of all states. They are never freed. */
struct thread_state *threads_lock(void);
void threads_unlock(void);
/* In a forked child, where the other threads are gone and nothing has been timed yet. */
void threads_forget(void);
