/* This file defines the command `findings`, and the faults that it reads off each GPU. */
#include "commands/findings/findings.h"

#include "base/sort.h"
#include "commands/findings/lost_time.h"
#include "write/text_output.h"

#define FEWEST_TINY_KERNELS 50
#define NEAR_CAPACITY_PERCENT 90
#define LEAST_GROWTH_SHARE 10 /* memory at risk grows by at least 1/10 of what is left */

enum { RANKS, MEMORY };

/* A kind of finding, whose cost is one member of struct evidence. */
struct fault {
    const char *kind;
    size_t amount;      /* the offset of that member */
    size_t count;       /* the offset of the member that counts cases, or 0 */
    int least_percent;  /* of the span */
    const char *what;   /* follows the amount */
    const char *things; /* follows the count */
    const char *advice;
    const struct analysis *analysis;
    const char *options;
};

#define AT(member) offsetof(struct evidence, member)

static const struct fault faults[] = {
    {"data_loading", AT(loading), 0, 5, "idle, waiting for data to load", NULL,
     "Use more loader workers, or prefetch.", &gaps_analysis, "--by host_activity"},
    {"launch_bound", AT(launching), AT(tiny_kernels), 10, "idle before", "kernels of at most 25 us",
     "Fuse them, batch more, or use CUDA graphs.", &gaps_analysis, "--by next_op"},
    {"blocking_sync", AT(syncing), AT(syncs), 5, "idle after", "blocking syncs",
     "Avoid .item(), .cpu() and synchronize in the loop.", &gaps_analysis, "--by cause"},
    {"stray_gap", AT(stray), 0, 0, "idle in one gap, which distorts every percentage", NULL,
     "If it is start-up, cut it off with --from.", &gaps_analysis, "--top 3"},
    {"host_bound", AT(host), 0, 20, "idle while the host did other work", NULL,
     "Shorten that work or move it off this thread.", &gaps_analysis, "--by host_activity"},
    {"launch_latency", AT(latency), 0, 20, "idle with its next work already launched", NULL,
     "Look for waits on events, or other processes on the GPU.", &gaps_analysis,
     "--by cause,next_op"},
    {"exposed_communication", AT(exposed), 0, 10, "communicating with no compute beside it", NULL,
     "Overlap it, or send less.", &ranks_analysis, "--collectives"},
    {"pageable_copy", AT(pageable), AT(pageable_copies), 5, "in", "copies of pageable host memory",
     "Pin it (pin_memory=True).", &copies_analysis, "--by direction,pageable"},
};

static int64_t member_at(const struct evidence *evidence, size_t offset)
{
    return ((const int64_t *)evidence)[offset / sizeof(int64_t)];
}

static bool has_fault(const struct evidence *evidence, const struct fault *fault)
{
    int64_t amount = member_at(evidence, fault->amount);
    return amount > 0 && percent_of(amount, evidence->span) >= fault->least_percent &&
           (fault->count != AT(tiny_kernels) || evidence->tiny_kernels >= FEWEST_TINY_KERNELS);
}

/* Ties go by name and number, so that the order of merging does not matter. */
static bool is_worse(const struct query_results *results, const struct fault *fault,
                     const struct evidence *a, const struct evidence *b)
{
    int order = compare_i64(member_at(b, fault->amount), member_at(a, fault->amount));
    if (!order)
        order = strverscmp(reduction_text(results->reduction, a->file),
                           reduction_text(results->reduction, b->file));
    return order ? order < 0 : a->device < b->device;
}

static struct subject_of_finding subject_of(const struct evidence *evidence)
{
    return (struct subject_of_finding){evidence->file, evidence->process, evidence->device,
                                       evidence->is_shared};
}

