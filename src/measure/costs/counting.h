/* These functions count one call of an operator from its inputs. */
#pragma once

#include "measure/costs/costs.h"
#include "measure/costs/inputs.h"

/* All counting starts from NO_COUNT, and leaves as it is whatever the inputs do not tell. */
struct count {
    int64_t flops, bytes;
    bool is_upper_bound, has_odd_size;
};

#define NO_COUNT ((struct count){UNKNOWN, UNKNOWN, false, false})

enum gradient { INPUT_GRADIENT = 1, WEIGHT_GRADIENT = 2 };

/* Files without scalars do not describe a convolution fully, but the operators near it may. */
struct convolution_clues {
    const struct input *output; /* not a tensor if unknown */
    unsigned gradients;         /* of enum gradient; 0 if unknown */
};

struct matrix_operator {
    const char *patterns;
    enum cost_kind kind;
    bool has_heads_second; /* attention's shapes are B, H, S, D and not B, S, H, D */
    /* NULL if the work depends on the contents of tensors, or is not described by their shapes. */
    void (*count)(const struct matrix_operator *how, const struct inputs *inputs,
                  const struct convolution_clues *clues, struct count *count);
    /* The rest are positions of arguments. All but `first` are 0 if the operator has none. */
    int first;     /* the left matrix, the convolution's first tensor, or the query */
    int out;       /* the first tensor that it writes to, as in a product's `out=` form */
    int out_type;  /* of a product */
    int is_causal; /* of attention */
    int offsets;   /* of sequences with different lengths */
    int window;    /* the size of a sliding window */
};

/* NULL for any other operator. Wrappers such as aten::linear are not matrix operators. */
const struct matrix_operator *find_matrix_operator(struct slice name);

/* Counts the bytes of an operator that is known to touch all of its tensors. */
void count_traffic(struct slice name, const struct inputs *inputs, struct count *count);
/* Whether the operator's tensors often differ in type, so that no one type may be assumed. */
bool mixes_types(struct slice name);
