/* This file defines the command `report`, and chooses the tables that its page gets. */
#include <stdlib.h>

#include "base/files.h"
#include "commands/report/document.h"
#include "commands/report/report.h"
#include "query/columns/columns.h"
#include "query/suggest_command.h"

#define KB ((size_t)1000)

enum source { SUMMARY, HISTOGRAMS, TREE, COPIES, CALLS, MEMORY, STEP_TIMES, CURVES, LANES, DIFF };

static const struct {
    const struct analysis *analysis;
    const char *flag;    /* to set */
    const char *options; /* passed on from the report's own */
} sources[] = {
    [SUMMARY] = {&summary_analysis, ALL_SAMPLES, ""},
    [HISTOGRAMS] = {&histograms_analysis, NULL, ""},
    [TREE] = {&ranges_analysis, CUT_TREE, ""},
    [COPIES] = {&copies_analysis, NULL, ""},
    [CALLS] = {&calls_analysis, NULL, ""},
    [MEMORY] = {&memory_analysis, NULL, ""},
    [STEP_TIMES] = {&step_times_analysis, NULL, "per"},
    [CURVES] = {&curves_analysis, NULL, ""},
    [LANES] = {&lanes_analysis, NULL, ""},
    [DIFF] = {&diff_analysis, NULL, "base|per|by"},
};

/* The timeline's boxes are last, and take the room that is left. */
static const struct {
    const char *name;
    enum source source;
    size_t table;
    size_t budget;
} shown[] = {
    {"findings", SUMMARY, SUMMARY_FINDINGS, 30 * KB},
    {"job", SUMMARY, SUMMARY_JOB, KB},
    {"gpus", SUMMARY, SUMMARY_GPUS, 300 * KB},
    {"categories", SUMMARY, SUMMARY_CATEGORIES, 20 * KB},
    {"headline", DIFF, COMPARISON_HEADLINE, 10 * KB},
    {"measures", DIFF, COMPARISON_MEASURES, 10 * KB},
    {"stalls", DIFF, COMPARISON_STALLS, 20 * KB},
    {"kernels", HISTOGRAMS, KERNEL_ROWS, 500 * KB},
    {"changes", DIFF, COMPARISON_ROWS, 150 * KB},
    {"ranges", HISTOGRAMS, RANGE_ROWS, 300 * KB},
    {"tree", TREE, 0, 300 * KB},
    {"copies", COPIES, 0, 20 * KB},
    {"calls", CALLS, 0, 40 * KB},
    {"memory", MEMORY, 0, 100 * KB},
    {"devices", SUMMARY, SUMMARY_DEVICES, 60 * KB},
    {"steps", STEP_TIMES, STEP_ROWS, 50 * KB},
    {"mean_step", STEP_TIMES, MEAN_STEP, KB},
    {"heat_rows", STEP_TIMES, HEAT_ROWS, 150 * KB},
    {"heat_cells", STEP_TIMES, HEAT_CELLS, 700 * KB},
    {"curves", CURVES, CURVE_ROWS, 30 * KB},
    {"points", CURVES, CURVE_POINTS, 800 * KB},
    {"lanes", LANES, LANE_ROWS, 400 * KB},
    {"boxes", LANES, LANE_BOXES, LARGEST_REPORT},
};

/* A section without data is left out, and that needs no note. */
static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    static const enum note_kind absences[] = {NOTE_NO_RANGES, NOTE_NO_MEMORY_EVENTS,
                                              NOTE_NO_SAMPLES};
    (void)query, (void)tallies;
    for (size_t i = 0; i < COUNT_OF(absences); i++)
        view->profile->notes.counts[absences[i]] = 0;
    return NULL;
}

/* Adds only the path's last component, because the page may be sent to others. */
static void add_input_name(struct text *names, const char *path)
{
    struct slice name = slice_of(path);
    while (name.length > 1 && slice_ends_with(name, "/"))
        name.length--;
    const char *slash = memrchr(name.start, '/', name.length);
    name = slash ? slice_between(slash + 1, slice_end(name)) : name;
    char *folder = slice_is(name, ".") || slice_is(name, "..") ? realpath(path, NULL) : NULL;
    text_add(names, names->length ? ", " : "");
    text_add_printable(names, folder ? slice_of(base_name(folder)) : name);
    free(folder);
}

