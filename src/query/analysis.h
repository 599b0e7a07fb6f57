/*
 * This folder is the interface between commands and the run that drives them. A query is one
 * analysis with its options. The analysis's `prepare` reads the options, declares the tables, and
 * chooses one of two ways to work:
 *
 * - An aggregate declares tallies (tally.h). `reduce` fills them from one profile, on any thread or
 *   machine; the run merges them; `finish` turns the merged tallies into tables.
 * - A listing has `list`, which is given each profile in turn and adds rows to the first table. It
 *   may have `reduce` and `finish` as well, for checks that need every profile.
 *
 * Either may make a document instead of tables, and then writes to the query's `writer`.
 * fields.h describes the columns of single events, and columns/ the other shared columns.
 */
#pragma once

#include "base/options.h"
#include "base/table.h"
#include "model/input_file.h"
#include "query/runs.h"

/* What a query's rows are about, and so what --match and an empty selection refer to. */
enum subject {
    SUBJECT_OPS,
    SUBJECT_KERNELS,
    SUBJECT_COPIES,
    SUBJECT_CALLS,
    SUBJECT_RANGES,
    SUBJECT_OPERATORS,
    SUBJECT_MODULES,
    SUBJECT_MEMORY,
    SUBJECT_SAMPLES,
    SUBJECT_FILES,
    SUBJECT_EVENTS /* events of every kind; --match still refers to GPU work */
};

struct output_formats {
    const char *names; /* those that help shows, as in "json, json.gz, sqlite" */
    const struct named_format {
        const char *name; /* also an extension */
        enum gtl_format format;
    } * list;         /* the default first; ends in one without a name */
    bool is_readable; /* the output can be an input, so it may lie among the inputs */
};

struct analysis {
    gtl_analysis about;
    const gtl_option *options; /* ends in one without a name; or NULL */
    unsigned selectors;        /* a bit for each selector that it takes */
    gtl_error *(*prepare)(gtl_query *query);
    /* The usage, such as "QUERY INPUT...", if the first word gives the first option; or NULL. */
    const char *operands;
    const struct output_formats *output_formats; /* of a document; NULL for tables */
    enum subject subject;                        /* of its queries, unless `prepare` sets another */
};

/* These are defined in base/terminal.h and write/writer.h. */
struct page;
struct printout;

/* The run's inputs, rules and selection, which suggested commands repeat. */
struct invocation_words {
    const char *const *inputs;
    size_t input_count;
    const struct rule_source *rule_sources;
    size_t rule_source_count;
    const struct selection *selection;
};

/* What a query may know about its run, once the run is prepared. */
struct run_facts {
    gtl_cache *cache;        /* or NULL; `prepare` may look at this one too */
    uint64_t data_signature; /* a hash of the files, and of the options that all queries share */
    const struct input_file *files;
    size_t file_count;
    size_t unit_count;
    const gtl_table *notes; /* filled before queries finish */
    /* Long work in `finish` polls this. It fails on cancellation or at the memory limit. */
    gtl_error *(*check_in)(void *run);
    /* For `finish`: reads the named files again, and merges the query's `revisit` of each. */
    gtl_error *(*revisit)(void *run, const gtl_query *query, const struct pool *names);
    void *run;
};

/* A small CSV file that an option names. The run reads it before the profiles. */
struct side_table {
    const char *path;    /* NULL if the option was not given */
    const char *columns; /* to read, with commas between them; NULL for the header alone */
    gtl_table table;
};

/* What `finish` receives: the query's merged tallies, and the run's notes and files. */
struct query_results {
    struct reduction *reduction;
    struct tally *tallies;
    gtl_table *notes;
    const struct invocation_words *words;
    const struct input_file *files;
    size_t file_count;
    const struct runs *runs; /* NULL without NEED_RUNS */
    bool reads_logs;         /* monitor logs are read as profiles of their own */
};

#define DEFAULT_TEXT_ROWS 20

struct setting {
    const char *option;
    const char *value;
};

