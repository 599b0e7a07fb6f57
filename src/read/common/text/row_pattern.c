#include "read/common/text/row_pattern.h"

#include <endian.h>

#include "base/number.h"
#include "read/common/text/byte_masks.h"
#include "read/common/text/sheet.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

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

/* How cells are told apart. The scanner is compiled once for each way. */
enum layout { SEPARATED, QUOTED, WORDS };

/* Writing four at a time, whether or not there are that many, saves most mispredicted branches. */
static ALWAYS_INLINE uint32_t *add_edges(uint32_t *next, uint64_t mask, uint32_t offset)
{
    do {
        for (int i = 0; i < 4; i++) {
            *next = offset + (uint32_t)__builtin_ctzll(mask | (uint64_t)1 << 63);
            next += mask != 0;
            mask &= mask - 1;
        }
    } while (mask);
    return next;
}

/* Marks the bytes from each odd quote up to the next one. */
static ALWAYS_INLINE uint64_t between_quotes(uint64_t quotes)
{
    for (int shift = 1; shift < 64; shift *= 2)
        quotes ^= quotes << shift;
    return quotes;
}

/*
 * Finds the edges of a line's cells: the offsets of its separators and its end, or of each word's
 * start and end. Returns that end, which is the first control character; or NULL for the wrong
 * number of cells, or a quote that does not enclose a whole cell.
 */
static ALWAYS_INLINE const char *find_edges(const char *line, enum layout layout, char separator,
                                            size_t cells, uint32_t *edges)
{
    const uint32_t *full = edges + (layout == WORDS ? 2 * cells : cells);
    uint64_t follows_separator = 1; /* these three carry over from the previous mask */
    uint64_t follows_quote = 0;
    uint64_t is_quoted = 0;
    for (uint32_t offset = 0; edges <= full; offset += MASK_BYTES) {
        const char *at = line + offset;
        uint64_t marks = mask_of_byte(at, separator);
        uint64_t stops = mask_of_controls(at, layout == QUOTED ? '\0' : '"') & ~marks;
        uint64_t stop = stops & -stops;
        uint64_t in_line = stops ^ (stops - 1);
        marks |= stop;
        if (layout == QUOTED) {
            uint64_t quotes = mask_of_byte(at, '"');
            uint64_t quoted = between_quotes(quotes) ^ is_quoted;
            uint64_t closing = quotes & ~quoted;
            marks &= ~quoted;
            uint64_t misplaced = (quotes & quoted & ~(marks << 1 | follows_separator)) |
                                 ((closing << 1 | follows_quote) & ~marks) | (stop & quoted);
            if (misplaced & in_line)
                return NULL;
            follows_quote = closing >> 63;
            is_quoted = -(quoted >> 63);
        }
        uint64_t found = layout == WORDS ? marks ^ (marks << 1 | follows_separator) : marks;
        follows_separator = marks >> 63;
        edges = add_edges(edges, found & in_line, offset);
        if (stop)
            return edges == full ? at + __builtin_ctzll(stop) : NULL;
    }
    return NULL;
}

static ALWAYS_INLINE struct slice cells_between(const char *line, enum layout layout,
                                                const uint32_t *edges, size_t first, size_t last)
{
    if (layout == WORDS)
        return slice_between(line + edges[2 * first], line + edges[2 * last + 1]);
    return slice_between(line + (uint32_t)(edges[first] + 1), line + edges[last + 1]);
}

/* Without the spaces before it and its quotes. */
static ALWAYS_INLINE struct slice cell_at(const char *line, enum layout layout,
                                          const uint32_t *edges, size_t index)
{
    struct slice cell = cells_between(line, layout, edges, index, index);
    const char *start = cell.start;
    if (layout == QUOTED && *start == '"')
        return (struct slice){start + 1, cell.length - 2};
    while (layout != WORDS && *start == ' ')
        start++;
    return slice_between(start, slice_end(cell));
}

#define EACH_BYTE(value) (0x0101010101010101U * (value))

static const uint64_t tens[] = {1,      10,      100,      1000,      10000,
                                100000, 1000000, 10000000, 100000000, 1000000000};

static ALWAYS_INLINE uint64_t load_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

