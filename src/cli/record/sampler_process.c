/*
 * This file runs the launcher's sampler. A byte on its channel asks for a sample now, and closing
 * the channel asks for the last one.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "cli/record/launcher.h"
#include "record/clock.h"
#include "record/sampler/sampler.h"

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

struct side_process start_sampler(const struct capture *capture)
{
    struct side_process sampler = fork_side_process("gputally-sample");
    if (!sampler.pid) {
        sample_until_closed(capture, sampler.channel);
        _exit(0);
    }
    /* NVML may take a while to start, and the run's first moments should be covered. */
    if (sampler.pid > 0 && is_readable(sampler.channel, SIDE_PATIENCE_MS))
        (void)!read(sampler.channel, &(char){0}, 1);
    return sampler;
}

void wake_sampler(const struct side_process *sampler)
{
    if (sampler->pid > 0)
        send(sampler->channel, "", 1, MSG_NOSIGNAL);
}
