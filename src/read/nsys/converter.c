#include "read/nsys/converter.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/programs.h"
#include "base/source.h"
#include "base/system.h"

#define EXPORT_NAME "export.sqlite"
#define LOG_NAME "log"
#define NSYS_VARIABLE "GPUTALLY_NSYS"

const char *find_nsys(struct arena *arena)
{
    return find_program(arena, variable(NSYS_VARIABLE) ? variable(NSYS_VARIABLE) : "nsys");
}

/*
 * nsys runs scripts that it finds in its working folder, so it gets one of its own. A shell enters
 * that folder, because posix_spawn can do so only from glibc 2.29 on.
 */
static gtl_error *export_in(const char *folder, const char *nsys, const char *report,
                            bool *succeeded)
{
    static const char script[] =
        "CDPATH= cd -- \"$1\" && exec \"$2\" export --type sqlite -o " EXPORT_NAME
        " \"$3\" </dev/null >" LOG_NAME " 2>&1";
    const char *const arguments[] = {"/bin/sh", "-c", script, "sh", folder, nsys, report, NULL};
    pid_t child = 0;
    int fault = posix_spawn(&child, arguments[0], NULL, NULL, (char *const *)arguments, environ);
    errno = fault;
    if (fault)
        return error_errno("cannot run %s", arguments[0]);
    int status;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return error_errno("cannot wait for nsys");
    *succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
    return NULL;
}

/* Makes an error from the first lines that nsys printed, without its progress bars. */
static gtl_error *failure_from_log(const char *log)
{
    struct text printed = {0};
    struct text reason = {0};
    gtl_error_destroy(read_file_start(log, 64 * KIB, &printed));
    text_unify_line_ends(&printed);
    struct slice line;
    for (struct slice rest = text_slice(&printed);
         reason.length < 300 && slice_split(&rest, '\n', &line);) {
        line = slice_trim(line);
        if (line.length && line.start[0] != '[' && !slice_starts_with(line, "Processing"))
            text_printf(&reason, " %.*s", (int)min_size(line.length, 300), line.start);
    }
    gtl_error *error = error_failed("nsys could not export it either. It said:%s",
                                    reason.length ? reason.bytes : " nothing");
    text_free(&printed);
    text_free(&reason);
    return error;
}

static gtl_error *missing_nsys(const char *report)
{
    if (variable(NSYS_VARIABLE))
        return error_failed("GPUTALLY_NSYS is set to '%s', which is not a program",
                            variable(NSYS_VARIABLE));
    struct text word = {0};
    add_shell_word(&word, slice_of(base_name(report)));
    gtl_error *error = error_failed(
        "nsys might, but it is not on the PATH. Install Nsight Systems "
        "(https://developer.nvidia.com/nsight-systems; no GPU is needed) or set GPUTALLY_NSYS to "
        "it; or, where nsys is, run `nsys export --type sqlite%s` and give gputally the .sqlite",
        text_string(&word));
    text_free(&word);
    return error;
}

gtl_error *export_report(struct arena *arena, const char *report, const char **work_folder,
                         const char **exported)
{
    const char *nsys = find_nsys(arena);
    if (!nsys)
        return missing_nsys(report);
    /* An export holds environments, so its folder is private. */
    TRY(make_private_folder(arena, work_folder));
    const char *folder = *work_folder;
    /* A link gives nsys the extension that it requires, and keeps it from writing by the report. */
    const char *name =
        slice_ends_with(slice_of(report), ".qdrep") ? "report.qdrep" : "report.nsys-rep";
    const char *link = arena_printf(arena, "%s/%s", folder, name);
    const char *log = arena_printf(arena, "%s/" LOG_NAME, folder);
    const char *target = make_absolute(arena, report);
    *exported = arena_printf(arena, "%s/" EXPORT_NAME, folder);
    CHECK_ALLOC(link && log && target && *exported);
    if (symlink(target, link) != 0)
        return error_errno("cannot make a link in %s", folder);

    bool succeeded = false;
    TRY(export_in(folder, nsys, name, &succeeded));
    return succeeded && access(*exported, R_OK) == 0 ? NULL : failure_from_log(log);
}
