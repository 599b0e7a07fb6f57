#include "measure/costs/calls.h"

#include "base/intmap.h"
#include "base/pattern.h"
#include "measure/costs/kernel_hints.h"

enum clue { NO_CLUE, CLUE_BIAS, CLUE_INPUT_GRADIENT, CLUE_WEIGHT_GRADIENT, CLUE_BACKWARD_NODE };

struct name_facts {
    bool is_known;
    enum clue clue;
    const struct matrix_operator *matrix;
};

struct matrix_range {
    uint32_t range;
    uint32_t outer; /* the index of the matrix range around it, or NO_INDEX */
    const struct matrix_operator *how;
    bool is_wrapper; /* it holds another, which is counted in its place */
    uint32_t sequence;
    string_id output_shapes;
    unsigned gradients;
};

struct search {
    struct view *view;
    struct name_facts *names; /* by string id */
    VEC(struct matrix_range) matrices;
    uint32_t *matrix_of_range;     /* the innermost that is or holds an operator, plus one; or 0 */
    struct intmap backward_shapes; /* of convolutions' autograd nodes, by process and sequence */
    uint32_t *call_of_range;       /* plus one; or 0 */
    struct intmap call_of_replay;  /* by range and launch */
    uint32_t *hints_of_label;      /* plus one; or 0 */
};

static const struct name_facts *facts_of(struct search *search, string_id id)
{
    static const char *const clues[] = {
        [CLUE_BIAS] = "aten::add_",
        [CLUE_INPUT_GRADIENT] = "aten::*convolution*_backward_input",
        [CLUE_WEIGHT_GRADIENT] = "aten::*convolution*_backward_weight",
        [CLUE_BACKWARD_NODE] = "*Convolution*Backward*",
    };
    struct name_facts *facts = &search->names[id];
    if (facts->is_known)
        return facts;
    struct slice name = profile_slice(search->view->profile, id);
    *facts = (struct name_facts){true, NO_CLUE, find_matrix_operator(name)};
    for (enum clue clue = CLUE_BIAS; clue < COUNT_OF(clues); clue++)
        facts->clue = any_pattern_matches(clues[clue], name) ? clue : facts->clue;
    return facts;
}

static int64_t sequence_key(const struct profile *profile, uint32_t thread, uint32_t sequence)
{
    return (int64_t)((uint64_t)profile->threads.items[thread].process << 32 | sequence);
}

/* Rounded times can make a range overhang its parent or its neighbour, so its middle decides. */
static bool holds(const struct range *outer, const struct range *inner)
{
    return outer->thread == inner->thread &&
           inner->start + (inner->end - inner->start) / 2 <= outer->end - (inner->end > outer->end);
}

static void note_clue(struct matrix_range *matrix, const struct range *inner, enum clue clue)
{
    matrix->sequence = matrix->sequence ? matrix->sequence : inner->sequence;
    matrix->output_shapes = clue == CLUE_BIAS ? inner->detail : matrix->output_shapes;
    matrix->gradients |= clue == CLUE_INPUT_GRADIENT    ? INPUT_GRADIENT
                         : clue == CLUE_WEIGHT_GRADIENT ? WEIGHT_GRADIENT
                                                        : 0;
}

/*
 * Autocast records an operator twice, and some products call others: the inner one then counts. Any
 * other matrix operator inside a convolution or attention is only the way in which that is done.
 */
static gtl_error *find_matrix_ranges(struct search *search)
{
    const struct profile *profile = search->view->profile;
    const struct range *ranges = profile->ranges.items;
    uint32_t open = NO_INDEX;
    for (uint32_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &ranges[i];
        if (range_role(&search->view->roles, range) != ROLE_OPERATOR)
            continue;
        const struct name_facts *facts = facts_of(search, range->name);
        while (open != NO_INDEX && !holds(&ranges[search->matrices.items[open].range], range))
            open = search->matrices.items[open].outer;
        struct matrix_range *outer = open == NO_INDEX ? NULL : &search->matrices.items[open];
        if (facts->matrix && (!outer || outer->how->kind == COST_PRODUCT ||
                              ranges[outer->range].name == range->name)) {
            if (outer)
                outer->is_wrapper = true;
            CHECK_ALLOC(
                vec_push(&search->matrices, (struct matrix_range){i, open, facts->matrix,
                                                                  .sequence = range->sequence}));
            open = (uint32_t)search->matrices.count - 1;
        } else if (outer && outer->how->kind == COST_CONVOLUTION) {
            note_clue(outer, range, facts->clue);
        }
        search->matrix_of_range[i] = open + 1;
        if (facts->clue == CLUE_BACKWARD_NODE && range->sequence && range->detail)
            CHECK_ALLOC(intmap_set(&search->backward_shapes,
                                   sequence_key(profile, range->thread, range->sequence),
                                   range->detail));
    }
    return NULL;
}

static const struct matrix_range *matrix_around(const struct search *search, uint32_t range)
{
    uint32_t number = search->matrix_of_range[range];
    return number && number <= search->matrices.count &&
                   !search->matrices.items[number - 1].is_wrapper
               ? &search->matrices.items[number - 1]
               : NULL;
}

