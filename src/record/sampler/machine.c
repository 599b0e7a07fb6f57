#include "record/sampler/machine.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/system.h"

static int64_t memory_figure(const char *label)
{
    char text[256];
    read_small_file("/proc/meminfo", text, sizeof text);
    int64_t kibibytes = number_after(text, label);
    return kibibytes == UNKNOWN ? UNKNOWN : kibibytes * 1024;
}

struct machine_record describe_machine(void)
{
    struct machine_record machine = {.cpu_count = sysconf(_SC_NPROCESSORS_ONLN),
                                     .memory_bytes = memory_figure("MemTotal:")};
    struct utsname names = {0};
    char cpus[1024];
    uname(&names);
    snprintf(machine.architecture, sizeof machine.architecture, "%.31s", names.machine);
    read_small_file("/proc/cpuinfo", cpus, sizeof cpus);
    const char *line = strstr(cpus, "model name");
    const char *name = line ? strstr(line, ": ") : NULL;
    if (name)
        snprintf(machine.cpu_name, sizeof machine.cpu_name, "%.*s", (int)strcspn(name + 2, "\n"),
                 name + 2);
    return machine;
}

void sample_machine(struct host_sample *sample)
{
    enum { IDLE = 3, WAITING_FOR_DISKS, STATES = 8 };
    char text[256];
    struct statvfs disk;
    sample->busy_ticks = sample->all_ticks = UNKNOWN;
    if (read_small_file("/proc/stat", text, sizeof text) && strlen(text) > strlen("cpu")) {
        char *next = text + strlen("cpu");
        sample->busy_ticks = sample->all_ticks = 0;
        for (int state = 0; state < STATES; state++) {
            int64_t ticks = strtoll(next, &next, 10);
            sample->all_ticks += ticks;
            sample->busy_ticks += state == IDLE || state == WAITING_FOR_DISKS ? 0 : ticks;
        }
    }
    sample->available_bytes = memory_figure("MemAvailable:");
    sample->disk_used_bytes = statvfs(".", &disk) == 0
                                  ? (int64_t)((disk.f_blocks - disk.f_bfree) * disk.f_frsize)
                                  : UNKNOWN;
}
