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

/* A row's edges are the offsets of each word's start and end, or else of the byte before the row,
 * of each separator and of the row's end. */
static ALWAYS_INLINE size_t edges_in_row(struct variant variant, size_t cells)
{
    return variant.layout == WORDS ? 2 * cells : cells + 1;
}

/*
 * Finds the edges of the line at `offset`, and returns its first control character. Returns NULL
 * for the wrong number of cells, or for a quote that does not enclose a whole cell.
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
    size_t count;
    size_t edges_in_row;
    struct scanned_row **rows;
    uint64_t *keys;
    uint32_t *edges;
};

static ALWAYS_INLINE struct slice cells_between(struct variant variant, const char *text,
                                                const uint32_t *edges, size_t first, size_t last)
{
    uint32_t start = variant.layout == WORDS ? edges[2 * first] : edges[first] + 1;
    uint32_t end = variant.layout == WORDS ? edges[2 * last + 1] : edges[last + 1];
    return (struct slice){text + start, end - start};
}

/* Without its quotes, or the space that follows a separator. */
static ALWAYS_INLINE struct slice cell_at(struct variant variant, const char *text,
                                          const uint32_t *edges, size_t index)
{
    struct slice cell = cells_between(variant, text, edges, index, index);
    if (variant.layout == QUOTED && cell.start[0] == '"')
        return (struct slice){cell.start + 1, cell.length - 2};
    bool is_spaced = variant.layout != WORDS && cell.start[0] == ' ';
    return (struct slice){cell.start + is_spaced, cell.length - is_spaced};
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
static ALWAYS_INLINE void hash_keys(struct variant variant, const struct row_pattern *pattern,
                                    struct batch *batch)
{
    for (size_t first = 0, last; first < pattern->cells; first = last + 1) {
        last = first;
        if (!pattern->is_key[first])
            continue;
        while (last + 1 < pattern->cells && pattern->is_key[last + 1])
            last++;
        const uint32_t *edges = batch->edges;
        for (size_t row = 0; row < batch->count; row++, edges += batch->edges_in_row)
            batch->keys[row] =
                add_to_key(batch->keys[row],
                           cells_between(variant, batch->text, edges, first, last), PLACE_STEP);
    }
}

/* Leaves UNKNOWN for the cells that are not like the first row's, and returns false if any. */
static ALWAYS_INLINE bool read_short_numbers(struct variant variant, const struct batch *batch,
                                             size_t index, struct short_form form,
                                             int64_t numbers[BATCH_ROWS])
{
    uint64_t words[BATCH_ROWS];
    uint64_t lengths[BATCH_ROWS];
    uint64_t endings[BATCH_ROWS];
    const uint32_t *edges = batch->edges;
    for (size_t row = 0; row < batch->count; row++, edges += batch->edges_in_row) {
        struct slice cell = cell_at(variant, batch->text, edges, index);
        words[row] = load_word(cell.start);
        lengths[row] = cell.length - form.unit_length;
        endings[row] = load_word(slice_end(cell) - sizeof *endings);
    }
    int64_t all = 0;
    for (size_t row = 0; row < batch->count; row++)
        all |= numbers[row] = short_number(words[row], lengths[row], endings[row], &form);
    return all >= 0;
}

static ALWAYS_INLINE void read_numbers(struct variant variant, struct pattern_number form,
                                       enum number_form kind, size_t index, struct batch *batch)
{
    int64_t numbers[BATCH_ROWS];
    struct short_form brief;
    bool are_short =
        kind == PLAIN_NUMBER &&
        find_short_form(cell_at(variant, batch->text, batch->edges, form.cell), &form, &brief);
    if (are_short && read_short_numbers(variant, batch, form.cell, brief, numbers)) {
        for (size_t row = 0; row < batch->count; row++)
            batch->rows[row]->numbers[index] = numbers[row];
        return;
    }
    for (size_t row = 0; row < batch->count; row++) {
        int64_t number = are_short ? numbers[row] : UNKNOWN;
        if (number == UNKNOWN) {
            const uint32_t *edges = batch->edges + row * batch->edges_in_row;
            struct slice cell = cell_at(variant, batch->text, edges, form.cell);
            number = kind == PLAIN_NUMBER  ? plain_number(cell, &form)
                     : kind == TIME_OF_DAY ? time_of_day(&cell, &form)
                                           : number_suffix(&cell);
            if (number == UNKNOWN || kind != PLAIN_NUMBER)
                batch->keys[row] = add_to_key(batch->keys[row], cell,
                                              PLACE_STEP * (2 * index + 2 + (number == UNKNOWN)));
        }
        batch->rows[row]->numbers[index] = number;
    }
}

static ALWAYS_INLINE void reduce_batch(struct variant variant, const struct row_pattern *pattern,
                                       struct batch *batch)
{
    hash_keys(variant, pattern, batch);
    for (size_t i = 0; i < pattern->number_count; i++) {
        if (pattern->numbers[i].form == PLAIN_NUMBER)
            read_numbers(variant, pattern->numbers[i], PLAIN_NUMBER, i, batch);
        else if (pattern->numbers[i].form == TIME_OF_DAY)
            read_numbers(variant, pattern->numbers[i], TIME_OF_DAY, i, batch);
        else
            read_numbers(variant, pattern->numbers[i], NUMBER_SUFFIX, i, batch);
    }
    for (size_t row = 0; row < batch->count; row++)
        batch->rows[row]->key = (int64_t)(batch->keys[row] | 1);
}

/* Scans lines from `offset` until the batch is full, and returns the offset after them. */
static ALWAYS_INLINE uint32_t fill_batch(struct variant variant, const struct row_pattern *pattern,
                                         struct slice text, uint32_t offset, struct batch *batch,
                                         struct scanned_rows *rows)
{
    const size_t cells = pattern->cells;
    const size_t stride = rows->stride;
    const size_t edge_count = edges_in_row(variant, cells);
    const char separator = pattern->separator;
    int64_t *next = rows->words.items + rows->words.count;
    uint32_t *edges = batch->edges;
    size_t count = 0;
    for (size_t left = min_size(BATCH_ROWS, BATCH_EDGES / edge_count); left && offset < text.length;
         left--, next += stride) {
        struct scanned_row *row = (struct scanned_row *)next;
        const char *end = find_edges(variant, separator, text.start, offset, edges, edge_count);
        struct slice last = end ? cell_at(variant, text.start, edges, cells - 1) : slice_of("");
        end = end && *end == '\r' ? end + 1 : end;
        /* The general way does not count empty cells at the end. */
        if (last.length && *end == '\n' && last.start[0] != ' ' && slice_end(last)[-1] != ' ') {
            row->last_cell_length = (uint32_t)last.length;
            batch->keys[count] = 0;
            batch->rows[count++] = row;
            edges += edge_count;
        } else {
            row->key = 0;
            end = memchr(text.start + offset, '\n', text.length - offset);
        }
        row->end = offset = (uint32_t)(end + 1 - text.start);
    }
    batch->count = count;
    batch->edges_in_row = edge_count;
    rows->words.count = (size_t)(next - rows->words.items);
    return offset;
}

static ALWAYS_INLINE bool scan_variant(struct variant variant, const struct row_pattern *pattern,
                                       struct slice text, struct scanned_rows *rows)
{
    struct scanned_row *fitting[BATCH_ROWS];
    uint64_t keys[BATCH_ROWS];
    uint32_t edges[BATCH_EDGES + MASK_BYTES + 4];
    struct batch batch = {text.start, .rows = fitting, .keys = keys, .edges = edges};
    for (uint32_t offset = 0; offset < text.length;) {
        if (!vec_reserve(&rows->words, BATCH_ROWS * rows->stride))
            return false;
        offset = fill_batch(variant, pattern, text, offset, &batch, rows);
        if (batch.count)
            reduce_batch(variant, pattern, &batch);
    }
    return true;
}

static ALWAYS_INLINE bool scan_layout(bool is_wide, const struct row_pattern *pattern,
                                      struct slice text, struct scanned_rows *rows)
{
    if (pattern->separator == BY_WORDS)
        return scan_variant((struct variant){WORDS, is_wide}, pattern, text, rows);
    if (pattern->has_quotes)
        return scan_variant((struct variant){QUOTED, is_wide}, pattern, text, rows);
    return scan_variant((struct variant){SEPARATED, is_wide}, pattern, text, rows);
}

WITH_WIDE_VECTORS static bool scan_wide(const struct row_pattern *pattern, struct slice text,
                                        struct scanned_rows *rows)
{
    return scan_layout(true, pattern, text, rows);
}

bool scan_rows(const struct row_pattern *pattern, struct slice text, struct scanned_rows *rows)
{
    rows->words.count = 0;
    rows->stride = sizeof(struct scanned_row) / sizeof(int64_t) + pattern->number_count;
    if (!pattern->cells)
        return true;
    return has_wide_vectors() ? scan_wide(pattern, text, rows)
                              : scan_layout(false, pattern, text, rows);
}