/* `gpus` are those of one run, each once for every window. */
static gtl_error *find_fault(gtl_table *table, const struct query_results *results,
                             const struct fault *fault, const struct evidence *gpus, size_t count)
{
    const struct evidence *worst = NULL;
    for (const struct evidence *gpu = gpus; gpu < gpus + count; gpu++)
        if (has_fault(gpu, fault) && (!worst || is_worse(results, fault, gpu, worst)))
            worst = gpu;
    if (!worst)
        return NULL;
    int64_t peers = 0;
    int64_t affected = 0;
    for (const struct evidence *gpu = gpus; gpu < gpus + count; gpu++) {
        bool is_peer = window_of_subject(results, subject_of(gpu)) ==
                       window_of_subject(results, subject_of(worst));
        peers += is_peer;
        affected += is_peer && has_fault(gpu, fault);
    }
    struct finding finding = {fault->kind,
                              member_at(worst, fault->amount),
                              worst->span,
                              subject_of(worst),
                              .suggestion = {fault->analysis, fault->options, 0, UNKNOWN, UNKNOWN},
                              .needs_all_ranks = fault->analysis == &ranks_analysis};
    add_subject(&finding, results);
    text_printf(&finding.message, " spent %s (%s of its span) %s",
                readable_ns((double)finding.cost).text,
                readable_percent(percent_of(finding.cost, finding.span)).text, fault->what);
    if (fault->count)
        text_printf(&finding.message, " %s %s", readable_count(member_at(worst, fault->count)).text,
                    fault->things);
    if (affected > 1)
        text_printf(&finding.message, "; %s of %s GPUs show this", readable_count(affected).text,
                    readable_count(peers).text);
    text_printf(&finding.message, ". %s", fault->advice);
    return add_finding(table, results, &finding);
}

static int64_t run_of(const struct evidence *evidence, const struct query_results *results)
{
    return results->runs->windows[window_of_subject(results, subject_of(evidence))].run;
}

static bool run_before(const void *a, const void *b, const void *results)
{
    return run_of(a, results) < run_of(b, results);
}

static gtl_error *find_faults(gtl_table *table, const struct query_results *results)
{
    struct evidence *all = (struct evidence *)results->tallies->cells.items;
    size_t count = results->tallies->count;
    CHECK_ALLOC(sort_items(all, count, sizeof *all, run_before, results));
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !run_before(&all[first], &all[end], results))
            end++;
        for (size_t i = 0; i < COUNT_OF(faults); i++)
            TRY(find_fault(table, results, &faults[i], all + first, end - first));
    }
    return NULL;
}

/* A server fills memory on purpose and then hardly allocates, which counts as 0. */
static double fullness(const gtl_table *memory, size_t row)
{
    int64_t used = max_i64(table_cell(memory, row, "peak_bytes").integer,
                           table_cell(memory, row, "peak_reserved_bytes").integer);
    int64_t capacity = table_cell(memory, row, "capacity_bytes").integer;
    if (used < 0 || capacity <= 0 ||
        table_cell(memory, row, "growth_max_bytes").integer <
            (capacity - used) / LEAST_GROWTH_SHARE)
        return 0;
    return percent_of(used, capacity);
}

