/* This file chooses the trials for one profile. */
#include "base/sort.h"
#include "commands/whatif/whatif.h"

/* With several files, a category is tried from 1/50 of a file's compute: others may have more. */
#define SMALLEST_CATEGORY 50
#define MOST_CATEGORIES 6

static struct change_set usual_change(enum trial trial)
{
    struct change_set set = no_change();
    set.of_class[PATH_DATA_LOADING] = trial != NO_DATA_LOADING;
    set.launch_overhead = trial != NO_LAUNCH_OVERHEAD && trial != NO_OVERHEAD_OR_GAPS;
    set.of_class[PATH_GPU_GAP] = trial != NO_OVERHEAD_OR_GAPS;
    set.of_class[PATH_COMM] = trial != FREE_COMM;
    set.of_class[PATH_COPY] = trial != FREE_COPIES;
    return set;
}

/* Gives each of the largest categories of compute a trial. */
static gtl_error *halve_categories(struct trials *trials, int64_t smallest)
{
    struct view *view = trials->graph->view;
    struct category_row *all =
        arena_array(&view->arena, struct category_row, view->labels.distinct.count);
    int64_t *of_name = arena_array(&view->arena, int64_t, pool_id_limit(&view->profile->strings));
    int64_t total = 0;
    size_t count = 0;
    CHECK_ALLOC(all && of_name);
    for (size_t i = 0; i < view->profile->ops.count; i++) {
        const struct label *label = op_label(view, i);
        int64_t time = label->op_class == CLASS_COMPUTE ? op_time(view->profile, i) : 0;
        if (time && !of_name[label->category])
            all[count++].name = label->category;
        of_name[label->category] += time;
        total += time;
    }
    for (size_t i = 0; i < count; i++)
        all[i].time = of_name[all[i].name];
    CHECK_ALLOC(sort_by_member(all, count, time));
    for (size_t i = 0; i < MOST_CATEGORIES && count-- && all[count].time >= total / smallest; i++) {
        string_id name = (string_id)all[count].name;
        struct change_set set = no_change();
        struct target half = {TARGET_CATEGORY, profile_string(view->profile, name), 0.5};
        set.targets = &half;
        set.target_count = 1;
        CHECK_ALLOC(tally_fold(&trials->tallies[CATEGORIES], &all[count]));
        TRY(run_trial(trials, HALF_CATEGORY, name, &set, &(bool){false}));
    }
    return NULL;
}

static gtl_error *try_usual(const gtl_query *query, struct trials *trials)
{
    for (enum trial trial = NO_DATA_LOADING; trial < HALF_CATEGORY; trial++) {
        struct change_set set = usual_change(trial);
        if (trial != NO_DATA_LOADING ||
            trials->graph->lanes.loading.first[trials->graph->view->profile->threads.count])
            TRY(run_trial(trials, trial, 0, &set, NULL));
    }
    return halve_categories(trials,
                            query->facts->unit_count > 1 ? SMALLEST_CATEGORY : LARGE_CATEGORY);
}

static gtl_error *try_asked(const struct changes *changes, struct trials *trials)
{
    bool *is_found = arena_array(&trials->graph->view->arena, bool, changes->set.target_count);
    CHECK_ALLOC(is_found);
    TRY(run_trial(trials, AS_ASKED, 0, &changes->set, is_found));
    for (int64_t i = 0; i < (int64_t)changes->set.target_count; i++)
        CHECK_ALLOC(!is_found[i] || tally_find(&trials->tallies[FOUND], &i));
    return NULL;
}

gtl_error *reduce_trials(const gtl_query *query, struct view *view, struct tally *tallies)
{
    struct trials trials;
    gtl_error *error = start_trials(query, view, tallies, &trials);
    if (!error)
        error = query_option(query, "change") ? try_asked(query->state, &trials)
                                              : try_usual(query, &trials);
    outline_free(&trials.outline);
    return error;
}
