/* This file defines the command `report`, and chooses the tables that its page gets. */
#include <stdlib.h>

#include "base/files.h"
#include "commands/report/document.h"
#include "commands/report/report.h"
#include "query/columns/columns.h"
#include "query/suggest_command.h"
#include "write/distinct_names.h"

#define KB ((size_t)1000)

#define LONGEST_GAPS 50    /* of each file */
#define MOST_KERNELS 10000 /* more rows than fit in the page */
#define KERNEL_WIDTH 64    /* about as many characters as fit in a table's column of names */

/* PATH is not asked separately, because `whatif` already has it as a subquery. */
enum source {
    HISTOGRAMS, /* first, so that its large tallies are freed before the others are filled */
    SUMMARY,
    WHATIF,
    TREE,
    OPERATORS,
    COPIES,
    CALLS,
    COLLECTIVES,
    IDLE,
    GAPS,
    MEMORY,
    LIVE_MEMORY,
    STEP_TIMES,
    CURVES,
    LANES,
    EFFICIENCY,
    STACKS,
    DIFF,
    PATH
};

static const struct {
    const struct analysis *analysis;
    const char *flag;    /* to set */
    const char *options; /* passed on from the report's own */
} sources[] = {
    [HISTOGRAMS] = {&histograms_analysis, NULL, ""},
    [SUMMARY] = {&summary_analysis, FOR_PAGE, "per"},
    [WHATIF] = {&whatif_analysis, MARKS_FOR_PAGE, "per"},
    [TREE] = {&ranges_analysis, CUT_TREE, ""},
    [OPERATORS] = {&ranges_analysis, "operators", ""},
    [COPIES] = {&copies_analysis, NULL, ""},
    [CALLS] = {&calls_analysis, NULL, ""},
    [COLLECTIVES] = {&ranks_analysis, "collectives", ""},
    [IDLE] = {&gaps_analysis, "by=cause,host_activity", ""},
    [GAPS] = {&gaps_analysis, NULL, ""},
    [MEMORY] = {&memory_analysis, NULL, ""},
    [LIVE_MEMORY] = {&memory_analysis, "live|" SNAPSHOTS_ONLY, ""},
    [STEP_TIMES] = {&step_times_analysis, NULL, "per"},
    [CURVES] = {&curves_analysis, NULL, ""},
    [LANES] = {&lanes_analysis, NULL, ""},
    [EFFICIENCY] = {&efficiency_analysis, WITH_SHAPES, "per|peak"},
    [STACKS] = {&stacks_analysis, LARGEST_STACKS "|stack=range,module,operator", ""},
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
    {"checked", SUMMARY, SUMMARY_CHECKED, 5 * KB},
    {"largest", SUMMARY, SUMMARY_LARGEST, 5 * KB},
    {"job", SUMMARY, SUMMARY_JOB, KB},
    {"gpus", SUMMARY, SUMMARY_GPUS, 300 * KB},
    {"categories", SUMMARY, SUMMARY_CATEGORIES, 20 * KB},
    {"ledger", PATH, PATH_ROWS, 10 * KB},
    {"path", PATH, PATH_TOTALS, KB},
    {"whatif", WHATIF, 0, 10 * KB},
    {"headline", DIFF, COMPARISON_HEADLINE, 10 * KB},
    {"measures", DIFF, COMPARISON_MEASURES, 10 * KB},
    {"stalls", DIFF, COMPARISON_STALLS, 20 * KB},
    {"kernels", HISTOGRAMS, KERNEL_ROWS, 500 * KB},
    {"changes", DIFF, COMPARISON_ROWS, 150 * KB},
    {"ranges", HISTOGRAMS, RANGE_ROWS, 300 * KB},
    {"tree", TREE, 0, 300 * KB},
    {"operators", OPERATORS, 0, 60 * KB},
    {"efficiency", EFFICIENCY, EFFICIENCY_ROWS, 80 * KB},
    {"efficiency_totals", EFFICIENCY, EFFICIENCY_TOTALS, KB},
    {"peaks", EFFICIENCY, EFFICIENCY_PEAKS, 2 * KB},
    {"stacks", STACKS, 0, 300 * KB},
    {"copies", COPIES, 0, 20 * KB},
    {"calls", CALLS, 0, 40 * KB},
    {"collectives", COLLECTIVES, 0, 20 * KB},
    {"idle", IDLE, 0, 20 * KB},
    {"gaps", GAPS, 0, 20 * KB},
    {"memory", MEMORY, 0, 100 * KB},
    {"live", LIVE_MEMORY, 0, 20 * KB},
    {"devices", SUMMARY, SUMMARY_DEVICES, 60 * KB},
    {"steps", STEP_TIMES, STEP_ROWS, 50 * KB},
    {"mean_step", STEP_TIMES, MEAN_STEP, KB},
    {"heat_rows", STEP_TIMES, HEAT_ROWS, 150 * KB},
    {"heat_cells", STEP_TIMES, HEAT_CELLS, 700 * KB},
    {"curves", CURVES, CURVE_ROWS, 30 * KB},
    {"points", CURVES, CURVE_POINTS, 800 * KB},
    {"lanes", LANES, LANE_ROWS, 400 * KB},
    {"marked", PATH, PATH_MARKED, 60 * KB},
    {"marks", PATH, PATH_MARKS, 800 * KB},
    {"boxes", LANES, LANE_BOXES, LARGEST_REPORT},
};

