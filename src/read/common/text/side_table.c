#include "read/common/text/side_table.h"

#include "base/pattern.h"
#include "read/common/text/sheet.h"

#define SEPARATORS ",;\t|"
#define MOST_COLUMNS 8

static int recognise_model_header(const struct sheet *sheet)
{
    return sheet_has(sheet, "model") && sheet->headings.count > 1;
}

/* Recognises a table without a model column. A separator inside a name shows a wrong split. */
static int recognise_feature_header(const struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->headings.count; i++) {
        struct slice name = sheet->headings.items[i].name;
        if (any_pattern_matches("avg_*|time_*|num_calls_*|min_*|max_*", name) &&
            !any_pattern_matches("*\t*|*;*", name) && !memchr(name.start, '|', name.length))
            return true;
    }
    return false;
}

static void add_text_column(gtl_table *table, struct slice name)
{
    const char *clean = pool_string(&table->strings, pool_add_clean(&table->strings, name));
    table_add_column(table, (struct column)TEXT_COLUMN(clean, SHOW_ALWAYS));
}

static gtl_error *read_header(struct sheet *sheet, gtl_table *table)
{
    while (sheet_next(sheet)) {
        if (!sheet_try_header(sheet, SEPARATORS, recognise_model_header) &&
            !sheet_try_header(sheet, SEPARATORS, recognise_feature_header))
            continue;
        for (size_t i = 0; i < sheet->headings.count; i++)
            if (sheet->headings.items[i].text.length)
                add_text_column(table, sheet->headings.items[i].text);
        return NULL;
    }
    return error_usage("no line is the header of a CSV table of features");
}

static gtl_error *add_row(const struct sheet *sheet, const size_t *positions, gtl_table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        struct slice cell = sheet_cell(sheet, positions[i]);
        table_add_text(
            table, cell.length ? pool_string(&table->strings, pool_add_clean(&table->strings, cell))
                               : NULL);
    }
    return table_end_row(table);
}

/* Tells whether the line is a header, and if so finds the positions of the columns. */
static gtl_error *find_columns(struct sheet *sheet, const gtl_table *table, size_t *positions,
                               bool *is_header)
{
    *is_header = sheet_try_header(sheet, SEPARATORS, recognise_model_header);
    for (size_t i = 0; *is_header && i < table->columns.count; i++) {
        const char *name = table->columns.items[i].name;
        positions[i] = sheet_column(sheet, name);
        /* In a table of two columns, the one beside the model may have any name. */
        if (positions[i] == NO_INDEX && sheet->headings.count == 2 && i == 1)
            positions[i] = 1 - positions[0];
        if (positions[i] == NO_INDEX)
            return error_usage("line %zu: the header has no column %s", sheet->lines.number, name);
    }
    return NULL;
}

static gtl_error *read_rows(struct sheet *sheet, const char *columns, gtl_table *table)
{
    size_t positions[MOST_COLUMNS] = {0, 1, 2, 3, 4, 5, 6, 7};
    struct slice name;
    bool has_header = false;
    for (struct slice rest = slice_of(columns); slice_split(&rest, ',', &name);)
        add_text_column(table, name);
    CHECK_ALLOC(!table->failed);
    while (sheet_next(sheet)) {
        bool is_header;
        TRY(find_columns(sheet, table, positions, &is_header));
        /* What came before the first header was a title. */
        if (is_header && !has_header)
            table->cells.count = 0;
        has_header |= is_header;
        for (const char *separator = SEPARATORS;
             !has_header && *separator && sheet->cells.count != table->columns.count; separator++) {
            sheet->separator = *separator;
            sheet_split(sheet);
        }
        if (!is_header && (has_header || sheet->cells.count == table->columns.count))
            TRY(add_row(sheet, positions, table));
    }
    return has_header || table->cells.count
               ? NULL
               : error_usage("expected a CSV table with the columns %s", columns);
}

gtl_error *read_side_table(const char *path, const char *columns, gtl_table *table)
{
    struct sheet sheet = {.name_column = NO_INDEX};
    gtl_error *error = lines_open(&sheet.lines, path, NULL);
    if (!error)
        error = columns ? read_rows(&sheet, columns, table) : read_header(&sheet, table);
    if (!error && table->failed)
        error = out_of_memory();
    return error_at(path, sheet_close(&sheet, error));
}
