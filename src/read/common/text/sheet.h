/*
 * This folder reads tables in text, as tools print them and as spreadsheets save them again: with
 * any separator, quoted or not, with padding cells, and with other text around them. A sheet splits
 * lines (lines.h) into cells and finds headers, and quantity.h reads numbers from the cells.
 */
#pragma once

#include "read/common/text/lines.h"

/* These two separators stand for runs of spaces. */
#define BY_GAPS '\1' /* two or more spaces */
#define BY_WORDS ' ' /* any run of spaces */

struct heading {
    struct slice name; /* in lower case, without its unit */
    struct slice unit; /* from "Start (ns)" or "power.draw [W]", or from a row of units */
    struct slice text; /* as it stands */
};

struct sheet {
    struct lines lines;
    struct slice line;
    char separator;
    VEC(struct slice) cells; /* of the line: trimmed, unquoted, and without empty ones at the end */
    bool is_quote_open;      /* the line ends inside quotes */
    VEC(struct heading) headings;
    /* The column whose unquoted C++ names may hold separators inside brackets; or NO_INDEX. */
    size_t name_column;

    bool has_decimal_points; /* seen unambiguously in the rows after the header */
    bool has_decimal_commas;
    bool failed;
    struct text scratch;
    struct text heading_text;
    struct arena units;
};

/* Returns `error`, unless the sheet itself failed; then it frees `error` and returns its own. */
gtl_error *sheet_close(struct sheet *sheet, gtl_error *error);

/* Whether it has only spaces, separators and quotes. */
bool is_blank_line(struct slice line);
/* Moves to the next line that is not blank. */
bool sheet_next_line(struct sheet *sheet);
/* Likewise, and splits it with the current separator. */
bool sheet_next(struct sheet *sheet);
void sheet_split(struct sheet *sheet);

/* Trims a cell of aligned text, which is mostly spaces, eight of them at a time. */
static ALWAYS_INLINE struct slice without_padding(struct slice cell)
{
    const uint64_t spaces = 0x2020202020202020U;
    const char *start = cell.start;
    const char *end = slice_end(cell);
    uint64_t others = 0;
    while (end - start >= 8 && !(others = load_word(start) ^ spaces))
        start += 8;
    start += others ? __builtin_ctzll(others) / 8 : 0;
    for (others = 0; end - start >= 8 && !(others = load_word(end - 8) ^ spaces);)
        end -= 8;
    end -= others ? __builtin_clzll(others) / 8 : 0;
    return slice_trim(slice_between(start, end));
}

/* Empty past the last cell, and for NO_INDEX. */
static inline struct slice sheet_cell(const struct sheet *sheet, size_t column)
{
    return column < sheet->cells.count ? sheet->cells.items[column] : slice_of("");
}

/*
 * Tries the line as a header with each of `separators`, and returns the first result of `recognise`
 * that is not 0. If all are 0, the sheet is unchanged.
 */
typedef int recognise_fn(const struct sheet *sheet);
int sheet_try_header(struct sheet *sheet, const char *separators, recognise_fn *recognise);

/* The first column with one of the names in `names`, which `|` separates; or NO_INDEX. */
size_t sheet_column(const struct sheet *sheet, const char *names);

static inline struct slice named_cell(const struct sheet *sheet, const char *names)
{
    return sheet_cell(sheet, sheet_column(sheet, names));
}

static inline bool sheet_has(const struct sheet *sheet, const char *names)
{
    return sheet_column(sheet, names) != NO_INDEX;
}

/* Remembers what was made of some cells, so that each spelling of them is read once. */
struct cell_memo {
    struct pool spellings;
    VEC(uint32_t) values;
    uint32_t unshared; /* for cells that are too long or too many to remember */
};

/*
 * Points to the value that is remembered for the text in these columns of the line. That is 0 until
 * the caller sets it. Returns NULL when out of memory.
 */
uint32_t *recall_cells(struct cell_memo *memo, const struct sheet *sheet, const size_t *columns,
                       size_t count);
void cell_memo_free(struct cell_memo *memo);

/* Looks through the rows ahead for numbers that show which mark is the decimal one. */
void find_decimal_marks(struct sheet *sheet);

/* Takes the line's cells as the units of their columns. */
void sheet_take_units(struct sheet *sheet);

/*
 * Whether `head` has a header that `recognise` knows. For speed, only lines that contain one of
 * `hints` (in lower case, separated by `|`) are tried.
 */
bool has_header(struct slice head, const char *hints, const char *separators,
                recognise_fn *recognise);
