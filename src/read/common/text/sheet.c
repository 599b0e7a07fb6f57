#include "read/common/text/sheet.h"

#include "read/common/text/numeral.h"

gtl_error *sheet_close(struct sheet *sheet, gtl_error *error)
{
    gtl_error *earlier = lines_close(&sheet->lines);
    if (!earlier && sheet->failed)
        earlier = out_of_memory();
    vec_free(&sheet->cells);
    vec_free(&sheet->headings);
    text_free(&sheet->scratch);
    text_free(&sheet->heading_text);
    arena_free(&sheet->units);
    if (earlier)
        gtl_error_destroy(error);
    return earlier ? earlier : error;
}

static ALWAYS_INLINE const char *skip_blanks(const char *at, const char *end, char separator)
{
    while (at < end && (*at == ' ' || (*at == '\t' && separator != '\t')))
        at++;
    return at;
}

static ALWAYS_INLINE bool is_cell_end(const char *at, const char *end, char separator)
{
    if (separator == BY_GAPS)
        return *at == '\t' || (*at == ' ' && (at + 1 == end || at[1] == ' '));
    return *at == separator || (separator == BY_WORDS && *at == '\t');
}

/* nsys does not double the quotes inside a cell, so a quote closes one only before a separator. */
static const char *take_quoted(struct sheet *sheet, const char *at, const char *end,
                               struct slice *cell)
{
    const char *start = ++at;
    size_t copy = sheet->scratch.length;
    bool has_bare_quote = false;
    for (const char *quote; (quote = memchr(at, '"', (size_t)(end - at)));) {
        const char *after = skip_blanks(quote + 1, end, sheet->separator);
        if (after == end || *after == sheet->separator) {
            text_add_slice(&sheet->scratch, slice_between(at, at == start ? at : quote));
            *cell = at == start
                        ? slice_between(start, quote)
                        : (struct slice){sheet->scratch.bytes + copy, sheet->scratch.length - copy};
            return after;
        }
        bool is_doubled = quote[1] == '"' && !has_bare_quote && quote + 2 < end;
        has_bare_quote ^= !is_doubled;
        text_add_slice(&sheet->scratch, slice_between(at, quote + 1));
        at = quote + 1 + is_doubled;
    }
    sheet->is_quote_open = true;
    *cell = slice_between(start, end);
    return end;
}

/* A name that lost its quotes was split at its commas, which may since have become separators. */
static const char *take_name(struct sheet *sheet, const char *at, const char *end,
                             struct slice *cell)
{
    size_t copy = sheet->scratch.length;
    while (end > at && (end[-1] == sheet->separator || end[-1] == ' '))
        end--;
    for (int depth = 0; at < end && (depth > 0 || *at != sheet->separator); at++) {
        depth +=
            (*at == '(' || *at == '<' || *at == '[') - (*at == ')' || *at == '>' || *at == ']');
        text_add_char(&sheet->scratch, (char)(*at == sheet->separator ? ',' : *at));
    }
    *cell = slice_trim((struct slice){sheet->scratch.bytes + copy, sheet->scratch.length - copy});
    return at;
}

/* A fast path: the closing quote of a short cell without spaces, such as a number; or NULL. */
static ALWAYS_INLINE const char *end_of_short_cell(const char *at, const char *end, char separator)
{
    if (end - at < 18 || *at != '"')
        return NULL;
    /* This marks the bytes up to the quote in value, of which the first is always marked truly. */
    const uint64_t ones = 0x0101010101010101;
    for (const char *word = at + 1; word < at + 17; word += sizeof ones) {
        uint64_t marks = (load_word(word) - ones * ('"' + 1)) & ~load_word(word) & ones << 7;
        if (marks) {
            const char *quote = word + __builtin_ctzll(marks) / 8;
            return quote[0] == '"' && quote[1] == separator ? quote : NULL;
        }
    }
    return NULL;
}

static ALWAYS_INLINE void split_by(struct sheet *sheet, char separator, bool is_aligned)
{
    const char *at = sheet->line.start;
    const char *end = slice_end(sheet->line);
    size_t filled = 0;
    for (size_t column = 0; at < end; column++) {
        struct slice cell;
        const char *start = at = skip_blanks(at, end, separator);
        const char *quote = is_aligned ? NULL : end_of_short_cell(at, end, separator);
        if (quote) {
            cell = slice_between(at + 1, quote);
            at = quote + 1;
        } else if (!is_aligned && at < end && *at == '"') {
            at = take_quoted(sheet, at, end, &cell);
            cell = slice_trim(cell);
        } else if (column == sheet->name_column && !is_aligned) {
            at = take_name(sheet, at, end, &cell);
        } else {
            while (at < end && !(is_aligned ? is_cell_end(at, end, separator) : *at == separator))
                at++;
            cell = slice_between(start, at);
            while (cell.length && is_space(start[cell.length - 1]))
                cell.length--;
        }
        at += at < end;
        sheet->failed |= !vec_push(&sheet->cells, cell);
        filled = cell.length ? sheet->cells.count : filled;
    }
    sheet->cells.count = filled;
}

