#include "query/reduction.h"

gtl_error *reduction_init(struct reduction *reduction, const struct tally_shape *shapes,
                          size_t count)
{
    *reduction = (struct reduction){.clock = empty_clock()};
    for (size_t i = 0; i < count; i++)
        CHECK_ALLOC(vec_push(&reduction->tallies, (struct tally){.shape = &shapes[i]}));
    return NULL;
}

void reduction_free(struct reduction *reduction)
{
    for (size_t i = 0; i < reduction->tallies.count; i++)
        tally_free(&reduction->tallies.items[i]);
    vec_free(&reduction->tallies);
    pool_free(&reduction->strings);
}

gtl_error *reduction_settle(struct reduction *reduction)
{
    for (size_t i = 0; i < reduction->tallies.count; i++)
        TRY(tally_settle(&reduction->tallies.items[i]));
    return NULL;
}

/* `translated` maps the ids of `other_strings` to those of `strings`, and is filled on demand. */
static gtl_error *translate_texts(struct tally *tally, struct pool *strings,
                                  const struct pool *other_strings, string_id *translated)
{
    const struct tally_shape *shape = tally->shape;
    for (size_t index = 0; index < tally->count; index++) {
        int64_t *row = tally_row(tally, index);
        for (size_t i = 0; i < shape->width; i++) {
            if (!is_text_fold(shape->folds[i]) || row[i] <= 0)
                continue;
            string_id *id = &translated[row[i]];
            if (!*id)
                *id = pool_add(strings, pool_slice(other_strings, (string_id)row[i]));
            row[i] = *id;
        }
    }
    CHECK_ALLOC(!strings->failed);
    return NULL;
}

/* The first rows to arrive are moved, not copied: those of a single profile can be millions. */
static gtl_error *merge_tally(struct tally *tally, struct tally *other)
{
    if (!tally->count && other->count) {
        tally_free(tally);
        *tally = *other;
        *other = (struct tally){.shape = tally->shape};
        tally->cells.count = tally->count * tally->shape->width;
        /* An UNKNOWN sum becomes 0, as it does when a row is copied. */
        for (size_t i = tally->shape->key_count; i < tally->shape->width; i++)
            for (size_t row = 0; tally->shape->folds[i] == FOLD_SUM && row < tally->count; row++)
                fold_cell(FOLD_SUM, (int64_t *)tally_row(tally, row) + i, 0);
        return tally_settle(tally);
    }
    for (size_t index = 0; index < other->count; index++) {
        const void *merged = tally_fold(tally, tally_row(other, index));
        CHECK_ALLOC(merged);
        if (tally->shape->kind == TALLY_DURATIONS) {
            size_t count;
            const struct value_count *pairs =
                distribution_pairs(&other->distributions.items[index], &count);
            CHECK_ALLOC(distribution_add_pairs(tally_durations(tally, merged), pairs, count));
        }
    }
    return NULL;
}

gtl_error *reduction_merge(struct reduction *reduction, struct reduction *other)
{
    if (other->total_weight > TIME_LIMIT - reduction->total_weight)
        return error_failed("the durations or sizes in the inputs add up to more than 2^62");
    reduction->total_weight += other->total_weight;
    reduction->files_read += other->files_read;
    clock_merge(&reduction->clock, &other->clock);

    struct arena arena = {0};
    string_id *translated = arena_array(&arena, string_id, pool_id_limit(&other->strings));
    gtl_error *error = translated ? NULL : out_of_memory();
    for (size_t i = 0; !error && i < reduction->tallies.count; i++)
        error = translate_texts(&other->tallies.items[i], &reduction->strings, &other->strings,
                                translated);
    arena_free(&arena);
    for (size_t i = 0; !error && i < reduction->tallies.count; i++)
        error = merge_tally(&reduction->tallies.items[i], &other->tallies.items[i]);
    return error;
}
