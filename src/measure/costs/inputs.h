/* This file parses the shapes, types, scalars and strides that a profiler gives for an operator. */
#pragma once

#include "view/gpu_models.h"

#define MOST_DIMENSIONS 12

struct input {
    bool is_tensor;
    int rank;
    int64_t sizes[MOST_DIMENSIONS];
    int64_t strides[MOST_DIMENSIONS]; /* UNKNOWN where the file has none */
    struct slice type;                /* empty if unknown */
    struct slice scalar;              /* such as "1", "True" or "[2, 2]"; empty if unknown */
};

struct inputs {
    VEC(struct input) list;
    bool is_valid; /* the operator has shapes, and all of them are well formed */
};

/* Replaces the contents of `inputs`. Tensors get `assumed_type` if the file has no types. */
gtl_error *parse_inputs(const struct profile *profile, const struct range *range,
                        const char *assumed_type, struct inputs *inputs);

/* A position that the operator lacks gives an input that is neither a tensor nor a scalar. */
const struct input *input_at(const struct inputs *inputs, int position);

/* A whole number, or 1 for True and 0 for False; otherwise UNKNOWN. */
int64_t scalar_value(const struct input *input);
/* The same for an item of a list. A list with one item has that value for every index. */
int64_t scalar_item(const struct input *input, int index);

/* These two give UNKNOWN if an operand is negative or UNKNOWN, or if the result overflows. */
static inline int64_t count_product(int64_t a, int64_t b)
{
    int64_t product;
    return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &product) ? UNKNOWN : product;
}

static inline int64_t count_sum(int64_t a, int64_t b)
{
    int64_t sum;
    return a < 0 || b < 0 || __builtin_add_overflow(a, b, &sum) ? UNKNOWN : sum;
}

/* The product of the sizes from dimension `first` on. */
int64_t elements_from(const struct input *tensor, int first);
int64_t bytes_per_element(const struct input *tensor);
/* The memory that a tensor covers: a dimension with stride 0 counts as 1. 0 for other inputs. */
int64_t stored_bytes(const struct input *input);
/* The sum of stored_bytes over the first `count` inputs. */
int64_t bytes_of_first(const struct inputs *inputs, size_t count);

/* NO_PRECISION for a type that is not floating point. */
enum precision precision_of_type(struct slice type);
