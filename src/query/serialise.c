/*
 * This file turns a reduction into little-endian 64-bit words and back: the signature, the clock,
 * the counts, each tally, and a checksum. Strings are numbered in order of first use, and a
 * number's first use is followed by the string's length and bytes.
 */
#include <endian.h>

#include "query/reduction.h"

static void put_word(struct text *bytes, int64_t value)
{
    uint64_t word = htole64((uint64_t)value);
    text_add_bytes(bytes, &word, sizeof word);
}

static void put_text(struct text *bytes, struct pool *written, struct slice text)
{
    size_t known = written->entries.count;
    string_id number = pool_add(written, text);
    put_word(bytes, number);
    if (number > known) {
        put_word(bytes, (int64_t)text.length);
        text_add_slice(bytes, text);
    }
}

static void put_tally(struct text *bytes, struct pool *written, const struct pool *strings,
                      const struct tally *tally)
{
    put_word(bytes, (int64_t)tally->count);
    for (size_t index = 0; index < tally->count; index++) {
        const int64_t *row = tally_row(tally, index);
        for (size_t i = 0; i < tally->shape->width; i++) {
            if (is_text_fold(tally->shape->folds[i]) && row[i] > 0)
                put_text(bytes, written, pool_slice(strings, (string_id)row[i]));
            else
                put_word(bytes, row[i]);
        }
        if (tally->shape->kind != TALLY_DURATIONS)
            continue;
        size_t count;
        const struct value_count *pairs = distribution_pairs(tally_durations(tally, row), &count);
        put_word(bytes, (int64_t)count);
        for (size_t i = 0; i < count; i++) {
            put_word(bytes, pairs[i].value);
            put_word(bytes, pairs[i].count);
        }
    }
}

gtl_error *reduction_serialise(const struct reduction *reduction, uint64_t signature,
                               struct text *bytes)
{
    const struct run_clock *clock = &reduction->clock;
    const int64_t head[] = {(int64_t)signature,    clock->profiles,        clock->first_wall,
                            clock->first_relative, clock->own_zero,        clock->first_sample,
                            reduction->files_read, reduction->total_weight};
    struct pool written = {0};
    for (size_t i = 0; i < COUNT_OF(head); i++)
        put_word(bytes, head[i]);
    for (size_t i = 0; i < reduction->tallies.count; i++)
        put_tally(bytes, &written, &reduction->strings, &reduction->tallies.items[i]);
    put_word(bytes, (int64_t)hash_bytes(text_slice(bytes), 0));
    bool failed = written.failed || bytes->failed;
    pool_free(&written);
    CHECK_ALLOC(!failed);
    return NULL;
}

struct cursor {
    struct slice rest;
    bool is_bad;
};

static struct slice take_bytes(struct cursor *cursor, uint64_t length)
{
    cursor->is_bad |= length > cursor->rest.length;
    struct slice taken = {cursor->rest.start, cursor->is_bad ? 0 : length};
    cursor->rest = slice_between(slice_end(taken), slice_end(cursor->rest));
    return taken;
}

static int64_t take_word(struct cursor *cursor)
{
    uint64_t word = 0;
    struct slice bytes = take_bytes(cursor, sizeof word);
    memcpy(&word, bytes.start, bytes.length);
    return (int64_t)le64toh(word);
}

static int64_t take_text(struct cursor *cursor, struct pool *strings)
{
    int64_t number = take_word(cursor);
    if (number > (int64_t)strings->entries.count)
        cursor->is_bad |=
            number != pool_add(strings, take_bytes(cursor, (uint64_t)take_word(cursor)));
    return number;
}

static gtl_error *take_tally(struct cursor *cursor, struct pool *strings, struct tally *tally)
{
    int64_t *row = arena_array(&strings->arena, int64_t, tally->shape->width);
    CHECK_ALLOC(row);
    for (int64_t rows = take_word(cursor); rows > 0 && !cursor->is_bad; rows--) {
        for (size_t i = 0; i < tally->shape->width; i++)
            row[i] = is_text_fold(tally->shape->folds[i]) ? take_text(cursor, strings)
                                                          : take_word(cursor);
        const void *added = tally_fold(tally, row);
        CHECK_ALLOC(added && !strings->failed);
        if (tally->shape->kind != TALLY_DURATIONS)
            continue;
        for (int64_t pairs = take_word(cursor); pairs > 0 && !cursor->is_bad; pairs--) {
            struct value_count pair = {.value = take_word(cursor)};
            pair.count = take_word(cursor);
            CHECK_ALLOC(distribution_add_pairs(tally_durations(tally, added), &pair, 1));
        }
    }
    return tally_settle(tally);
}

gtl_error *reduction_deserialise(struct reduction *reduction, uint64_t signature,
                                 struct slice bytes)
{
    struct cursor whole = {bytes, false};
    struct cursor cursor = {take_bytes(&whole, bytes.length - sizeof(uint64_t)), false};
    if ((uint64_t)take_word(&whole) != hash_bytes(cursor.rest, 0) || whole.is_bad)
        return error_failed("the reduction is damaged");
    if ((uint64_t)take_word(&cursor) != signature)
        return error_usage("the reduction is from a run with other options, or another version");
    reduction->clock.profiles = take_word(&cursor);
    reduction->clock.first_wall = take_word(&cursor);
    reduction->clock.first_relative = take_word(&cursor);
    reduction->clock.own_zero = take_word(&cursor);
    reduction->clock.first_sample = take_word(&cursor);
    reduction->files_read = take_word(&cursor);
    reduction->total_weight = take_word(&cursor);
    for (size_t i = 0; i < reduction->tallies.count; i++)
        TRY(take_tally(&cursor, &reduction->strings, &reduction->tallies.items[i]));
    return cursor.is_bad || cursor.rest.length ? error_failed("the reduction is damaged") : NULL;
}
