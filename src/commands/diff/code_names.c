/*
 * This file names GPU work by the code that launched it: its operator, module or source line.
 * Those stay the same on another GPU, where the kernels differ.
 */
#include "base/intmap.h"
#include "base/pattern.h"
#include "commands/diff/diff.h"
#include "measure/costs/costs.h"

/* PyTorch has an operator for each library that can do these. Only their first inputs agree. */
static const struct common_name {
    const char *patterns, *name;
    size_t tensors;
} common_names[] = {
    {"aten::_scaled_dot_product_*_backward", "aten::scaled_dot_product_attention_backward", 4},
    {"aten::_scaled_dot_product_*", "aten::scaled_dot_product_attention", 3},
    {"aten::cudnn_batch_norm|aten::miopen_batch_norm|aten::native_batch_norm", "aten::batch_norm",
     1},
    {"aten::cudnn_batch_norm_backward|aten::miopen_batch_norm_backward|"
     "aten::native_batch_norm_backward",
     "aten::batch_norm_backward", 1},
};

static struct naming name_operator(struct view *view, string_id name, string_id shapes,
                                   struct text *key)
{
    struct pool *strings = &view->profile->strings;
    size_t tensors = SIZE_MAX;
    for (const struct common_name *common = common_names;
         common < common_names + COUNT_OF(common_names) && tensors == SIZE_MAX; common++)
        if (any_pattern_matches(common->patterns, pool_slice(strings, name))) {
            name = pool_add_string(strings, common->name);
            tensors = common->tensors;
        }
    /* Releases differ in their scalar arguments, so only the tensors' sizes are compared. */
    text_truncate(key, 0);
    text_add_slice(key, pool_slice(strings, name));
    text_add(key, shapes ? " " : "");
    add_short_shapes(key, pool_slice(strings, shapes), tensors);
    return (struct naming){OF_NAME, pool_add(strings, text_slice(key)), shapes, name};
}

static struct naming name_category(struct view *view, enum grouping grouping, string_id category,
                                   struct text *key)
{
    text_truncate(key, 0);
    text_printf(key, "(%s)", profile_string(view->profile, category));
    string_id name = pool_add(&view->profile->strings, text_slice(key));
    return (struct naming){OF_NAME, name, grouping == BY_OPERATOR ? 0 : name, name};
}

struct namer {
    struct view *view;
    enum grouping grouping;
    const struct costs *costs; /* only for operators */
    struct intmap known;       /* by name and shapes: the first operation that had them */
    struct text key;
};

static gtl_error *name_op(struct namer *namer, uint32_t op, struct naming *namings)
{
    struct view *view = namer->view;
    const struct operator_cost *cost = namer->costs ? cost_of_op(namer->costs, op) : NULL;
    const struct range *range = cost ? &view->profile->ranges.items[cost->range] : NULL;
    string_id name = range                          ? range_name(&view->roles, range)
                     : namer->grouping == BY_MODULE ? op_module(view, op)
                     : namer->grouping == BY_SOURCE ? op_source(view, op)
                                                    : 0;
    string_id detail = !name ? op_label(view, op)->category : cost ? cost->shapes : 0;
    int64_t key = (int64_t)((uint64_t)name << 32 | detail);
    uint32_t earlier = intmap_get(&namer->known, key);
    namings[op] = earlier != NO_INDEX ? namings[earlier]
                  : !name             ? name_category(view, namer->grouping, detail, &namer->key)
                  : range             ? name_operator(view, name, detail, &namer->key)
                                      : (struct naming){OF_NAME, name, name, name};
    CHECK_ALLOC(earlier != NO_INDEX || intmap_set(&namer->known, key, op));
    return NULL;
}

gtl_error *name_by_code(struct view *view, enum grouping grouping, struct naming **namings)
{
    struct namer namer = {view, grouping, .costs = NULL};
    CHECK_ALLOC(*namings = arena_array(&view->arena, struct naming, view->profile->ops.count));
    if (grouping == BY_OPERATOR)
        TRY(find_costs(view, false, NULL, &namer.costs));
    else
        note_missing_stacks(view, grouping == BY_MODULE ? ROLE_MODULE : ROLE_SOURCE);
    gtl_error *error = NULL;
    for (uint32_t op = 0; !error && op < view->profile->ops.count; op++)
        if (op_is_selected(view, op))
            error = name_op(&namer, op, *namings);
    if (!error && (namer.key.failed || view->profile->strings.failed))
        error = out_of_memory();
    intmap_free(&namer.known);
    text_free(&namer.key);
    return error;
}
