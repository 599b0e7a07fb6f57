/* The command `publish` hands over to the Python package, as the trackers' clients need Python. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"

static int publish_command(int count, char **arguments)
{
    static const char script[] =
        "import sys\n"
        "sys.path[:] = filter(None, sys.path)\n" /* no module comes from the working folder */
        "import importlib.util\n"
        "if not importlib.util.find_spec('_gputally_command'):\n"
        "    sys.exit('gputally: publish needs the Python package; in the source folder, run: '\n"
        "             'pip install \".[wandb]\" or \".[mlflow]\"')\n"
        "__import__('_gputally_command').main()";
    const char *const front[] = {"python3", "-c", script, "publish"};
    char **command = calloc(COUNT_OF(front) + (size_t)count + 1, sizeof *command);
    if (command) {
        memcpy(command, front, sizeof front);
        memcpy(command + COUNT_OF(front), arguments, (size_t)count * sizeof *command);
        execvp(command[0], command);
    }
    perror("gputally: publish needs python3");
    free(command);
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
