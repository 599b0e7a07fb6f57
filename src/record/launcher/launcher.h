/* gputally record: running a command with the recorder injected, and sampling beside it. */
#pragma once

#include <signal.h>

#include "base/text.h"
#include "record/folder.h"
#include "record/job.h"

struct launch_options {
    const char *output; /* NULL for a new folder */
    int64_t interval_ms;
    int64_t size_cap;
    bool no_cupti;
    bool no_samples;
    bool uses_nsys;
    bool is_quiet;
    bool wants_help;
    char **command; /* ends in NULL */
};

gtl_error *parse_launch_options(struct launch_options *options, char **arguments);
void print_record_help(void);

struct capture {
    struct launch_options options;
    struct job job;
    struct folder folder;
    char shown_folder[PATH_MAX];
    int64_t started; /* in nanoseconds since 1970 */
    int64_t stopped; /* 0 while it runs */
    int exit_status; /* as a shell gives it */
};

/* Returns the exit status, unless the command died of a signal and takes this process with it. */
int record_command(int count, char **arguments);

/* Signals are blocked from before the first fork until the launcher exits. */
struct signal_state {
    sigset_t mask;
    struct sigaction on_child;
};

void take_over_signals(struct signal_state *before);
/* The pid, or -1 with errno. */
pid_t start_command(char *const *command, const struct signal_state *before);
/* Passes signals on until it has ended, but leaves it to be reaped. */
void await_command(pid_t child);
void die_of(int signal_number);

struct sampler_process {
    pid_t pid; /* 0 if there is none */
    int channel;
};

/* It is a process of its own, so that a fault in NVML cannot touch the command or its status. */
struct sampler_process start_sampler(const struct capture *capture);
void wake_sampler(const struct sampler_process *sampler);
void stop_sampler(const struct sampler_process *sampler);

/* Adds an argument with its secrets starred out. `*is_secret` carries over to the next argument. */
void add_masked(struct text *out, const char *argument, bool *is_secret);
gtl_error *write_capture_meta(const struct capture *capture);

void print_closing_summary(const struct capture *capture);
