/* Each thread records into a state of its own. When it ends, the next new thread reuses that. */
#pragma once

#include <pthread.h>

#include "record/clock.h"
#include "record/session.h"
#include "record/stream.h"
#include "record/timings.h"

#define BUSY UINT_MAX

struct thread_state {
    /* It is `generation`, or BUSY inside the recorder, to keep a signal handler's ranges out. */
    unsigned gate;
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
/* `own_state` points to this while the thread joins a session, or forks. */
extern struct thread_state busy_state;

struct thread_state *join_session(void);

/* Returns NULL if nothing can be recorded now. Otherwise leave_thread must follow. */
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
    state->gate = state->stream.is_interrupted ? NO_GENERATION : state->generation;
}

/* Tells whether a new range has a file to go to. If none could be made yet, this counts it. */
static ALWAYS_INLINE bool records_new_range(struct thread_state *state)
{
    if (!state->stream.file && state->generation == NO_GENERATION)
        session_count_missed();
    return state->stream.file;
}

void threads_set_up(void);
/* Returns the first of all states. They are never freed. */
struct thread_state *threads_lock(void);
void threads_unlock(void);
/* Call this in a forked child, where the other threads are gone and nothing has been timed yet. */
void threads_forget(void);
