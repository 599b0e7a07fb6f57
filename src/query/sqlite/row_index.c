#include "query/sqlite/row_index.h"

#include "base/sort.h"

#define ROWS_PER_REACH 8

static bool text_before(const void *a, const void *b, const void *strings)
{
    return strcmp(pool_string(strings, *(const string_id *)a),
                  pool_string(strings, *(const string_id *)b)) < 0;
}

/* Gives each string's place in SQLite's order, which is that of the bytes. */
static gtl_error *rank_strings(const struct pool *strings, struct arena *arena, uint32_t **ranks)
{
    size_t count = strings->entries.count;
    string_id *ids = arena_array(arena, string_id, count);
    CHECK_ALLOC(ids && (*ranks = arena_array(arena, uint32_t, count + 1)));
    for (uint32_t i = 0; i < count; i++)
        ids[i] = i + 1;
    CHECK_ALLOC(sort_items(ids, count, sizeof *ids, text_before, strings));
    for (uint32_t i = 0; i < count; i++)
        (*ranks)[ids[i]] = i;
    return NULL;
}

/* A number that grows along the index. `ranks` is NULL unless the key is alphabetical. */
static int64_t key_of(const struct sort_key *key, const uint32_t *ranks, size_t row)
{
    int64_t value = column_value(key->column, row);
    if (ranks && value != UNKNOWN)
        value = ranks[value];
    return key->is_descending ? ~value : value;
}

struct sorting {
    const struct sort_key *key;
    uint32_t *ranks;
    uint32_t *rows;
    size_t count;
    struct arena arena;
};

static int64_t key_at(const struct sorting *sorting, size_t position)
{
    return key_of(sorting->key, sorting->ranks, sorting->rows[position]);
}

static bool stands_for_null(int64_t key)
{
    return key == INT64_MIN || key == INT64_MAX;
}

/* The first and the last bucket are for NULL, in ascending and descending order. */
static size_t bucket_of(int64_t key, struct bounds span)
{
    if (key < span.low)
        return 0;
    return key > span.high ? (size_t)(span.high - span.low) + 2 : (size_t)(key - span.low) + 1;
}

static gtl_error *sort_by_counting(struct sorting *sorting, struct bounds span)
{
    size_t buckets = (size_t)(span.high - span.low) + 3;
    uint32_t *next = arena_array(&sorting->arena, uint32_t, buckets + 1);
    uint32_t *sorted = arena_array(&sorting->arena, uint32_t, sorting->count);
    CHECK_ALLOC(next && sorted);
    for (size_t i = 0; i < sorting->count; i++)
        next[bucket_of(key_at(sorting, i), span) + 1]++;
    for (size_t i = 1; i < buckets; i++)
        next[i] += next[i - 1];
    for (size_t i = 0; i < sorting->count; i++)
        sorted[next[bucket_of(key_at(sorting, i), span)]++] = sorting->rows[i];
    memcpy(sorting->rows, sorted, sorting->count * sizeof *sorted);
    return NULL;
}

static gtl_error *sort_by_merging(struct sorting *sorting)
{
    struct keyed_row {
        int64_t key;
        uint32_t row;
    } *keyed = arena_array(&sorting->arena, struct keyed_row, sorting->count);
    CHECK_ALLOC(keyed);
    for (size_t i = 0; i < sorting->count; i++)
        keyed[i] = (struct keyed_row){key_at(sorting, i), sorting->rows[i]};
    CHECK_ALLOC(sort_by_member(keyed, sorting->count, key));
    for (size_t i = 0; i < sorting->count; i++)
        sorting->rows[i] = keyed[i].row;
    return NULL;
}

