/* This file writes the step times that head the summary. */
#include "commands/summary/summary.h"

#define MOST_KINDS 3

static void describe_kind(struct text *out, const gtl_table *steps, size_t row)
{
    int64_t count = table_cell(steps, row, "count").integer;
    int64_t processes = table_cell(steps, row, "processes").integer;
    double tokens_per_s = table_cell(steps, row, "tokens_per_s").real;
    text_add(out, readable_ns(table_cell(steps, row, "median_ns").real).text);
    if (count > processes)
        text_printf(out, " median, %s first, %s p99",
                    readable_ns(table_cell(steps, row, "first_ns").real).text,
                    readable_ns(table_cell(steps, row, "p99_ns").real).text);
    if (tokens_per_s < 1e18)
        text_printf(out, ", %s tokens/s", readable_count(llround(tokens_per_s)).text);
    text_printf(out, " (%s x %s)", readable_count((count + processes / 2) / processes).text,
                table_cell(steps, row, "name").text);
}

void add_step_lines(const struct page *page, const gtl_table *steps)
{
    size_t count = gtl_table_row_count(steps);
    for (size_t row = 0; row < min_size(count, MOST_KINDS); row++) {
        const char *phase = table_cell(steps, row, "phase").text;
        struct text line = {0};
        text_printf(&line, "Step time%s%s: ", phase ? ", " : "", phase ? phase : "");
        describe_kind(&line, steps, row);
        page_add_fitted(page, text_string(&line), page->width);
        page_end_line(page);
        page->out->failed |= line.failed;
        text_free(&line);
    }
}
