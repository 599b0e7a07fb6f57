/* This file lists the options that each analysis takes: its own, and those that all share. */
#include "base/pattern.h"
#include "query/analysis.h"

static const gtl_option table_options[] = {
    TEXT_OPTION("sort", "COLUMN",
                "order rows by this column; add :asc or :desc to choose the direction"),
    TEXT_OPTION("top", "N", "only the first N rows; 0 for all (text shows 20 unless told)"),
    LIST_OPTION("show", "only these columns, in this order"),
};

const gtl_option run_options[RUN_OPTION_COUNT] = {
    [RUN_RULES] = REPEATABLE_OPTION("rules", "FILE",
                                    "your own categories, in lines of CATEGORY = PATTERN", PATH),
    [RUN_RULE] =
        REPEATABLE_OPTION("rule", "LINE", "one such line, as in 'halo (comm) = pack_*'", TEXT),
    [RUN_THREADS] =
        TEXT_OPTION("threads", "N", "use at most N threads (default: the CPUs allowed)"),
    [RUN_MAX_MEMORY] =
        TEXT_OPTION("max-memory", "SIZE", "stop before taking more (default: 90% of what is free)"),
    [RUN_COLUMNS] = {"columns", "LIST", "the fields of an nvidia-smi log that has no header",
                     .kind = GTL_OPTION_LIST},
    [RUN_GPUS] = TEXT_OPTION("gpus", "N", "the number of GPUs in a log that has no index column"),
    [RUN_LOG_TIMEZONE] =
        TEXT_OPTION("log-timezone", "ZONE",
                    "the time zone of logs: local (the default), UTC, +02:00 or Europe/Paris"),
    [RUN_LOG_DEVICE] =
        LIST_OPTION("log-device", "TRACE=LOG pairs: 0=3 makes GPU 0 of a trace GPU 3 of the log"),
};

const gtl_option *gtl_analysis_option(const gtl_analysis *about, enum gtl_option_group group,
                                      size_t index)
{
    const struct analysis *analysis = (const struct analysis *)about;
    if (group == GTL_OPTIONS_RUN)
        return index < RUN_OPTION_COUNT ? &run_options[index] : NULL;
    if (group == GTL_OPTIONS_SELECTION) {
        for (size_t i = 0; i < SELECTOR_COUNT; i++)
            if (analysis->selectors >> i & 1 && index-- == 0)
                return &selector_options[i];
        return NULL;
    }
    for (const gtl_option *own = analysis->options; own && own->name; own++)
        if (index-- == 0)
            return own;
    return index < COUNT_OF(table_options) && !gtl_analysis_makes_document(about)
               ? &table_options[index]
               : NULL;
}

const gtl_option *gtl_analysis_option_named(const gtl_analysis *analysis, const char *name,
                                            enum gtl_option_group *group)
{
    const gtl_option *option;
    for (*group = GTL_OPTIONS_QUERY; *group <= GTL_OPTIONS_RUN; ++*group)
        for (size_t i = 0; (option = gtl_analysis_option(analysis, *group, i)); i++)
            if (same_string(option->name, name))
                return option;
    return NULL;
}

bool gtl_analysis_makes_document(const gtl_analysis *about)
{
    return ((const struct analysis *)about)->output_formats;
}

const gtl_option *gtl_analysis_operand(const gtl_analysis *about)
{
    const struct analysis *analysis = (const struct analysis *)about;
    return analysis->operands ? analysis->options : NULL;
}

const char *gtl_analysis_usage(const gtl_analysis *about)
{
    const char *operands = ((const struct analysis *)about)->operands;
    return operands ? operands : "INPUT...";
}

gtl_error *unknown_option(const struct analysis *analysis, const char *name)
{
    if (!analysis)
        return error_usage("there is no option --%s", name);
    struct near_names near = {.wanted = name};
    const gtl_option *option;
    for (enum gtl_option_group group = 0; group <= GTL_OPTIONS_RUN; group++)
        for (size_t i = 0; (option = gtl_analysis_option(&analysis->about, group, i)); i++)
            near_names_offer(&near, option->name);
    return error_usage("%s has no option --%s; the nearest is --%s", analysis->about.name, name,
                       near.best[0].name);
}
