/* This file forks and stops the launcher's helper processes. */
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/record/launcher.h"

struct side_process fork_side_process(const char *name)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct side_process){-1, -1};
    pid_t pid = fork();
    close(ends[pid != 0]);
    if (!pid)
        prctl(PR_SET_NAME, name);
    return (struct side_process){pid, ends[pid == 0]};
}

bool is_readable(int channel, int64_t milliseconds)
{
    return poll(&(struct pollfd){channel, POLLIN, 0}, 1, (int)max_i64(milliseconds, 0)) > 0;
}

void stop_side_process(const struct side_process *process)
{
    if (process->pid <= 0)
        return;
    shutdown(process->channel, SHUT_WR);
    ssize_t got = 1;
    while (got > 0 && is_readable(process->channel, SIDE_PATIENCE_MS))
        got = read(process->channel, &(char){0}, 1);
    kill(process->pid, SIGKILL);
    waitpid(process->pid, NULL, got > 0 ? WNOHANG : 0);
    close(process->channel);
}
