#include "record/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/system.h"

_Thread_local struct thread_state *own_state;
struct thread_state busy_state;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread_state *states;
static pthread_key_t leaving;

struct thread_state *threads_lock(void)
{
    pthread_mutex_lock(&lock);
    return states;
}

void threads_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void leave_state(void *state)
{
    threads_lock();
    ((struct thread_state *)state)->is_in_use = false;
    own_state = NULL;
    threads_unlock();
}

void threads_set_up(void)
{
    busy_state.gate = BUSY;
    pthread_key_create(&leaving, leave_state);
}

static struct thread_state *take_state(void)
{
    struct thread_state *state = threads_lock();
    while (state && state->is_in_use)
        state = state->next;
    if (!state && (state = calloc(1, sizeof *state))) {
        timings_init(&state->timings);
        state->next = states;
        states = state;
    }
    if (state) {
        state->is_in_use = true;
        pthread_setspecific(leaving, state);
    }
    threads_unlock();
    return state;
}

static void follow_session(struct thread_state *state)
{
    if (state->generation != LOAD(SESSION_GENERATION)) {
        struct record_file *file = session_file(&state->generation);
        stream_close(&state->stream);
        if (file) {
            stream_open(&state->stream, file);
            STORE(file->has_ranges, true);
        }
        record_file_release(file);
        state->domains_written = 0;
    } else if (stream_resume(&state->stream)) {
        state->domains_written = 0;
    }
    char name[17] = "";
    prctl(PR_GET_NAME, name);
    STREAM_ADD(&state->stream, RECORD_THREAD, &(struct thread_record){thread_id()}, name);
}

struct thread_state *join_session(void)
{
    struct thread_state *state = own_state;
    if ((state && state->gate == BUSY) || !LOAD(SESSION_GENERATION))
        return NULL;
    int fault = errno;
    int cancellation;
    own_state = &busy_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    state = state ? state : take_state();
    if (state) {
        state->gate = BUSY;
        follow_session(state);
    }
    own_state = state;
    pthread_setcancelstate(cancellation, NULL);
    errno = fault;
    return state;
}

void threads_forget(void)
{
    /* Another thread's state may have been half changed, so it is left as it is, unused. */
    states = own_state;
    if (!states)
        return;
    states->next = NULL;
    timings_restart(&states->timings);
}