struct gtl_query {
    const struct analysis *analysis;
    VEC(struct setting) settings;
    bool is_prepared;
    bool is_subquery;
    bool is_out_of_memory; /* a table or tally could not be added; query_prepare then fails */
    size_t rows_wanted;    /* how many leading rows will be shown; SIZE_MAX for all */
    VEC(size_t) shown;     /* the columns that --show chose; empty without it */
    struct arena arena;

    /* Set by `prepare`. */
    unsigned needs; /* of enum part and enum need */
    enum subject subject;
    unsigned unused_selectors; /* that the analysis takes, but not with these options */
    bool takes_summaries;      /* it can answer from summary rows, without a timeline */
    bool takes_launches;       /* it can answer from single launches that have no start */
    bool has_late_columns;     /* the columns are known only after `finish` */
    struct side_table side_tables[2];
    void *state; /* the analysis's own, in `arena` */
    gtl_error *(*reduce)(const gtl_query *query, struct view *view, struct tally *tallies);
    gtl_error *(*revisit)(const gtl_query *query, struct view *view, struct tally *tallies);
    gtl_error *(*finish)(gtl_query *query, const struct query_results *results);
    gtl_error *(*list)(gtl_query *query, struct view *view);
    /*
     * Forgets the rows of `list`. With this, files need not be read beforehand to find those that
     * repeat others: the listing starts again without them, should there be any.
     */
    void (*restart)(gtl_query *query);
    /*
     * Called before reading, if the run has a cache. A query that finds all it needs there fills
     * `notes` and sets `*is_complete`. Nothing is read then, and `finish` gets only the notes.
     */
    gtl_error *(*recall)(gtl_query *query, gtl_table *notes, bool *is_complete);
    VEC(gtl_table) tables;
    gtl_table spare_table; /* what query_add_table returns when it is out of memory */
    VEC(struct tally_shape) shapes;
    VEC(gtl_query *) subqueries; /* whose results `finish` builds on; owned */
    bool wants_base; /* the first subquery is also to be answered for the inputs of --base */
    /*
     * Set by a parent, if `finish` reads only tallies and strings, in the subqueries too. With one
     * unit nothing is merged, so it then follows `reduce` at once, and the tallies are freed.
     */
    bool may_finish_early;
    /* How the tables are printed for people. The defaults are a grid of the first 20 rows. */
    size_t text_rows;
    size_t text_tables; /* the most that are shown; an empty table ends them */
    void (*render_text)(const struct page *page, const struct printout *printout);
    /* If set, Markdown gets this layout and is cut to `text_rows`, as text is. */
    void (*render_markdown)(const struct page *page, const struct printout *printout);
    void (*free_state)(gtl_query *query);
    /* Called once a document has its `writer`, before any profile is analysed. */
    void (*start_document)(gtl_query *query);

    /* Set by the run. */
    const struct run_facts *facts;
    const gtl_query *base; /* finished before this one */
    struct writer *writer; /* of a document */
    bool is_finished;
    bool is_written; /* by gtl_run_write, which can make planned rows as it goes */

    struct planned_rows *planned; /* rows of the first table that are not made yet; or NULL */
    bool has_failed;              /* set by `finish`: it is a check, and did not pass */
    size_t first_tally;           /* in the run's reductions */
};

gtl_error *query_create(const struct analysis *analysis, gtl_query **query);
void query_destroy(gtl_query *query);
gtl_error *query_prepare(gtl_query *query);

/* The last value of an option; "" for a flag that is set; NULL if it was not given. */
const char *query_option(const gtl_query *query, const char *option);
/* Steps through the comma-separated items of all an option's values. Zero `*cursor` first. */
struct item_cursor {
    size_t setting;
    struct slice rest;
};
bool query_next_item(const gtl_query *query, const char *option, struct item_cursor *cursor,
                     struct slice *item);

size_t query_item_count(const gtl_query *query, const char *option);

/* The first table is always called "rows". A table moves when another is added. */
gtl_table *query_add_table(gtl_query *query, const char *name, const struct column *columns,
                           size_t count);

