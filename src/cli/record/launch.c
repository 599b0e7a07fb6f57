/* This file sets up a recording and supervises the command, from start to end. */
#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/programs.h"
#include "base/system.h"
#include "cli/cli.h"
#include "cli/record/launcher.h"
#include "read/nsys/converter.h"
#include "record/clock.h"
#include "record/warn.h"

static void warn_of(gtl_error *error)
{
    if (error)
        warn("%s", gtl_error_message(error));
    gtl_error_destroy(error);
}

/* The ranks of a job must all choose the same name, so theirs comes from the job's key. */
static int claim_new_folder(struct capture *capture)
{
    char stem[48];
    struct tm civil;
    strftime(stem, sizeof stem, "gputally-%Y%m%d-%H%M%S",
             localtime_r(&(time_t){time(NULL)}, &civil));
    if (capture->job.rank != UNKNOWN)
        snprintf(stem, sizeof stem, "gputally-job-%08x", (uint32_t)capture->job.key);
    int fault = EEXIST;
    for (unsigned number = 1; fault == EEXIST && number < 10000; number++) {
        snprintf(capture->shown_folder, sizeof capture->shown_folder, number > 1 ? "%s-%u" : "%s",
                 stem, number);
        fault = folder_claim(&capture->folder, capture->shown_folder);
    }
    return fault;
}

static int claim_folder(struct capture *capture)
{
    if (!capture->options.output)
        return claim_new_folder(capture);
    snprintf(capture->shown_folder, sizeof capture->shown_folder, "%s", capture->options.output);
    return folder_claim(&capture->folder, capture->options.output);
}

/*
 * The library lies beside the program in a build folder, and else where LIBRARIES_FROM_PROGRAMS
 * says. For a wheel that is a pattern, because the package's folder names the version of Python.
 */
static void find_library_files(struct arena *arena, glob_t *files)
{
    struct text pattern = {0};
    const char *folder = beside_own_program(arena, "");
    for (const char *c = folder ? folder : "/"; *c; c++)
        text_printf(&pattern, "%s%c", strchr("*?[]{},\\", *c) ? "\\" : "", *c);
    text_add(&pattern, "{," LIBRARIES_FROM_PROGRAMS "/}" RECORD_LIBRARY);
    glob(text_string(&pattern), GLOB_BRACE | GLOB_NOCHECK, NULL, files);
    text_free(&pattern);
}

/* NVTX and the driver say nothing of a library that they cannot load, so it is tried here. */
static const char *find_library(struct arena *arena, bool *takes_nvtx)
{
    glob_t files = {0};
    const char *found = NULL;
    find_library_files(arena, &files);
    for (size_t i = 0; !found && i < files.gl_pathc; i++) {
        void *library = dlopen(files.gl_pathv[i], RTLD_NOW | RTLD_LOCAL);
        found = library ? arena_copy(arena, slice_of(files.gl_pathv[i])) : NULL;
        *takes_nvtx = library && dlsym(library, "InitializeInjectionNvtx2");
    }
    globfree(&files);
    return found;
}

static void inject(const char *name, const char *library, const char *what)
{
    if (is_injected_by_other(name))
        warn("%s not recorded: %s is set, and is left to that tool", what, name);
    else
        setenv(name, library, true);
}