/* A section without data is left out, and that needs no note. */
static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    static const enum note_kind absences[] = {NOTE_NO_RANGES, NOTE_NO_OPERATORS,
                                              NOTE_NO_MEMORY_EVENTS, NOTE_NO_SAMPLES};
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
    struct text texts[5] = {0};
    for (size_t i = 0; i < results->words->input_count; i++)
        add_input_name(&texts[0], results->words->inputs[i]);
    for (size_t i = 0; i < query->settings.count; i++)
        if (same_string(query->settings.items[i].option, "base"))
            add_input_name(&texts[1], query->settings.items[i].value);
    add_command_line(&texts[2], results->words,
                     (struct suggestion){&export_analysis, "",
                                         SELECTOR(FROM) | SELECTOR(TO) | SELECTOR(RANK), UNKNOWN,
                                         UNKNOWN});
    describe_coverage(&texts[3], subquery_table(query, EFFICIENCY, EFFICIENCY_TOTALS));
    describe_mfu(&texts[4], subquery_table(query, EFFICIENCY, EFFICIENCY_TOTALS));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        move_text_to_cell(about, &texts[i]);
    table_add_text(about, gtl_version());
    table_add_integer(about, (int64_t)query->facts->unit_count);
    table_add_integer(about, (results->words->selection->given & ~SELECTOR(FOLD)) != 0);
    return table_end_row(about);
}

/* A note about one section stands in that section. NULL for a note about the inputs. */
static const char *section_of(enum note_kind kind)
{
    switch (kind) {
    case NOTE_UNEXPLAINED:
    case NOTE_WITHHELD:
    case NOTE_UNSEEN_WAITS:
    case NOTE_LONE_RANK:
        return "path";
    case NOTE_ASSUMPTION:
        return "whatif";
    case NOTE_UNMATCHED:
    case NOTE_POINT_TO_POINT:
        return "collectives";
    default:
        return NULL;
    }
}

static enum note_kind kind_in(const gtl_table *notes, size_t row)
{
    return note_kind_named(table_cell(notes, row, "kind").text);
}

/* Copies the notes, gravest first. Those about one section are then dropped from the terminal's. */
static gtl_error *list_warnings(gtl_table *warnings, gtl_table *notes)
{
    for (enum severity severity = SEVERITY_BAD + 1; severity-- > SEVERITY_INFO;) {
        for (size_t row = 0; row < gtl_table_row_count(notes); row++) {
            if (note_types[kind_in(notes, row)].severity != severity)
                continue;
            table_add_integer(warnings, severity);
            table_add_text(warnings, section_of(kind_in(notes, row)));
            table_copy_cells(warnings, 2, notes, row);
            TRY(table_end_row(warnings));
        }
    }
    size_t width = notes->columns.count;
    size_t kept = 0;
    for (size_t row = 0; row < gtl_table_row_count(notes); row++)
        if (!section_of(kind_in(notes, row)))
            memmove(notes->cells.items + width * kept++, gtl_table_row(notes, row),
                    width * sizeof(gtl_cell));
    notes->cells.count = width * kept;
    return NULL;
}

