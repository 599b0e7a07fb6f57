/* This file defines the command `export`, and chooses between a trace, a database and stacks. */
#include "commands/export/export.h"
#include "commands/export/database.h"

enum { PATH, STACKS }; /* subqueries */

struct state {
    struct trace_file trace; /* without a writer until the first profile */
    struct database_file database;
    bool is_folded;
};

static gtl_error *list(gtl_query *query, struct view *view)
{
    struct state *state = query->state;
    if (state->is_folded)
        return NULL;
    if (query_option(query, "stack"))
        return error_usage("--stack is for --format folded");
    if (query->writer->output.format == GTL_FORMAT_SQLITE)
        return database_file_add(&state->database, view);
    if (!state->trace.writer)
        TRY(trace_file_open(&state->trace, query, &view->clock));
    return add_trace_events(&state->trace, view);
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    struct state *state = query->state;
    if (state->is_folded)
        return write_folded_stacks(query->writer, subquery_table(query, STACKS, 0));
    if (state->database.store.database)
        return database_file_finish(&state->database, results->notes, query->writer);
    if (!state->trace.writer)
        return error_usage("an export cannot be made from reductions");
    TRY(add_window_labels(&state->trace, results));
    TRY(add_path_rows(&state->trace, query->subqueries.items[PATH]));
    return trace_file_finish(&state->trace, results->notes);
}

/* Turns off the subqueries that the format does not need. */
static void start_document(gtl_query *query)
{
    enum gtl_format format = query->writer->output.format;
    ((struct state *)query->state)->is_folded = format == GTL_FORMAT_FOLDED;
    query->takes_launches = format == GTL_FORMAT_SQLITE;
    if (format == GTL_FORMAT_SQLITE || format == GTL_FORMAT_FOLDED)
        query->subqueries.items[PATH]->reduce = NULL;
    if (format != GTL_FORMAT_FOLDED)
        query->subqueries.items[STACKS]->reduce = NULL;
}

static void free_state(gtl_query *query)
{
    struct state *state = query->state;
    trace_file_free(&state->trace);
    database_file_free(&state->database);
}

static gtl_error *prepare(gtl_query *query)
{
    struct state *state = query->state = arena_array(&query->arena, struct state, 1);
    CHECK_ALLOC(state);
    query->free_state = free_state;
    query->subject = SUBJECT_EVENTS;
    query->needs = PART_LAUNCHES | PART_ATTRIBUTES | PART_RANGES | PART_FRAMES | PART_SHAPES |
                   PART_MEMORY | PART_SAMPLES | PART_SYNCS | NEED_LOG_UNITS | NEED_LOGS |
                   NEED_ONLY_LOGS_THAT_FIT | NEED_TIME_ZERO | NEED_RUNS | NEED_RUN_NOTES;
    query->list = list;
    query->finish = finish;
    query->start_document = start_document;
    TRY(database_file_prepare(&state->database, query));
    TRY(query_add_subquery(query, &path_analysis, MARKS_FOR_TRACE "|" NO_NOTES, ""));
    return query_add_subquery(query, &stacks_analysis, NULL, "stack");
}

static const struct output_formats formats = {
    "json, json.gz, sqlite, folded",
    (const struct named_format[]){{"json", GTL_FORMAT_TRACE},
                                  {"json.gz", GTL_FORMAT_TRACE_GZIP},
                                  {"gz", GTL_FORMAT_TRACE_GZIP},
                                  {"sqlite", GTL_FORMAT_SQLITE},
                                  {"sqlite3", GTL_FORMAT_SQLITE},
                                  {"db", GTL_FORMAT_SQLITE},
                                  {"folded", GTL_FORMAT_FOLDED},
                                  {0}},
    .is_readable = true,
};

const struct analysis export_analysis = {
    {"export", "one trace for Perfetto from any inputs, a database, or stacks",
     "Writes valid Trace Event JSON (.json, .json.gz) with all ranks on one clock, arrows from "
     "launches to their work, the critical path, and counters for memory and samples. Select a "
     "window to get a file that is small enough to open. With .sqlite it writes the tables "
     "that `gputally sql` has, and with .folded the stacks of GPU time for a flame graph.",
     "gputally export traces/ -o job.json.gz\n"
     "gputally export run.nsys-rep --from 2s --to 2.5s -o window.json\n"
     "gputally export trace.json --range ProfilerStep --occurrence 3 -o step.json\n"
     "gputally export traces/ -o job.sqlite\n"
     "gputally export trace.json --stack module,operator -o modules.folded\n"},
    (const gtl_option[]){CHOICES_OPTION("stack", "the levels of folded stacks: ", STACK_LEVELS),
                         {0}},
    ALL_SELECTORS & ~SELECTOR(FOLD),
    .prepare = prepare,
    .output_formats = &formats,
};
