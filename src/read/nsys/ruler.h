/*
 * This file splits the rows of the aligned text of `nsys stats`. Cells may be empty or hold spaces,
 * so only the line of dashes under the header tells where each column lies.
 */
#pragma once

#include "read/common/text/numeral.h"
#include "read/common/text/sheet.h"

struct ruled_column {
    size_t start, end; /* in characters */
};

struct ruler {
    VEC(struct ruled_column) columns; /* empty if the table has no ruler */
    size_t header_length;
};

/* Takes the sheet's line as the ruler if it has a run of dashes for each heading. */
bool take_ruler(struct ruler *ruler, struct sheet *sheet);

/* Fills the sheet's cells. A line that does not fit the ruler is split at gaps instead. */
void split_by_ruler(const struct ruler *ruler, struct sheet *sheet);

/*
 * Whether the file ends within a row or a title. nsys pads all lines of a table to one length, and
 * each row starts with a number, unlike the prose that may follow the table.
 */
static inline bool is_cut_row(const struct ruler *ruler, const struct sheet *sheet)
{
    if (!sheet->lines.may_be_cut)
        return false;
    struct slice text = slice_trim(sheet->line);
    bool is_prose = text.length && !starts_as_number(text) && *text.start != '*';
    size_t width = ruler->columns.count ? vec_last(&ruler->columns)->end : 0;
    return !is_prose && sheet->line.length < width && ruler->header_length >= width;
}
