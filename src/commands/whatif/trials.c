/* This file replays one profile for each trial, and keeps the outlines. */
#include "base/sort.h"
#include "commands/whatif/whatif.h"

/* A category that is large over all files may be as small as this part of one file's compute. */
#define SMALLEST_CATEGORY 50

static struct change_set usual_change(enum trial trial)
{
    struct change_set set = no_change();
    set.of_class[PATH_DATA_LOADING] = trial != NO_DATA_LOADING;
    set.launch_overhead = trial != NO_LAUNCH_OVERHEAD && trial != NOR_GAPS;
    set.of_class[PATH_GPU_GAP] = trial != NOR_GAPS;
    set.of_class[PATH_COMM] = trial != FREE_COMM;
    set.of_class[PATH_COPY] = trial != FREE_COPIES;
    return set;
}

/* Lists the largest categories of compute, and gives each a trial. */
static gtl_error *choose_categories(struct view *view, int64_t smallest, struct tally *chosen)
{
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
            all[count++] = (struct category_row){view->file, .name = label->category};
        of_name[label->category] += time;
        total += time;
    }
    for (size_t i = 0; i < count; i++)
        all[i].time = of_name[all[i].name];
    CHECK_ALLOC(sort_by_member(all, count, time));
    for (int64_t trial = FIRST_CATEGORY;
         trial < TRIAL_COUNT && count-- && all[count].time >= total / smallest; trial++) {
        all[count].trial = trial;
        CHECK_ALLOC(tally_find(chosen, &all[count]));
    }
    return NULL;
}

/* The first trial's links make the rows, and are the shifts of trials that the file does not run.
 */
static gtl_error *keep_outline(const struct graph *graph, const struct outline *outline,
                               enum trial trial, struct tally *tallies)
{
    for (size_t i = 0; i < outline->links.count; i++) {
        const struct link *link = &outline->links.items[i];
        int64_t row[sizeof(struct link_row) / sizeof(int64_t) + TRIAL_COUNT] = {
            graph->view->file, link->to, link->from, link->collective};
        for (size_t k = COUNT_OF(row) - TRIAL_COUNT; !trial && k < COUNT_OF(row); k++)
            row[k] = real_to_cell(link->shift);
        if (trial)
            ((struct link_row *)tally_row(&tallies[LINKS], i))->shifts[trial] =
                real_to_cell(link->shift);
        else
            CHECK_ALLOC(tally_find(&tallies[LINKS], row));
    }
    for (size_t i = 0; !trial && i < graph->steps.count; i++)
        CHECK_ALLOC(
            tally_find(&tallies[STEP_NODES], &(struct step_nodes){outline->of_steps[2 * i],
                                                                  outline->of_steps[2 * i + 1]}));
    return NULL;
}

static gtl_error *run_trials(const gtl_query *query, const struct graph *graph, bool is_cut,
                             struct outline *outline, struct tally *tallies)
{
    const struct changes *changes = query->state;
    bool *is_found = arena_array(&graph->view->arena, bool, changes->set.target_count + 1);
    CHECK_ALLOC(is_found);
    TRY(replay(graph, is_cut, &changes->set, is_found, outline));
    TRY(keep_outline(graph, outline, FIRST_TRIAL, tallies));
    for (int64_t i = 0; i < (int64_t)changes->set.target_count; i++)
        CHECK_ALLOC(!is_found[i] || tally_find(&tallies[FOUND], &i));
    if (query_option(query, "change"))
        return NULL;
    TRY(choose_categories(graph->view,
                          query->facts->unit_count > 1 ? SMALLEST_CATEGORY : LARGE_CATEGORY,
                          &tallies[CATEGORIES]));
    for (enum trial trial = FIRST_TRIAL + 1; trial < FIRST_CATEGORY + tallies[CATEGORIES].count;
         trial++) {
        if (trial == NO_DATA_LOADING && !graph->lanes.has_data_loading)
            continue;
        struct change_set set = usual_change(trial);
        struct target half = {TARGET_CATEGORY, .factor = 0.5};
        if (trial >= FIRST_CATEGORY) {
            const struct category_row *category =
                tally_row(&tallies[CATEGORIES], trial - FIRST_CATEGORY);
            half.pattern = profile_string(graph->view->profile, (string_id)category->name);
            set.targets = &half, set.target_count = 1;
        }
        TRY(replay(graph, is_cut, &set, is_found, outline));
        TRY(keep_outline(graph, outline, trial, tallies));
    }
    return NULL;
}

gtl_error *reduce_trials(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct graph *graph;
    struct outline outline = {0};
    bool is_cut;
    TRY(reduce_path_steps(query, view, tallies, &graph, &is_cut));
    gtl_error *error = run_trials(query, graph, is_cut, &outline, tallies);
    outline_free(&outline);
    return error;
}
