/* Decoding the rows on one leaf page of a table. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "read/common/sqlite/page_walk.h"

#define TABLE_INTERIOR 5
#define TABLE_LEAF 13

/* A varint or a value may be loaded from this far past the end of a page. */
#define PAGE_PADDING 32

/* Where the wanted columns lie in records that have this header. */
struct record_layout {
    uint8_t header[64];
    size_t header_size; /* 0 when nothing is remembered */
    uint64_t record_size;
    struct column_layout {
        uint32_t offset;
        uint8_t
            shift; /* that takes an integer from the eight bytes at `offset`; 64 for no integer */
        struct db_value value; /* all of it that the header gives */
    } columns[MOST_SCANNED_COLUMNS];
};

#define MOST_LAYOUTS 256

struct leaf_decoder {
    const struct page_file *file;
    const struct page_scan *scan;
    VEC(struct db_value) values;   /* row after row */
    struct arena spilled;          /* records that overflow their page */
    uint64_t spill_allowance;      /* bytes; bounds what pages that share a chain can cost */
    struct record_layout *layouts; /* by the size of a record, masked */
    size_t layout_mask;
};

/* Appends the page's rows to `values`; or, if it is corrupt, none. Text points into `page`. */
gtl_error *decode_leaf(struct leaf_decoder *decoder, const uint8_t *page, bool *is_sound);

static inline uint32_t big_endian_16(const uint8_t *at)
{
    return (uint32_t)at[0] << 8 | at[1];
}

static inline uint32_t big_endian_32(const uint8_t *at)
{
    return big_endian_16(at) << 16 | big_endian_16(at + 2);
}
