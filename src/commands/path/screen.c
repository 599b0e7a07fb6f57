/* This file draws the ledger by class as bars. */
#include "commands/path/path.h"
#include "write/text_output.h"

#define WIDEST_BAR 40
#define FIGURES_WIDTH 36 /* of a line without its bar */

static void add_title(const struct page *page, const gtl_table *totals)
{
    int64_t steps = table_cell(totals, 0, "steps").integer;
    int64_t ranks = table_cell(totals, 0, "ranks").integer;
    if (steps)
        page_printf(page, STYLE_BOLD, "Critical path per step: %s, over %s step%s",
                    readable_ns(table_cell(totals, 0, "step_ns").real).text,
                    readable_count(steps).text, steps == 1 ? "" : "s");
    else
        page_printf(page, STYLE_BOLD, "Critical path: %s, without steps",
                    readable_ns((double)table_cell(totals, 0, "time_ns").integer).text);
    if (ranks > 1)
        page_printf(page, STYLE_BOLD, "; mean of %s ranks", readable_count(ranks).text);
    text_add(page->out, "\n\n");
}

static enum style style_of(const char *name)
{
    enum path_class path_class = path_class_named(name);
    if (path_class <= PATH_COPY)
        return (enum style[]){STYLE_BLUE, STYLE_YELLOW, STYLE_MAGENTA}[path_class];
    return path_class >= PATH_DATA_LOADING && path_class <= PATH_HOST_OTHER ? STYLE_CYAN
                                                                            : STYLE_DIM;
}

void render_ledger(const struct page *page, const struct printout *printout)
{
    const gtl_table *rows = printout->tables;
    const gtl_table *totals = &printout->tables[PATH_TOTALS];
    size_t width = min_size(page->width - min_size(page->width, FIGURES_WIDTH), WIDEST_BAR);
    if (gtl_table_row_count(totals))
        add_title(page, totals);
    else
        page_printf(page, STYLE_PLAIN, "No rows.\n");
    for (size_t row = 0; row < gtl_table_row_count(rows); row++) {
        const char *name = table_cell(rows, row, "class").text;
        double percent = table_cell(rows, row, "percent").real;
        page_printf(page, STYLE_PLAIN, "%-15s%10s%8s  ", name,
                    readable_ns(table_cell(rows, row, "per_step_ns").real).text,
                    readable_percent(percent).text);
        page_style(page, style_of(name));
        text_repeat(page->out, page->unicode ? "█" : "#",
                    (size_t)lround(percent / 100 * (double)width));
        page_style(page, STYLE_PLAIN);
        page_end_line(page);
    }
    if (gtl_table_row_count(totals) && table_cell(totals, 0, "queue_max").integer != UNKNOWN)
        page_printf(page, STYLE_PLAIN,
                    "\nThe launch queue held a median of %s operations, and at most %s.\n",
                    readable_count(table_cell(totals, 0, "queue_median").integer).text,
                    readable_count(table_cell(totals, 0, "queue_max").integer).text);
    add_note_lines(page, printout->notes, SIZE_MAX);
}