static struct operator_call new_call(const struct search *search, uint32_t range, uint32_t op)
{
    const struct profile *profile = search->view->profile;
    const struct matrix_range *matrix = matrix_around(search, range);
    struct operator_call call = {.range = range, .longest_op = op};
    if (!matrix)
        return call;
    uint32_t shapes = NO_INDEX;
    if (matrix->how->kind == COST_CONVOLUTION)
        shapes = intmap_get(
            &search->backward_shapes,
            sequence_key(profile, profile->ranges.items[range].thread, matrix->sequence));
    call.matrix = matrix->how;
    call.output_shapes =
        matrix->output_shapes || shapes == NO_INDEX ? matrix->output_shapes : shapes;
    call.gradients = matrix->gradients;
    return call;
}

/* Each launch of a graph is another call of the operators that it captured. */
static gtl_error *find_call(struct search *search, uint32_t range, uint32_t op,
                            struct operator_calls *calls)
{
    const struct profile *profile = search->view->profile;
    bool is_replay = search->view->replay_links && search->view->replay_links[op];
    int64_t key = (int64_t)((uint64_t)profile->call_of_op[op] << 32 | range);
    calls->of_op[op] =
        is_replay ? intmap_get(&search->call_of_replay, key) : search->call_of_range[range] - 1;
    if (calls->of_op[op] != NO_INDEX)
        return NULL;
    calls->of_op[op] = (uint32_t)calls->list.count;
    CHECK_ALLOC(vec_push(&calls->list, new_call(search, range, op)));
    if (is_replay)
        CHECK_ALLOC(intmap_set(&search->call_of_replay, key, calls->of_op[op]));
    else
        search->call_of_range[range] = calls->of_op[op] + 1;
    return NULL;
}

static void add_op(struct search *search, uint32_t index, struct operator_call *call)
{
    const struct view *view = search->view;
    const struct gpu_op *op = &view->profile->ops.items[index];
    int64_t time = op_time(view->profile, index);
    uint32_t label = view->labels.of_op[index];
    uint32_t *hints = &search->hints_of_label[label];
    if (call->matrix && !*hints)
        *hints = 1 + hints_of_kernel(profile_slice(view->profile, view->labels.own[label].name));
    call->hints |= call->matrix ? *hints - 1 : 0;
    call->is_in_doubt |= !op_exact_operator(view, index);
    call->time += time;
    call->selected_time += op_is_selected(view, index) ? time : 0;
    call->is_selected |= op_is_selected(view, index);
    call->leaves_gpu |= op->kind == OP_COPY && op->direction != COPY_DTOD;
    if (time > op_time(view->profile, call->longest_op))
        call->longest_op = index;
}

static gtl_error *search_calls(struct search *search, bool only_matrix,
                               struct operator_calls *calls)
{
    struct view *view = search->view;
    const struct profile *profile = view->profile;
    TRY(find_matrix_ranges(search));
    if (only_matrix && !search->matrices.count)
        return NULL;
    TRY(view_find_owners(view));
    CHECK_ALLOC(calls->of_op = arena_array(&view->arena, uint32_t, profile->ops.count));
    for (uint32_t op = 0; op < profile->ops.count; op++) {
        const struct range *owner = op_owner(view, op, ROLE_OPERATOR);
        uint32_t range = owner ? (uint32_t)(owner - profile->ranges.items) : NO_INDEX;
        const struct matrix_range *matrix = owner ? matrix_around(search, range) : NULL;
        calls->of_op[op] = NO_INDEX;
        if (!owner || (only_matrix && !matrix))
            continue;
        TRY(find_call(search, matrix ? matrix->range : range, op, calls));
        add_op(search, op, &calls->list.items[calls->of_op[op]]);
    }
    return NULL;
}

bool has_shapes(const struct profile *profile)
{
    for (size_t i = 0; i < profile->ranges.count; i++)
        if (profile->ranges.items[i].kind == RANGE_OPERATOR && profile->ranges.items[i].detail)
            return true;
    return false;
}

gtl_error *find_operator_calls(struct view *view, bool only_matrix, struct operator_calls *calls)
{
    const struct profile *profile = view->profile;
    if (!profile->ops.count || !profile->ranges.count || (only_matrix && !has_shapes(profile)))
        return NULL;
    struct arena arena = {0};
    struct search search = {
        .view = view,
        .names = arena_array(&arena, struct name_facts, pool_id_limit(&profile->strings)),
        .matrix_of_range = arena_array(&arena, uint32_t, profile->ranges.count),
        .call_of_range = arena_array(&arena, uint32_t, profile->ranges.count),
        .hints_of_label = arena_array(&arena, uint32_t, view->labels.distinct.count),
    };
    gtl_error *error =
        search.names && search.matrix_of_range && search.call_of_range && search.hints_of_label
            ? search_calls(&search, only_matrix, calls)
            : out_of_memory();
    vec_free(&search.matrices);
    intmap_free(&search.backward_shapes);
    intmap_free(&search.call_of_replay);
    arena_free(&arena);
    return error;
}
