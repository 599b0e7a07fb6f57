/*
 * gputally: where a GPU program's time went.
 *
 * A run reads its inputs once and answers any number of queries about them:
 *
 *     gtl_run_create -> gtl_run_add_input, gtl_run_set -> gtl_run_ask, gtl_query_set
 *                    -> gtl_run_execute or gtl_run_write -> gtl_run_destroy
 *
 * Four analyses take more than that, or give something other than tables:
 *
 *     sql     Set the query's option "query" to one SELECT statement.
 *     diff    The run's inputs are the new side. Set the query's option "base" once for each input
 *             of the other side. gtl_query_passed tells the outcome of "fail-above".
 *     export  These make a document: call gtl_run_save, or gtl_run_write with one of their formats,
 *     report  and not gtl_run_execute. "report" takes "base" as "diff" does.
 *
 * The library never prints, exits or changes settings of the process. A run belongs to one thread
 * at a time. Strings and handles that it returns are borrowed from the run, unless stated
 * otherwise.
 */
#ifndef GPUTALLY_GPUTALLY_H
#define GPUTALLY_GPUTALLY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

const char *gtl_version(void);

/* Errors. A function that can fail returns NULL, or an error that the caller destroys. */

typedef struct gtl_error gtl_error;

enum gtl_error_kind {
    GTL_ERROR_FAILED,   /* an input or output is unreadable, damaged or past a limit */
    GTL_ERROR_USAGE,    /* an unknown analysis, option or value */
    GTL_ERROR_FORMAT,   /* an input is not a profile that gputally reads */
    GTL_ERROR_NO_MATCH, /* a selection matches nothing */
    GTL_ERROR_NO_MEMORY,
    GTL_ERROR_CANCELLED,
};

enum gtl_error_kind gtl_error_get_kind(const gtl_error *error);
/* UTF-8 without control characters, but for newlines between the items of a list. */
const char *gtl_error_message(const gtl_error *error);
void gtl_error_destroy(gtl_error *error);

/* The registry of analyses. */

enum gtl_option_kind {
    GTL_OPTION_FLAG, /* takes no value */
    GTL_OPTION_TEXT,
    GTL_OPTION_LIST, /* items with commas between them */
    GTL_OPTION_PATH, /* of a file or folder */
};

typedef struct gtl_option {
    const char *name;  /* as on the command line, without the dashes */
    const char *value; /* what the value is called in help; NULL for a flag */
    const char *help;
    const char *choices; /* the values or items that it takes, as in "gpu, api"; NULL for any */
    enum gtl_option_kind kind;
    bool is_repeatable; /* further values add to the first; otherwise the last one counts */
} gtl_option;

typedef struct gtl_analysis {
    const char *name;
    const char *brief;
    const char *description;
    const char *examples;
} gtl_analysis;

enum gtl_option_group {
    GTL_OPTIONS_QUERY,     /* for gtl_query_set */
    GTL_OPTIONS_SELECTION, /* for gtl_run_set */
    GTL_OPTIONS_RUN,       /* for gtl_run_set */
};

/* These return NULL past the last entry, or for an unknown name. */
const gtl_analysis *gtl_analysis_at(size_t index);
const gtl_analysis *gtl_analysis_named(const char *name);
const gtl_option *gtl_analysis_option(const gtl_analysis *analysis, enum gtl_option_group group,
                                      size_t index);
/* Looks in all three groups, and tells in which one it is. */
const gtl_option *gtl_analysis_option_named(const gtl_analysis *analysis, const char *name,
                                            enum gtl_option_group *group);
/* What follows the options on a command line, as in "QUERY INPUT..." or "BASE NEW". */
const char *gtl_analysis_usage(const gtl_analysis *analysis);
/* The names of its output formats, as in "text, csv, json, md". */
const char *gtl_analysis_formats(const gtl_analysis *analysis);
/* Whether it makes a document, such as a page or a trace, instead of tables. */
bool gtl_analysis_makes_document(const gtl_analysis *analysis);
/* The query option that a command line gives before the inputs, without its name; or NULL. */
const gtl_option *gtl_analysis_operand(const gtl_analysis *analysis);

/* Tables. */

typedef struct gtl_table gtl_table;

enum gtl_type { GTL_TEXT, GTL_INTEGER, GTL_REAL, GTL_BOOLEAN };

