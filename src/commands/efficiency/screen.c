/* This file prints the rows of `efficiency`, and then its totals as sentences. */
#include "commands/efficiency/efficiency.h"
#include "write/text_output.h"

static void add_sentences(const struct page *page, struct text *line)
{
    if (line->length)
        page_add_wrapped(page, text_string(line), 0, 2);
    text_truncate(line, 0);
}

void describe_coverage(struct text *line, const gtl_table *totals)
{
    double coverage = table_cell(totals, 0, "coverage_pct").real;
    text_printf(line, "Coverage: %s of %s of GPU time was counted.",
                readable_percent(isnan(coverage) ? 0 : coverage).text,
                readable_ns((double)table_cell(totals, 0, "gpu_ns").integer).text);
    struct readable with_peak = readable_percent(table_cell(totals, 0, "with_peak_pct").real);
    if (isnan(table_cell(totals, 0, "roofline_pct").real))
        return;
    if (table_cell(totals, 0, "with_peak_pct").real < coverage - 1)
        text_printf(line, " Only %s has a known peak.", with_peak.text);
    text_printf(line, " That ran at %s%s of its roofline.",
                table_cell(totals, 0, "is_upper_bound").integer ? "up to " : "",
                readable_percent(table_cell(totals, 0, "roofline_pct").real).text);
}

/* Uncounted work makes the MFU too low, and work that may not have been done makes it too high. */
static const char *mfu_hedge(const gtl_table *totals)
{
    bool may_be_high = table_cell(totals, 0, "is_upper_bound").integer;
    if (table_cell(totals, 0, "mfu_is_partial").integer)
        return may_be_high ? "roughly " : "at least ";
    return may_be_high ? "at most " : "";
}

void describe_mfu(struct text *line, const gtl_table *totals)
{
    double mfu = table_cell(totals, 0, "mfu_pct").real;
    const char *phase = table_cell(totals, 0, "phase").text;
    if (isnan(mfu))
        return;
    text_printf(line, "MFU: %s%s ", mfu_hedge(totals),
                readable_with_unit(mfu, mfu < 1 ? 2 : 1, "%").text);
    if (table_cell(totals, 0, "step_name").text)
        text_printf(line, "in the median %s%sstep of %s.", phase ? phase : "", phase ? " " : "",
                    readable_ns(table_cell(totals, 0, "step_ns").real).text);
    else
        text_add(line, "over the whole capture, which has no steps.");
}

static void describe_flag(struct text *line, const gtl_table *rows, const char *flag,
                          const char *meaning)
{
    for (size_t row = 0; row < gtl_table_row_count(rows) && !line->length; row++)
        if (table_cell(rows, row, "flag").text &&
            same_string(table_cell(rows, row, "flag").text, flag))
            text_printf(line, "%s: %s", flag, meaning);
}

void render_efficiency(const struct page *page, const struct printout *printout)
{
    struct text line = {0};
    add_rows_grid(page, printout);
    describe_flag(&line, printout->tables, "over_peak",
                  "less was done than counted, as with Winograd kernels or tensors in the cache.");
    add_sentences(page, &line);
    describe_flag(&line, printout->tables, "upper_bound",
                  "the file does not tell how much of the counted work was left out.");
    add_sentences(page, &line);
    page_end_line(page);
    describe_coverage(&line, &printout->tables[EFFICIENCY_TOTALS]);
    add_sentences(page, &line);
    describe_mfu(&line, &printout->tables[EFFICIENCY_TOTALS]);
    add_sentences(page, &line);
    add_note_lines(page, printout->notes, SIZE_MAX);
    page->out->failed |= line.failed;
    text_free(&line);
}