static gtl_error *describe(gtl_query *query, const struct query_results *results, gtl_table *about)
{
    struct text texts[3] = {0};
    for (size_t i = 0; i < results->words->input_count; i++)
        add_input_name(&texts[0], results->words->inputs[i]);
    for (size_t i = 0; i < query->settings.count; i++)
        if (same_string(query->settings.items[i].option, "base"))
            add_input_name(&texts[1], query->settings.items[i].value);
    add_command_line(&texts[2], results->words,
                     (struct suggestion){&export_analysis, "",
                                         SELECTOR(FROM) | SELECTOR(TO) | SELECTOR(RANK), UNKNOWN,
                                         UNKNOWN});
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        move_text_to_cell(about, &texts[i]);
    table_add_text(about, gtl_version());
    table_add_integer(about, (int64_t)query->facts->unit_count);
    table_add_integer(about, (results->words->selection->given & ~SELECTOR(FOLD)) != 0);
    return table_end_row(about);
}

static gtl_error *list_warnings(gtl_table *warnings, const gtl_table *notes)
{
    for (enum severity severity = SEVERITY_BAD + 1; severity-- > SEVERITY_INFO;) {
        for (size_t row = 0; row < gtl_table_row_count(notes); row++) {
            if (note_types[note_kind_named(table_cell(notes, row, "kind").text)].severity !=
                severity)
                continue;
            table_add_integer(warnings, severity);
            table_copy_cells(warnings, 1, notes, row);
            TRY(table_end_row(warnings));
        }
    }
    return NULL;
}

static gtl_error *write_page(gtl_query *query, const struct query_results *results,
                             gtl_table *about, gtl_table *notes)
{
    struct page_table tables[COUNT_OF(shown) + 2] = {{"about", about, 10 * KB},
                                                     {"notes", notes, 30 * KB}};
    TRY(describe(query, results, about));
    TRY(list_warnings(notes, results->notes));
    gtl_table *memory = subquery_table(query, MEMORY, 0);
    TRY(table_sort(memory, table_column(memory, "peak_bytes"), true));
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        if (shown[i].source < query->subqueries.count)
            tables[i + 2] = (struct page_table){
                shown[i].name, subquery_table(query, shown[i].source, shown[i].table),
                shown[i].budget};
    return write_report(query->writer, tables, COUNT_OF(tables));
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    static const struct column facts[] = {PART_TEXT("inputs"),   PART_TEXT("base"),
                                          PART_TEXT("export"),   PART_TEXT("version"),
                                          PART_INTEGER("files"), PART_INTEGER("has_selection")};
    gtl_table about = {0};
    gtl_table notes = {0};
    table_add_columns(&about, facts, COUNT_OF(facts));
    table_add_column(&notes, (struct column)PART_INTEGER("severity"));
    table_add_columns(&notes, results->notes->columns.items, results->notes->columns.count);
    gtl_error *error =
        about.failed || notes.failed ? out_of_memory() : write_page(query, results, &about, &notes);
    table_free(&about);
    table_free(&notes);
    return error;
}

static gtl_error *prepare(gtl_query *query)
{
    bool has_base = query_option(query, "base");
    if (query_option(query, "by") && !has_base)
        return error_usage("--by groups the comparison, and so needs --base");
    query->needs = NEED_ONLY_LOGS_THAT_FIT;
    query->takes_summaries = true;
    query->reduce = reduce;
    query->finish = finish;
    for (size_t i = 0; i < (has_base ? COUNT_OF(sources) : DIFF); i++)
        TRY(query_add_subquery(query, sources[i].analysis, sources[i].flag, sources[i].options));
    return NULL;
}

static const struct output_formats formats = {
    "html", .list = (const struct named_format[]){
                {"html", GTL_FORMAT_HTML}, {"htm", GTL_FORMAT_HTML}, {0}}};

const struct analysis report_analysis = {
    {"report", "everything on one HTML page, to look through or send",
     "Writes one file of under 5 MB that needs no network: findings, time per GPU and category, "
     "steps, kernels, ranges, memory, samples and a timeline. With --base it also shows what "
     "changed.",
     "gputally report traces/ -o report.html\n"
     "gputally report run.nsys-rep --per iteration -o report.html\n"
     "gputally report after.json --base before.json -o report.html\n"},
    (const gtl_option[]){
        REPEATABLE_OPTION("base", "INPUT", "also compare with this, as diff does; repeatable",
                          PATH),
        CHOICE_OPTION("by", "KEY", "of that comparison: " COMPARISON_KEYS, COMPARISON_KEYS),
        PER_OPTION,
        {0}},
    ALL_SELECTORS,
    .prepare = prepare,
    .output_formats = &formats,
};
