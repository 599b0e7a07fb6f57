/*
 * This folder is `gputally record`, which runs a command with the recorder injected.
 *
 * launch.c claims the folder, sets the variables that instruct the recorder, and supervises the
 * run. command.c starts the command and passes signals on, with the help of signal_probe.c.
 * sampler_process.c samples beside it; both helpers are forked by side_process.c. Afterwards
 * outcome.c marks the files with the exit status, capture_meta.c writes what ran, with secrets.c to
 * mask the command line, and closing_summary.c prints the result.
 */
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
int record_command(char **arguments);

/* A side process is a helper that the launcher forks, and talks to through a socket. */
struct side_process {
    pid_t pid; /* 0 in the child itself; -1 if there is none */
    int channel;
};

#define SIDE_PATIENCE_MS 5000

struct side_process fork_side_process(const char *name);
bool is_readable(int channel, int64_t milliseconds);
/* Closes the channel, and gives the process some time to end. */
void stop_side_process(const struct side_process *process);

/* The sampler is a process of its own, so that a crash in NVML cannot touch the command. */
struct side_process start_sampler(const struct capture *capture);
void wake_sampler(const struct side_process *sampler);

/* `command` is the end of this process's own arguments. */
struct side_process start_signal_probe(char *const *command);
bool went_to_group(const struct side_process *probe, int signal_number);

/* Signals are blocked from before the first fork until the launcher exits. */
struct signal_state {
    sigset_t mask;
    struct sigaction on_child;
};

void take_over_signals(struct signal_state *before);
/* Returns the pid, or -1 with errno. */
pid_t start_command(char *const *command, const struct signal_state *before);
/* Passes signals on until the command has ended, but leaves it to be reaped. */
void await_command(pid_t child, const struct side_process *probe);
void die_of(int signal_number);

/* Adds an argument with its secrets starred out. `previous` is the one before it, or "". */
void add_masked(struct text *out, const char *argument, const char *previous);
gtl_error *write_capture_meta(const struct capture *capture);
/* `wait_status` is the command's, as waitpid gives it. */
void record_outcome(const struct folder *folder, int wait_status);

void print_closing_summary(const struct capture *capture);
