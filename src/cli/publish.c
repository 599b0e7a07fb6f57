/* The command `publish` hands over to the Python package, as the trackers' clients need Python. */
#include <stdlib.h>
#include <unistd.h>

#include "base/programs.h"
#include "cli/commands.h"
#include "record/job.h"

/* Returns only on failure. */
static void run_with_arguments(struct arena *arena, const char *const *front, size_t front_count,
                               char **arguments, size_t count)
{
    char **command = arena_array(arena, char *, front_count + count + 1);
    if (!command)
        return;
    memcpy(command, front, front_count * sizeof *command);
    memcpy(command + front_count, arguments, count * sizeof *command);
    execvp(command[0], command);
}

static int publish_command(int count, char **arguments)
{
    static const char script[] =
        "import sys\n"
        "sys.path[:] = filter(None, sys.path)\n" /* no module comes from the working folder */
        "import importlib.util\n"
        "if not importlib.util.find_spec('gputally'):\n"
        "    sys.exit('gputally: publish needs the Python package; install its wheel with '\n"
        "             'the extra [wandb] or [mlflow]')\n"
        "from gputally._publish.command import main\n"
        "sys.exit(main())";
    static const char *const python[] = {"python3", "-c", script};
    struct arena arena = {0};
    unsetenv(OUTPUT_VARIABLE); /* or importing the package would start a recording */
    /* A wheel's installer puts this script beside us, and points it at the package's own Python. */
    const char *own_script = beside_own_program(&arena, "gputally-publish");
    if (own_script && access(own_script, F_OK) == 0)
        run_with_arguments(&arena, &own_script, 1, arguments, (size_t)count);
    else
        run_with_arguments(&arena, python, COUNT_OF(python), arguments, (size_t)count);
    perror("gputally: publish needs python3");
    arena_free(&arena);
    return EXIT_FAILURE;
}

/* These serve only the man page and completions. A test compares them with Python's parser. */
static const gtl_option options[] = {
    PATH_OPTION("run-dir", "BENCH",
                "take wandb_run_url from BENCH/meta.json, and add the results to that file"),
    TEXT_OPTION("wandb", "URL", "the W&B run"),
    TEXT_OPTION("mlflow", "RUN_ID", "the MLflow run"),
    TEXT_OPTION("artifact-name", "NAME", "instead of profiling-RUNID"),
    FLAG_OPTION("raw", "also send other profilers' files, the command line and the host's name"),
    FLAG_OPTION("dry-run", "show all that would be sent, and change nothing"),
    CHOICE_OPTION("mode", "{online,offline,disabled}",
                  "offline and disabled only write meta.json (default: WANDB_MODE, or online)",
                  "online, offline, disabled"),
    TEXT_OPTION("deadline", "SECONDS", "for the upload (default: 600)"),
    {0},
};

const struct action publish_action = {
    .about = {"publish", "attach results to a W&B or MLflow run",
              "Attaches a folder's figures, tables, report, logs and recordings to an existing W&B "
              "or MLflow run. The server and key are those of the tracker's client.",
              "gputally publish run1 --wandb https://wandb.ai/team/project/runs/abc123\n"
              "gputally publish bench/profiling --run-dir bench\n"
              "gputally publish run1 --mlflow 0123abcd --dry-run\n"},
    .operands = "DIR",
    .options = options,
    .run_options = "rules|columns|gpus|log-timezone|log-device",
    .carry_out = publish_command,
};
