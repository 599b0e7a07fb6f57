/* This file stops a run that uses too much memory, before Linux kills the process. */
#include "run/run.h"

#include <unistd.h>

#include "base/quota.h"
#include "base/system.h"
#include "base/units.h"

#define LOOK_INTERVAL (10 * NS_PER_MS)

static int64_t resident_bytes(void)
{
    char text[128];
    read_small_file("/proc/self/statm", text, sizeof text);
    return max_i64(number_after(text, " "), 0) * sysconf(_SC_PAGESIZE);
}

void memory_limit_start(struct memory_limit *limit)
{
    limit->at_start = resident_bytes();
    /* The default is half, because sorting and analysis take as much again, unchecked. */
    if (!limit->most)
        limit->most = usable_memory() / 2;
}

gtl_error *memory_limit_check(struct memory_limit *limit)
{
    int64_t now = read_clock(CLOCK_MONOTONIC_COARSE);
    if (now < __atomic_load_n(&limit->next_look, __ATOMIC_RELAXED))
        return NULL;
    __atomic_store_n(&limit->next_look, now + LOOK_INTERVAL, __ATOMIC_RELAXED);
    if (resident_bytes() - limit->at_start <= limit->most)
        return NULL;
    return error_new(GTL_ERROR_NO_MEMORY,
                     "it passes the limit of %s of memory; --max-memory sets another, and "
                     "--threads 1 reads one file at a time",
                     readable_bytes((double)limit->most).text);
}
