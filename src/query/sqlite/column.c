#include "query/sqlite/column.h"

#include <stdlib.h>

#define BYTES_PER_STRING 48 /* what a pool spends beside the text */

struct stored_column *column_create(enum gtl_type type)
{
    struct stored_column *column = malloc(sizeof *column);
    int64_t *pending = malloc(CHUNK_ROWS * sizeof *pending);
    if (column && pending) {
        *column = (struct stored_column){type, .bytes = 4 * KIB, .pending = pending};
        return column;
    }
    free(column);
    free(pending);
    return NULL;
}

void column_destroy(void *object)
{
    struct stored_column *column = object;
    if (!column)
        return;
    vec_free(&column->chunks);
    pool_free(&column->strings);
    arena_free(&column->arena);
    table_free(&column->notes);
    free(column->pending);
    vec_free(&column->own_ids);
    free(column);
}

static struct chunk fit_chunk(const int64_t *values, size_t count)
{
    int64_t lowest = INT64_MAX;
    int64_t highest = UNKNOWN;
    bool varies = false;
    for (size_t i = 0; i < count; i++) {
        lowest = min_i64(lowest, values[i] == UNKNOWN ? INT64_MAX : values[i]);
        highest = max_i64(highest, values[i]);
        varies |= values[i] != values[0];
    }
    if (!varies)
        return (struct chunk){.base = values[0]};
    uint64_t span = (uint64_t)highest - (uint64_t)lowest;
    return (struct chunk){lowest - 1, .width = span < UINT8_MAX    ? 1
                                               : span < UINT16_MAX ? 2
                                               : span < UINT32_MAX ? 4
                                                                   : 8};
}

#define WRITE_CODES(type)              \
    for (size_t i = 0; i < count; i++) \
    ((type *)codes)[i] = (type)(values[i] == UNKNOWN ? 0 : values[i] - chunk.base)

static void pack_chunk(struct stored_column *column, size_t count)
{
    const int64_t *values = column->pending;
    struct chunk chunk = fit_chunk(values, count);
    void *codes = arena_alloc(&column->arena, count * chunk.width);
    chunk.codes = codes;
    column->bytes += sizeof chunk + count * chunk.width;
    if (!codes || !vec_push(&column->chunks, chunk))
        column->failed = true;
    else if (chunk.width == 1)
        WRITE_CODES(uint8_t);
    else if (chunk.width == 2)
        WRITE_CODES(uint16_t);
    else if (chunk.width == 4)
        WRITE_CODES(uint32_t);
    else
        memcpy(codes, values, count * chunk.width);
}

static int64_t own_id(struct stored_column *column, const struct pool *strings, string_id id)
{
    if (!vec_extend_to(&column->own_ids, (size_t)id + 1)) {
        column->failed = true;
        return UNKNOWN;
    }
    string_id *own = &column->own_ids.items[id];
    return *own ? *own : (*own = pool_add(&column->strings, pool_slice(strings, id)));
}

void column_add(struct stored_column *column, const struct pool *strings, int64_t value)
{
    if (column->type == GTL_TEXT)
        value = value ? own_id(column, strings, (string_id)value) : UNKNOWN;
    else if (column->type == GTL_REAL && value != UNKNOWN)
        value = real_to_value(cell_to_real(value));
    column->pending[column->rows++ % CHUNK_ROWS] = value;
    if (column->rows % CHUNK_ROWS == 0)
        pack_chunk(column, CHUNK_ROWS);
}

void column_change_strings(struct stored_column *column)
{
    column->own_ids.count = 0;
}

gtl_error *column_finish(struct stored_column *column)
{
    if (column->rows >= NO_INDEX)
        return error_failed("a table passes the limit of 4 billion rows");
    if (column->rows % CHUNK_ROWS)
        pack_chunk(column, column->rows % CHUNK_ROWS);
    for (size_t i = 0; i < column->strings.entries.count; i++)
        column->bytes += pool_slice(&column->strings, (string_id)i + 1).length + BYTES_PER_STRING;
    free(column->pending);
    column->pending = NULL;
    vec_free(&column->own_ids);
    CHECK_ALLOC(!column->failed && !column->strings.failed);
    return NULL;
}