void sheet_split(struct sheet *sheet)
{
    sheet->cells.count = 0;
    sheet->is_quote_open = false;
    /* Cells point into the scratch text, so it must not move. */
    text_truncate(&sheet->scratch, 0);
    if (!text_reserve(&sheet->scratch, sheet->line.length))
        sheet->failed = true;
    else if (sheet->separator == BY_GAPS || sheet->separator == BY_WORDS)
        split_by(sheet, sheet->separator, true);
    else if (sheet->separator)
        split_by(sheet, sheet->separator, false);
}

bool is_blank_line(struct slice line)
{
    for (size_t i = 0; i < line.length; i++)
        if (line.start[i] != ' ' &&
            (is_word_char(line.start[i]) || !strchr("\t,;|\"", line.start[i])))
            return false;
    return true;
}

bool sheet_next_line(struct sheet *sheet)
{
    do
        if (sheet->failed || !lines_next(&sheet->lines, &sheet->line))
            return false;
    while (is_blank_line(sheet->line));
    return true;
}

bool sheet_next(struct sheet *sheet)
{
    if (!sheet_next_line(sheet))
        return false;
    sheet_split(sheet);
    return true;
}

static struct heading heading_of(struct text *store, struct slice cell)
{
    size_t start = store->length;
    text_add_slice(store, cell);
    struct heading heading = {.text = {store->bytes + start, cell.length}, .unit = slice_of("")};
    struct slice name = heading.text;
    bool has_unit = slice_ends_with(name, ")") || slice_ends_with(name, "]");
    const char *open =
        has_unit ? memrchr(name.start, slice_ends_with(name, ")") ? '(' : '[', name.length) : NULL;
    if (open) {
        heading.unit = slice_trim(slice_between(open + 1, slice_end(name) - 1));
        name = slice_trim(slice_between(name.start, open));
    }
    /* dmon starts its header with #, and nvprof marks the columns in its legend with *. */
    name.length -= slice_ends_with(name, "*");
    if (slice_starts_with(name, "#"))
        name = slice_trim(slice_between(name.start + 1, slice_end(name)));
    if (slice_is_any_case(name, "time") && slice_is(heading.unit, "%"))
        name = slice_of("percent");
    heading.name = (struct slice){store->bytes + store->length, name.length};
    for (size_t i = 0; i < name.length; i++)
        text_add_char(store, to_lower(name.start[i]));
    return heading;
}

static void take_headings(struct sheet *sheet)
{
    sheet->headings.count = 0;
    text_truncate(&sheet->heading_text, 0);
    sheet->failed |= !text_reserve(&sheet->heading_text, 2 * sheet->line.length + 8);
    for (size_t i = 0; i < sheet->cells.count && !sheet->failed; i++)
        if (sheet->separator != BY_WORDS || !slice_is(sheet->cells.items[i], "#"))
            sheet->failed |= !vec_push(&sheet->headings,
                                       heading_of(&sheet->heading_text, sheet->cells.items[i]));
}

void find_decimal_marks(struct sheet *sheet)
{
    enum { LOOKAHEAD = 32 * KIB };
    struct slice ahead = {sheet->lines.rest.start, min_size(sheet->lines.rest.length, LOOKAHEAD)};
    /* With commas between the cells, only a quoted number can hold one. */
    bool may_hold_commas = sheet->separator != ',';
    for (const char *at = ahead.start;
         !may_hold_commas && (at = memchr(at, '"', (size_t)(slice_end(ahead) - at))); at++)
        may_hold_commas = at + 1 < slice_end(ahead) && is_digit(at[1]);
    sheet->has_decimal_points = !may_hold_commas;
    sheet->has_decimal_commas = false;
    struct sheet rows = {
        .lines = lines_of(ahead), .separator = sheet->separator, .name_column = NO_INDEX};
    while (may_hold_commas && sheet_next(&rows) && !rows.lines.may_be_cut) {
        for (size_t i = 0; i < rows.cells.count; i++) {
            if (!starts_as_number(rows.cells.items[i]))
                continue;
            /* Dates, versions and addresses have points too, but more than a unit after them. */
            struct numeral numeral = find_numeral(rows.cells.items[i]);
            struct slice rest =
                slice_between(slice_end(numeral.text), slice_end(rows.cells.items[i]));
            if (rest.length > 5 ||
                (numeral.last_mark && numeral.digits_end - numeral.last_mark != 4 &&
                 own_decimal_mark(&numeral) != *numeral.last_mark))
                continue;
            sheet->has_decimal_points |= own_decimal_mark(&numeral) == '.';
            sheet->has_decimal_commas |= own_decimal_mark(&numeral) == ',';
        }
    }
    gtl_error_destroy(sheet_close(&rows, NULL));
}