static void instruct_processes(const struct capture *capture, struct arena *arena)
{
    const struct launch_options *options = &capture->options;
    bool takes_nvtx = false;
    unsetenv(OUTPUT_VARIABLE); /* or loading the library would record this process */
    const char *library = find_library(arena, &takes_nvtx);
    const char *const settings[][2] = {
        {OUTPUT_VARIABLE, capture->folder.path},
        {RUN_VARIABLE, arena_printf(arena, "%llx", (unsigned long long)capture->folder.run)},
        {LAUNCHER_VARIABLE,
         arena_printf(arena, "%llx %d", (unsigned long long)capture->folder.host, getpid())},
        {SAMPLED_HOST_VARIABLE,
         options->no_samples
             ? ANY_HOST
             : arena_printf(arena, "%llx", (unsigned long long)capture->folder.host)},
        {SIZE_VARIABLE, arena_printf(arena, "%lld", (long long)options->size_cap)},
        {INTERVAL_VARIABLE, arena_printf(arena, "%lld", (long long)options->interval_ms)},
        {NO_CUPTI_VARIABLE, options->no_cupti ? "1" : NULL},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (settings[i][1])
            setenv(settings[i][0], settings[i][1], true);
    if (!library) {
        warn("NVTX ranges and GPU work are not recorded: %s", dlerror());
        return;
    }
    if (takes_nvtx)
        inject(NVTX_VARIABLE, library, "NVTX ranges are");
    else
        warn("NVTX ranges are not recorded: gputally was built without NVTX's headers");
    if (!variable(NO_CUPTI_VARIABLE))
        inject(CUDA_VARIABLE, library, "GPU work is");
}

static char **command_under_nsys(const struct capture *capture, struct arena *arena)
{
    struct text report = {0};
    for (const char *c = capture->folder.path; *c; c++)
        text_repeat(&report, (char[]){*c, '\0'}, *c == '%' ? 2 : 1);
    text_add(&report, "/nsys");
    if (capture->job.rank != UNKNOWN)
        text_printf(&report, "-rank%lld", (long long)capture->job.rank);
    const char *const front[] = {find_nsys(arena),
                                 "profile",
                                 "--trace=cuda,nvtx",
                                 arena_printf(arena, "--output=%s", text_string(&report)),
                                 "--",
                                 "/bin/sh",
                                 "-c",
                                 "exec \"$@\" >&9 9>&-",
                                 "sh"};
    text_free(&report);
    size_t count = 0;
    while (capture->options.command[count])
        count++;
    char **command = arena_array(arena, char *, COUNT_OF(front) + count + 1);
    if (!command)
        return capture->options.command;
    memcpy(command, front, sizeof front);
    memcpy(command + COUNT_OF(front), capture->options.command, count * sizeof *command);
    /* nsys prints its progress on standard output, so the command gets that as descriptor 9. */
    dup2(STDOUT_FILENO, 9);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    unsetenv(OUTPUT_VARIABLE); /* gputally's own ranges reach nsys through NVTX */
    return command;
}

/* Returns the status from waitpid. */
static int supervise(struct capture *capture, char **command)
{
    struct signal_state before;
    int status = W_EXITCODE(126, 0);
    take_over_signals(&before);
    struct side_process sampler =
        capture->options.no_samples ? (struct side_process){-1, -1} : start_sampler(capture);
    struct side_process probe = start_signal_probe(capture->options.command);
    capture->started = read_clock(CLOCK_REALTIME);
    pid_t child = start_command(command, &before);
    if (child > 0) {
        folder_post_root(&capture->folder, child);
        wake_sampler(&sampler);
        gtl_error_destroy(write_capture_meta(capture));
        await_command(child, &probe);
    } else {
        warn_of(error_errno("cannot start %s", command[0]));
    }
    capture->stopped = read_clock(CLOCK_REALTIME);
    /* Until the command is reaped, the last sample can still see its CPU time. */
    stop_side_process(&probe);
    stop_side_process(&sampler);
    if (child > 0)
        waitpid(child, &status, 0);
    capture->exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    record_outcome(&capture->folder, status);
    warn_of(write_capture_meta(capture));
    print_closing_summary(capture);
    return status;
}

static int run(struct capture *capture, struct arena *arena)
{
    char **command = capture->options.command;
    /* A mistyped command should not use up the folder. */
    if (!find_program(arena, command[0]) && access(command[0], X_OK) != 0) {
        bool exists = strchr(command[0], '/') && access(command[0], F_OK) == 0;
        warn("cannot run %s: %s", command[0], exists ? "it is not a program" : "not found");
        return exists ? 126 : 127;
    }
    if (capture->options.uses_nsys && !find_nsys(arena)) {
        warn("--nsys needs nsys on the PATH, or named by GPUTALLY_NSYS");
        return 1;
    }
    int fault = claim_folder(capture);
    if (fault == EEXIST) {
        warn("cannot record to %s: %s. Choose a new folder", capture->shown_folder,
             folder_fault(fault));
        return 1;
    }
    if (fault) {
        warn("nothing is recorded: cannot use %s: %s", capture->shown_folder, folder_fault(fault));
        execvp(command[0], command);
        warn_of(error_errno("cannot run %s", command[0]));
        return 126;
    }
    if (capture->options.uses_nsys)
        command = command_under_nsys(capture, arena);
    else
        instruct_processes(capture, arena);
    int status = supervise(capture, command);
    if (WIFSIGNALED(status))
        die_of(WTERMSIG(status));
    return capture->exit_status;
}

int record_command(char **arguments)
{
    struct capture capture = {.job = this_job()};
    struct arena arena = {0};

    gtl_error *error = parse_launch_options(&capture.options, arguments);
    if (error)
        return report_error(error, "record");
    if (capture.options.wants_help) {
        print_action_help(&record_action);
        return EXIT_DONE;
    }
    int status = run(&capture, &arena);
    arena_free(&arena);
    return status;
}
