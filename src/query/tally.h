/*
 * This file defines tallies, which aggregates reduce a profile to. A tally has rows of 64-bit
 * cells, and each cell has a fold: a rule for combining two values. The folds drive all merging.
 *
 * An analysis declares a row as a struct of int64_t, keys first, and its shape as an instance of
 * that struct whose members hold the folds.
 */
#pragma once

#include <assert.h>

#include "base/distribution.h"
#include "base/number.h"
#include "base/pool.h"

enum fold {
    FOLD_KEY,
    FOLD_TEXT_KEY, /* a string id, like the cells of FOLD_SAME_TEXT */
    FOLD_SUM,
    FOLD_SUM_OF_KNOWN, /* UNKNOWN until a known value is added */
    FOLD_REAL_SUM,     /* the bits of a double */
    FOLD_MIN,          /* of the known values */
    FOLD_MAX,
    FOLD_OR,        /* bitwise; the sign bit must stay clear */
    FOLD_SAME_TEXT, /* the text if all agree; else none */
};

enum tally_kind {
    TALLY_GROUPS,    /* one row for each distinct key */
    TALLY_DURATIONS, /* the same, each with a distribution */
    TALLY_LIST,      /* all cells are keys, and rows are only appended */
};

#define RECENT_ROWS 2048

struct tally_shape {
    enum tally_kind kind;
    size_t width; /* in cells */
    size_t key_count;
    const int64_t *folds; /* an enum fold for each cell; borrowed */
};

/* Makes a shape from a struct or array of `size` bytes whose members hold their folds. */
struct tally_shape shape_from(enum tally_kind kind, const void *folds, size_t size);
#define SHAPE_OF(kind, folds) shape_from(kind, &(folds), sizeof(folds))

struct tally {
    const struct tally_shape *shape;
    size_t count; /* of rows */
    VEC(int64_t) cells;
    VEC(struct distribution) distributions;
    VEC(uint32_t) slots; /* a hash table of rows, each plus one; made when a lookup needs it */
    uint32_t recent[RECENT_ROWS]; /* by a cheap hash of the keys: a row's index plus one */
};

/* Leaves it empty. */
void tally_free(struct tally *tally);

static inline void *tally_row(const struct tally *tally, size_t index)
{
    return &tally->cells.items[index * tally->shape->width];
}

void *tally_look_up(struct tally *tally, const int64_t *keys, uint32_t *recent);
/* Finds a row without adding it. `*row` is NULL if there is none. */
gtl_error *tally_get(struct tally *tally, const void *keys, const void **row);

/*
 * Finds or adds the row whose keys are those at the front of `row`. NULL when out of memory. The
 * result moves when another row is added.
 */
static inline void *tally_find(struct tally *tally, const void *row)
{
    const int64_t *keys = row;
    size_t key_count = tally->shape->key_count;
    uint64_t hash = 0;
    for (size_t i = 0; i < key_count; i++)
        /* NOLINTNEXTLINE(*UndefinedBinaryOperatorResult): it cannot see the number of keys */
        hash = 31 * hash + (uint64_t)keys[i];
    uint32_t *recent = &tally->recent[hash % RECENT_ROWS];
    int64_t *found = *recent ? tally_row(tally, *recent - 1) : NULL;
    for (size_t i = 0; found && i < key_count; i++)
        found = found[i] == keys[i] ? found : NULL;
    return found ? found : tally_look_up(tally, keys, recent);
}

/* `row` may point anywhere inside the row. */
static inline size_t tally_index(const struct tally *tally, const void *row)
{
    assert(tally->shape->width);
    return (uint32_t)((const int64_t *)row - tally->cells.items) / (uint32_t)tally->shape->width;
}

static inline struct distribution *tally_durations(const struct tally *tally, const void *row)
{
    return &tally->distributions.items[tally_index(tally, row)];
}

/* Combines a whole row into the tally, and returns the result; NULL when out of memory. */
void *tally_fold(struct tally *tally, const void *row);
/* Adds up one cell over all rows. */
int64_t tally_sum(const struct tally *tally, size_t cell);
/* Settles the distributions, and frees what only serves to add rows. */
gtl_error *tally_settle(struct tally *tally);

void fold_cell(enum fold fold, int64_t *cell, int64_t value);

static inline bool is_text_fold(enum fold fold)
{
    return fold == FOLD_TEXT_KEY || fold == FOLD_SAME_TEXT;
}
