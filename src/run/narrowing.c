#include "run/narrowing.h"

gtl_error *gtl_run_narrow(gtl_run *run)
{
    if (run->stage != RUN_OPEN)
        return error_usage("a run cannot change once it is prepared");
    /* A setting without an option marks the place. */
    CHECK_ALLOC(vec_push(&run->settings, (struct setting){0}));
    run->signature = hash_bytes(slice_of("narrow"), run->signature);
    run->selection.layer++;
    run->latest_rule_sources = 0;
    return NULL;
}

static bool is_among_latest(const gtl_run *run, const gtl_option *option)
{
    for (size_t i = run->settings.count; i-- && run->settings.items[i].option;)
        if (same_string(run->settings.items[i].option, option->name))
            return true;
    return false;
}

gtl_error *check_options_are_used(const gtl_run *run)
{
    if (!run->asked.count || !run->selection.layer)
        return NULL;
    const char *command = run->asked.items[0].query->analysis->about.name;
    bool uses_ranges = run->needs & (PART_RANGES | NEED_OWNERS | NEED_CODE) ||
                       run->selection.given & SELECTOR(RANGE);
    for (enum selector selector = SELECT_TAG; selector <= SELECT_SAME_THREAD; selector++)
        if (!uses_ranges && is_among_latest(run, &selector_options[selector]))
            return error_usage("--%s has no effect, as %s uses no ranges with these options; "
                               "--range would select by them",
                               selector_options[selector].name, command);
    bool uses_categories = false;
    bool folds_names = run->needs & (NEED_OWNERS | NEED_CODE);
    for (size_t i = 0; i < run->asked.count; i++) {
        const struct analysis *analysis = run->asked.items[i].query->analysis;
        uses_categories |= analysis->selectors & SELECTOR(CATEGORY);
        folds_names |= analysis->subject != SUBJECT_COPIES && analysis->subject != SUBJECT_CALLS;
    }
    if (!folds_names && is_among_latest(run, &selector_options[SELECT_FOLD]))
        return error_usage("--fold has no effect, as %s shows no kernels, ranges or operators with "
                           "these options",
                           command);
    if (!uses_categories && run->latest_rule_sources)
        return error_usage("--rule%s has no effect, as %s uses no categories",
                           run->rule_sources.items->is_file ? "s" : "", command);
    return NULL;
}
