/*
 * A stored column holds the values of one column of an SQL table. Each value is an int64_t: text is
 * an id in `strings`, a real number is mapped so that its order is kept, and NULL is UNKNOWN.
 *
 * Neighbouring events have similar values, so a chunk of rows stores each as its distance from the
 * smallest, in as few bytes as the chunk needs. Most columns then take 0 to 4 bytes a row.
 */
#pragma once

#include "base/number.h"
#include "base/table.h"

#define CHUNK_ROWS 4096

struct chunk {
    int64_t base;      /* a code of 0 is NULL, and any other is added to this */
    const void *codes; /* with a width of 8, they are the values themselves */
    size_t width;      /* in bytes; with 0, every value is `base` */
};

struct stored_column {
    enum gtl_type type;
    size_t rows;
    VEC(struct chunk) chunks;
    struct pool strings;
    struct arena arena;
    size_t bytes;
    gtl_table notes; /* of the run that filled it, if it is in a cache */

    /* These are used only while it is filled. */
    int64_t *pending;       /* the values of the last chunk */
    VEC(string_id) own_ids; /* by the string id in the current profile */
    bool failed;            /* out of memory */
};

/* NULL when out of memory. */
struct stored_column *column_create(enum gtl_type type);
void column_destroy(void *column);

/* Adds a value as a field's getter gives it. Text is an id in `strings`. */
void column_add(struct stored_column *column, const struct pool *strings, int64_t value);
/* Call this before adding text from another pool. */
void column_change_strings(struct stored_column *column);
/* After this the column can be read, and no longer filled. */
gtl_error *column_finish(struct stored_column *column);

static inline int64_t column_value(const struct stored_column *column, size_t row)
{
    const struct chunk *chunk = &column->chunks.items[row / CHUNK_ROWS];
    size_t index = row % CHUNK_ROWS;
    if (!chunk->width)
        return chunk->base;
    if (chunk->width == 8)
        return ((const int64_t *)chunk->codes)[index];
    int64_t code = chunk->width == 1   ? ((const uint8_t *)chunk->codes)[index]
                   : chunk->width == 2 ? ((const uint16_t *)chunk->codes)[index]
                                       : ((const uint32_t *)chunk->codes)[index];
    return code ? chunk->base + code : UNKNOWN;
}

/* The bits of negative reals count downwards, so these two turn them round. */
static inline int64_t real_to_value(double real)
{
    int64_t bits = real_to_cell(real + 0.0); /* which makes -0 into 0 */
    return isnan(real) ? UNKNOWN : bits < 0 ? bits ^ INT64_MAX : bits;
}

static inline double value_to_real(int64_t value)
{
    return cell_to_real(value < 0 ? value ^ INT64_MAX : value);
}