/* Makes short names differ as they do in a terminal, where their kernels differ. */
static gtl_error *tell_kernels_apart(gtl_table *table, struct arena *arena)
{
    size_t column = table_column(table, "short_name");
    if (column == NO_INDEX)
        return NULL;
    size_t rows = min_size(gtl_table_row_count(table), MOST_KERNELS);
    const char **names =
        fit_names((struct name_column){table, rows, column, KERNEL_WIDTH, .unicode = true}, arena);
    CHECK_ALLOC(names);
    for (size_t row = 0; row < rows; row++) {
        /* Words taken from a path could give away the folders that the page hides. */
        const char *whole = table_cell(table, row, "name").text;
        if (whole && !strpbrk(whole, "/\\"))
            table->cells.items[row * table->columns.count + column].text = names[row];
    }
    return NULL;
}

/* NULL for the comparison without --base. */
static gtl_table *table_of(const gtl_query *query, enum source source, size_t table)
{
    if (source == PATH)
        return subquery_table(query->subqueries.items[WHATIF], 0, table);
    return source < query->subqueries.count ? subquery_table(query, source, table) : NULL;
}

static gtl_error *write_page(gtl_query *query, const struct query_results *results,
                             gtl_table *about, gtl_table *notes)
{
    struct page_table tables[COUNT_OF(shown) + 2] = {{"about", about, 10 * KB},
                                                     {"notes", notes, 30 * KB}};
    TRY(describe(query, results, about));
    TRY(list_warnings(notes, results->notes));
    TRY(tell_kernels_apart(table_of(query, HISTOGRAMS, KERNEL_ROWS), &query->arena));
    if (query_option(query, "base"))
        TRY(tell_kernels_apart(table_of(query, DIFF, COMPARISON_ROWS), &query->arena));
    gtl_table *memory = subquery_table(query, MEMORY, 0);
    TRY(table_sort(memory, table_column(memory, "peak_bytes"), true));
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        tables[i + 2] = (struct page_table){
            shown[i].name, table_of(query, shown[i].source, shown[i].table), shown[i].budget};
    return write_report(query->writer, tables, COUNT_OF(tables));
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    static const struct column facts[] = {PART_TEXT("inputs"),   PART_TEXT("base"),
                                          PART_TEXT("export"),   PART_TEXT("coverage"),
                                          PART_TEXT("mfu"),      PART_TEXT("version"),
                                          PART_INTEGER("files"), PART_INTEGER("has_selection")};
    gtl_table about = {0};
    gtl_table notes = {0};
    table_add_columns(&about, facts, COUNT_OF(facts));
    table_add_column(&notes, (struct column)PART_INTEGER("severity"));
    table_add_column(&notes, (struct column)PART_TEXT("section"));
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
    /* These have a row for each name. */
    static const enum source largest[] = {HISTOGRAMS, TREE, OPERATORS, IDLE, STACKS};
    for (size_t i = 0; i < COUNT_OF(largest); i++) {
        query->subqueries.items[largest[i]]->rows_wanted = MOST_PAGE_ROWS;
        query->subqueries.items[largest[i]]->may_finish_early = true;
    }
    query->subqueries.items[GAPS]->rows_wanted = LONGEST_GAPS;
    return NULL;
}

static const struct output_formats formats = {
    "html", .list = (const struct named_format[]){
                {"html", GTL_FORMAT_HTML}, {"htm", GTL_FORMAT_HTML}, {0}}};

const struct analysis report_analysis = {
    {"report", "everything on one HTML page, to look through or send",
     "Writes one file of under 5 MB that needs no network: findings, the critical path and what "
     "fixes would gain, time per GPU and category, steps, kernels, ranges, gaps, memory, samples, "
     "a timeline, a flame graph and a roofline. With --base it also shows what changed.",
     "gputally report traces/ -o report.html\n"
     "gputally report run.nsys-rep --per iteration -o report.html\n"
     "gputally report after.json --base before.json -o report.html\n"},
    (const gtl_option[]){
        REPEATABLE_OPTION("base", "INPUT", "also compare with this, as diff does; repeatable",
                          PATH),
        CHOICE_OPTION("by", "KEY", "group the comparison by " COMPARISON_KEYS, COMPARISON_KEYS),
        PER_OPTION,
        PEAK_OPTION,
        {0}},
    ALL_SELECTORS,
    .prepare = prepare,
    .output_formats = &formats,
};