static gtl_error *find_memory_trouble(gtl_table *table, const struct query_results *results,
                                      const gtl_table *memory)
{
    size_t count = gtl_table_row_count(memory);
    size_t fullest = 0;
    size_t failing = 0;
    for (size_t row = 0; row < count; row++) {
        fullest = fullness(memory, row) > fullness(memory, fullest) ? row : fullest;
        failing = table_cell(memory, row, "oom_count").integer >
                          table_cell(memory, failing, "oom_count").integer
                      ? row
                      : failing;
    }
    int64_t failures = count ? table_cell(memory, failing, "oom_count").integer : 0;
    if (!failures && !(count && fullness(memory, fullest) >= NEAR_CAPACITY_PERCENT))
        return NULL;
    size_t row = failures ? failing : fullest;
    bool has_peak = !failures || table_cell(memory, row, "peak_time_ns").integer != UNKNOWN;
    struct finding finding = {failures ? "out_of_memory" : "memory_near_capacity", UNKNOWN, 0,
                              subject_of_row(results, memory, row),
                              .suggestion = {&memory_analysis, has_peak ? "--live" : "",
                                             SELECTOR(MATCH) | SELECTOR(EXCLUDE), UNKNOWN,
                                             UNKNOWN}};
    /* Running out of memory puts the whole run at stake. */
    for (size_t i = 0; failures && i < results->tallies->count; i++)
        finding.cost = finding.span =
            max_i64(finding.cost, ((const struct evidence *)tally_row(results->tallies, i))->span);
    if (finding.subject.device == UNKNOWN)
        text_add(&finding.message, "The host");
    else
        add_subject(&finding, results);
    if (failures)
        text_printf(&finding.message, " ran out of memory %s time%s. See what is live at the peak.",
                    readable_count(failures).text, failures > 1 ? "s" : "");
    else
        text_printf(&finding.message,
                    " had %s of its memory in use or reserved at the peak, so it may soon run out.",
                    readable_percent(fullness(memory, fullest)).text);
    return add_finding(table, results, &finding);
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    gtl_table *table = query_rows(query);
    TRY(find_stragglers(query, results, subquery_table(query, RANKS, 0)));
    TRY(find_faults(table, results));
    TRY(find_memory_trouble(table, results, subquery_table(query, MEMORY, 0)));
    return table_sort_fully(table, "cost_ns");
}

void add_findings(const struct page *page, const gtl_table *findings, size_t most)
{
    size_t count = gtl_table_row_count(findings);
    for (size_t row = 0; row < min_size(count, most); row++) {
        const char *kind = table_cell(findings, row, "kind").text;
        page_printf(page, STYLE_BOLD, "%s: ", kind);
        page_add_wrapped(page, table_cell(findings, row, "message").text, strlen(kind) + 2, 2);
        page_printf(page, STYLE_CYAN, "  %s", table_cell(findings, row, "command").text);
        page_end_line(page);
    }
    if (count + findings->omitted > min_size(count, most))
        page_printf(page, STYLE_DIM, "%zu more; `gputally findings` lists all\n",
                    count + findings->omitted - min_size(count, most));
}

static void render(const struct page *page, const struct printout *printout)
{
    add_findings(page, printout->tables, SIZE_MAX);
    if (!gtl_table_row_count(printout->tables))
        page_printf(page, STYLE_PLAIN,
                    first_loss(printout->notes) != NO_INDEX
                        ? "No findings, but work is missing, so not all could be checked.\n"
                        : "No findings.\n");
    add_note_lines(page, printout->notes, SIZE_MAX);
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct evidence shape = {.file = FOLD_TEXT_KEY};
    query->needs = PART_LAUNCHES | PART_RANGES;
    query->reduce = reduce_evidence;
    query->finish = finish;
    query->render_text = query_option(query, "show") ? NULL : render;
    add_window_columns(query_add_table(query, "rows", finding_columns, COUNT_OF(finding_columns)));
    query_add_tally(query, SHAPE_OF(TALLY_LIST, shape));
    TRY(query_add_subquery(query, &ranks_analysis, FOR_VERDICTS, ""));
    return query_add_subquery(query, &memory_analysis, AMOUNTS_ONLY, "");
}

const struct analysis findings_analysis = {
    {"findings", "what is worth fixing, costliest first",
     "Looks for slow data loading, launch-bound kernels, blocking syncs, other host work, one "
     "stray gap, exposed communication, a straggler, pageable copies and memory trouble. Each "
     "finding gives the time at stake on the GPU that it affects most in each run, and a command "
     "that shows the evidence.",
     "gputally findings trace.json\n"
     "gputally findings traces/ --range ProfilerStep --occurrence 1:\n"},
    NULL,
    ALL_SELECTORS,
    .prepare = prepare,
};
