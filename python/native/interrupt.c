/*
 * This file lets Ctrl-C cancel a query. Python runs signal handlers only on its main thread, so the
 * work runs on a new thread while the calling thread checks for signals.
 */
#include "analyse.h"

#include <pthread.h>
#include <semaphore.h>

#define WATCH_INTERVAL_NS 30000000

struct errand {
    Query *query;
    gtl_error *(*work)(Query *query, void *context);
    void *context;
    gtl_error *error;
    sem_t done;
};

static void *do_errand(void *argument)
{
    struct errand *errand = argument;
    errand->error = errand->work(errand->query, errand->context);
    sem_post(&errand->done);
    return NULL;
}

static bool goes_on(void *query, uint64_t Py_UNUSED(done), uint64_t Py_UNUSED(total))
{
    return !__atomic_load_n(&((Query *)query)->is_cancelled, __ATOMIC_RELAXED);
}

static bool wait_briefly(struct errand *errand)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += WATCH_INTERVAL_NS;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    PyThreadState *state = PyEval_SaveThread();
    bool is_done = sem_timedwait(&errand->done, &deadline) == 0;
    PyEval_RestoreThread(state);
    return is_done;
}

bool run_interruptibly(Query *query, gtl_error *(*work)(Query *query, void *context), void *context)
{
    struct errand errand = {query, work, .context = context};
    pthread_t thread;
    if (query->is_busy)
        return raise_error(error_usage("the query is in use by another thread"));
    sem_init(&errand.done, 0, 0);
    gtl_run_on_progress(query->run, goes_on, query);
    if (pthread_create(&thread, NULL, do_errand, &errand) != 0)
        return no_memory();
    query->is_busy = true;
    while (!wait_briefly(&errand))
        if (!query->is_cancelled && PyErr_CheckSignals() != 0)
            __atomic_store_n(&query->is_cancelled, true, __ATOMIC_RELAXED);
    pthread_join(thread, NULL);
    query->is_busy = false;
    if (!PyErr_Occurred())
        return !errand.error || raise_error(errand.error);
    gtl_error_destroy(errand.error);
    return false;
}
