/*
 * This file parses the command line of `publish`, and then hands over to the Python package,
 * because the trackers' clients need Python.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/programs.h"
#include "base/vec.h"
#include "cli/cli.h"
#include "record/job.h"

typedef VEC(const char *) word_list;

/* Adds the program and arguments that call gputally._publish.command.main. */
static gtl_error *add_python(word_list *words, struct arena *arena)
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
    /* A wheel's installer puts this script beside us, and points it at the package's own Python. */
    const char *own_script = beside_own_program(arena, "gputally-publish");
    CHECK_ALLOC(own_script && access(own_script, F_OK) == 0
                    ? vec_push(words, own_script)
                    : vec_push(words, "python3") && vec_push(words, "-c") &&
                          vec_push(words, script));
    return NULL;
}

/* Adds `NAME=VALUE`, or `NAME` for a flag. A second run or name must not replace the first. */
static gtl_error *add_option(word_list *words, const struct argument *argument, struct arena *arena)
{
    const gtl_option *option = argument->option;
    const char *word = argument->value ? arena_printf(arena, "%s=%s", option->name, argument->value)
                                       : option->name;
    CHECK_ALLOC(word);
    for (size_t i = 0; argument->value && !option->is_repeatable && i < words->count; i++)
        if (strncmp(words->items[i], word, strlen(option->name) + 1) == 0 &&
            !same_string(words->items[i], word))
            return error_usage("--%s takes one value", option->name);
    CHECK_ALLOC(vec_push(words, word));
    return NULL;
}

/* Python gets the options, and then the folder. This returns only after help or a failure. */
static gtl_error *publish(char **arguments, word_list *words, struct arena *arena)
{
    struct parser parser = {&(struct command){&publish_action.about, &publish_action},
                            .words = arguments};
    struct argument argument;
    const char *folder = NULL;
    TRY(add_python(words, arena));
    do {
        TRY(next_argument(&parser, &argument));
        if (argument.kind == ARGUMENT_HELP) {
            print_action_help(&publish_action);
            return NULL;
        }
        if (argument.kind == ARGUMENT_UNKNOWN_OPTION)
            return error_usage("publish has no option %s", argument.word);
        if (argument.kind == (folder ? ARGUMENT_OPERAND : ARGUMENT_END))
            return error_usage("publish takes one folder");
        if (argument.kind == ARGUMENT_OPERAND)
            folder = argument.word;
        if (argument.kind == ARGUMENT_OPTION)
            TRY(add_option(words, &argument, arena));
    } while (argument.kind != ARGUMENT_END);
    CHECK_ALLOC(vec_push(words, folder) && vec_push(words, NULL));
    unsetenv(OUTPUT_VARIABLE); /* or importing the package would start a recording */
    execvp(words->items[0], (char **)words->items);
    return error_errno("publish needs python3");
}

static int publish_command(char **arguments)
{
    struct arena arena = {0};
    word_list words = {0};
    gtl_error *error = publish(arguments, &words, &arena);
    vec_free(&words);
    arena_free(&arena);
    return error ? report_error(error, "publish") : EXIT_DONE;
}

static const gtl_option options[] = {
    PATH_OPTION("run-dir", "BENCH",
                "take wandb_run_url from BENCH/meta.json, and add the results to that file"),
    TEXT_OPTION("wandb", "URL", "the W&B run"),
    TEXT_OPTION("mlflow", "RUN_ID", "the MLflow run"),
    TEXT_OPTION("artifact-name", "NAME", "instead of profiling-RUNID"),
    FLAG_OPTION("raw", "also send other profilers' files, the command line and the host's name"),
    FLAG_OPTION("dry-run", "show all that would be sent, and change nothing"),
    CHOICE_OPTION("mode", "MODE",
                  "online; or offline or disabled, which only write meta.json (default: "
                  "WANDB_MODE, or online)",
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
    .run_options = "rules|rule|columns|gpus|log-timezone|log-device",
    .carry_out = publish_command,
};
