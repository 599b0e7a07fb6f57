/* A worker is a thread of ours in the user's process. It repeats one task and takes no signals. */
#pragma once

#include <pthread.h>

#include "base/system.h"

/* How long the program waits for a worker, so that a hung driver cannot hold it up for good. */
#define WORKER_PATIENCE (5 * NS_PER_S)

enum round { ROUND_FIRST, ROUND_TIMED, ROUND_ASKED, ROUND_LAST };

/* A zeroed worker is not running. */
struct worker {
    void (*task)(enum round round);
    int64_t interval;
    pthread_t thread;
    uint32_t rounds_asked; /* this and the next are futexes */
    uint32_t rounds_done;
    bool is_running;
    bool is_stopping;
};

bool worker_start(struct worker *worker, const char *name, void (*task)(enum round round),
                  int64_t interval);
/* Runs the task once more, and waits up to `patience` ns for it. A signal handler may call it. */
bool worker_do_round(struct worker *worker, int64_t patience);
/* The worker still counts as running if its last round does not end in time. */
void worker_stop(struct worker *worker);
/* Call this in a forked child, which has none of the threads. */
void workers_forget(void);
