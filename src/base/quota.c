#include "base/quota.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"

int64_t cgroup_limit(const char *membership, const char *controller, const char *root,
                     const char *file)
{
    char groups[2 * PATH_MAX];
    char label[32];
    int64_t lowest = INT64_MAX;
    read_small_file(membership, groups, sizeof groups);
    snprintf(label, sizeof label, ":%s:/", controller);
    char *group = strstr(groups, label);
    if (!group)
        return lowest;
    group += strlen(label) - strlen("/");
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        char path[3 * PATH_MAX];
        char text[64];
        char *rest;
        *end = '\0';
        snprintf(path, sizeof path, "%s/%s%s/%s", root, controller, group, file);
        read_small_file(path, text, sizeof text);
        int64_t limit = strtoll(text, &rest, 10);
        if (limit > 0)
            lowest = min_i64(lowest, (limit - 1) / max_i64(strtoll(rest, NULL, 10), 1) + 1);
    }
    return lowest;
}

static int64_t lowest_limit(const char *controller, const char *file)
{
    return cgroup_limit("/proc/self/cgroup", controller, "/sys/fs/cgroup", file);
}

size_t usable_cpus(void)
{
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return (size_t)min_i64(max_i64(count, 1), lowest_limit("", "cpu.max"));
}

int64_t resident_memory(void)
{
    char text[128];
    read_small_file("/proc/self/statm", text, sizeof text);
    return max_i64(number_after(text, " "), 0) * sysconf(_SC_PAGESIZE);
}

int64_t usable_memory(void)
{
    char text[256];
    read_small_file("/proc/meminfo", text, sizeof text);
    int64_t kib = number_after(text, "MemAvailable:");
    int64_t available =
        kib > 0 ? kib * (int64_t)KIB : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t allowed =
        min_i64(lowest_limit("", "memory.max"), lowest_limit("memory", "memory.limit_in_bytes"));
    return min_i64(available, allowed - resident_memory());
}
