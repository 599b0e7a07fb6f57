#include "base/system.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

bool read_small_file(const char *path, char *buffer, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, buffer, size - 1);
    if (fd >= 0)
        close(fd);
    buffer[got > 0 ? got : 0] = '\0';
    return got > 0;
}

int64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoll(found + strlen(label), NULL, 10) : UNKNOWN;
}

const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

int64_t thread_id(void)
{
    return syscall(SYS_gettid);
}

bool read_process_status(int64_t pid, struct process_status *status)
{
    /* These are the field numbers of /proc/PID/stat in proc(5). */
    enum {
        PARENT = 4,
        FLAGS = 9,
        USER = 14,
        SYSTEM,
        CHILDREN_USER,
        CHILDREN_SYSTEM,
        THREADS = 20,
        START = 22,
        EXIT_SIGNAL = 38
    };
    enum { FORKED_WITHOUT_EXEC = 0x40 };
    char text[1024];
    char path[48];
    snprintf(path, sizeof path, "/proc/%lld/stat", (long long)pid);
    char *next = read_small_file(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    if (!next || strlen(next) < sizeof ") S")
        return false;
    bool is_zombie = next[2] == 'Z';
    next += strlen(") S");
    int64_t fields[EXIT_SIGNAL + 1];
    for (int i = PARENT; i <= EXIT_SIGNAL; i++)
        fields[i] = strtoll(next, &next, 10);
    *status = (struct process_status){fields[PARENT],
                                      fields[START],
                                      fields[USER] + fields[SYSTEM],
                                      fields[CHILDREN_USER] + fields[CHILDREN_SYSTEM],
                                      fields[THREADS],
                                      is_zombie,
                                      fields[EXIT_SIGNAL] < 0,
                                      fields[FLAGS] & FORKED_WITHOUT_EXEC};
    return true;
}
