/*
 * This file counts matrix products, convolutions and attention. A multiply-add is 2 FLOPs; bias,
 * scaling and softmax are none. Bytes are each input once and each output once.
 */
#include "base/pattern.h"
#include "measure/costs/counting.h"

/* Tensor cores load this many bytes at a time, if rows start at multiples of it. */
#define ALIGNMENT 16

static bool is_odd(int64_t row_length, const struct input *tensor)
{
    return row_length > 1 && count_product(row_length, bytes_per_element(tensor)) % ALIGNMENT > 0;
}

/* Without strides, the matrix is taken to be stored row by row. */
static bool has_odd_rows(const struct input *matrix)
{
    int last = matrix->rank - 1;
    if (last < 1 || matrix->sizes[last] == 1 || matrix->sizes[last - 1] == 1)
        return false;
    int64_t stride = max_i64(matrix->strides[last], matrix->strides[last - 1]);
    return is_odd(stride == UNKNOWN ? matrix->sizes[last] : stride, matrix);
}

static int64_t product_output_size(const struct matrix_operator *how, const struct inputs *inputs)
{
    /* These are values of c10::ScalarType. */
    enum { HALF = 5, FLOAT = 6, BFLOAT16 = 15, FLOAT8_E5M2 = 23, FLOAT8_E4M3FNUZ = 26 };
    const struct input *left = input_at(inputs, how->first);
    if (input_at(inputs, how->out)->is_tensor)
        return bytes_per_element(input_at(inputs, how->out));
    int64_t type = how->out_type ? scalar_value(input_at(inputs, how->out_type)) : UNKNOWN;
    if (type == HALF || type == BFLOAT16 || type == FLOAT)
        return type == FLOAT ? 4 : 2;
    if (type >= FLOAT8_E5M2 && type <= FLOAT8_E4M3FNUZ)
        return 1;
    if (bytes_per_element(left) != 1)
        return bytes_per_element(left);
    return precision_of_type(left->type) == NO_PRECISION ? 4 : 2; /* int8 gives int32 */
}

/* Either operand may be a vector, and both may have a batch. */
static void count_matrix_product(const struct matrix_operator *how, const struct inputs *inputs,
                                 const struct convolution_clues *clues, struct count *count)
{
    const struct input *left = input_at(inputs, how->first);
    const struct input *right = input_at(inputs, how->first + 1);
    (void)clues;
    if (!right->rank || left->rank > 3 ||
        (left->rank != right->rank && (left->rank != 2 || right->rank != 1)))
        return;
    int64_t batch = left->rank == 3 ? left->sizes[0] : 1;
    int64_t m = left->rank > 1 ? left->sizes[left->rank - 2] : 1;
    int64_t k = left->sizes[left->rank - 1];
    int64_t n = right->rank > 1 ? right->sizes[right->rank - 1] : 1;
    if (right->sizes[right->rank == 3] != k || (right->rank == 3 && right->sizes[0] != batch))
        return;
    int64_t outputs = count_product(count_product(batch, m), n);
    int64_t values_per_element = precision_of_type(left->type) == FP4 ? 2 : 1;
    count->flops = count_product(count_product(outputs, k), 2 * values_per_element);

    int64_t read = bytes_of_first(inputs, (size_t)how->out);
    /* With a beta of 0, the addend is not read. */
    if (how->first && any_pattern_matches("0|0.|0.0", input_at(inputs, 3)->scalar))
        read = count_sum(stored_bytes(left), stored_bytes(right));
    count->bytes = count_sum(read, count_product(outputs, product_output_size(how, inputs)));
    count->has_odd_size = has_odd_rows(left) || has_odd_rows(right) || (m > 1 && is_odd(n, left));
}

struct convolution {
    const struct input *x, *w, *y;
    int64_t is_transposed; /* may be UNKNOWN */
};

/* Weights are out, in, ... or, if transposed, in, out, ... With equal channels, growth tells. */
static bool looks_transposed(const struct convolution *c)
{
    return c->y->sizes[1] != c->w->sizes[0] ||
           (c->x->sizes[1] == c->w->sizes[0] &&
            c->y->sizes[c->y->rank - 1] / 2 >= c->x->sizes[c->x->rank - 1]);
}

/* Counts the FLOPs of the forward pass, or of that many gradients. False if the shapes misfit. */
static bool count_passes(const struct convolution *c, int passes, struct count *count)
{
    if (c->x->rank < 3 || c->w->rank != c->x->rank || c->y->rank < 3 ||
        c->y->sizes[0] != c->x->sizes[0])
        return false;
    bool is_transposed = c->is_transposed == UNKNOWN ? looks_transposed(c) : c->is_transposed;
    const struct input *gathered = is_transposed ? c->x : c->y;
    if (gathered->sizes[1] != c->w->sizes[0])
        return false;
    count->flops = count_product(count_product(elements_from(gathered, 0), elements_from(c->w, 1)),
                                 2 * (int64_t)passes);
    /* Depthwise convolutions do not use tensor cores. */
    count->has_odd_size =
        c->w->sizes[1] > 1 && (is_odd(c->w->sizes[0], c->w) || is_odd(c->w->sizes[1], c->w));
    return true;
}

