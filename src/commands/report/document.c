#include "commands/report/document.h"

#include "base/utf8.h"

#define LONGEST_TEXT 1500 /* bytes */

/* Each distinct text is written once, and cells hold its number. */
struct data {
    struct text *out;
    struct pool known;
    struct text strings;
    struct text cell;
    struct text scratch;
    struct arena arena;
};

/* Escapes "<", because nothing in a script element may look like a tag or a comment. */
static void add_string(struct data *data, struct text *out, const char *text)
{
    text_truncate(&data->scratch, 0);
    add_json_string(&data->scratch, text);
    struct slice part;
    for (struct slice rest = text_slice(&data->scratch); slice_split(&rest, '<', &part);) {
        text_add_slice(out, part);
        text_add(out, rest.start ? "\\u003c" : "");
    }
}

static void add_text_cell(struct data *data, const char *whole)
{
    text_truncate(&data->cell, 0);
    text_add(&data->cell, whole);
    if (data->cell.bytes)
        gtl_hide_paths(data->cell.bytes);
    const char *text = text_string(&data->cell);
    struct slice kept = utf8_prefix(slice_of(text), LONGEST_TEXT);
    size_t known = data->known.entries.count;
    string_id id = pool_add(&data->known, kept);
    if (id > known) {
        text_add(&data->strings, ",");
        add_string(data, &data->strings, pool_string(&data->known, id));
        if (text[kept.length]) {
            text_truncate(&data->strings, data->strings.length - !data->strings.failed);
            text_add(&data->strings, "…\"");
        }
    }
    text_add_integer(data->out, id);
}

static size_t size_so_far(const struct data *data)
{
    return data->out->length + data->strings.length;
}

/* The page has a format for each of these names. */
static const char *unit_name(enum gtl_unit unit)
{
    static const char *const names[] = {[GTL_UNIT_COUNT] = "count",
                                        [GTL_UNIT_NS] = "ns",
                                        [GTL_UNIT_TIME] = "time",
                                        [GTL_UNIT_BYTES] = "bytes",
                                        [GTL_UNIT_BYTES_PER_SECOND] = "rate",
                                        [GTL_UNIT_PERCENT] = "percent",
                                        [GTL_UNIT_WATTS] = "watts",
                                        [GTL_UNIT_JOULES] = "joules",
                                        [GTL_UNIT_CELSIUS] = "celsius",
                                        [GTL_UNIT_OF_METRIC] = "of_metric"};
    return unit < COUNT_OF(names) && names[unit] ? names[unit] : "";
}

/* A column that is null in every row is marked "empty", and its cells are not written. */
static void add_columns(struct data *data, const gtl_table *table, bool *is_filled)
{
    text_add(data->out, "\"columns\":[");
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct column *column = &table->columns.items[i];
        is_filled[i] = i == 0;
        for (size_t row = 0; !is_filled[i] && row < gtl_table_row_count(table); row++)
            is_filled[i] = !cell_is_null(gtl_table_row(table, row)[i], column->type);
        text_add(data->out, i ? ",[" : "[");
        add_string(data, data->out, column->name);
        text_printf(data->out, ",\"%s\"]",
                    !is_filled[i]              ? "empty"
                    : column->type == GTL_TEXT ? "text"
                                               : "number");
    }
    text_add(data->out, "],\"units\":[");
    for (size_t i = 0; i < table->columns.count; i++)
        text_printf(data->out, "%s\"%s\"", i ? "," : "", unit_name(table->columns.items[i].unit));
    text_add(data->out, "]");
}

static void add_table(struct data *data, const struct page_table *entry)
{
    const gtl_table *table = entry->table;
    struct text *out = data->out;
    size_t limit = min_size(size_so_far(data) + entry->budget, LARGEST_REPORT);
    bool *is_filled = arena_array(&data->arena, bool, table->columns.count);
    if (!is_filled) {
        out->failed = true;
        return;
    }
    text_printf(out, "\"%s\":{", entry->name);
    add_columns(data, table, is_filled);
    text_add(out, ",\"cells\":[");
    size_t row = 0;
    for (; row < gtl_table_row_count(table) && size_so_far(data) < limit; row++) {
        for (size_t i = 0; i < table->columns.count; i++) {
            gtl_cell cell = gtl_table_row(table, row)[i];
            if (!is_filled[i])
                continue;
            text_add(out, row || i ? "," : "");
            if (table->columns.items[i].type == GTL_TEXT && cell.text)
                add_text_cell(data, cell.text);
            else
                add_json_value(out, table->columns.items[i].type, cell);
        }
    }
    text_printf(out, "],\"omitted\":%zu},\n", table->omitted + gtl_table_row_count(table) - row);
}

/* Adds the page up to `marker`, and steps over that. */
static void add_page_until(struct text *out, const char **page, const char *marker)
{
    const char *found = strstr(*page, marker);
    assert(found);
    text_add_slice(out, slice_between(*page, found));
    *page = found + strlen(marker);
}

gtl_error *write_report(struct writer *writer, const struct page_table *tables, size_t count)
{
    struct text *out = &writer->pending;
    struct data data = {.out = out};
    const char *page = (const char *)report_html;
    locale_t previous = uselocale(writer->locale);
    add_page_until(out, &page, "/*CSS*/");
    text_add(out, (const char *)report_css);
    add_page_until(out, &page, "/*DATA*/");
    text_add(out, "{");
    for (size_t i = 0; i < count; i++)
        if (tables[i].table)
            add_table(&data, &tables[i]);
    text_printf(out, "\"strings\":[null%s]}", text_string(&data.strings));
    add_page_until(out, &page, "/*JS*/");
    text_add(out, (const char *)report_js);
    text_add(out, page);
    uselocale(previous);
    out->failed |=
        data.known.failed || data.strings.failed || data.cell.failed || data.scratch.failed;
    pool_free(&data.known);
    text_free(&data.strings);
    text_free(&data.cell);
    text_free(&data.scratch);
    arena_free(&data.arena);
    return writer_flush(writer);
}
