/* Small questions to Linux. The recorder shares this, so it needs only libc. */
#pragma once

#include <time.h>

#include "base/base.h"

#define NS_PER_MS ((int64_t)1000000)
#define NS_PER_S (1000 * NS_PER_MS)

/* UNKNOWN if there is no such clock. */
static inline int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? now.tv_sec * NS_PER_S + now.tv_nsec : UNKNOWN;
}

static inline int64_t monotonic_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

/* Up to `size` - 1 bytes and a NUL. Empty and false if the file cannot be read. */
bool read_small_file(const char *path, char *buffer, size_t size);
/* The number after `label` in a file's text, or UNKNOWN. */
int64_t number_after(const char *text, const char *label);
/* NULL if it is unset or empty. */
const char *variable(const char *name);
int64_t thread_id(void);

struct process_status {
    int64_t parent;
    int64_t start; /* in clock ticks since boot; with the pid, it tells processes apart */
    int64_t own_ticks;
    int64_t children_ticks; /* of those that it has waited for */
    int64_t threads;
    bool is_zombie; /* its main thread has ended */
    bool is_thread;
    bool has_not_execed; /* since it was forked */
};

bool read_process_status(int64_t pid, struct process_status *status);

/* For tables of functions from a library that is loaded at run time. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration */
#define FUNCTION_MEMBER(name) __typeof__(name) *name;
#define FIND_FUNCTION(library, pointer, name) \
    ((pointer) = (__typeof__(pointer))dlsym(library, name))