int sheet_try_header(struct sheet *sheet, const char *separators, recognise_fn *recognise)
{
    struct sheet trial = {.line = sheet->line, .name_column = NO_INDEX};
    int kind = 0;
    for (const char *separator = separators; *separator && !kind; separator++) {
        /* A header of one column is tried once, with the first separator. */
        if (separator > separators && *separator != BY_GAPS &&
            !memchr(trial.line.start, *separator, trial.line.length))
            continue;
        trial.separator = *separator;
        sheet_split(&trial);
        take_headings(&trial);
        kind = recognise(&trial);
    }
    if (kind) {
        struct sheet old = *sheet;
        sheet->headings = trial.headings;
        sheet->heading_text = trial.heading_text;
        trial.headings = old.headings;
        trial.heading_text = old.heading_text;
        arena_free(&sheet->units);
        sheet->name_column = NO_INDEX;
        if (sheet->separator != trial.separator) {
            sheet->separator = trial.separator;
            find_decimal_marks(sheet);
        }
    }
    sheet->failed |= trial.failed;
    gtl_error_destroy(sheet_close(&trial, NULL));
    return kind;
}

size_t sheet_column(const struct sheet *sheet, const char *names)
{
    struct slice name;
    for (struct slice rest = slice_of(names); slice_split(&rest, '|', &name);) {
        for (size_t i = 0; i < sheet->headings.count; i++) {
            if (slices_equal(sheet->headings.items[i].name, name))
                return i;
        }
    }
    return NO_INDEX;
}

uint32_t *recall_cells(struct cell_memo *memo, const struct sheet *sheet, const size_t *columns,
                       size_t count)
{
    enum { MOST_SPELLINGS = 8192 }; /* a larger table would cost more than it saves */
    char key[128];
    size_t length = 0;
    memo->unshared = 0;
    for (size_t i = 0; i < count; i++) {
        struct slice cell = sheet_cell(sheet, columns[i]);
        if (cell.length >= sizeof key - length)
            return &memo->unshared;
        for (size_t k = 0; k < cell.length; k++)
            key[length++] = cell.start[k];
        key[length++] = '\n';
    }
    bool is_full = memo->values.count == MOST_SPELLINGS;
    string_id id = (is_full ? pool_find(&memo->spellings, (struct slice){key, length})
                            : pool_add(&memo->spellings, (struct slice){key, length}));
    if (!id && is_full)
        return &memo->unshared;
    return id && vec_extend_to(&memo->values, id) ? &memo->values.items[id - 1] : NULL;
}

void cell_memo_free(struct cell_memo *memo)
{
    pool_free(&memo->spellings);
    vec_free(&memo->values);
}

void sheet_take_units(struct sheet *sheet)
{
    for (size_t i = 0; i < min_size(sheet->headings.count, sheet->cells.count); i++) {
        struct slice unit = {arena_copy(&sheet->units, sheet->cells.items[i]),
                             sheet->cells.items[i].length};
        sheet->failed |= !unit.start;
        if (unit.start && unit.length)
            sheet->headings.items[i].unit = unit;
    }
}

static bool has_hint(struct slice line, const char *hints)
{
    struct slice hint;
    for (struct slice rest = slice_of(hints); slice_split(&rest, '|', &hint);) {
        for (size_t at = 0; at + hint.length <= line.length; at++) {
            size_t same = 0;
            while (same < hint.length && to_lower(line.start[at + same]) == hint.start[same])
                same++;
            if (same == hint.length)
                return true;
        }
    }
    return false;
}

bool has_header(struct slice head, const char *hints, const char *separators,
                recognise_fn *recognise)
{
    struct lines lines = lines_of(head);
    struct sheet sheet = {.lines = lines_of(slice_of(""))};
    bool found = false;
    while (!found && lines_next(&lines, &sheet.line))
        found = has_hint(sheet.line, hints) && sheet_try_header(&sheet, separators, recognise);
    gtl_error_destroy(sheet_close(&sheet, NULL));
    return found;
}
