#include "write/writer.h"

#include <stdlib.h>

#include "write/text_output.h"

#define FLUSH_SIZE (256 * KIB)
#define SPELLING_BITS 10
#define NARROWEST_PAGE 40

gtl_error *writer_init(struct writer *writer, const gtl_output *output)
{
    *writer = (struct writer){0};
    memcpy(&writer->output, output, min_size(output->size, sizeof *output));
    if (!writer->output.file)
        return error_usage("the output needs its size and a file");
    if (!writer->output.width)
        writer->output.width = 100;
    writer->locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!writer->locale)
        writer->locale = newlocale(LC_CTYPE_MASK, "C", (locale_t)0);
    CHECK_ALLOC(writer->locale);
    return NULL;
}

void writer_free(struct writer *writer)
{
    text_free(&writer->pending);
    if (writer->locale)
        freelocale(writer->locale);
}

/* Most reals have few decimals, and this prints those ten times as fast as printf; else false. */
static bool add_short_decimal(struct text *out, double value)
{
    int places = fabs(value) < 1e6 ? 9 : 3;
    int64_t scale = places == 9 ? 1000000000 : 1000;
    int64_t digits = fabs(value) < 1e12 ? (int64_t)(fabs(value) * (double)scale + 0.5) : 0;
    if ((double)digits / (double)scale != fabs(value))
        return false;
    char buffer[24];
    char *end = buffer + sizeof buffer;
    char *first = end;
    uint64_t whole = (uint64_t)(places == 9 ? digits / 1000000000 : digits / 1000);
    uint32_t fraction = (uint32_t)(digits - (int64_t)whole * scale);
    if (fraction) {
        for (; fraction % 1000 == 0; places -= 3)
            fraction /= 1000;
        for (; fraction % 10 == 0; places--)
            fraction /= 10;
        for (; places; places--, fraction /= 10)
            *--first = (char)('0' + fraction % 10);
        *--first = '.';
    }
    do
        *--first = (char)('0' + whole % 10);
    while (whole /= 10);
    if (value < 0)
        *--first = '-';
    text_add_slice(out, slice_between(first, end));
    return true;
}

void add_exact_number(struct text *out, enum gtl_type type, gtl_cell cell)
{
    if (type == GTL_BOOLEAN) {
        text_add(out, cell.integer ? "true" : "false");
    } else if (type == GTL_INTEGER) {
        text_add_integer(out, cell.integer);
    } else if (!add_short_decimal(out, cell.real)) {
        /* The fewest digits that read back as the same number. */
        char digits[32];
        for (int precision = 15; precision <= 17; precision++) {
            snprintf(digits, sizeof digits, "%.*g", precision, cell.real);
            if (strtod(digits, NULL) == cell.real)
                break;
        }
        text_add(out, digits);
    }
}

static gtl_error *flush_to(struct text *pending, FILE *file)
{
    CHECK_ALLOC(!pending->failed);
    if (fwrite(text_string(pending), 1, pending->length, file) < pending->length ||
        fflush(file) != 0)
        return error_errno("cannot write the output");
    text_truncate(pending, 0);
    return NULL;
}

gtl_error *writer_flush(struct writer *writer)
{
    return flush_to(&writer->pending, writer->output.file);
}

gtl_error *writer_flush_if_full(struct writer *writer)
{
    return writer->pending.length < FLUSH_SIZE ? NULL : writer_flush(writer);
}

gtl_error *writer_add_notes(struct writer *writer, const gtl_table *notes)
{
    if (!writer->output.notes)
        return NULL;
    add_note_lines(&(struct page){.out = &writer->pending, .width = SIZE_MAX}, notes, SIZE_MAX);
    return flush_to(&writer->pending, writer->output.notes);
}

static const struct row_format *row_format_of(const struct writer *writer)
{
    static const struct row_format *const formats[] = {[GTL_FORMAT_CSV] = &csv_format,
                                                       [GTL_FORMAT_JSON] = &json_format,
                                                       [GTL_FORMAT_MARKDOWN] = &markdown_format};
    return formats[writer->output.format];
}

/* Where a cell was written in the pending output. */
struct spelling {
    int64_t cell;
    uint32_t column; /* counted from 1 */
    uint32_t length;
    size_t offset;
};

