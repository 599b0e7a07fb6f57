#pragma once

#include <math.h>

#include "base/slice.h"

#define MOST_SCANNED_COLUMNS 32

enum db_type { DB_NULL, DB_INTEGER, DB_REAL, DB_TEXT };

/* Blobs are given as text. Text is valid only during the call that passes it. */
struct db_value {
    union {
        int64_t integer;
        double real;
        const char *text;
    };
    uint32_t length;
    enum db_type type;
};

typedef gtl_error *row_fn(void *context, const struct db_value *row);

/* UNKNOWN unless the value is a whole number. */
static inline int64_t db_integer(struct db_value value)
{
    if (value.type == DB_INTEGER)
        return value.integer;
    bool is_whole = value.type == DB_REAL && value.real > -0x1p53 && value.real < 0x1p53 &&
                    value.real == (double)(int64_t)value.real;
    return is_whole ? (int64_t)value.real : UNKNOWN;
}

/* NaN unless the value is a number. */
static inline double db_real(struct db_value value)
{
    return value.type == DB_REAL      ? value.real
           : value.type == DB_INTEGER ? (double)value.integer
                                      : NAN;
}

/* Empty unless the value is text. */
static inline struct slice db_text(struct db_value value)
{
    return value.type == DB_TEXT ? (struct slice){value.text, value.length} : slice_of("");
}
