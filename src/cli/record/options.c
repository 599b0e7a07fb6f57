/* This file describes the command `record`, and parses its options. */
#include "base/number.h"
#include "cli/commands.h"
#include "cli/record/launcher.h"
#include "record/clock.h"

static const gtl_option record_options[] = {
    PATH_OPTION("output", "DIR", "a new or empty folder (or -o; default: a new name)"),
    TEXT_OPTION("interval", "TIME", "the time between samples (default: 100ms)"),
    TEXT_OPTION("max-size", "SIZE",
                "the largest size of each process's file, as in 500MB (default: 4GB)"),
    FLAG_OPTION("no-cupti", "record no GPU work, and leave it to torch.profiler"),
    FLAG_OPTION("no-samples", "do not sample the host and its GPUs"),
    FLAG_OPTION("nsys", "run under Nsight Systems, and only sample"),
    FLAG_OPTION("quiet", "print only what was lost"),
    {0},
};

const struct action record_action = {
    .about = {"record", "run a program, and record its ranges, GPU work and resource use",
              "Runs a program and records its NVTX and gputally ranges, its GPU work, and samples "
              "of the host and its GPUs. Children and ranks are recorded too. The folder is an "
              "input to every other command. Signals and the exit status pass through.",
              "gputally record -o run1 -- python train.py\n"
              "gputally record -- torchrun --nproc-per-node 8 train.py\n"
              "srun gputally record -o run2 -- ./solver\n"},
    .operands = "-- COMMAND...",
    .options = record_options,
    .carry_out = record_command,
};

static gtl_error *set_option(struct launch_options *options, const char *name, const char *value)
{
    options->no_cupti |= same_string(name, "no-cupti");
    options->no_samples |= same_string(name, "no-samples");
    options->uses_nsys |= same_string(name, "nsys");
    options->is_quiet |= same_string(name, "quiet");
    if (same_string(name, "interval")) {
        options->interval_ms = parse_duration(slice_of(value)) / NS_PER_MS;
        if (options->interval_ms < 1 || options->interval_ms > 3600000)
            return error_usage("--interval takes a time from 1ms to 1h, not '%s'", value);
    } else if (same_string(name, "max-size")) {
        options->size_cap = parse_bytes(slice_of(value));
        if (options->size_cap < 100000)
            return error_usage("--max-size takes a size from 100kB on, not '%s'", value);
    } else if (same_string(name, "output")) {
        options->output = value;
    }
    return NULL;
}

gtl_error *parse_launch_options(struct launch_options *options, char **arguments)
{
    *options = (struct launch_options){
        .interval_ms = number_in_variable(INTERVAL_VARIABLE, 1, DEFAULT_INTERVAL_MS),
        .size_cap = number_in_variable(SIZE_VARIABLE, 1, DEFAULT_SIZE_CAP)};
    struct parser parser = {&(struct command){&record_action.about, &record_action},
                            .words = arguments};
    struct argument argument;
    do {
        TRY(next_argument(&parser, &argument));
        if (argument.kind == ARGUMENT_OPTION)
            TRY(set_option(options, argument.option->name, argument.value));
    } while (argument.kind == ARGUMENT_OPTION);
    if (argument.kind == ARGUMENT_UNKNOWN_OPTION)
        return error_usage("record has no option %s; the command goes after --", argument.word);
    options->wants_help = argument.kind == ARGUMENT_HELP;
    options->command = parser.words - (argument.kind == ARGUMENT_OPERAND);
    if (options->uses_nsys && options->no_cupti)
        return error_usage("choose one of --nsys and --no-cupti");
    return *options->command || options->wants_help ? NULL
                                                    : error_usage("no command given to record");
}