/* Eight bytes, in which each digit has become its value. */
static ALWAYS_INLINE uint64_t load_digits(const char *at)
{
    return load_word(at) ^ EACH_BYTE('0');
}

/* The top bit of each byte that is not a digit. */
static ALWAYS_INLINE uint64_t non_digits(uint64_t digits)
{
    return (((digits & EACH_BYTE(0x7f)) + EACH_BYTE(0x7f - 9)) | digits) & EACH_BYTE(0x80);
}

/* `count` is below 8. */
static ALWAYS_INLINE uint64_t first_bytes(uint64_t word, size_t count)
{
    return word & (((uint64_t)1 << 8 * count) - 1);
}

/* Reads the digits at `*at`, which are too many if they are over 19. */
static ALWAYS_INLINE uint64_t take_whole(const char **at)
{
    for (uint64_t value = 0;; *at += 8) {
        uint64_t digits = load_digits(*at);
        uint64_t others = non_digits(digits);
        if (__builtin_expect(others != 0, true)) {
            size_t count = (size_t)__builtin_ctzll(others) / 8;
            *at += count;
            return value * tens[count] + value_of_digits(digits << 8 << (56 - 8 * count));
        }
        value = value * tens[8] + value_of_digits(digits);
    }
}

/* Reads up to 7 digits after a point, in units of 10^-8. */
static ALWAYS_INLINE uint64_t take_fraction(const char **at, size_t *places)
{
    uint64_t digits = load_digits(*at + 1);
    *places = (size_t)__builtin_ctzll(non_digits(digits) | (uint64_t)1 << 63) / 8;
    *at += 1 + *places;
    return value_of_digits(first_bytes(digits, *places));
}

static ALWAYS_INLINE int64_t plain_number(struct slice cell, const struct pattern_number *form)
{
    const char *at = cell.start;
    uint64_t value = take_whole(&at) * tens[form->shift];
    if ((size_t)(at - cell.start - 1) >= (size_t)19 - form->shift)
        return UNKNOWN;
    if (*at == '.') {
        size_t places;
        value += (take_fraction(&at, &places) * tens[form->shift] + tens[8] / 2) / tens[8];
        if (places - 1 >= form->most_places)
            return UNKNOWN;
    }
    size_t rest = (size_t)(slice_end(cell) - at);
    if (rest && (rest > 7 || first_bytes(load_word(at), rest) != load_word(form->unit)))
        return UNKNOWN;
    return value > INT64_MAX ? UNKNOWN : (int64_t)value;
}

/* Leaves the date in `cell`. */
static ALWAYS_INLINE int64_t time_of_day(struct slice *cell, const struct pattern_number *form)
{
    const uint64_t colons = 0x0000ff0000ff0000;
    const char *at = cell->start + form->date_length;
    if (cell->length < form->date_length + strlen("HH:MM:SS"))
        return UNKNOWN;
    uint64_t digits = load_digits(at) ^ (colons & EACH_BYTE(':' ^ '0'));
    uint64_t pairs = digits * 10 + (digits >> 8);
    uint64_t hour = pairs & 0xff;
    uint64_t minute = pairs >> 24 & 0xff;
    uint64_t second = pairs >> 48 & 0xff;
    if (non_digits(digits) || digits & colons || hour > 23 || minute > 59 || second > 59)
        return UNKNOWN;
    at += strlen("HH:MM:SS");
    size_t places = 0;
    uint64_t fraction = *at == '.' ? take_fraction(&at, &places) : 0;
    if (at != slice_end(*cell) || places != form->most_places || at[-1] == '.')
        return UNKNOWN;
    cell->length = form->date_length;
    return (int64_t)(((60 * hour + minute) * 60 + second) * tens[9] + 10 * fraction);
}

/* Leaves the name in `cell`. */
static ALWAYS_INLINE int64_t number_suffix(struct slice *cell)
{
    if (cell->length < strlen("k [1]") || slice_end(*cell)[-1] != ']')
        return UNKNOWN;
    const char *first = slice_end(*cell) - 1;
    while (first > cell->start + strlen("k [") && is_digit(first[-1]))
        first--;
    const char *at = first;
    uint64_t value = take_whole(&at);
    if (first[-1] != '[' || first[-2] != ' ' || at == first || at - first > 18)
        return UNKNOWN;
    *cell = slice_between(cell->start, first);
    return (int64_t)value;
}

