#include "read/common/emit_nvtx.h"

struct operator_name {
    bool is_known;
    string_id name; /* 0 for a plain annotation */
    string_id shapes;
};

/* A label looks like "aten::mm, seq = 4, op_id = 9, sizes = [...]". */
static struct operator_name parse_operator(struct profile *profile, string_id label)
{
    struct slice text = profile_slice(profile, label);
    struct operator_name parsed = {.is_known = true};
    const char *end = slice_find(text, ", seq = ");
    if (!end)
        end = slice_find(text, ", op_id = ");
    if (!end)
        return parsed;
    parsed.name = profile_add_text(profile, slice_between(text.start, end));
    const char *sizes = slice_find(text, ", sizes = ");
    if (sizes) {
        struct slice shapes = slice_between(sizes + strlen(", sizes = "), slice_end(text));
        const char *after = slice_find(shapes, ", input_op_ids");
        parsed.shapes =
            profile_add_text(profile, after ? slice_between(shapes.start, after) : shapes);
    }
    return parsed;
}

gtl_error *name_nvtx_operators(struct profile *profile)
{
    struct arena arena = {0};
    struct operator_name *known =
        arena_array(&arena, struct operator_name, pool_id_limit(&profile->strings));
    CHECK_ALLOC(known);
    for (size_t i = 0; i < profile->ranges.count; i++) {
        struct range *range = &profile->ranges.items[i];
        struct operator_name *parsed = &known[range->name];
        if (!parsed->is_known)
            *parsed = parse_operator(profile, range->name);
        if (!parsed->name)
            continue;
        /* record_function ranges get the same suffix, but remain annotations. */
        struct slice name = profile_slice(profile, parsed->name);
        bool is_operator = slice_find(name, "::") || slice_find(name, "Backward");
        range->name = parsed->name;
        range->detail = is_operator ? parsed->shapes : 0;
        range->kind = is_operator ? RANGE_OPERATOR : RANGE_ANNOTATION;
    }
    arena_free(&arena);
    return NULL;
}
