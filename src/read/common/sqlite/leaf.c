/* This file decodes the rows on one leaf page of a table. */
#include "read/common/sqlite/pages.h"

#include <endian.h>

#define LEAF_HEADER_SIZE 8

enum serial_type {
    SERIAL_NULL,
    SERIAL_REAL = 7,
    SERIAL_ZERO,
    SERIAL_ONE,
    SERIAL_FIRST_STRING = 12
};

static ALWAYS_INLINE uint64_t take_varint(const uint8_t **at)
{
    uint64_t value = 0;
    if (__builtin_expect(**at < 0x80, true))
        return *(*at)++;
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) {
        uint8_t byte = *(*at)++;
        value = value << 7 | (byte & 0x7f);
        if (byte < 0x80)
            return value;
    }
    return value << 8 | *(*at)++;
}

static ALWAYS_INLINE uint64_t serial_size(uint64_t type)
{
    static const uint8_t sizes[SERIAL_FIRST_STRING] = {0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0};
    return type < SERIAL_FIRST_STRING ? sizes[type] : (type - SERIAL_FIRST_STRING) / 2;
}

static ALWAYS_INLINE struct column_layout lay_out(uint64_t type, uint64_t offset)
{
    /* A real is stored as the bits of a double, so it is read as an integer is. */
    static const struct column_layout of_type[SERIAL_FIRST_STRING + 1] = {
        [1] = {0, 56, -1, .type = DB_INTEGER},         [2] = {0, 48, -1, .type = DB_INTEGER},
        [3] = {0, 40, -1, .type = DB_INTEGER},         [4] = {0, 32, -1, .type = DB_INTEGER},
        [5] = {0, 16, -1, .type = DB_INTEGER},         [6] = {0, 0, -1, .type = DB_INTEGER},
        [SERIAL_REAL] = {0, 0, -1, .type = DB_REAL},   [SERIAL_ZERO] = {.type = DB_INTEGER},
        [SERIAL_ONE] = {0, 56, 1, .type = DB_INTEGER}, [SERIAL_FIRST_STRING] = {.type = DB_TEXT}};
    struct column_layout column = of_type[min_size(type, SERIAL_FIRST_STRING)];
    column.offset = (uint32_t)offset;
    column.length = (uint32_t)serial_size(type);
    return column;
}

/* Types vary from row to row, as 0 and 1 have their own, so numbers are read without a branch. */
static ALWAYS_INLINE void decode_row(const struct record_layout *layout, size_t width,
                                     const uint8_t *record, struct db_value *restrict row)
{
#pragma GCC unroll 2
    for (size_t i = 0; i < width; i++) {
        const struct column_layout *column = &layout->columns[i];
        uint64_t word;
        memcpy(&word, record + column->offset, sizeof word);
        row[i].integer = ((int64_t)be64toh(word) >> column->shift & column->mask);
        row[i].length = column->length;
        row[i].type = column->type;
    }
    for (uint32_t texts = layout->texts; texts; texts &= texts - 1) {
        int i = __builtin_ctz(texts);
        row[i].text = (const char *)record + layout->columns[i].offset;
    }
}

static void parse_layout(const struct page_scan *scan, const uint8_t *record, const uint8_t *types,
                         size_t header_size, struct record_layout *layout)
{
    /* A record that was written before a column was added lacks that column. */
    memset(layout, 0, offsetof(struct record_layout, columns[scan->column_count]));
    uint64_t offset = header_size;
    const uint8_t *end = record + header_size;
    const struct stored_column *wanted = scan->stored;
    for (int position = 0; types < end && offset <= UINT32_MAX; position++) {
        uint64_t type = take_varint(&types);
        for (; wanted < scan->stored + scan->stored_count && wanted->position == position;
             wanted++) {
            /* A 1 has no bytes of its own, and is read from the lowest bit of its type. */
            layout->columns[wanted->column] =
                lay_out(type, type == SERIAL_ONE ? (uint64_t)(types - 1 - record) : offset);
            layout->texts |= (uint32_t)(type >= SERIAL_FIRST_STRING) << wanted->column;
        }
        offset += serial_size(type);
    }
    layout->record_size = types == end ? offset : UINT64_MAX;
    if (header_size <= sizeof layout->header)
        memcpy(layout->header, record, header_size);
}

static ALWAYS_INLINE uint64_t word_at(const uint8_t *record, size_t index)
{
    uint64_t word;
    memcpy(&word, record + index * sizeof word, sizeof word);
    return word;
}

/* A header starts with its size, so one that is too long to remember matches none. */
static ALWAYS_INLINE bool has_header(const uint8_t *record, size_t last, uint64_t last_word,
                                     const struct record_layout *layout)
{
    uint64_t differences = layout->header[last] ^ last_word;
    for (size_t i = 0; i < last; i++)
        differences |= layout->header[i] ^ word_at(record, i);
    return !differences;
}

