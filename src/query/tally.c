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
    vec_free(&tally->slots);
    *tally = (struct tally){.shape = tally->shape};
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

static uint32_t hash_of(const struct tally *tally, const int64_t *keys)
{
    return (uint32_t)hash_bytes(
        (struct slice){(const char *)keys, tally->shape->key_count * sizeof *keys}, 0);
}

/* Keeps the slots at most half full. */
static bool index_rows(struct tally *tally)
{
    size_t count = 32;
    while (count <= 2 * tally->count)
        count *= 2;
    vec_free(&tally->slots);
    if (!vec_extend_to(&tally->slots, count))
        return false;
    for (uint32_t row = 0; row < tally->count; row++) {
        uint32_t hash = hash_of(tally, tally_row(tally, row));
        size_t at = hash & (count - 1);
        while (tally->slots.items[at])
            at = (at + 1) & (count - 1);
        tally->slots.items[at] = make_slot(row + 1, hash, count - 1);
    }
    return true;
}

/* Gives the index plus one of the row with these keys, or else 0. False when out of memory. */
static bool find_row(struct tally *tally, const int64_t *keys, bool adds, uint32_t *id)
{
    if (tally->slots.count <= 2 * tally->count && !index_rows(tally))
        return false;
    uint32_t hash = hash_of(tally, keys);
    size_t mask = tally->slots.count - 1;
    size_t at = hash & mask;
    for (; tally->slots.items[at]; at = (at + 1) & mask) {
        *id = id_in_slot(tally->slots.items[at], hash, mask);
        if (*id &&
            memcmp(tally_row(tally, *id - 1), keys, tally->shape->key_count * sizeof *keys) == 0)
            return true;
    }
    *id = adds && add_row(tally, keys) ? (uint32_t)tally->count : 0;
    tally->slots.items[at] = *id ? make_slot(*id, hash, mask) : 0;
    return *id || !adds;
}

void *tally_look_up(struct tally *tally, const int64_t *keys, uint32_t *recent)
{
    if (tally->shape->kind == TALLY_LIST)
        return add_row(tally, keys);
    return find_row(tally, keys, true, recent) ? tally_row(tally, *recent - 1) : NULL;
}

gtl_error *tally_get(struct tally *tally, const void *keys, const void **row)
{
    uint32_t id = 0;
    CHECK_ALLOC(!tally->count || find_row(tally, keys, false, &id));
    *row = id ? tally_row(tally, id - 1) : NULL;
    return NULL;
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
    vec_free(&tally->slots);
    for (size_t i = 0; i < tally->distributions.count; i++)
        CHECK_ALLOC(distribution_settle(&tally->distributions.items[i]));
    return NULL;
}