/* Works out the output of aten::convolution from its scalars. False if any is missing. */
static bool find_output(const struct inputs *inputs, const struct convolution *c, struct input *y)
{
    enum { STRIDE = 3, PADDING, DILATION, OUTPUT_PADDING = 7, GROUPS };
    if (c->is_transposed == UNKNOWN || c->x->rank < 3 || c->w->rank != c->x->rank)
        return false;
    *y = *c->x;
    y->sizes[1] = c->is_transposed
                      ? count_product(c->w->sizes[1], scalar_value(input_at(inputs, GROUPS)))
                      : c->w->sizes[0];
    for (int i = 2; i < y->rank; i++) {
        int64_t stride = scalar_item(input_at(inputs, STRIDE), i - 2);
        int64_t padding = count_product(scalar_item(input_at(inputs, PADDING), i - 2), 2);
        int64_t reach =
            count_product(scalar_item(input_at(inputs, DILATION), i - 2), c->w->sizes[i] - 1);
        int64_t length =
            c->is_transposed
                ? count_sum(count_sum(count_product(c->x->sizes[i] - 1, stride), reach),
                            count_sum(scalar_item(input_at(inputs, OUTPUT_PADDING), i - 2), 1))
                : count_sum(c->x->sizes[i], padding);
        if (stride < 1 || padding < 0 || reach < 0 ||
            length <= (c->is_transposed ? padding : reach))
            return false;
        y->sizes[i] = c->is_transposed ? length - padding : (length - reach - 1) / stride + 1;
    }
    return true;
}

static void count_convolution(const struct matrix_operator *how, const struct inputs *inputs,
                              const struct convolution_clues *clues, struct count *count)
{
    struct convolution c = {input_at(inputs, how->first), input_at(inputs, 1), clues->output,
                            scalar_value(input_at(inputs, 6))};
    struct input y;
    if (find_output(inputs, &c, &y))
        c.y = &y;
    if (count_passes(&c, 1, count))
        count->bytes = count_sum(bytes_of_first(inputs, 3),
                                 count_product(elements_from(c.y, 0), bytes_per_element(c.x)));
}

/* Where the file does not say which gradients were wanted, both are counted. */
static void count_gradients(const struct convolution *c, int64_t gradients, bool has_bias,
                            struct count *count)
{
    int passes = gradients == UNKNOWN ? 2 : __builtin_popcountll((uint64_t)gradients);
    if (!count_passes(c, passes, count))
        return;
    int64_t each = count_sum(stored_bytes(c->x), stored_bytes(c->w));
    int64_t bias = has_bias ? count_product(c->y->sizes[1], bytes_per_element(c->y)) : 0;
    count->bytes = count_sum(count_sum(stored_bytes(c->y), bias), count_product(each, passes));
    count->is_upper_bound = gradients == UNKNOWN;
}

static void count_convolution_backward(const struct matrix_operator *how,
                                       const struct inputs *inputs,
                                       const struct convolution_clues *clues, struct count *count)
{
    struct convolution c = {input_at(inputs, 1), input_at(inputs, 2), input_at(inputs, how->first),
                            scalar_value(input_at(inputs, 7))};
    const struct input *mask = input_at(inputs, 10);
    int64_t gradients = (scalar_item(mask, 0) > 0 ? INPUT_GRADIENT : 0) |
                        (scalar_item(mask, 1) > 0 ? WEIGHT_GRADIENT : 0);
    (void)clues;
    count_gradients(&c, scalar_item(mask, 1) == UNKNOWN ? UNKNOWN : gradients,
                    scalar_item(mask, 2) > 0, count);
}

/* Until 2022, each library had its own backward operator, with an inner one for each gradient. */
static void count_library_backward(const struct matrix_operator *how, const struct inputs *inputs,
                                   const struct convolution_clues *clues, struct count *count)
{
    struct convolution c = {input_at(inputs, how->first), input_at(inputs, 2), input_at(inputs, 1),
                            UNKNOWN};
    count_gradients(&c, clues->gradients ? (int64_t)clues->gradients : UNKNOWN, false, count);
}

