#include "base/number.h"
#include "base/pattern.h"
#include "cli/actions.h"
#include "cli/record/launcher.h"
#include "record/clock.h"

static const gtl_option record_options[] = {
    {"output", "DIR", "a new or empty folder (or -o; default: a new name)"},
    {"interval", "TIME", "between samples (default: 100ms)"},
    {"max-size", "SIZE", "of each process's file, as in 500MB (default: 4GB)"},
    {"no-cupti", NULL, "record no GPU work, and leave it to torch.profiler"},
    {"no-samples", NULL, "do not sample the host and its GPUs"},
    {"nsys", NULL, "run under Nsight Systems, and only sample"},
    {"quiet", NULL, "print only what was lost"},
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

void print_record_help(void)
{
    print_action_help(&record_action);
}

static gtl_error *set_value(struct launch_options *options, struct slice name, const char *value)
{
    if (!value || !*value)
        return error_usage("%.*s needs a value", SLICE_ARGS(name));
    if (slice_is(name, "--interval")) {
        options->interval_ms = parse_duration(slice_of(value)) / NS_PER_MS;
        if (options->interval_ms < 1 || options->interval_ms > 3600000)
            return error_usage("--interval takes a time from 1ms to 1h, not '%s'", value);
    } else if (slice_is(name, "--max-size")) {
        options->size_cap = parse_bytes(slice_of(value));
        if (options->size_cap < 100000)
            return error_usage("--max-size takes a size from 100kB on, not '%s'", value);
    } else {
        options->output = value;
    }
    return NULL;
}

static bool *find_flag(struct launch_options *options, const char *word)
{
    const struct {
        const char *name;
        bool *flag;
    } flags[] = {{"--no-cupti", &options->no_cupti}, {"--no-samples", &options->no_samples},
                 {"--nsys", &options->uses_nsys},    {"--quiet", &options->is_quiet},
                 {"--help", &options->wants_help},   {"-h", &options->wants_help}};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (same_string(word, flags[i].name))
            return flags[i].flag;
    return NULL;
}

gtl_error *parse_launch_options(struct launch_options *options, char **arguments)
{
    *options = (struct launch_options){
        .interval_ms = number_in_variable(INTERVAL_VARIABLE, 1, DEFAULT_INTERVAL_MS),
        .size_cap = number_in_variable(SIZE_VARIABLE, 1, DEFAULT_SIZE_CAP)};
    while (*arguments && **arguments == '-' && !options->wants_help) {
        const char *word = *arguments++;
        struct slice name = {word, word[1] == 'o' ? 2 : strcspn(word, "=")};
        const char *attached = *slice_end(name) ? slice_end(name) + (word[1] != 'o') : NULL;
        if (same_string(word, "--"))
            break;
        if (find_flag(options, word))
            *find_flag(options, word) = true;
        else if (any_pattern_matches("-o|--output|--interval|--max-size", name))
            TRY(set_value(options, name, attached || !*arguments ? attached : *arguments++));
        else
            return error_usage("record has no option %s; the command goes after --", word);
    }
    options->command = arguments;
    if (options->uses_nsys && options->no_cupti)
        return error_usage("choose one of --nsys and --no-cupti");
    return *arguments || options->wants_help ? NULL : error_usage("no command given to record");
}
