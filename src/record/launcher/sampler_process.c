/* The launcher's sampler. A byte on the channel asks for a sample now, and its closing for the
 * last. */
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/clock.h"
#include "record/launcher/launcher.h"
#include "record/sampler/sampler.h"

#define PATIENCE_MS 5000

static bool is_readable(int channel, int64_t milliseconds)
{
    return poll(&(struct pollfd){channel, POLLIN, 0}, 1, (int)max_i64(milliseconds, 0)) > 0;
}

static void sample_until_closed(const struct capture *capture, int channel)
{
    int64_t interval = capture->options.interval_ms * NS_PER_MS;
    struct sampler *sampler =
        sampler_create(&capture->folder, interval, !capture->options.uses_nsys);
    if (!sampler)
        return;
    sampler_tick(sampler, true);
    send(channel, "", 1, MSG_NOSIGNAL);
    for (int64_t due = monotonic_now() + interval;;) {
        bool is_asked = is_readable(channel, (due - monotonic_now() + NS_PER_MS - 1) / NS_PER_MS);
        bool is_last = is_asked && read(channel, &(char){0}, 1) <= 0;
        sampler_tick(sampler, is_last);
        if (is_last)
            break;
        if (!is_asked)
            due = max_i64(due + interval, monotonic_now() + interval / 2);
    }
    sampler_destroy(sampler);
}

struct sampler_process start_sampler(const struct capture *capture)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct sampler_process){0};
    pid_t pid = fork();
    if (!pid) {
        close(ends[0]);
        prctl(PR_SET_NAME, "gputally-sample");
        sample_until_closed(capture, ends[1]);
        _exit(0);
    }
    close(ends[1]);
    /* NVML may take a while to start, and the run's first moments should be covered. */
    if (is_readable(ends[0], PATIENCE_MS))
        (void)!read(ends[0], &(char){0}, 1);
    return (struct sampler_process){pid < 0 ? 0 : pid, ends[0]};
}

void wake_sampler(const struct sampler_process *sampler)
{
    if (sampler->pid)
        send(sampler->channel, "", 1, MSG_NOSIGNAL);
}

void stop_sampler(const struct sampler_process *sampler)
{
    if (!sampler->pid)
        return;
    shutdown(sampler->channel, SHUT_WR);
    ssize_t got = 1;
    while (got > 0 && is_readable(sampler->channel, PATIENCE_MS))
        got = read(sampler->channel, &(char){0}, 1);
    kill(sampler->pid, SIGKILL);
    waitpid(sampler->pid, NULL, got > 0 ? WNOHANG : 0);
    close(sampler->channel);
}
