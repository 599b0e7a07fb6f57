#include "query/tally.h"

struct tally_shape shape_from(enum tally_kind kind, const void *folds, size_t size)
{
    struct tally_shape shape = {kind, size / sizeof(int64_t), 0, folds};
    while (shape.key_count < shape.width && shape.folds[shape.key_count] <= FOLD_TEXT_KEY)
        shape.key_count++;
    return shape;
}

void tally_free(struct tally *tally)
{
    for (size_t i = 0; i < tally->distributions.count; i++)
        distribution_free(&tally->distributions.items[i]);
    vec_free(&tally->distributions);
    vec_free(&tally->cells);
    pool_free(&tally->keys);
}

static void *add_row(struct tally *tally, const int64_t *keys)
{
    const struct tally_shape *shape = tally->shape;
    if (!vec_reserve(&tally->cells, shape->width) ||
        (shape->kind == TALLY_DURATIONS && !vec_extend_to(&tally->distributions, tally->count + 1)))
        return NULL;
    int64_t *row = tally_row(tally, tally->count++);
    tally->cells.count += shape->width;
    memcpy(row, keys, shape->key_count * sizeof *row);
    for (size_t i = shape->key_count; i < shape->width; i++)
        row[i] = shape->folds[i] == FOLD_SUM || shape->folds[i] == FOLD_REAL_SUM ? 0 : UNKNOWN;
    return row;
}

void *tally_look_up(struct tally *tally, const int64_t *keys, uint32_t *recent)
{
    if (tally->shape->kind == TALLY_LIST)
        return add_row(tally, keys);
    size_t id = pool_add(
        &tally->keys, (struct slice){(const char *)keys, tally->shape->key_count * sizeof *keys});
    void *row = id > tally->count ? add_row(tally, keys) : id ? tally_row(tally, id - 1) : NULL;
    *recent = row ? (uint32_t)id : 0;
    return row;
}

void fold_cell(enum fold fold, int64_t *cell, int64_t value)
{
    if (fold == FOLD_REAL_SUM)
        add_to_real_cell(cell, cell_to_real(value));
    else if (value == UNKNOWN)
        return;
    else if (*cell == UNKNOWN)
        *cell = value;
    else if (fold == FOLD_MIN)
        *cell = min_i64(*cell, value);
    else if (fold == FOLD_MAX)
        *cell = max_i64(*cell, value);
    else if (fold == FOLD_OR)
        *cell |= value;
    else if (fold == FOLD_SAME_TEXT)
        *cell = *cell == value ? value : 0;
    else
        *cell = (int64_t)((uint64_t)*cell + (uint64_t)value);
}

void *tally_fold(struct tally *tally, const void *row)
{
    const struct tally_shape *shape = tally->shape;
    int64_t *cells = tally_find(tally, row);
    for (size_t i = shape->key_count; cells && i < shape->width; i++)
        fold_cell(shape->folds[i], &cells[i], ((const int64_t *)row)[i]);
    return cells;
}

int64_t tally_sum(const struct tally *tally, size_t cell)
{
    int64_t sum = 0;
    for (size_t i = 0; i < tally->count; i++)
        sum += ((const int64_t *)tally_row(tally, i))[cell];
    return sum;
}

gtl_error *tally_settle(struct tally *tally)
{
    for (size_t i = 0; i < tally->distributions.count; i++)
        CHECK_ALLOC(distribution_settle(&tally->distributions.items[i]));
    return NULL;
}