static inline gtl_table *query_rows(gtl_query *query)
{
    return query->tables.count ? query->tables.items : &query->spare_table;
}

/* Copies the shape. A tally that `reduce` leaves empty can be working space for `finish`. */
void query_add_tally(gtl_query *query, struct tally_shape shape);
/* Adds a tally with a key for each of the first `key_count` columns of `table`. */
void query_add_keyed_tally(gtl_query *query, enum tally_kind kind, const gtl_table *table,
                           size_t key_count);
/* Adds a table, and a TALLY_LIST with a cell for each of its columns. */
void query_add_list(gtl_query *query, const char *name, const struct column *columns, size_t count);
/* Appends cells to a tally's rows, and returns their rules to fill in; NULL when out of memory. */
int64_t *query_widen_tally(gtl_query *query, size_t tally, size_t cells);
/* The same, with the rules from a struct of `size` bytes. */
void query_add_cells(gtl_query *query, size_t tally, const void *folds, size_t size);

/*
 * Adds an aggregate that finishes before this query. It gets `flags`, unless that is NULL, and this
 * query's values of `options`. `|` separates the items of both, and a flag may be `NAME=VALUE`.
 */
gtl_error *query_add_subquery(gtl_query *query, const struct analysis *analysis, const char *flags,
                              const char *options);
/* Copies all values of the options in `names`, which `|` separates. */
gtl_error *query_copy_settings(gtl_query *query, const gtl_query *from, const char *names);

static inline gtl_table *subquery_table(const gtl_query *query, size_t subquery, size_t table)
{
    return &query->subqueries.items[subquery]->tables.items[table];
}

static inline void add_text_cell(gtl_table *table, const struct query_results *results,
                                 int64_t cell)
{
    table_add_text(table, reduction_text(results->reduction, cell));
}

/* Adds `text` as a cell, which is null if nothing was written to it, and frees it. */
void move_text_to_cell(gtl_table *table, struct text *text);

/*
 * Adds the first `count` cells of a tally's row as the table's first columns. Cells of a time
 * column are on the run's clock and are shown from time zero, which needs PART_FIRST_EVENT.
 */
void add_tally_cells(gtl_table *table, const struct query_results *results, const void *row,
                     size_t count);
/* Adds all rows of a tally that has one cell for each column. */
gtl_error *add_tally_rows(gtl_table *table, const struct query_results *results,
                          const struct tally *tally);

/* Whether the query needs single events of which the profile has only summary rows. */
bool query_lacks_timeline(const gtl_query *query, const struct view *view);

/* Adds a row to the table of notes. `file` and `detail` may be NULL. */
gtl_error *add_note(gtl_table *notes, enum note_kind kind, int64_t count, const char *file,
                    const char *detail);
void init_notes_table(gtl_table *notes);
/* The first row of the notes which says that work is missing, or NO_INDEX. */
size_t first_loss(const gtl_table *notes);

/* Kernels and graphs belong to SUBJECT_KERNELS, copies and fills to SUBJECT_COPIES. */
static inline bool op_is_about(const struct gpu_op *op, enum subject subject)
{
    return subject == SUBJECT_KERNELS ? op->kind <= OP_GRAPH
                                      : subject != SUBJECT_COPIES || op->kind > OP_GRAPH;
}

static inline enum role role_of_subject(enum subject subject)
{
    return subject == SUBJECT_OPERATORS ? ROLE_OPERATOR
           : subject == SUBJECT_MODULES ? ROLE_MODULE
                                        : ROLE_USER_RANGE;
}

/* The usage error for an unknown option. With an `analysis`, it suggests the nearest. */
RETURNS_ERROR gtl_error *unknown_option(const struct analysis *analysis, const char *name);

enum run_option {
    RUN_RULES,
    RUN_RULE,
    RUN_THREADS,
    RUN_MAX_MEMORY,
    RUN_COLUMNS,
    RUN_GPUS,
    RUN_LOG_TIMEZONE,
    RUN_LOG_DEVICE,
    RUN_OPTION_COUNT
};
extern const gtl_option run_options[RUN_OPTION_COUNT];