static gtl_error *sort_by_key(struct sorting *sorting)
{
    if (sorting->key->is_alphabetical)
        TRY(rank_strings(&sorting->key->column->strings, &sorting->arena, &sorting->ranks));
    struct bounds span = {INT64_MAX, INT64_MIN};
    int64_t previous = INT64_MIN;
    bool is_sorted = true;
    for (size_t i = 0; i < sorting->count; i++) {
        int64_t key = key_at(sorting, i);
        is_sorted &= previous <= key;
        previous = key;
        if (!stands_for_null(key))
            span = (struct bounds){min_i64(span.low, key), max_i64(span.high, key)};
    }
    if (is_sorted)
        return NULL;
    bool has_few_values =
        span.low <= span.high && (uint64_t)span.high - (uint64_t)span.low < sorting->count;
    return has_few_values ? sort_by_counting(sorting, span) : sort_by_merging(sorting);
}

static gtl_error *measure_reach(struct row_index *index, const struct stored_column *column)
{
    size_t count = 1;
    while (count * ROWS_PER_REACH < index->rows.count)
        count *= 2;
    int64_t *largest = range_max_init(&index->reach, &index->arena, count);
    CHECK_ALLOC(largest);
    for (size_t i = 0; i < count; i++)
        largest[i] = UNKNOWN;
    for (size_t i = 0; i < index->rows.count; i++)
        largest[i / ROWS_PER_REACH] =
            max_i64(largest[i / ROWS_PER_REACH], column_value(column, index->rows.items[i]));
    range_max_build(&index->reach);
    return NULL;
}

gtl_error *index_build(struct row_index *index, const struct index_layout *layout, size_t row_count,
                       const struct condition *conditions, size_t condition_count)
{
    index_free(index);
    for (uint32_t row = 0; row < row_count; row++)
        if (row_passes(conditions, condition_count, row))
            CHECK_ALLOC(vec_push(&index->rows, row));
    /* The sorts are stable, so the key that comes last here decides first. */
    for (size_t i = layout->key_count; i--;) {
        struct sorting sorting = {&layout->keys[i], .rows = index->rows.items,
                                  .count = index->rows.count};
        gtl_error *error = sort_by_key(&sorting);
        arena_free(&sorting.arena);
        TRY(error);
    }
    return layout->reach ? measure_reach(index, layout->reach) : NULL;
}

void index_free(struct row_index *index)
{
    vec_free(&index->rows);
    arena_free(&index->arena);
    index->reach = (struct range_max){0};
}

struct target {
    const uint32_t *rows;
    const struct sort_key *keys;
    const struct bounds *bounds;
    size_t count;
};

/* -1 if the position comes before those that are sought, 1 if after them, and otherwise 0. */
static int compare_with(const struct target *target, size_t position)
{
    for (size_t i = 0; i < target->count; i++) {
        int64_t value = column_value(target->keys[i].column, target->rows[position]);
        int order = (value > target->bounds[i].high) - (value < target->bounds[i].low);
        if (order)
            return target->keys[i].is_descending ? -order : order;
    }
    return 0;
}

/* The first position in [first, end) for which compare_with gives `order` or more; else `end`. */
static size_t bisect(const struct target *target, size_t first, size_t end, int order)
{
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        if (compare_with(target, middle) < order)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

void index_search(const struct row_index *index, const struct sort_key *keys,
                  const struct bounds *bounds, size_t count, size_t *first, size_t *end)
{
    struct target target = {index->rows.items, keys, bounds, count};
    size_t size = index->rows.count;
    *first = bisect(&target, 0, size, 0);
    /* Most searches find few rows, so the end is sought close by first. */
    size_t step = 1;
    while (*first + step <= size && compare_with(&target, *first + step - 1) < 1)
        step *= 2;
    *end = bisect(&target, *first + step / 2, min_size(*first + step - 1, size), 1);
}

size_t index_skip(const struct row_index *index, size_t position, int64_t least)
{
    if (!index->reach.count || position % ROWS_PER_REACH)
        return position;
    return ROWS_PER_REACH * range_max_next(&index->reach, position / ROWS_PER_REACH, least);
}
