/* This file decides which call of an operator each GPU operation belongs to. */
#pragma once

#include "measure/costs/counting.h"

struct operator_call {
    uint32_t range;
    uint32_t longest_op;
    bool is_in_doubt;                     /* a replay that fits captures with different inputs */
    const struct matrix_operator *matrix; /* NULL if it is not counted as one */
    int64_t time, selected_time;
    unsigned hints; /* of all its kernels, as in enum kernel_hint */
    bool is_selected;
    bool leaves_gpu; /* it copies to or from the host or another GPU */
    /* These two are the clues about a convolution. */
    string_id output_shapes; /* of an operator whose first input is like its output; or 0 */
    unsigned gradients;
};

struct operator_calls {
    VEC(struct operator_call) list; /* the caller frees it, even on failure */
    uint32_t *of_op;                /* in the view's arena */
};

gtl_error *find_operator_calls(struct view *view, bool only_matrix, struct operator_calls *calls);
