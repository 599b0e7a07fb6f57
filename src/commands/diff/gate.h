/* --fail-above: whether a measure grew by more than a limit, beyond its noise. */
#pragma once

#include "commands/diff/comparison.h"

struct gate {
    double limit; /* in percent; NaN without a gate */
    enum measure measure;
};

/* Reads the options, and adds the table "gate". */
gtl_error *prepare_gate(gtl_query *query, struct gate *gate);
/* Fails if the inputs cannot be judged. */
gtl_error *apply_gate(gtl_query *query, struct gate gate, const struct comparison *comparison,
                      const gtl_table *notes);
