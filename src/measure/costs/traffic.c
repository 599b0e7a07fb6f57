/*
 * This file counts the bytes of operators that are not matrix operators. It knows them by name,
 * because others, such as a gather or a write to a cache, touch little of their inputs.
 */
#include "base/pattern.h"
#include "measure/costs/counting.h"

enum traffic { ELEMENTWISE, COMPARISON, EACH_TENSOR, LIKE_FIRST, REDUCTION };

/* Names are without "aten::", and without the underscore of an operator that works in place. */
static const struct traffic_rule {
    enum traffic traffic;
    size_t operands; /* of an elementwise operator: a tensor after these is its `out` argument */
    const char *patterns;
} rules[] = {
    {ELEMENTWISE, 1,
     "abs|neg|sign|sgn|exp|exp2|expm1|log|log2|log10|log1p|sqrt|rsqrt|reciprocal|sin|cos|tan|tanh|"
     "erf|floor|ceil|round|trunc|sigmoid|logit|relu|gelu|silu|mish|elu|leaky_relu|softplus|"
     "hardtanh|hardswish|hardsigmoid|threshold|nan_to_num|bitwise_not|tril|triu"},
    {ELEMENTWISE, 2,
     "add|sub|rsub|mul|div|floor_divide|remainder|fmod|pow|atan2|maximum|minimum|clamp_min|"
     "clamp_max|bitwise_and|bitwise_or|bitwise_xor|masked_fill|threshold_backward|gelu_backward|"
     "silu_backward|mish_backward|sigmoid_backward|tanh_backward|leaky_relu_backward|"
     "softplus_backward|hardtanh_backward|hardswish_backward|hardsigmoid_backward|"
     "native_dropout_backward"},
    {ELEMENTWISE, 3, "where|clamp|lerp|addcmul|addcdiv"},
    {COMPARISON, 1, "isnan|logical_not"},
    {COMPARISON, 2, "eq|ne|lt|le|gt|ge|logical_and|logical_or|logical_xor"},
    {EACH_TENSOR, 0, "copy|fill|zero|normal|uniform"},
    {LIKE_FIRST, 0,
     "_softmax|_log_softmax|_softmax_backward_data|_log_softmax_backward_data|native_layer_norm|"
     "native_layer_norm_backward|native_group_norm|native_group_norm_backward|native_batch_norm|"
     "native_batch_norm_backward|cudnn_batch_norm|cudnn_batch_norm_backward|miopen_batch_norm|"
     "miopen_batch_norm_backward|_fused_rms_norm|_fused_rms_norm_backward|native_dropout"},
    {REDUCTION, 0,
     "sum|nansum|mean|prod|max|min|amax|amin|aminmax|argmax|argmin|all|any|var|std|var_mean|"
     "std_mean|norm|linalg_vector_norm"},
};

static int64_t broadcast_elements(const struct inputs *inputs, size_t operands)
{
    int64_t elements = 1;
    for (int from_end = 1; from_end <= MOST_DIMENSIONS; from_end++) {
        int64_t size = 1;
        for (size_t i = 0; i < operands; i++) {
            const struct input *input = input_at(inputs, (int)i);
            int64_t own = input->rank >= from_end ? input->sizes[input->rank - from_end] : 1;
            if (own != 1 && size != 1 && own != size)
                return UNKNOWN;
            size = own == 1 ? size : own;
        }
        elements = count_product(elements, size);
    }
    return elements;
}

/* As in PyTorch, floating point outranks integers, and tensors outrank single numbers. */
static int64_t widest_element(const struct inputs *inputs, size_t operands)
{
    int64_t widest = UNKNOWN;
    int highest = 0;
    for (size_t i = 0; i < operands; i++) {
        const struct input *input = input_at(inputs, (int)i);
        int order = 1 + (input->rank > 0) + 2 * (precision_of_type(input->type) != NO_PRECISION);
        if (!input->is_tensor || order < highest)
            continue;
        widest = max_i64(order > highest ? UNKNOWN : widest, bytes_per_element(input));
        highest = order;
    }
    return widest;
}

static int64_t elementwise_output(const struct traffic_rule *rule, const struct inputs *inputs)
{
    const struct input *last = vec_last(&inputs->list);
    int64_t size = inputs->list.count > rule->operands && last->is_tensor ? bytes_per_element(last)
                   : rule->traffic == COMPARISON                          ? 1
                                                 : widest_element(inputs, rule->operands);
    return count_product(broadcast_elements(inputs, rule->operands), size);
}

static int64_t bytes_by_rule(const struct traffic_rule *rule, bool is_in_place,
                             const struct inputs *inputs)
{
    const struct input *first = input_at(inputs, 0);
    switch (rule->traffic) {
    case EACH_TENSOR:
        return bytes_of_first(inputs, SIZE_MAX);
    case LIKE_FIRST:
        return count_sum(bytes_of_first(inputs, SIZE_MAX),
                         count_product(elements_from(first, 0), bytes_per_element(first)));
    case REDUCTION:
        return stored_bytes(first);
    default:
        return count_sum(bytes_of_first(inputs, rule->operands),
                         is_in_place ? stored_bytes(first) : elementwise_output(rule, inputs));
    }
}

void count_traffic(struct slice name, const struct inputs *inputs, struct count *count)
{
    if (!slice_starts_with(name, "aten::") || !input_at(inputs, 0)->is_tensor)
        return;
    bool is_in_place = slice_ends_with(name, "_");
    name = slice_between(name.start + strlen("aten::"), slice_end(name) - is_in_place);
    for (const struct traffic_rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (any_pattern_matches(rule->patterns, name))
            count->bytes = bytes_by_rule(rule, is_in_place, inputs);
}

bool mixes_types(struct slice name)
{
    return any_pattern_matches(
        "aten::copy_|aten::where|aten::masked_fill*|aten::native_dropout_backward|triton_*", name);
}
