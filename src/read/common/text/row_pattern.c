#include "read/common/text/row_pattern.h"

#include "base/pool.h"
#include "read/common/text/pattern_numbers.h"
#include "read/common/text/sheet.h"

void pattern_add_key(struct row_pattern *pattern, size_t cell)
{
    if (cell < pattern->cells)
        pattern->is_key[cell] = true;
}

void pattern_add_number(struct row_pattern *pattern, size_t cell, struct pattern_number number)
{
    if (pattern->number_count == MOST_PATTERN_NUMBERS)
        pattern->cells = 0;
    number.cell = (uint16_t)cell;
    if (cell < pattern->cells)
        pattern->numbers[pattern->number_count++] = number;
}

#define NEVER_INLINE __attribute__((noinline)) /* these loops need all registers */

/* The scanner is compiled once for each way of telling cells apart, with and without AVX2. */
struct variant {
    enum { SEPARATED, QUOTED, WORDS } layout;
    bool is_wide;
};

/*
 * Writing four at a time, whether or not there are that many, saves most mispredicted branches.
 * They are volatile because compilers would gather them in a vector, which is slower.
 */
static ALWAYS_INLINE uint32_t *add_edges(struct variant variant, uint32_t *next, uint64_t mask,
                                         uint32_t offset)
{
    uint32_t *end = next + __builtin_popcountll(mask);
    for (volatile uint32_t *edge = next; mask; edge += 4)
        for (int i = 0; i < 4; i++, mask &= mask - 1)
            edge[i] = offset + (variant.is_wide ? wide_first_bit(mask) : portable_first_bit(mask));
    return end;
}

/* Marks the bytes from each odd quote up to the next one. */
static ALWAYS_INLINE uint64_t between_quotes(uint64_t quotes)
{
    for (int shift = 1; shift < 64; shift *= 2)
        quotes ^= quotes << shift;
    return quotes;
}

/*
 * Finds the edges of the line at `offset`: where each word starts and ends, or else the byte before
 * the line, each separator and the line's end. Returns that end, which is the first control
 * character; or NULL if there are not `count` edges, or a quote does not enclose a whole cell.
 */
static ALWAYS_INLINE const char *find_edges(struct variant variant, char separator,
                                            const char *text, uint32_t offset, uint32_t *edges,
                                            size_t count)
{
    const uint32_t *full = edges + count;
    uint64_t follows_separator = 1; /* these three carry over from the previous masks */
    uint64_t follows_quote = 0;
    uint64_t is_quoted = 0;
    if (variant.layout != WORDS)
        *edges++ = offset - 1;
    for (; edges <= full; offset += MASK_BYTES) {
        const char *at = text + offset;
        struct byte_masks masks =
            variant.is_wide ? wide_masks(at, separator) : portable_masks(at, separator);
        uint64_t stops =
            (masks.controls & ~masks.separators) | (variant.layout == QUOTED ? 0 : masks.quotes);
        uint64_t stop = stops & -stops;
        uint64_t in_line = stops ^ (stops - 1);
        uint64_t marks = masks.separators | stop;
        if (variant.layout == QUOTED) {
            if (is_quoted && !(masks.quotes | stops))
                continue;
            uint64_t quoted = between_quotes(masks.quotes) ^ is_quoted;
            uint64_t closing = masks.quotes & ~quoted;
            marks &= ~quoted;
            uint64_t misplaced = (masks.quotes & quoted & ~(marks << 1 | follows_separator)) |
                                 ((closing << 1 | follows_quote) & ~marks) | (stop & quoted);
            if (misplaced & in_line)
                return NULL;
            follows_quote = closing >> 63;
            is_quoted = -(quoted >> 63);
        }
        uint64_t found = variant.layout == WORDS ? marks ^ (marks << 1 | follows_separator) : marks;
        follows_separator = marks >> 63;
        edges = add_edges(variant, edges, found & in_line, offset);
        if (stop)
            return edges == full ? at + __builtin_ctzll(stop) : NULL;
    }
    return NULL;
}

enum { BATCH_ROWS = 64, BATCH_EDGES = 4096 };

/* Rows that fit the pattern are reduced a column at a time, which keeps each loop short. */
struct batch {
    const char *text;
    bool has_words;
    size_t count;
    size_t edges_in_row;
    struct scanned_row *rows[BATCH_ROWS];
    uint64_t keys[BATCH_ROWS];
    uint32_t edges[BATCH_EDGES + MASK_BYTES + 4];
};

/* Goes through one cell, or a run of cells, in each row of a batch. */
struct column_cursor {
    const char *text;
    const uint32_t *edges; /* from the one at its start */
    size_t width;          /* in edges, as is the stride */
    size_t stride;
    uint32_t skip; /* 1 if that edge is a separator */
};

