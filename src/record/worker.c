#include "record/worker.h"

#include <signal.h>
#include <unistd.h>

#include "base/system.h"
#include "record/clock.h"
#include "record/file.h"

#define PATIENCE (5 * NS_PER_S)

static int64_t working;

/* A program whose main thread called pthread_exit ends with its last thread, so ours must not stay.
 */
static bool has_program_ended(void)
{
    struct process_status status;
    return read_process_status(getpid(), &status) && status.is_zombie &&
           status.threads <= 1 + LOAD(working);
}

void workers_forget(void)
{
    working = 0;
}

static bool wait_until(struct worker *worker, int64_t time)
{
    struct timespec deadline = {time / NS_PER_S, time % NS_PER_S};
    return pthread_cond_timedwait(&worker->changed, &worker->lock, &deadline) == 0;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    __atomic_add_fetch(&working, 1, __ATOMIC_RELAXED);
    worker->task(ROUND_FIRST);
    int64_t due = monotonic_now() + worker->interval;
    pthread_mutex_lock(&worker->lock);
    for (enum round round = ROUND_FIRST; round != ROUND_LAST;) {
        while (worker->rounds_done == worker->rounds_asked && wait_until(worker, due))
            ;
        uint64_t asked = worker->rounds_asked;
        round = asked == worker->rounds_done ? ROUND_TIMED : ROUND_ASKED;
        worker->is_stopping |= round == ROUND_TIMED && has_program_ended();
        round = worker->is_stopping ? ROUND_LAST : round;
        pthread_mutex_unlock(&worker->lock);
        worker->task(round);
        if (round == ROUND_TIMED)
            due = max_i64(due + worker->interval, monotonic_now() + worker->interval / 2);
        pthread_mutex_lock(&worker->lock);
        worker->rounds_done = asked;
        pthread_cond_broadcast(&worker->changed);
    }
    pthread_mutex_unlock(&worker->lock);
    __atomic_sub_fetch(&working, 1, __ATOMIC_RELAXED);
    return NULL;
}

bool worker_start(struct worker *worker, const char *name, void (*task)(enum round round),
                  int64_t interval)
{
    if (worker->is_running)
        return false;
    pthread_condattr_t monotonic;
    sigset_t all;
    sigset_t before;
    *worker = (struct worker){task, interval, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    worker->is_running = pthread_create(&worker->thread, NULL, work, worker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (worker->is_running)
        pthread_setname_np(worker->thread, name);
    return worker->is_running;
}

/* Returns whether the round was done in time. */
static bool ask(struct worker *worker, bool is_last)
{
    if (!worker->is_running)
        return false;
    pthread_mutex_lock(&worker->lock);
    int64_t deadline = monotonic_now() + (worker->is_stopping ? 0 : PATIENCE);
    uint64_t round = ++worker->rounds_asked;
    worker->is_stopping |= is_last;
    pthread_cond_broadcast(&worker->changed);
    while (worker->rounds_done < round && wait_until(worker, deadline))
        ;
    bool is_done = worker->rounds_done >= round;
    pthread_mutex_unlock(&worker->lock);
    return is_done;
}

void worker_do_round(struct worker *worker)
{
    ask(worker, false);
}

void worker_stop(struct worker *worker)
{
    if (!ask(worker, true))
        return;
    pthread_join(worker->thread, NULL);
    worker->is_running = false;
}
