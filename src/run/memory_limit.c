#include "run/memory_limit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "base/units.h"

#define LOOK_INTERVAL (10 * NS_PER_MS)

static int64_t resident_bytes(void)
{
    char text[128];
    read_small_file("/proc/self/statm", text, sizeof text);
    return max_i64(number_after(text, " "), 0) * sysconf(_SC_PAGESIZE);
}

/* A container or a batch job has a limit of its own, on its group or on one above that. */
static int64_t limit_of_groups(void)
{
    char groups[1024];
    int64_t least = INT64_MAX;
    read_small_file("/proc/self/cgroup", groups, sizeof groups);
    char *group = strstr(groups, "0::");
    if (!group)
        return least;
    group += strlen("0::");
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        char path[1100];
        char text[32];
        *end = '\0';
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/memory.max", group);
        read_small_file(path, text, sizeof text);
        least = is_digit(text[0]) ? min_i64(least, strtoll(text, NULL, 10)) : least;
    }
    return least;
}

void memory_limit_start(struct memory_limit *limit)
{
    limit->at_start = resident_bytes();
    if (limit->most)
        return;
    /* Half, since what was read is then sorted, linked and summed up without a look. */
    int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    limit->most = min_i64(machine, limit_of_groups()) / 2;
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
