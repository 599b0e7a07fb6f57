/* This file prints a table as aligned text that fits the terminal. */
#include "base/utf8.h"
#include "write/distinct_names.h"
#include "write/text_output.h"

#define GAP 2
#define COMFORTABLE_NAME 44 /* optional columns are dropped to give a name this much */
#define NARROWEST_NAME 8

struct grid_column {
    size_t index;
    const struct column *column;
    char heading[64];
    size_t width;
    enum prominence prominence;
    const char **texts; /* by row, fitted to `width`; NULL unless the column holds names */
};

struct grid {
    const struct page *page;
    const gtl_table *table;
    size_t rows;
    VEC(struct grid_column) columns;
    size_t mark_column; /* NO_INDEX if no value is approximate */
    size_t sentence_column;
    bool is_tree;
    struct arena arena;
};

static bool is_marked(const struct grid *grid, size_t row, const struct grid_column *column)
{
    const gtl_cell *cells = gtl_table_row(grid->table, row);
    return grid->mark_column != NO_INDEX && column->column->is_sampled &&
           cells[grid->mark_column].integer == 1 && !isnan(cells[column->index].real);
}

static void fit_texts(struct grid *grid, struct grid_column *column, size_t width)
{
    if (column->column->type != GTL_TEXT || column->column->unit == GTL_UNIT_TREND)
        return;
    column->texts = fit_names(
        (struct name_column){grid->table, grid->rows, column->index, width, grid->page->unicode,
                             grid->is_tree && same_string(column->column->name, "name")},
        &grid->arena);
    grid->page->out->failed |= !column->texts;
}

static size_t cell_width(const struct grid *grid, size_t row, const struct grid_column *column)
{
    gtl_cell cell = gtl_table_row(grid->table, row)[column->index];
    if (column->column->type == GTL_TEXT)
        return cell.text ? text_width(column->texts ? column->texts[row] : cell.text) : 1;
    return is_marked(grid, row, column) +
           strlen(readable_cell(grid->table, row, column->column, cell).text);
}

static void add_column(struct grid *grid, size_t index, enum prominence prominence,
                       struct slice heading)
{
    struct grid_column column = {index, &grid->table->columns.items[index],
                                 .prominence = prominence};
    snprintf(column.heading, sizeof column.heading, "%.*s",
             SLICE_ARGS(utf8_prefix(heading, sizeof column.heading - 1)));
    fit_texts(grid, &column, SIZE_MAX);
    column.width = text_width(column.heading);
    for (size_t row = 0; row < grid->rows; row++)
        column.width = max_size(column.width, cell_width(grid, row, &column));
    grid->page->out->failed |= !vec_push(&grid->columns, column);
}

/* The width of the table if text columns are cut to `name_width`. */
static size_t total_width(const struct grid *grid, size_t name_width)
{
    size_t total = 0;
    for (size_t i = 0; i < grid->columns.count; i++) {
        const struct grid_column *column = &grid->columns.items[i];
        total +=
            (i ? GAP : 0) + (column->column->type == GTL_TEXT ? min_size(column->width, name_width)
                                                              : column->width);
    }
    return total;
}

static void drop_columns(struct grid *grid, enum prominence prominence, size_t name_width)
{
    for (size_t i = grid->columns.count;
         i-- > 1 && total_width(grid, name_width) > grid->page->width;) {
        struct grid_column *column = &grid->columns.items[i];
        if (column->prominence == prominence)
            memmove(column, column + 1, (--grid->columns.count - i) * sizeof *column);
    }
}

static void fit(struct grid *grid)
{
    drop_columns(grid, SHOW_IF_WIDE, COMFORTABLE_NAME);
    drop_columns(grid, SHOW_IF_ROOM, 2 * COMFORTABLE_NAME / 3);
    size_t name_width = grid->page->width;
    while (name_width > NARROWEST_NAME && total_width(grid, name_width) > grid->page->width)
        name_width--;
    for (struct grid_column *column = grid->columns.items;
         column < grid->columns.items + grid->columns.count; column++)
        if (column->column->type == GTL_TEXT && column->width > name_width) {
            column->width = name_width;
            fit_texts(grid, column, name_width);
        }
}

