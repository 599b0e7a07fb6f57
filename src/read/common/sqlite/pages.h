/*
 * This header is private to the folder. It declares the page reader, which follows the frozen
 * format of https://www.sqlite.org/fileformat.html, and the handling of journals.
 */
#pragma once

#include "base/files.h"
#include "base/vec.h"
#include "read/common/sqlite/database.h"

struct page_file {
    int fd;
    uint32_t page_size;
    uint32_t usable_size; /* without the bytes that each page reserves */
    uint32_t page_count;  /* from the file's size, not its header */
};

/* `is_walkable` says that the header is sound and the text is UTF-8. */
gtl_error *page_file_read_header(struct page_file *file, bool *is_walkable, bool *is_cut);
/* Returns an enum page_type, or 0 if the page cannot be read. */
uint8_t page_type(const struct page_file *file, uint32_t page);

struct page_scan {
    uint32_t root_page;
    size_t column_count;
    /* The wanted columns that the table has, in the order in which it stores them. */
    struct stored_column {
        int position;
        int column;
    } stored[MOST_SCANNED_COLUMNS];
    size_t stored_count;
    int row_id_column; /* the column that is stored as the row id, or -1 */
    row_fn *take_row;
    void *context;
    bool is_sample;

    int64_t bad_pages;
    uint32_t first_bad_page;
};

gtl_error *walk_pages(const struct page_file *file, const struct scan_options *options,
                      struct page_scan *scan);

enum page_type { INDEX_INTERIOR = 2, TABLE_INTERIOR = 5, INDEX_LEAF = 10, TABLE_LEAF = 13 };

/* A varint or a value may be loaded from this far past the end of a page. */
#define PAGE_PADDING 32

#define HEADER_WORDS 8 /* longer headers are parsed for each row */

/* Where the wanted columns lie in records that have this header. */
struct record_layout {
    uint64_t header[HEADER_WORDS]; /* padded with zeros; all zeros when nothing is remembered */
    uint64_t record_size;
    uint32_t texts; /* a bit for each column that holds text */
    /* A number is the 8 bytes at `offset`, shifted right and masked. */
    struct column_layout {
        uint32_t offset;
        uint32_t shift;
        int64_t mask;
        uint32_t length; /* these two are as in struct db_value */
        enum db_type type;
    } columns[MOST_SCANNED_COLUMNS];
};

struct leaf_decoder {
    const struct page_file *file;
    const struct page_scan *scan;
    VEC(struct db_value) values;   /* row after row */
    struct arena spilled;          /* records that overflow their page */
    uint64_t spill_allowance;      /* bytes left; limits the cost of corrupt overflow chains */
    struct record_layout *layouts; /* a cache, with layout_mask + 1 entries */
    size_t layout_mask;
};

/* Appends the page's rows to `values`, or none if it is corrupt. Text points into `page`. */
gtl_error *decode_leaf(struct leaf_decoder *decoder, const uint8_t *page, bool *is_sound);

static inline uint32_t big_endian_16(const uint8_t *at)
{
    return (uint32_t)at[0] << 8 | at[1];
}

static inline uint32_t big_endian_32(const uint8_t *at)
{
    return big_endian_16(at) << 16 | big_endian_16(at + 2);
}

/* Applying a crashed writer's journal changes the database, so both are first copied. */
struct journal_copy {
    const char *folder; /* the caller always removes it; NULL if no journal is pending */
    const char *path;   /* of the database to open */
    uint64_t bytes;     /* of the database and its journal */
};

gtl_error *copy_if_journal_pending(struct arena *arena, const char *path,
                                   struct journal_copy *copy);
