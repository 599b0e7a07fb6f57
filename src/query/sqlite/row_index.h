/* An index lists rows of stored columns in sorted order, so that bounds are found by search. */
#pragma once

#include "base/range_max.h"
#include "query/sqlite/column.h"

#define MOST_KEYS 16

/* The values from `low` to `high`, both included. NULL is the lowest of all. */
struct bounds {
    int64_t low;
    int64_t high;
};

struct condition {
    const struct stored_column *column;
    struct bounds bounds;
};

static inline bool row_passes(const struct condition *conditions, size_t count, size_t row)
{
    for (size_t i = 0; i < count; i++) {
        int64_t value = column_value(conditions[i].column, row);
        if (value < conditions[i].bounds.low || value > conditions[i].bounds.high)
            return false;
    }
    return true;
}

struct sort_key {
    const struct stored_column *column;
    bool is_descending;
    bool is_alphabetical; /* otherwise text is sorted by id, and can be searched for */
};

struct index_layout {
    struct sort_key keys[MOST_KEYS];
    size_t key_count;
    /*
     * Rows that are sorted by their start are not sorted by their end. To find those that reach a
     * time, the index also keeps the largest values of this column. It may be NULL.
     */
    const struct stored_column *reach;
};

/* A zeroed index is empty. */
struct row_index {
    VEC(uint32_t) rows;
    struct range_max reach; /* of each few rows in turn */
    struct arena arena;
};

/* Lists those of the first `row_count` rows that pass the conditions. Ties keep their order. */
gtl_error *index_build(struct row_index *index, const struct index_layout *layout, size_t row_count,
                       const struct condition *conditions, size_t condition_count);
void index_free(struct row_index *index);

/*
 * Finds the positions [*first, *end) whose first `count` keys are within bounds. Each of those but
 * the last must have a single value.
 */
void index_search(const struct row_index *index, const struct sort_key *keys,
                  const struct bounds *bounds, size_t count, size_t *first, size_t *end);
/* Skips ahead from `position` past rows, though not all, whose `reach` is below `least`. */
size_t index_skip(const struct row_index *index, size_t position, int64_t least);