static ALWAYS_INLINE struct column_cursor column_of(const struct batch *batch, size_t first,
                                                    size_t last)
{
    size_t step = batch->has_words ? 2 : 1;
    return (struct column_cursor){batch->text, batch->edges + step * first,
                                  step * (last - first) + 1, batch->edges_in_row,
                                  !batch->has_words};
}

static ALWAYS_INLINE struct slice text_in_row(struct column_cursor column, size_t row)
{
    const uint32_t *edges = column.edges + row * column.stride;
    uint32_t start = edges[0] + column.skip;
    return (struct slice){column.text + start, edges[column.width] - start};
}

static ALWAYS_INLINE uint64_t mix(uint64_t key, uint64_t word)
{
    key = (key ^ word) * 0x9e3779b97f4a7c15U;
    return key ^ key >> 29;
}

/* `place` tells which part of the row the text is. */
static ALWAYS_INLINE uint64_t add_to_key(uint64_t key, struct slice text, uint64_t place)
{
    key += place;
    if (text.length >= 16)
        return mix(key, hash_bytes(text, 0));
    if (text.length >= 8)
        key = mix(key, load_word(text.start));
    return mix(key, first_bytes(load_word(text.start + (text.length & 8)), text.length & 7));
}

/* Each place is a multiple of this, so that no difference between texts makes up for another. */
#define PLACE_STEP 0xc2b2ae3d27d4eb4fU

/* Neighbouring cells of the key are hashed as one text. */
static NEVER_INLINE void hash_keys(const struct row_pattern *pattern, struct batch *batch)
{
    for (size_t first = 0, last; first < pattern->cells; first = last + 1) {
        last = first;
        if (!pattern->is_key[first])
            continue;
        while (last + 1 < pattern->cells && pattern->is_key[last + 1])
            last++;
        struct column_cursor column = column_of(batch, first, last);
        for (size_t row = 0, count = batch->count; row < count; row++)
            batch->keys[row] = add_to_key(batch->keys[row], text_in_row(column, row), PLACE_STEP);
    }
}

/* The first and the last eight bytes of each cell of a column, and its length. */
struct cell_words {
    uint64_t starts[BATCH_ROWS];
    uint64_t endings[BATCH_ROWS];
    uint64_t lengths[BATCH_ROWS];
};

static NEVER_INLINE void gather_words(const struct batch *batch, size_t cell,
                                      struct cell_words *words)
{
    struct column_cursor column = column_of(batch, cell, cell);
    for (size_t row = 0, count = batch->count; row < count; row++) {
        struct slice text = text_in_row(column, row);
        words->starts[row] = load_word(text.start);
        words->endings[row] = load_word(slice_end(text) - sizeof(uint64_t));
        words->lengths[row] = text.length;
    }
}

static ALWAYS_INLINE void read_cells(struct pattern_number form, size_t index, struct batch *batch,
                                     const int64_t *known)
{
    struct column_cursor column = column_of(batch, form.cell, form.cell);
    for (size_t row = 0, count = batch->count; row < count; row++) {
        int64_t number = known ? known[row] : UNKNOWN;
        if (number == UNKNOWN) {
            struct slice cell = bare_cell(text_in_row(column, row));
            number = form.form == PLAIN_NUMBER  ? plain_number(cell, &form)
                     : form.form == TIME_OF_DAY ? time_of_day(&cell, &form)
                                                : number_suffix(&cell);
            if (number == UNKNOWN || form.form != PLAIN_NUMBER)
                batch->keys[row] = add_to_key(batch->keys[row], cell,
                                              PLACE_STEP * (2 * index + 2 + (number == UNKNOWN)));
        }
        batch->rows[row]->numbers[index] = number;
    }
}

/* Stores one of the pattern's numbers in each row. Some may be `known` already; else it is NULL. */
static NEVER_INLINE void read_column(struct pattern_number form, size_t index, struct batch *batch,
                                     const int64_t *known)
{
    /*
     * The calls look alike, but read_cells is inlined into each branch, where the form is a
     * constant. So each branch gets a loop of its own that does not test the form for every row.
     */
    /* NOLINTBEGIN(bugprone-branch-clone) */
    if (known && form.form == PLAIN_NUMBER)
        read_cells(form, index, batch, known);
    else if (form.form == PLAIN_NUMBER)
        read_cells(form, index, batch, NULL);
    else if (form.form == TIME_OF_DAY)
        read_cells(form, index, batch, NULL);
    else
        read_cells(form, index, batch, NULL);
    /* NOLINTEND(bugprone-branch-clone) */
}

