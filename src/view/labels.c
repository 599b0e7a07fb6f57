/* This file gives each GPU operation its demangled name, short name, category and class. */
#include "model/demangle.h"
#include "view/short_name.h"
#include "view/view.h"
#include "view/word_rules.h"

const char *op_kind_name(enum op_kind kind)
{
    static const char *const names[] = {
        [OP_KERNEL] = "kernel", [OP_GRAPH] = "graph", [OP_COPY] = "copy", [OP_FILL] = "fill"};
    return names[kind];
}

const char *direction_name(enum copy_direction direction)
{
    static const char *const names[] = {
        [COPY_HTOD] = "HtoD", [COPY_DTOH] = "DtoH", [COPY_DTOD] = "DtoD",
        [COPY_HTOH] = "HtoH", [COPY_PEER] = "PtoP",
    };
    return names[direction];
}

/* Adds the short name; for copies it is the same in any profiler. Returns the qualified name. */
static struct slice shorten(struct text *brief, const struct gpu_op *op, struct slice name)
{
    if (op->kind == OP_KERNEL)
        return add_short_name(brief, name);
    if (op->kind == OP_COPY && op->direction != COPY_OTHER)
        text_printf(brief, "Memcpy %s", direction_name(op->direction));
    else if (op->kind == OP_FILL)
        text_add(brief, "Memset");
    else
        text_add_slice(brief, name);
    return name;
}

static struct label make_label(struct profile *profile, const struct rules *rules,
                               const struct word_rules *builtin, const struct gpu_op *op)
{
    static const struct rule *const rule_of_kind[] = {
        [OP_GRAPH] = &graph_rule, [OP_COPY] = &copy_rule, [OP_FILL] = &fill_rule};
    struct text full = {0};
    struct text brief = {0};
    add_demangled(&full, profile_slice(profile, op->name).start);
    struct kernel_names names = {.full = text_slice(&full)};
    names.qualified = shorten(&brief, op, names.full);
    names.brief = text_slice(&brief);
    struct label label = {.name = profile_add_text(profile, names.full),
                          .short_name = profile_add_text(profile, names.brief)};

    const struct rule *rule =
        op->kind == OP_KERNEL ? builtin_rule_for(builtin, &names) : rule_of_kind[op->kind];
    /* A rule as broad as `*` is meant for kernels, and must not turn copies into compute. */
    if (op->kind <= OP_GRAPH && rules->list.count) {
        text_to_lower(&full);
        text_to_lower(&brief);
        const struct rule *own = user_rule_for(rules, &names);
        rule = own ? own : rule;
    }
    label.category = pool_add_string(&profile->strings, rule->category);
    label.class_name = pool_add_string(&profile->strings, class_names[rule->op_class]);
    label.op_class = rule->op_class;
    profile->strings.failed |= full.failed || brief.failed;
    text_free(&full);
    text_free(&brief);
    return label;
}

static gtl_error *find_labels(struct view *view, struct arena *scratch)
{
    struct profile *profile = view->profile;
    struct labels *labels = &view->labels;
    /* Caches each label's index plus one, by name and kind. A copy's name implies its direction. */
    uint32_t(*known)[OP_FILL + 1] =
        arena_alloc(scratch, pool_id_limit(&profile->strings) * sizeof *known);
    labels->of_op = arena_array(&view->arena, uint32_t, profile->ops.count);
    CHECK_ALLOC(known && labels->of_op);
    struct word_rules builtin;
    TRY(prepare_word_rules(scratch, &builtin));
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        uint32_t *index = &known[op->name][op->kind];
        if (!*index) {
            CHECK_ALLOC(
                vec_push(&labels->distinct, make_label(profile, view->rules, &builtin, op)));
            *index = (uint32_t)labels->distinct.count;
        }
        labels->of_op[i] = *index - 1;
    }
    labels->own = labels->distinct.items;
    CHECK_ALLOC(!profile->strings.failed);
    return NULL;
}

gtl_error *label_ops(struct view *view)
{
    struct arena scratch = {0};
    gtl_error *error = find_labels(view, &scratch);
    arena_free(&scratch);
    return error;
}