static void add_aligned(const struct page *page, const struct grid_column *column,
                        const char *prefix, const char *text)
{
    if (column->column->type == GTL_TEXT) {
        size_t used = page_add_fitted(page, text, column->width);
        page_spaces(page, column->width - min_size(used, column->width));
    } else {
        page_spaces(page, column->width - strlen(prefix) - text_width(text));
        text_add(page->out, prefix);
        page_add_fitted(page, text, column->width);
    }
}

static void add_trend(const struct page *page, const char *levels, size_t width)
{
    static const char *const glyphs[2][8] = {{"_", ".", ":", "-", "=", "+", "*", "#"},
                                             {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    size_t length = strlen(levels);
    size_t shown = min_size(length, width);
    for (size_t i = 0; i < shown; i++) {
        char level = levels[i * length / shown];
        text_add(page->out,
                 level >= '0' && level <= '7' ? glyphs[page->unicode][level - '0'] : " ");
    }
    page_spaces(page, width - shown);
}

static bool add_row(const struct grid *grid, size_t row)
{
    bool has_mark = false;
    for (size_t i = 0; i < grid->columns.count; i++) {
        const struct grid_column *column = &grid->columns.items[i];
        gtl_cell cell = gtl_table_row(grid->table, row)[column->index];
        bool is_text = column->column->type == GTL_TEXT && cell.text;
        struct readable number =
            is_text ? (struct readable){""} : readable_cell(grid->table, row, column->column, cell);
        has_mark |= is_marked(grid, row, column);
        page_spaces(grid->page, i ? GAP : 0);
        if (is_text && column->column->unit == GTL_UNIT_TREND)
            add_trend(grid->page, cell.text, column->width);
        else
            add_aligned(grid->page, column, is_marked(grid, row, column) ? "~" : "",
                        is_text && column->texts ? column->texts[row] : number.text);
    }
    page_end_line(grid->page);
    const char *sentence = grid->sentence_column == NO_INDEX
                               ? NULL
                               : gtl_table_row(grid->table, row)[grid->sentence_column].text;
    if (sentence && *sentence) {
        page_spaces(grid->page, GAP);
        page_add_wrapped(grid->page, sentence, GAP, GAP);
    }
    return has_mark;
}

void add_grid(const struct page *page, const gtl_table *table, struct grid_options options)
{
    struct grid grid = {page,
                        table,
                        min_size(gtl_table_row_count(table), options.most_rows),
                        .mark_column = NO_INDEX,
                        .sentence_column = NO_INDEX,
                        .is_tree = table->is_tree && !options.shown_count};
    if (!grid.rows)
        return;
    for (size_t i = 0; i < table->columns.count; i++) {
        if (table->columns.items[i].prominence == SHOW_AS_MARK)
            grid.mark_column = i;
        if (table->columns.items[i].prominence == SHOW_BELOW && !options.shown_count)
            grid.sentence_column = i;
    }
    for (size_t i = 0; i < options.shown_count; i++)
        add_column(&grid, options.shown[i], SHOW_ALWAYS,
                   heading_among(table, options.shown[i], options.shown, options.shown_count));
    for (size_t i = 0; !options.shown_count && i < table->columns.count; i++)
        if (column_is_worth_showing(table, grid.rows, i))
            add_column(&grid, i, table->columns.items[i].prominence,
                       options.first_heading && !grid.columns.count
                           ? slice_of(options.first_heading)
                           : column_heading(&table->columns.items[i]));
    fit(&grid);

    page_style(page, STYLE_BOLD);
    for (size_t i = 0; i < grid.columns.count; i++) {
        page_spaces(page, i ? GAP : 0);
        add_aligned(page, &grid.columns.items[i], "", grid.columns.items[i].heading);
    }
    page_style(page, STYLE_PLAIN);
    page_end_line(page);
    bool has_marks = false;
    gtl_error *error = NULL;
    for (size_t row = 0; !error && row < grid.rows; row++) {
        error = options.writer ? writer_flush_if_full(options.writer) : NULL;
        has_marks |= add_row(&grid, row);
    }
    gtl_error_destroy(error); /* the text stays pending, and the writer's last flush reports it */
    if (has_marks)
        page_add_wrapped(page, "~ approximate: shorter than a sample, or run beside other work", 0,
                         2);
    vec_free(&grid.columns);
    arena_free(&grid.arena);
}