enum gtl_unit {
    GTL_UNIT_NONE, /* a label, an identifier or a plain number */
    GTL_UNIT_COUNT,
    GTL_UNIT_NS,
    GTL_UNIT_TIME, /* nanoseconds since the run's time zero */
    GTL_UNIT_BYTES,
    GTL_UNIT_BYTES_PER_SECOND,
    GTL_UNIT_PERCENT,
    GTL_UNIT_WATTS,
    GTL_UNIT_JOULES,
    GTL_UNIT_CELSIUS,
    GTL_UNIT_OF_METRIC, /* the one that ends the name in the row's "metric" column */
    GTL_UNIT_TREND,     /* text: a level from 0 to 7 for each slice of time, or a space */
};

/* An unknown value is NULL as text, NaN as a real, and this as an integer or boolean. */
#define GTL_NULL INT64_MIN

typedef union gtl_cell {
    const char *text; /* valid UTF-8 */
    int64_t integer;
    double real;
} gtl_cell;

const char *gtl_table_name(const gtl_table *table);
size_t gtl_table_row_count(const gtl_table *table);
size_t gtl_table_column_count(const gtl_table *table);
const char *gtl_table_column_name(const gtl_table *table, size_t column);
enum gtl_type gtl_table_column_type(const gtl_table *table, size_t column);
enum gtl_unit gtl_table_column_unit(const gtl_table *table, size_t column);
/* One cell for each column. */
const gtl_cell *gtl_table_row(const gtl_table *table, size_t row);

/* Input files. */

/* The tools whose files are read, such as "PyTorch". NULL past the last. */
const char *gtl_input_title(size_t index);

typedef struct gtl_file_kind {
    const char *format;  /* as `check` names it */
    bool is_log;         /* it holds samples and nothing else */
    bool may_be_private; /* it can hold a host's name, a command line, variables or unknown text */
} gtl_file_kind;

/* Tells a file's format from its content. Fails unless it is, or describes, a profile or log. */
gtl_error *gtl_identify(const char *path, gtl_file_kind *kind);

/*
 * A cache keeps the profiles that runs have read, while they fit in `budget` bytes. Runs on several
 * threads may share it. It knows files by their paths, so they must not change while it is in use.
 */
typedef struct gtl_cache gtl_cache;

gtl_error *gtl_cache_create(size_t budget, gtl_cache **cache);
/* After every run that uses it. */
void gtl_cache_destroy(gtl_cache *cache);
size_t gtl_cache_bytes(gtl_cache *cache);

/* Runs and queries. */

typedef struct gtl_run gtl_run;
typedef struct gtl_query gtl_query;

gtl_error *gtl_run_create(gtl_run **run);
void gtl_run_destroy(gtl_run *run);

/* A file, a folder, "-" for standard input, or a pattern such as "rank*.json" if no path has that
 * name. */
gtl_error *gtl_run_add_input(gtl_run *run, const char *path);
/* Sets an option that holds for every query. `value` is NULL for a flag. */
gtl_error *gtl_run_set(gtl_run *run, const char *option, const char *value);
/*
 * The values of a selector add up: ranks 0 and 1 select both. After this call, further ones narrow
 * what those before it selected, further rules are tried before the earlier ones, and an option
 * that has no effect on the queries is an error.
 */
gtl_error *gtl_run_narrow(gtl_run *run);

/* Call these two before the run is prepared. */
void gtl_run_use_cache(gtl_run *run, gtl_cache *cache);
/*
 * For results that are published: tables leave out the hosts that logs name, and call other
 * profilers' files unsent-N, because their names often hold a host's. Inputs keep their names.
 */
void gtl_run_hide_hosts(gtl_run *run);

/* Called from any thread, one call at a time, with input bytes. Returning false cancels. */
typedef bool gtl_progress_fn(void *context, uint64_t done, uint64_t total);
void gtl_run_on_progress(gtl_run *run, gtl_progress_fn *progress, void *context);

gtl_error *gtl_run_ask(gtl_run *run, const char *analysis, gtl_query **query);
gtl_error *gtl_query_set(gtl_query *query, const char *option, const char *value);

/* Checks the options and finds the inputs. After this, only results can change. Optional. */
gtl_error *gtl_run_prepare(gtl_run *run);
/* Whether `path` is one of the profiles, or other files that are read, of a prepared run. */
bool gtl_run_reads(const gtl_run *run, const char *path);

