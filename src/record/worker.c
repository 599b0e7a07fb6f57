#include "record/worker.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/file.h"

#define ALL_ROUNDS UINT32_MAX /* what a worker has done once it has ended */

static int64_t working;

/* After pthread_exit in its main thread, a program ends with its last thread, so ours must end. */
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

/* Waits while `*counter` is `seen`. Returns false once the deadline has passed. */
static bool wait_for_change(uint32_t *counter, uint32_t seen, int64_t deadline)
{
    struct timespec time = {deadline / NS_PER_S, deadline % NS_PER_S};
    syscall(SYS_futex, counter, FUTEX_WAIT_BITSET_PRIVATE, seen, &time, NULL,
            FUTEX_BITSET_MATCH_ANY);
    return monotonic_now() < deadline;
}

static void announce_change(uint32_t *counter)
{
    syscall(SYS_futex, counter, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    __atomic_add_fetch(&working, 1, __ATOMIC_RELAXED);
    worker->task(ROUND_FIRST);
    int64_t due = monotonic_now() + worker->interval;
    for (uint32_t done = 0; done != ALL_ROUNDS;) {
        while (LOAD(worker->rounds_asked) == done &&
               wait_for_change(&worker->rounds_asked, done, due))
            ;
        uint32_t asked = __atomic_load_n(&worker->rounds_asked, __ATOMIC_ACQUIRE);
        enum round round = asked == done ? ROUND_TIMED : ROUND_ASKED;
        if (__atomic_load_n(&worker->is_stopping, __ATOMIC_ACQUIRE) ||
            (round == ROUND_TIMED && has_program_ended()))
            round = ROUND_LAST;
        worker->task(round);
        if (round == ROUND_TIMED)
            due = max_i64(due + worker->interval, monotonic_now() + worker->interval / 2);
        done = round == ROUND_LAST ? ALL_ROUNDS : asked;
        __atomic_store_n(&worker->rounds_done, done, __ATOMIC_RELEASE);
        announce_change(&worker->rounds_done);
    }
    __atomic_sub_fetch(&working, 1, __ATOMIC_RELAXED);
    return NULL;
}

bool worker_start(struct worker *worker, const char *name, void (*task)(enum round round),
                  int64_t interval)
{
    if (worker->is_running)
        return false;
    sigset_t all;
    sigset_t before;
    *worker = (struct worker){.task = task, .interval = interval};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    STORE(worker->is_running, pthread_create(&worker->thread, NULL, work, worker) == 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (worker->is_running)
        pthread_setname_np(worker->thread, name);
    return worker->is_running;
}

bool worker_do_round(struct worker *worker, int64_t patience)
{
    if (!LOAD(worker->is_running))
        return false;
    int fault = errno;
    int64_t deadline = monotonic_now() + patience;
    uint32_t round = __atomic_add_fetch(&worker->rounds_asked, 1, __ATOMIC_RELEASE);
    announce_change(&worker->rounds_asked);
    uint32_t done;
    while ((done = __atomic_load_n(&worker->rounds_done, __ATOMIC_ACQUIRE)) < round &&
           wait_for_change(&worker->rounds_done, done, deadline))
        ;
    errno = fault;
    return done >= round;
}

void worker_stop(struct worker *worker)
{
    if (!worker->is_running)
        return;
    bool has_hung = __atomic_exchange_n(&worker->is_stopping, true, __ATOMIC_RELEASE);
    if (!worker_do_round(worker, has_hung ? 0 : WORKER_PATIENCE))
        return;
    pthread_join(worker->thread, NULL);
    STORE(worker->is_running, false);
}
