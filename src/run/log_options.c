#include "run/log_options.h"

#include "read/log_options.h"

static bool was_set(const gtl_run *run, enum run_option option)
{
    for (size_t i = 0; i < run->settings.count; i++)
        if (run->settings.items[i].option &&
            same_string(run->settings.items[i].option, run_options[option].name))
            return true;
    return false;
}

struct survey {
    unsigned wanted; /* of enum log_option */
    unsigned taken;
    bool has_logs;
    bool has_traces;
};

/* A comparison's base shares the options, so a log on either side will do. */
static void survey_inputs(const gtl_run *run, struct survey *survey)
{
    for (size_t i = 0; i < run->plan.files.count; i++) {
        const struct input_file *file = &run->plan.files.items[i];
        if (!file->format)
            continue;
        survey->has_logs |= file->format->is_log;
        survey->has_traces |= !file->format->is_log;
        if (survey->wanted & ~survey->taken)
            survey->taken |= options_of_log(file, &run->read_options);
    }
    for (size_t i = 0; i < run->asked.count; i++)
        if (run->asked.items[i].base)
            survey_inputs(run->asked.items[i].base, survey);
}

static bool is_logged_gpu(const struct logs *logs, int64_t number)
{
    for (const struct log *log = logs->list.items; log < logs->list.items + logs->list.count; log++)
        for (size_t i = 0; i < log->profile.devices.count; i++)
            if (log->profile.devices.items[i].number == number)
                return true;
    return false;
}

static gtl_error *check_pairs(const struct logs *logs, const struct survey *survey)
{
    if (logs->pairs.count && !(survey->has_logs && survey->has_traces))
        return error_usage("--log-device has no effect: no input is a %s",
                           survey->has_logs ? "trace to lay a log over" : "log");
    for (size_t i = 0; logs->list.count && i < logs->pairs.count; i++) {
        const struct device_pair *pair = &logs->pairs.items[i];
        if (!is_logged_gpu(logs, pair->in_log))
            return error_usage("--log-device %lld=%lld has no effect: no log has a GPU %lld",
                               (long long)pair->in_trace, (long long)pair->in_log,
                               (long long)pair->in_log);
    }
    return NULL;
}

gtl_error *check_log_options(const gtl_run *run)
{
    static const struct {
        enum run_option option;
        enum log_option flag;
        const char *applies_to;
    } options[] = {
        {RUN_COLUMNS, LOG_COLUMNS, "a log without a header that has as many fields"},
        {RUN_GPUS, LOG_GPUS, "a log whose rows do not identify their GPU"},
        {RUN_LOG_TIMEZONE, LOG_TIMEZONE, "a log with dates in local time"},
    };
    struct survey survey = {0};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        survey.wanted |= was_set(run, options[i].option) ? options[i].flag : 0;
    survey_inputs(run, &survey);
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i].flag & survey.wanted & ~survey.taken)
            return error_usage("--%s has no effect: no input is %s",
                               run_options[options[i].option].name, options[i].applies_to);
    return check_pairs(&run->logs, &survey);
}

struct tally_shape traced_gpus_shape(void)
{
    static const int64_t shape[] = {FOLD_KEY};
    return SHAPE_OF(TALLY_GROUPS, shape);
}

static bool lays_pairs(const gtl_run *run)
{
    return run->logs.pairs.count && run->logs.list.count;
}

gtl_error *tally_traced_gpus(const gtl_run *run, const struct profile *profile, struct tally *gpus)
{
    for (size_t i = 0; lays_pairs(run) && i < profile->ops.count; i++) {
        int64_t number = device_number(profile, profile->ops.items[i].device);
        CHECK_ALLOC(tally_find(gpus, &(int64_t){number == UNKNOWN ? 0 : number}));
    }
    return NULL;
}

gtl_error *check_traced_gpus(const gtl_run *run, const struct tally *gpus)
{
    for (size_t i = 0; lays_pairs(run) && i < run->logs.pairs.count; i++) {
        const struct device_pair *pair = &run->logs.pairs.items[i];
        bool is_there = false;
        for (size_t row = 0; row < gpus->count; row++)
            is_there |= *(const int64_t *)tally_row(gpus, row) == pair->in_trace;
        if (!is_there)
            return error_usage(
                "--log-device %lld=%lld has no effect: no trace has work on a GPU %lld",
                (long long)pair->in_trace, (long long)pair->in_log, (long long)pair->in_trace);
    }
    return NULL;
}
