/* This file says what was checked and where most of the time goes, so that silence is explained. */
#include "base/sort.h"
#include "commands/findings/findings.h"
#include "write/text_output.h"

#define MOST_PARTS_SHOWN 4

void prepare_all_clear(gtl_query *query)
{
    static const struct column checked[] = {
        TEXT_COLUMN("kind", SHOW_ALWAYS), PERCENT_COLUMN("most_pct", SHOW_ALWAYS),
        PERCENT_COLUMN("reported_from_pct", SHOW_ALWAYS), TEXT_COLUMN("blind_spot", SHOW_ALWAYS)};
    static const struct column largest[] = {
        TEXT_COLUMN("part", SHOW_ALWAYS), NS_COLUMN("time_ns", SHOW_ALWAYS),
        PERCENT_COLUMN("percent", SHOW_ALWAYS), TEXT_COLUMN("kernel", SHOW_ALWAYS),
        PERCENT_COLUMN("kernel_pct", SHOW_ALWAYS)};
    query_add_table(query, "checked", checked, COUNT_OF(checked));
    query_add_table(query, "largest", largest, COUNT_OF(largest));
}

gtl_error *add_check(gtl_query *query, const char *kind, double most, double least,
                     const char *blind_spot)
{
    gtl_table *table = &query->tables.items[FINDINGS_CHECKED];
    table_add_text(table, kind);
    table_add_real(table, most);
    table_add_real(table, least);
    table_add_text(table, blind_spot);
    return table_end_row(table);
}

static gtl_error *list_rules(const struct verdicts *verdicts)
{
    for (enum kind kind = 0; kind < RULE_COUNT; kind++) {
        const char *blind_spot = NULL;
        double most = 0;
        for (const struct evidence *gpu = verdicts->gpus; gpu < verdicts->gpus + verdicts->count;
             gpu++) {
            const char *own =
                reduction_text(verdicts->results->reduction, gpu->verdicts[kind].blind_spot);
            most = fmax(most, percent_of(gpu->verdicts[kind].worth,
                                         kind == STRAY_GAP ? gpu->whole_span : gpu->span));
            blind_spot = own && (!blind_spot || strcmp(own, blind_spot) < 0) ? own : blind_spot;
        }
        TRY(add_check(verdicts->query, finding_rules[kind]->kind, blind_spot && !most ? NAN : most,
                      finding_rules[kind]->least_percent, blind_spot));
    }
    return NULL;
}

static gtl_error *add_part(gtl_table *table, const char *name, double time, double whole,
                           const char *kernel, double kernel_time)
{
    if (!(time >= 1))
        return NULL;
    table_add_text(table, name);
    table_add_integer(table, llround(time));
    table_add_real(table, 100 * time / whole);
    table_add_text(table, kernel);
    table_add_real(table, kernel ? 100 * kernel_time / whole : NAN);
    return table_end_row(table);
}

/* By category, and then the longest first. */
static bool kernel_before(const void *a, const void *b, const void *reduction)
{
    const struct kernel_time *left = a;
    const struct kernel_time *right = b;
    if (left->category != right->category || left->time != right->time)
        return left->category != right->category ? left->category < right->category
                                                 : left->time > right->time;
    return strcmp(reduction_text(reduction, left->kernel),
                  reduction_text(reduction, right->kernel)) < 0;
}

