/*
 * This file takes a reader through the lines of a long table, on several threads.
 *
 * A reader that has read a row the general way may state a pattern (row_pattern.h). Threads then
 * scan the blocks ahead. The first row with each key is still read the general way, and the reader
 * may then make it the model for that key. Later rows with the key are added as copies of their
 * model with other numbers. So the reader sees every line in order, and all that it knows about
 * cells and their faults stays in its general code.
 *
 * Rows are matched by their key, a 63-bit hash, and their text is never compared. That is safe
 * because keys clash so rarely: among 100,000 different rows, the chance that any two share a key
 * is below one in a billion. A file made to clash gets wrong values in the rows that do, and
 * nothing worse, since every model is a row that the reader has checked.
 */
#pragma once

#include "base/intmap.h"
#include "read/common/text/row_pattern.h"
#include "read/common/text/sheet.h"

/* Adds a row that is like a model. If it returns false, the row is read the general way. */
typedef bool take_like_fn(void *context, uint32_t model, const struct scanned_row *row);

struct row_reader {
    struct sheet *sheet;
    void *context;
    /* Reads the sheet's line, which is not blank and not yet split. */
    gtl_error *(*take_line)(void *context);
    take_like_fn *take_like;
    bool is_done; /* the reader sets this to skip the remaining lines */

    /* During `take_line`, a row whose key has no model yet; otherwise NULL. */
    const struct scanned_row *candidate;
    bool has_pattern; /* one was stated, though it may fit no row */
    struct row_pattern pattern;
    size_t pattern_serial;
    struct intmap models; /* by key */
};

/* Reads the rest of the sheet, whose lines are open. */
gtl_error *read_rows(struct row_reader *reader);

/* Forgets the pattern and its models. A reader calls it when the columns or their units change. */
void drop_pattern(struct row_reader *reader);
/* Starts a pattern for rows of so many cells, which the caller then fills in. */
struct row_pattern *start_pattern(struct row_reader *reader, size_t cells);

/* Makes the candidate a model, if there is one, under a number that the reader chooses. */
void make_model(struct row_reader *reader, size_t model);