typedef struct gtl_file {
    const char *path; /* absolute */
    int64_t bytes;
    int64_t modified_ns; /* since 1970 */
} gtl_file;

/* Steps through the profiles and logs that a prepared run reads. `*cursor` starts at 0. */
bool gtl_run_next_file(const gtl_run *run, size_t *cursor, gtl_file *file);

/* Reads the inputs and answers every query. A run executes once. */
gtl_error *gtl_run_execute(gtl_run *run);

/* Table 0 is called "rows". NULL past the last table. */
const gtl_table *gtl_query_table(const gtl_query *query, size_t index);
/* The columns of table 0 that the option "show" chose, in its order; none without the option. */
const size_t *gtl_query_shown_columns(const gtl_query *query, size_t *count);
/* Whether its text is one plain grid, and not a screen with a layout of its own. */
bool gtl_query_is_grid(const gtl_query *query);
/* False if an executed query is a check that did not pass. */
bool gtl_query_passed(const gtl_query *query);
/* What was repaired, lost or passed over: kind, count, file, message. */
const gtl_table *gtl_run_notes(const gtl_run *run);
/* Whether a note of this kind means that work is missing from the totals. */
bool gtl_note_means_loss(const char *kind);
/* For text that is published: shortens each /home/ann/train.py in it to .../train.py, in place. */
void gtl_hide_paths(char *text);

/* Output. */

enum gtl_format {
    GTL_FORMAT_TEXT, /* these four are for tables */
    GTL_FORMAT_CSV,
    GTL_FORMAT_JSON,
    GTL_FORMAT_MARKDOWN,
    GTL_FORMAT_TRACE, /* these three for "export" */
    GTL_FORMAT_TRACE_GZIP,
    GTL_FORMAT_SQLITE,
    GTL_FORMAT_HTML,   /* for "report" */
    GTL_FORMAT_FOLDED, /* for "export": stacks for flame graphs */
};

/* The analysis's format of that name, as --format takes it. NULL gives its default. */
gtl_error *gtl_format_named(const gtl_analysis *analysis, const char *name,
                            enum gtl_format *format);
/* The one that the extension of `path` stands for; the default if there is no extension. */
gtl_error *gtl_format_of_path(const gtl_analysis *analysis, const char *path,
                              enum gtl_format *format);

typedef struct gtl_output {
    size_t size; /* sizeof(gtl_output), so that the struct can grow */
    FILE *file;
    FILE *notes; /* for the notes of CSV, Markdown and documents; may be NULL */
    enum gtl_format format;
    unsigned width; /* of text, in terminal cells */
    bool colour;
    bool unicode;
    uint64_t all_rows;      /* unless 0, text is not cut to its first rows; "top" still applies */
    uint64_t is_for_python; /* unless 0, hints say top=0 instead of --top 0, and so on */
} gtl_output;

/* Like gtl_run_execute, but writes `query`. Long listings stream instead of being kept. */
gtl_error *gtl_run_write(gtl_run *run, gtl_query *query, const gtl_output *output);
/*
 * The same into a file, in the format of its extension. The file is written whole or not at all,
 * and never over an input. The notes are left in gtl_run_notes.
 */
gtl_error *gtl_run_save(gtl_run *run, gtl_query *query, const char *path);

/*
 * Writes one of an executed run's tables. Table 0 of a query comes as gtl_run_write would give it,
 * with the query's other tables and the notes.
 */
gtl_error *gtl_run_print(gtl_run *run, const gtl_table *table, const gtl_output *output);

/*
 * The steps of gtl_run_execute, for spreading aggregates over machines. Every machine sets up the
 * same run. Workers reduce units; one machine merges each reduction once, and finishes.
 */

/* These two are of a prepared run. One with a listing or a base is not divisible. */
bool gtl_run_is_divisible(const gtl_run *run);
size_t gtl_run_unit_count(const gtl_run *run);
/* The caller frees `*bytes` with free(). */
gtl_error *gtl_run_reduce(gtl_run *run, size_t unit, void **bytes, size_t *size);
gtl_error *gtl_run_merge(gtl_run *run, const void *bytes, size_t size);
gtl_error *gtl_run_finish(gtl_run *run);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
