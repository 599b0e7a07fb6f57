#include "cli/actions.h"

#include <stdlib.h>
#include <unistd.h>

#include "record/launcher/launcher.h"

/* The trackers' own clients are in Python, so the command is part of the package. */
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

const struct action actions[] = {
    {"record", "run a program, and record its ranges, GPU work and resource use", record_command},
    {"publish", "attach results to a W&B or MLflow run", publish_command},
    {0},
};
