/* This file replays one profile for each trial, and keeps the outlines. */
#include "query/predictions/predictions.h"

void prepare_predictions(gtl_query *query)
{
    static const struct link_row link = {.file = FOLD_TEXT_KEY};
    static const struct step_nodes nodes = {0};
    static const struct trial_row trial = {FOLD_TEXT_KEY, .name = FOLD_TEXT_KEY};
    static const int64_t shift = FOLD_KEY;
    prepare_path_steps(query);
    query_add_tally(query, SHAPE_OF(TALLY_LIST, link));
    query_add_tally(query, SHAPE_OF(TALLY_LIST, nodes));
    query_add_tally(query, SHAPE_OF(TALLY_LIST, trial));
    query_add_tally(query, SHAPE_OF(TALLY_LIST, shift));
}

gtl_error *start_trials(const gtl_query *query, struct view *view, struct tally *tallies,
                        struct trials *trials)
{
    const struct outline *outline = &trials->outline;
    *trials = (struct trials){.tallies = tallies};
    TRY(reduce_path_steps(query, view, tallies, &trials->graph, &trials->is_cut));
    TRY(replay(trials->graph, trials->is_cut, NULL, NULL, &trials->outline));
    for (const struct link *link = outline->links.items;
         link < outline->links.items + outline->links.count; link++)
        CHECK_ALLOC(tally_find(&tallies[LINKS],
                               &(struct link_row){view->file, link->to, link->from,
                                                  link->collective, real_to_cell(link->shift)}));
    for (size_t i = 0; i < trials->graph->steps.count; i++)
        CHECK_ALLOC(
            tally_find(&tallies[STEP_NODES], &(struct step_nodes){outline->of_steps[2 * i],
                                                                  outline->of_steps[2 * i + 1]}));
    return NULL;
}

gtl_error *run_trial(struct trials *trials, int64_t number, string_id name,
                     const struct change_set *changes, bool *is_found)
{
    TRY(replay(trials->graph, trials->is_cut, changes, is_found, &trials->outline));
    CHECK_ALLOC(tally_find(&trials->tallies[TRIALS],
                           &(struct trial_row){trials->graph->view->file, number, name}));
    for (size_t i = 0; i < trials->outline.links.count; i++)
        CHECK_ALLOC(tally_find(&trials->tallies[SHIFTS],
                               &(int64_t){real_to_cell(trials->outline.links.items[i].shift)}));
    return NULL;
}
