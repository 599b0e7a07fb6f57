/* These functions query Linux. The recorder links them too, so they may use only libc. */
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

/* Reads up to `size` - 1 bytes and adds a NUL. False if the file is empty or unreadable. */
bool read_small_file(const char *path, char *buffer, size_t size);
/* The number after `label` in a file's text, or UNKNOWN. */
int64_t number_after(const char *text, const char *label);
/* The value of an environment variable, or NULL if it is unset or empty. */
const char *variable(const char *name);
int64_t thread_id(void);

struct process_status {
    int64_t parent;
    int64_t start; /* in clock ticks since boot; with the pid, it tells processes apart */
    int64_t own_ticks;
    int64_t children_ticks; /* CPU time of the children that it has waited for */
    int64_t threads;
    bool is_zombie; /* its main thread has ended */
    bool is_thread;
    bool has_not_execed; /* since it was forked */
};

bool read_process_status(int64_t pid, struct process_status *status);

/* These declare and fill tables of functions from a library that is loaded with dlopen. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration */
#define FUNCTION_MEMBER(name) __typeof__(name) *name;
#define FIND_FUNCTION(library, pointer, name) \
    ((pointer) = (__typeof__(pointer))dlsym(library, name))