/* Most cells repeat a recent one of their column, and copying that is faster than formatting it. */
static void add_cell(struct text *out, const struct row_format *format, const struct column *column,
                     uint32_t position, gtl_cell cell, struct spelling *recent)
{
    uint64_t hash = ((uint64_t)cell.integer ^ (uint64_t)position << 40) * 0x9e3779b97f4a7c15;
    struct spelling *known = &recent[hash >> (64 - SPELLING_BITS)];
    size_t offset = out->length;
    if (known->cell == cell.integer && known->column == position + 1 &&
        text_reserve(out, known->length)) {
        text_add_bytes(out, out->bytes + known->offset, known->length);
        return;
    }
    text_add(out, position ? format->cell_separator : "");
    format->add_cell(out, column, cell);
    if (out->length - offset <= UINT32_MAX)
        *known =
            (struct spelling){cell.integer, position + 1, (uint32_t)(out->length - offset), offset};
}

static gtl_error *add_chosen_columns(struct writer *writer, const gtl_table *table,
                                     const size_t *columns, size_t count, bool is_first)
{
    const struct row_format *format = row_format_of(writer);
    struct text *out = &writer->pending;
    struct spelling recent[1 << SPELLING_BITS] = {0};
    if (!writer->has_head)
        format->add_head(out, table, columns, count, is_first);
    writer->has_head = true;
    for (size_t row = 0; row < gtl_table_row_count(table); row++) {
        const gtl_cell *cells = gtl_table_row(table, row);
        text_add(out, writer->rows_written++ ? format->row_separator : "");
        text_add(out, format->row_start);
        for (uint32_t i = 0; i < count; i++)
            add_cell(out, format, &table->columns.items[columns[i]], i, cells[columns[i]], recent);
        text_add(out, format->row_end);
        TRY(writer_flush_if_full(writer));
        if (!out->length)
            memset(recent, 0, sizeof recent);
    }
    return NULL;
}

static gtl_error *add_rows(struct writer *writer, const struct printout *printout,
                           const gtl_table *table)
{
    bool is_first = table == printout->tables;
    if (is_first && printout->shown_count)
        return add_chosen_columns(writer, table, printout->shown, printout->shown_count, true);
    VEC(size_t) all = {0};
    CHECK_ALLOC(vec_reserve(&all, table->columns.count));
    for (; all.count < table->columns.count; all.count++)
        all.items[all.count] = all.count;
    gtl_error *error = add_chosen_columns(writer, table, all.items, all.count, is_first);
    vec_free(&all);
    return error;
}

gtl_error *writer_add_rows(struct writer *writer, const struct printout *printout)
{
    locale_t previous = uselocale(writer->locale);
    gtl_error *error = add_rows(writer, printout, printout->tables);
    uselocale(previous);
    return error;
}

static gtl_error *add_table(struct writer *writer, const struct printout *printout,
                            const gtl_table *table)
{
    TRY(add_rows(writer, printout, table));
    text_add(&writer->pending, row_format_of(writer)->table_end);
    writer->has_head = false;
    writer->rows_written = 0;
    return NULL;
}

static gtl_error *write_tables(struct writer *writer, const struct printout *printout)
{
    const struct row_format *format = row_format_of(writer);
    const gtl_output *output = &writer->output;
    struct text *out = &writer->pending;
    struct page page = {out, max_size(output->width, NARROWEST_PAGE), output->colour,
                        output->unicode, output->is_for_python != 0};
    if (!format) {
        (printout->render ? printout->render : add_text_output)(&page, printout);
        return writer_flush(writer);
    }
    if (printout->render)
        printout->render(&page, printout);
    for (size_t i = 0; !printout->render && i < (format->holds_all_tables ? printout->count : 1);
         i++)
        TRY(add_table(writer, printout, &printout->tables[i]));
    if (format->holds_notes)
        TRY(add_table(writer, printout, printout->notes));
    text_add(out, format->document_end);
    TRY(writer_flush(writer));
    return format->holds_notes ? NULL : writer_add_notes(writer, printout->notes);
}

gtl_error *writer_finish(struct writer *writer, const struct printout *printout)
{
    locale_t previous = uselocale(writer->locale);
    gtl_error *error = write_tables(writer, printout);
    uselocale(previous);
    return error;
}