static ALWAYS_INLINE void reduce_batch(const struct row_pattern *pattern, struct batch *batch)
{
    const size_t count = batch->count;
    hash_keys(pattern, batch);
    for (size_t i = 0; i < pattern->number_count; i++) {
        const struct pattern_number *number = &pattern->numbers[i];
        struct short_form form;
        struct cell_words words;
        int64_t known[BATCH_ROWS];
        bool are_short =
            number->form == PLAIN_NUMBER &&
            find_short_form(text_in_row(column_of(batch, number->cell, number->cell), 0), number,
                            &form);
        if (are_short) {
            gather_words(batch, number->cell, &words);
            for (size_t row = 0; row < count; row++)
                known[row] =
                    short_number(words.starts[row], words.endings[row], words.lengths[row], &form);
        }
        read_column(*number, i, batch, are_short ? known : NULL);
    }
    for (size_t row = 0; row < count; row++)
        batch->rows[row]->key = (int64_t)(batch->keys[row] | 1);
}

/* Scans lines from `offset` until the batch is full, and returns the offset after them. */
static ALWAYS_INLINE uint32_t fill_batch(struct variant variant, const struct row_pattern *pattern,
                                         struct slice text, uint32_t offset, struct batch *batch,
                                         struct scanned_rows *rows)
{
    const size_t stride = rows->stride;
    const size_t edge_count = batch->edges_in_row;
    const char separator = pattern->separator;
    int64_t *next = rows->words.items + rows->words.count;
    uint32_t *edges = batch->edges;
    size_t count = 0;
    struct scanned_row *misfits = NULL; /* the latest row, if its lines do not fit */
    for (size_t left = min_size(BATCH_ROWS, BATCH_EDGES / edge_count); left && offset < text.length;
         left--) {
        struct scanned_row *row = (struct scanned_row *)next;
        const char *end = find_edges(variant, separator, text.start, offset, edges, edge_count);
        struct slice last = slice_of("");
        if (end) {
            last = bare_cell(text_in_row((struct column_cursor){text.start, edges + edge_count - 2,
                                                                1, 0, variant.layout != WORDS},
                                         0));
            end += *end == '\r';
        }
        /* The general way does not count empty cells at the end. */
        if (last.length && *end == '\n' && last.start[0] != ' ' && slice_end(last)[-1] != ' ') {
            row->last_cell_length = (uint32_t)last.length;
            batch->keys[count] = 0;
            batch->rows[count++] = row;
            edges += edge_count;
            misfits = NULL;
        } else {
            misfits = row = misfits ? misfits : row;
            row->key = 0;
            end = memchr(text.start + offset, '\n', text.length - offset);
            while (end + 1 < slice_end(text) && end[1] == '\n')
                end++; /* empty lines do not fit either */
        }
        row->end = offset = (uint32_t)(end + 1 - text.start);
        next += row == (struct scanned_row *)next ? stride : 0;
    }
    batch->count = count;
    rows->words.count = (size_t)(next - rows->words.items);
    return offset;
}

static ALWAYS_INLINE bool scan_text(bool is_wide, const struct row_pattern *pattern,
                                    struct slice text, struct scanned_rows *rows)
{
    struct batch batch;
    batch.text = text.start;
    batch.has_words = pattern->separator == BY_WORDS;
    batch.edges_in_row = batch.has_words ? 2 * pattern->cells : pattern->cells + 1;
    for (uint32_t offset = 0; offset < text.length;) {
        if (!vec_reserve(&rows->words, BATCH_ROWS * rows->stride))
            return false;
        if (batch.has_words)
            offset =
                fill_batch((struct variant){WORDS, is_wide}, pattern, text, offset, &batch, rows);
        else if (pattern->has_quotes)
            offset =
                fill_batch((struct variant){QUOTED, is_wide}, pattern, text, offset, &batch, rows);
        else
            offset = fill_batch((struct variant){SEPARATED, is_wide}, pattern, text, offset, &batch,
                                rows);
        if (batch.count)
            reduce_batch(pattern, &batch);
    }
    return true;
}

WITH_WIDE_VECTORS static bool scan_wide(const struct row_pattern *pattern, struct slice text,
                                        struct scanned_rows *rows)
{
    return scan_text(true, pattern, text, rows);
}

bool scan_rows(const struct row_pattern *pattern, struct slice text, struct scanned_rows *rows)
{
    rows->words.count = 0;
    rows->stride = sizeof(struct scanned_row) / sizeof(int64_t) + pattern->number_count;
    if (!pattern->cells)
        return true;
    return has_wide_vectors() ? scan_wide(pattern, text, rows)
                              : scan_text(false, pattern, text, rows);
}