static ALWAYS_INLINE uint64_t add_to_key(uint64_t key, struct slice text, size_t place)
{
    return (key + place) * 0x9e3779b97f4a7c15U ^ XXH3_64bits(text.start, text.length);
}

/* Neighbouring cells of the key are hashed as one text. */
struct key_spans {
    size_t count;
    struct {
        uint16_t first;
        uint16_t last;
    } items[MOST_PATTERN_CELLS / 2];
};

static void find_key_spans(const struct row_pattern *pattern, struct key_spans *spans)
{
    spans->count = 0;
    for (size_t cell = 0; cell < pattern->cells; cell++) {
        if (pattern->is_key[cell] && (!cell || !pattern->is_key[cell - 1]))
            spans->items[spans->count++].first = (uint16_t)cell;
        if (pattern->is_key[cell])
            spans->items[spans->count - 1].last = (uint16_t)cell;
    }
}

static ALWAYS_INLINE void reduce_row(const struct row_pattern *pattern,
                                     const struct key_spans *spans, const char *line,
                                     enum layout layout, const uint32_t *edges,
                                     struct scanned_row *restrict row)
{
    struct slice last = cell_at(line, layout, edges, pattern->cells - 1);
    if (!last.length || slice_end(last)[-1] == ' ')
        return;
    uint64_t key = 0;
    for (size_t i = 0; i < spans->count; i++)
        key = add_to_key(
            key, cells_between(line, layout, edges, spans->items[i].first, spans->items[i].last),
            0);
    for (size_t i = 0; i < pattern->number_count; i++) {
        const struct pattern_number *form = &pattern->numbers[i];
        struct slice cell = cell_at(line, layout, edges, form->cell);
        int64_t number = form->form == PLAIN_NUMBER  ? plain_number(cell, form)
                         : form->form == TIME_OF_DAY ? time_of_day(&cell, form)
                                                     : number_suffix(&cell);
        row->numbers[i] = number;
        if (number == UNKNOWN || form->form != PLAIN_NUMBER)
            key = add_to_key(key, cell, 2 * i + 1 + (number == UNKNOWN));
    }
    row->key = (int64_t)(key | 1);
    row->last_cell_length = (uint32_t)last.length;
}

static ALWAYS_INLINE bool scan_layout(const struct row_pattern *pattern, enum layout layout,
                                      struct slice text, struct scanned_rows *rows)
{
    struct key_spans spans;
    find_key_spans(pattern, &spans);
    /* The first is -1, as if a separator came before the line. */
    uint32_t edges[1 + 2 * MOST_PATTERN_CELLS + MASK_BYTES + 4] = {UINT32_MAX};
    for (const char *line = text.start, *end; line < slice_end(text); line = end + 1) {
        if (!vec_reserve(&rows->words, rows->stride))
            return false;
        struct scanned_row *row = (struct scanned_row *)&rows->words.items[rows->words.count];
        rows->words.count += rows->stride;
        row->key = 0;
        end =
            find_edges(line, layout, pattern->separator, pattern->cells, edges + (layout != WORDS));
        end = end && *end == '\r' ? end + 1 : end;
        if (end && *end == '\n')
            reduce_row(pattern, &spans, line, layout, edges, row);
        else
            end = memchr(line, '\n', (size_t)(slice_end(text) - line));
        row->end = (uint32_t)(end + 1 - text.start);
    }
    return true;
}

bool scan_rows(const struct row_pattern *pattern, struct slice text, struct scanned_rows *rows)
{
    rows->words.count = 0;
    rows->stride = sizeof(struct scanned_row) / sizeof(int64_t) + pattern->number_count;
    if (!pattern->cells)
        return true;
    return pattern->separator == BY_WORDS ? scan_layout(pattern, WORDS, text, rows)
           : pattern->has_quotes          ? scan_layout(pattern, QUOTED, text, rows)
                                          : scan_layout(pattern, SEPARATED, text, rows);
}
