/*
 * Most rows of a long table differ from some earlier row only in a few numbers. A pattern says in
 * which cells those are. This file reduces each row to them and to a key, which is a hash of the
 * other cells that matter. It keeps no state, so threads can scan different blocks at once.
 */
#pragma once

#include "base/slice.h"
#include "base/vec.h"

#define MOST_PATTERN_CELLS 256
#define MOST_PATTERN_NUMBERS 64

enum number_form {
    PLAIN_NUMBER, /* digits, perhaps with a decimal point, and perhaps followed by `unit` */
    TIME_OF_DAY,  /* HH:MM:SS and any fraction, as nanoseconds; a date before it joins the key */
    NUMBER_SUFFIX /* the 12 of "name [12]"; the name joins the key */
};

/* A cell that does not have the form joins the key, and its number is UNKNOWN. */
struct pattern_number {
    uint16_t cell;
    uint8_t form;        /* enum number_form */
    uint8_t shift;       /* the number is multiplied by ten to this power, at most 9, and rounded */
    uint8_t most_places; /* after the point; at most 7 */
    uint8_t date_length; /* before a time of day */
    char unit[8];        /* with the space before it, and padded with NULs */
};

/* A zeroed pattern fits no row. */
struct row_pattern {
    size_t cells; /* in each row */
    char separator;
    bool has_quotes; /* otherwise no row with a quote fits */
    bool is_key[MOST_PATTERN_CELLS];
    size_t number_count;
    struct pattern_number numbers[MOST_PATTERN_NUMBERS];
};

/* These pass over a cell that rows do not have. Too many numbers make the pattern fit no row. */
void pattern_add_key(struct row_pattern *pattern, size_t cell);
void pattern_add_number(struct row_pattern *pattern, size_t cell, struct pattern_number number);

struct scanned_row {
    int64_t key;  /* 0 for one or more lines that do not fit the pattern */
    uint32_t end; /* past its LF, from the start of the text */
    uint32_t last_cell_length;
    int64_t numbers[]; /* in the pattern's order */
};

struct scanned_rows {
    VEC(int64_t) words;
    size_t stride; /* words in each row */
};

/* `text` ends in an LF, with 8 bytes before it and TEXT_PADDING after. False when out of memory. */
bool scan_rows(const struct row_pattern *pattern, struct slice text, struct scanned_rows *rows);
