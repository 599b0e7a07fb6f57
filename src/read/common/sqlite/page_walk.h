/*
 * Reading a table straight from the pages of an SQLite file, in parallel. The layout is that of
 * https://www.sqlite.org/fileformat.html, which is frozen.
 */
#pragma once

#include "read/common/sqlite/database.h"

struct page_file {
    int fd;
    uint32_t page_size;
    uint32_t usable_size; /* less the bytes that each page reserves */
    uint32_t page_count;  /* that are really there */
};

/* `is_walkable` says that the header is sound and the text is UTF-8. */
gtl_error *page_file_read_header(struct page_file *file, bool *is_walkable, bool *is_cut);
/* Whether a root page is that of a WITHOUT ROWID table. */
bool page_file_is_index(const struct page_file *file, uint32_t page);

struct page_scan {
    uint32_t root_page;
    size_t column_count;
    /* Those that the table has, in the order of its records. */
    struct stored_column {
        int position;
        int column;
    } stored[MOST_SCANNED_COLUMNS];
    size_t stored_count;
    int row_id_column; /* the one that is stored as the row id, or -1 */
    row_fn *take_row;
    void *context;

    int64_t bad_pages;
    uint32_t first_bad_page;
};

gtl_error *walk_pages(const struct page_file *file, const struct scan_options *options,
                      struct page_scan *scan);
