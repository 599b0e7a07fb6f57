#include "query/path_steps.h"

#include "base/sort.h"
#include "query/columns/columns.h"

void prepare_path_steps(gtl_query *query)
{
    static const struct step_row shape = {.file = FOLD_TEXT_KEY};
    prepare_collectives(query);
    query->needs |= GRAPH_NEEDS;
    query->subject = SUBJECT_EVENTS;
    query_add_tally(query, SHAPE_OF(TALLY_LIST, shape));
    query_add_tally(query, step_names_shape());
}

static bool may_have_peers(const gtl_query *query, const struct view *view)
{
    const struct gpu_op *first = NULL;
    for (size_t i = 0; i < view->profile->ops.count; i++) {
        const struct gpu_op *op = &view->profile->ops.items[i];
        if (op_label(view, i)->op_class != CLASS_COMM)
            continue;
        first = first ? first : op;
        if (query->facts->unit_count > 1 || op->process != first->process ||
            op->device != first->device)
            return true;
    }
    return false;
}

gtl_error *reduce_path_steps(const gtl_query *query, struct view *view, struct tally *tallies,
                             const struct graph **graph, bool *is_cut)
{
    const char *per = query_option(query, "per");
    const struct steps *steps;
    TRY(find_steps(view, per, &steps));
    TRY(tally_step_names(view, steps, per, &tallies[PATH_STEP_NAMES]));
    bool by_phase = query_option(query, BY_PHASE);
    *graph = NULL;
    if (by_phase && !steps->count)
        return NULL;
    TRY((query_option(query, BARE_GRAPH) ? find_bare_graph : find_graph)(view, per, graph));
    for (size_t i = 0; i < (*graph)->steps.count; i++) {
        const struct path_step *step = &(*graph)->steps.items[i];
        struct step_row row = {view->file,
                               step->process,
                               view->profile->origin + step->start,
                               view->profile->origin + step->end,
                               by_phase ? step->phase : step->label,
                               step->is_selected &&
                                   !(by_phase && (step->is_apart || step->label == UNKNOWN)),
                               view->profile->ops.count > 0};
        CHECK_ALLOC(tally_find(&tallies[PATH_STEPS], &row));
    }
    *is_cut = may_have_peers(query, view);
    return *is_cut ? reduce_collectives(view, 0, tallies) : NULL;
}

bool next_stepping(const struct tally *steps, size_t *cursor, struct stepping *stepping)
{
    *stepping = (struct stepping){0};
    for (; *cursor < steps->count; ++*cursor) {
        const struct step_row *row = tally_row(steps, *cursor);
        if (stepping->first &&
            (row->file != stepping->first->file || row->process != stepping->first->process))
            break;
        if (row->is_selected)
            *stepping = (struct stepping){stepping->first ? stepping->first : row, row + 1};
    }
    return stepping->first;
}

gtl_error *list_steppings(gtl_query *query, const struct query_results *results,
                          struct stepping **steppings, size_t *count)
{
    const struct tally *steps = &results->tallies[PATH_STEPS];
    TRY(check_per_option(query_option(query, "per"), results, &results->tallies[PATH_STEP_NAMES]));
    CHECK_ALLOC(*steppings = arena_array(&query->arena, struct stepping, steps->count));
    bool has_gpu_work = false;
    struct stepping stepping;
    *count = 0;
    for (size_t cursor = 0; next_stepping(steps, &cursor, &stepping);) {
        if (stepping.first->has_gpu_work && !has_gpu_work)
            has_gpu_work = true, *count = 0;
        if (stepping.first->has_gpu_work == has_gpu_work)
            (*steppings)[(*count)++] = stepping;
    }
    if (!*count && steps->count && !query->is_subquery)
        return error_new(GTL_ERROR_NO_MATCH,
                         "the selection holds no whole step; `gputally steps --each` lists them");
    return NULL;
}

static int compare_call(const struct collective_call *call, int64_t file, int64_t op)
{
    return call->file != file ? compare_i64(call->file, file) : compare_i64(call->op, op);
}

static bool call_before(const void *a, const void *b, const void *calls)
{
    const struct collective_call *right = tally_row(calls, *(const uint32_t *)b);
    return compare_call(tally_row(calls, *(const uint32_t *)a), right->file, right->op) < 0;
}

gtl_error *index_calls(gtl_query *query, const struct query_results *results,
                       struct call_index *index)
{
    const struct tally *calls = &results->tallies[COLLECTIVE_CALLS];
    *index = (struct call_index){arena_array(&query->arena, uint32_t, calls->count), calls};
    CHECK_ALLOC(index->by_op);
    for (uint32_t i = 0; i < calls->count; i++)
        index->by_op[i] = i;
    CHECK_ALLOC(sort_items(index->by_op, calls->count, sizeof *index->by_op, call_before, calls));
    return NULL;
}

uint32_t find_call(const struct call_index *index, int64_t file, int64_t op)
{
    for (size_t low = 0, high = index->calls->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = compare_call(tally_row(index->calls, index->by_op[middle]), file, op);
        if (!order)
            return index->by_op[middle];
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NO_INDEX;
}

gtl_error *note_unexplained_path(gtl_table *notes, double percent)
{
    char detail[160];
    snprintf(detail, sizeof detail,
             "for %s of the path, GPU work waited for something that is not in the file",
             readable_percent(percent).text);
    return add_note(notes, NOTE_UNEXPLAINED, 1, NULL, detail);
}