/*
 * The rows of an event table have few distinct headers, so their layouts are cached. The first
 * header of each record size is found by that size, which is quickest, and others by a hash.
 */
static ALWAYS_INLINE const struct record_layout *layout_of(struct leaf_decoder *decoder,
                                                           const uint8_t *record, uint64_t size)
{
    const uint8_t *types = record;
    uint64_t header_size = take_varint(&types);
    if (!header_size || header_size > size)
        return NULL;
    size_t last = min_size((header_size - 1) / 8, HEADER_WORDS - 1);
    uint64_t last_word = word_at(record, last) & htole64(UINT64_MAX >> (-header_size % 8 * 8));
    struct record_layout *layout = &decoder->layouts[size & decoder->layout_mask];
    if (!has_header(record, last, last_word, layout)) {
        uint64_t hash = last_word;
        for (size_t i = 0; i < last; i++)
            hash += word_at(record, i) << (i + 1) ^ word_at(record, i) >> 32;
        if (layout->header[0])
            layout = &decoder->layouts[hash * 0x9e3779b97f4a7c15U >> 56 & decoder->layout_mask];
        if (!has_header(record, last, last_word, layout))
            parse_layout(decoder->scan, record, types, header_size, layout);
    }
    return layout->record_size == size ? layout : NULL;
}

/* Joins a record that continues on overflow pages. Leaves `*record` NULL if it is corrupt. */
static gtl_error *gather_record(struct leaf_decoder *decoder, const uint8_t *start, size_t room,
                                uint64_t size, const uint8_t **record)
{
    const struct page_file *file = decoder->file;
    size_t per_page = file->usable_size - 4;
    size_t least = (file->usable_size - 12) * 32 / 255 - 23;
    size_t local = least + (size - least) % per_page;
    if (local > file->usable_size - 35)
        local = least;
    *record = NULL;
    if (local + 4 > room || size > min_size(decoder->spill_allowance, INT32_MAX))
        return NULL;
    decoder->spill_allowance -= size;
    uint8_t *whole = arena_alloc(&decoder->spilled, size + PAGE_PADDING);
    CHECK_ALLOC(whole);
    memcpy(whole, start, local);

    uint32_t page = big_endian_32(start + local);
    for (size_t have = local; have < size; have += per_page) {
        if (page < 2 || page > file->page_count)
            return NULL;
        /* Each page starts with the next one's number, so save the 4 bytes that it overwrites. */
        uint8_t covered[4];
        size_t wanted = 4 + min_size(per_page, size - have);
        size_t got;
        memcpy(covered, whole + have - 4, 4);
        TRY(read_at(file->fd, whole + have - 4, wanted, (uint64_t)(page - 1) * file->page_size,
                    &got));
        page = got == wanted ? big_endian_32(whole + have - 4) : UINT32_MAX;
        memcpy(whole + have - 4, covered, 4);
    }
    *record = page == 0 ? whole : NULL;
    return NULL;
}

gtl_error *decode_leaf(struct leaf_decoder *decoder, const uint8_t *page, bool *is_sound)
{
    const struct page_scan *scan = decoder->scan;
    size_t usable = decoder->file->usable_size;
    size_t width = scan->column_count;
    size_t cells = big_endian_16(page + 3);
    size_t first_content = LEAF_HEADER_SIZE + 2 * cells;
    *is_sound = false;
    if (page[0] != TABLE_LEAF || first_content > usable)
        return NULL;
    CHECK_ALLOC(vec_reserve(&decoder->values, cells * width));

    int64_t previous_id = 0;
    for (size_t cell = 0; cell < cells; cell++) {
        size_t offset = big_endian_16(page + LEAF_HEADER_SIZE + 2 * cell);
        if (offset < first_content || offset >= usable)
            return NULL;
        const uint8_t *record = page + offset;
        uint64_t size = take_varint(&record);
        int64_t row_id = (int64_t)take_varint(&record);
        if (record > page + usable || (cell && row_id <= previous_id))
            return NULL;
        previous_id = row_id;
        size_t room = (size_t)(page + usable - record);
        if (size > usable - 35)
            TRY(gather_record(decoder, record, room, size, &record));
        else if (size > room)
            return NULL;
        const struct record_layout *layout = record ? layout_of(decoder, record, size) : NULL;
        if (!layout)
            return NULL;
        struct db_value *row = &decoder->values.items[decoder->values.count + cell * width];
        decode_row(layout, width, record, row);
        if (scan->row_id_column >= 0 && row[scan->row_id_column].type == DB_NULL)
            row[scan->row_id_column] = (struct db_value){.integer = row_id, .type = DB_INTEGER};
    }
    decoder->values.count += cells * width;
    *is_sound = true;
    return NULL;
}
