#include "read/common/emit_nvtx.h"

#include "base/pattern.h"

struct operator_name {
    bool is_known;
    bool is_operator;
    string_id name; /* 0 if the label is not from emit_nvtx */
    string_id shapes;
    uint32_t sequence;
    bool is_backward;
};

/* Libraries register operators as in aten::mm or _C::rms_norm, never as in "FSDP::pre_forward". */
static bool is_registered_name(struct slice name)
{
    if (!slice_find(name, "::") || to_lower(name.start[0]) != name.start[0])
        return false;
    for (size_t i = 0; i < name.length; i++)
        if (!is_word_char(name.start[i]) && name.start[i] != ':' && name.start[i] != '.')
            return false;
    return true;
}

/*
 * A record_function block gets a label too, but it has no sequence number and no input with a size.
 * Without either of those, only the name can tell.
 */
static bool is_operator(struct slice label, struct slice name, struct slice shapes)
{
    static const char *const others =
        "autograd::*|torch::autograd::*|*Backward0|*Backward1|detach|detach_|record_param_comms|"
        "triton_*_fused*|TorchDynamo Cache Lookup|Torch-Compiled Region*";
    /* PyTorch's own blocks around collectives do have inputs. */
    if (any_pattern_matches("nccl:*|gloo:*", name) && !slice_find(name, "::"))
        return false;
    for (size_t i = 0; i < shapes.length; i++)
        if (is_digit(shapes.start[i]))
            return true;
    return (slice_find(label, ", seq = ") && !slice_find(label, ", seq = -")) ||
           is_registered_name(name) || any_pattern_matches(others, name);
}

/* NULL unless the label is one that emit_nvtx writes. */
static const char *end_of_name(struct slice label)
{
    const char *end = slice_find(label, ", seq = ");
    return end ? end : slice_find(label, ", op_id = ");
}

/* A label looks like "aten::mm, seq = 4, op_id = 9, sizes = [...]". */
static struct operator_name parse_operator(struct profile *profile, string_id label)
{
    struct slice text = profile_slice(profile, label);
    struct operator_name parsed = {.is_known = true};
    const char *end = end_of_name(text);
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
    struct slice rest = text;
    parsed.sequence = sequence_of(parse_integer(take_digits_after(&rest, ", seq = ")));
    parsed.is_backward =
        any_pattern_matches("*Backward*|autograd::engine*", slice_between(text.start, end));
    parsed.is_operator =
        is_operator(text, slice_between(text.start, end), profile_slice(profile, parsed.shapes));
    return parsed;
}

gtl_error *name_nvtx_operators(struct profile *profile)
{
    bool has_any = false;
    for (string_id id = 1; !has_any && id < pool_id_limit(&profile->strings); id++)
        has_any = end_of_name(profile_slice(profile, id));
    if (!has_any)
        return NULL;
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
        range->name = parsed->name;
        range->sequence = parsed->sequence;
        range->is_backward = parsed->is_backward && parsed->sequence;
        range->detail = parsed->is_operator ? parsed->shapes : 0;
        range->kind = parsed->is_operator ? RANGE_OPERATOR : RANGE_ANNOTATION;
    }
    arena_free(&arena);
    return NULL;
}
