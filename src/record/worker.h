/* A thread of ours in the user's process, which does one task at intervals and takes no signals. */
#pragma once

#include <pthread.h>

#include "base/base.h"

enum round { ROUND_FIRST, ROUND_TIMED, ROUND_ASKED, ROUND_LAST };

/* A zeroed worker is not running. */
struct worker {
    void (*task)(enum round round);
    int64_t interval;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t rounds_asked;
    uint64_t rounds_done;
    bool is_running;
    bool is_stopping;
};

bool worker_start(struct worker *worker, const char *name, void (*task)(enum round round),
                  int64_t interval);
/* These two give up after some seconds, so that a hung driver cannot hold up the program. */
void worker_do_round(struct worker *worker);
void worker_stop(struct worker *worker);
/* In a forked child. */
void workers_forget(void);