/* The backward operators are those whose query comes second, after the output's gradient. */
static void count_attention(const struct matrix_operator *how, const struct inputs *inputs,
                            const struct convolution_clues *clues, struct count *count)
{
    const struct input *q = input_at(inputs, how->first);
    const struct input *k = input_at(inputs, how->first + 1);
    const struct input *v = input_at(inputs, how->first + 2);
    bool is_backward = how->first;
    (void)clues;
    if (q->rank != 4 || k->rank != 4 || v->rank != 4 || q->sizes[3] != k->sizes[3] ||
        (how->offsets && input_at(inputs, how->offsets)->is_tensor))
        return;
    int sequence = how->has_heads_second ? 2 : 1;
    int64_t queries = count_product(count_product(q->sizes[0], q->sizes[1]), q->sizes[2]);
    int64_t depth = count_sum(count_product(q->sizes[3], is_backward ? 3 : 1),
                              count_product(v->sizes[3], is_backward ? 2 : 1));
    int64_t is_causal = scalar_value(input_at(inputs, how->is_causal));
    bool is_halved = is_causal > 0 && q->sizes[sequence] == k->sizes[sequence];
    count->flops = count_product(count_product(queries, k->sizes[sequence]),
                                 count_product(depth, is_halved ? 1 : 2));
    count->is_upper_bound = (is_causal && !is_halved) ||
                            (how->window && scalar_value(input_at(inputs, how->window)) >= 0);

    int64_t written =
        is_backward ? count_sum(count_sum(stored_bytes(q), stored_bytes(k)), stored_bytes(v))
                    : count_product(count_product(queries, v->sizes[3]), bytes_per_element(q));
    count->bytes =
        count_sum(bytes_of_first(inputs, how->out ? (size_t)how->out : SIZE_MAX), written);
}

#define PRODUCT COST_PRODUCT, .count = count_matrix_product
#define ATTENTION COST_ATTENTION, .count = count_attention
#define SDPA(name) "aten::_scaled_dot_product_" name

/* The positions are those of the operators' schemas. The first row that matches wins. */
static const struct matrix_operator matrix_operators[] = {
    {"aten::mm|aten::bmm|aten::_int_mm|aten::mv|aten::dot", PRODUCT, .out = 2, .out_type = 2},
    {"aten::addmm|aten::addmm_|aten::baddbmm|aten::baddbmm_|aten::addmv|aten::addmv_", PRODUCT,
     .first = 1, .out = 5},
    {"aten::_addmm_activation", PRODUCT, .first = 1, .out = 6},
    {"aten::_scaled_mm", PRODUCT, .out = 8, .out_type = 6},
    {"aten::_scaled_mm_v2", PRODUCT, .out = 12, .out_type = 9},
    {"aten::convolution|aten::_convolution", COST_CONVOLUTION, .count = count_convolution},
    {"aten::convolution_backward", COST_CONVOLUTION, .count = count_convolution_backward},
    {"aten::cudnn_convolution_backward|aten::cudnn_convolution_transpose_backward|"
     "aten::miopen_convolution_backward",
     COST_CONVOLUTION, .count = count_library_backward},
    {SDPA("flash_attention"), ATTENTION, .is_causal = 4, .has_heads_second = true},
    {SDPA("efficient_attention|") SDPA("cudnn_attention"), ATTENTION, .is_causal = 6,
     .has_heads_second = true},
    {SDPA("flash_attention_backward|") SDPA("efficient_attention_backward"), ATTENTION, .first = 1,
     .is_causal = 11, .has_heads_second = true},
    {SDPA("cudnn_attention_backward"), ATTENTION, .first = 1, .is_causal = 14,
     .has_heads_second = true},
    {"aten::_flash_attention_forward", ATTENTION, .is_causal = 8, .offsets = 3, .window = 11},
    {"aten::_flash_attention_backward", ATTENTION, .first = 1, .is_causal = 11, .offsets = 6,
     .window = 15},
    {"aten::_efficient_attention_forward", ATTENTION, .is_causal = 9, .offsets = 4, .window = 13},
    {"aten::_efficient_attention_backward", ATTENTION, .first = 1, .is_causal = 14, .offsets = 6,
     .window = 18},
    {"flash_attn::_flash_attn_forward", ATTENTION, .is_causal = 5, .window = 6},
    {"flash_attn::_flash_attn_backward", ATTENTION, .first = 1, .out = 6, .is_causal = 11,
     .window = 12},
    {"triton_tem_*attention*|flash_attn::_flash_attn_varlen_*", .kind = COST_ATTENTION},
    {"triton_tem_*convolution*", .kind = COST_CONVOLUTION},
    {"triton_tem_*|aten::*grouped_mm*|aten::_weight_int*pack_mm", .kind = COST_PRODUCT},
};

const struct matrix_operator *find_matrix_operator(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(matrix_operators); i++)
        if (any_pattern_matches(matrix_operators[i].patterns, name))
            return &matrix_operators[i];
    return NULL;
}
