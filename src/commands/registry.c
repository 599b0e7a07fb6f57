/* The analyses that users can ask for, and their options. */
#include "base/pattern.h"
#include "query/analysis.h"

static const struct analysis *const analyses[] = {
    &summary_analysis, &findings_analysis, &kernels_analysis, &copies_analysis,   &calls_analysis,
    &events_analysis,  &ranges_analysis,   &memory_analysis,  &gaps_analysis,     &ranks_analysis,
    &devices_analysis, &metrics_analysis,  &check_analysis,   &features_analysis, &diff_analysis,
    &report_analysis,  &export_analysis,   &sql_analysis,
};

static const gtl_option table_options[] = {
    {"sort", "COLUMN", "order rows by this column; add :asc or :desc to choose the direction"},
    {"top", "N", "only the first N rows; 0 for all (text shows 20 unless told)"},
    {"show", "LIST", "only these columns, in this order"},
};

const gtl_option run_options[RUN_OPTION_COUNT] = {
    [RUN_RULES] = {"rules", "FILE", "your own categories, in lines of CATEGORY = PATTERN"},
    [RUN_THREADS] = {"threads", "N", "use at most N threads (default: the CPUs allowed)"},
    [RUN_MAX_MEMORY] = {"max-memory", "SIZE",
                        "refuse what takes more to read (default: half of all)"},
    [RUN_COLUMNS] = {"columns", "LIST", "the fields of an nvidia-smi log that has no header"},
    [RUN_GPUS] = {"gpus", "N", "how many GPUs a log covers that does not tell them apart"},
    [RUN_LOG_TIMEZONE] = {"log-timezone", "ZONE",
                          "of the times in logs: local (the default), UTC, +02:00 or Europe/Paris"},
    [RUN_LOG_DEVICE] = {"log-device", "LIST",
                        "TRACE=LOG pairs: 0=3 makes GPU 0 of a trace GPU 3 of the log"},
};

const char *gtl_version(void)
{
    return GPUTALLY_VERSION;
}

const gtl_analysis *gtl_analysis_at(size_t index)
{
    return index < COUNT_OF(analyses) ? &analyses[index]->about : NULL;
}

const gtl_analysis *gtl_analysis_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        if (same_string(analyses[i]->about.name, name))
            return &analyses[i]->about;
    return NULL;
}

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

bool gtl_analysis_makes_document(const gtl_analysis *about)
{
    return about == &export_analysis.about || about == &report_analysis.about;
}

const gtl_option *gtl_analysis_operand(const gtl_analysis *about)
{
    return about == &sql_analysis.about || about == &diff_analysis.about
               ? ((const struct analysis *)about)->options
               : NULL;
}

gtl_error *check_option_value(const gtl_option *option, const char *value)
{
    if (option->value && (!value || !*value))
        return error_usage("--%s needs a value: --%s %s", option->name, option->name,
                           option->value);
    return !option->value && value ? error_usage("--%s takes no value", option->name) : NULL;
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