/* Kernels can overlap, so the categories share the time of compute by their totals. */
static gtl_error *list_parts(const struct verdicts *verdicts)
{
    gtl_table *table = &verdicts->query->tables.items[FINDINGS_LARGEST];
    const struct tally *kernels = &verdicts->results->tallies[KERNEL_TIMES];
    double total = (double)tally_sum(kernels, offsetof(struct kernel_time, time) / sizeof(int64_t));
    double span = 0, compute = 0, comm = 0, copy = 0, idle = 0;
    double gpus = (double)verdicts->count;
    for (const struct evidence *gpu = verdicts->gpus; gpu < verdicts->gpus + verdicts->count;
         gpu++) {
        span += (double)gpu->span / gpus;
        compute += (double)gpu->compute / gpus;
        comm += (double)gpu->comm / gpus;
        copy += (double)gpu->copy / gpus;
        idle += (double)gpu->idle / gpus;
    }
    struct kernel_time *rows = (struct kernel_time *)kernels->cells.items;
    CHECK_ALLOC(sort_items(rows, kernels->count, sizeof *rows, kernel_before,
                           verdicts->results->reduction));
    for (size_t first = 0, end = 0; first < kernels->count; first = end) {
        double time = 0;
        for (; end < kernels->count && rows[end].category == rows[first].category; end++)
            time += (double)rows[end].time;
        TRY(add_part(table, reduction_text(verdicts->results->reduction, rows[first].category),
                     compute * time / total, span,
                     reduction_text(verdicts->results->reduction, rows[first].kernel),
                     compute * (double)rows[first].time / total));
    }
    TRY(add_part(table, "communication", comm, span, NULL, 0));
    TRY(add_part(table, "copies", copy, span, NULL, 0));
    TRY(add_part(table, "idle", idle, span, NULL, 0));
    TRY(add_part(table, OTHER_WORK, span - compute - comm - copy - idle, span, NULL, 0));
    return table_sort_fully(table, "time_ns");
}

gtl_error *explain_silence(const struct verdicts *verdicts)
{
    if (!verdicts->count)
        return NULL;
    TRY(list_rules(verdicts));
    return list_parts(verdicts);
}

static bool has_blind_spot(const gtl_table *checked, size_t row, const char *blind_spot)
{
    return table_cell(checked, row, "blind_spot").text == blind_spot;
}

static void add_paragraph(const struct page *page, struct text *text)
{
    if (text->length)
        page_add_wrapped(page, text_string(text), 0, 2);
    text_free(text);
}

/* One paragraph has the kinds with the same blind spot, or with none. */
static void add_kinds(const struct page *page, const gtl_table *checked, const char *blind_spot)
{
    struct text text = {0};
    for (size_t row = 0; row < gtl_table_row_count(checked); row++)
        if (has_blind_spot(checked, row, blind_spot))
            text_printf(&text, "%s%s",
                        text.length  ? ", "
                        : blind_spot ? "Not fully checked: "
                                     : "Checked: ",
                        table_cell(checked, row, "kind").text);
    if (text.length)
        text_printf(&text, "%s%s.", blind_spot ? "; " : "", blind_spot ? blind_spot : "");
    add_paragraph(page, &text);
}

void add_all_clear(const struct page *page, const gtl_table *checked, const gtl_table *largest)
{
    struct text text = {0};
    size_t parts = min_size(gtl_table_row_count(largest), MOST_PARTS_SHOWN);
    for (size_t row = 0; row < parts; row++)
        text_printf(&text, "%s%s %s%s",
                    row ? ", " : "Most of the GPU's time: ", table_cell(largest, row, "part").text,
                    readable_percent(table_cell(largest, row, "percent").real).text,
                    row + 1 < parts ? "" : ".");
    if (parts && table_cell(largest, 0, "kernel").text)
        text_printf(&text, " The top %s kernel is %s (%s).", table_cell(largest, 0, "part").text,
                    table_cell(largest, 0, "kernel").text,
                    readable_percent(table_cell(largest, 0, "kernel_pct").real).text);
    add_paragraph(page, &text);
    add_kinds(page, checked, NULL);
    for (size_t row = 0; row < gtl_table_row_count(checked); row++) {
        const char *blind_spot = table_cell(checked, row, "blind_spot").text;
        size_t first = 0;
        while (!has_blind_spot(checked, first, blind_spot))
            first++;
        if (blind_spot && first == row)
            add_kinds(page, checked, blind_spot);
    }
}
