/*
 * This folder carries out a run. plan.c turns the inputs into units, each a file or the files of
 * one capture. units.c reads them in parallel, reduces each to the queries' tallies, and merges
 * those in order. What the units hold then shows which repeat others (repeats.c). run.c lets the
 * queries finish their tables, and output.c writes them.
 */
#pragma once

#include <pthread.h>

#include "base/memory_limit.h"
#include "query/analysis.h"
#include "read/duplicates.h"
#include "run/counters.h"

struct plan {
    VEC(struct input_file) files; /* sorted by path */
    VEC(const struct input_file *) units;
    VEC(int) spools;            /* descriptors of the temporary files that hold pipes */
    uint64_t total_bytes;       /* of the units */
    struct stat standard_input; /* if it is an input */
    struct pool names;
    struct arena arena;
};

/* A query that the user asked, as opposed to one that another builds on. */
struct asked {
    gtl_query *query;
    size_t sort_column; /* NO_INDEX to keep the analysis's order */
    bool descending;
    bool has_top;
    size_t top;    /* SIZE_MAX for all rows */
    size_t census; /* the tally of ranks, devices and names, for filters that match nothing */
    gtl_run *base; /* the run over the inputs of --base; or NULL */
};

enum run_stage { RUN_OPEN, RUN_PREPARED, RUN_ENDED };

/* Every reduction starts with these tallies. */
enum { NOTES_TALLY, GRAPH_FILES_TALLY, MEMBERS_TALLY, TRACED_GPUS_TALLY, JOINED_COUNTERS_TALLY };

struct gtl_run {
    enum run_stage stage;
    struct arena arena;
    VEC(const char *) inputs;
    VEC(struct rule_source) rule_sources; /* in the order in which they are tried */
    size_t latest_rule_sources;   /* how many of the first came since the last gtl_run_narrow */
    VEC(struct setting) settings; /* as gtl_run_set took them */
    VEC(struct asked) asked;
    struct selection selection;
    struct read_options read_options;
    size_t threads;
    struct memory_limit memory; /* a base works within that of its run */
    uint64_t signature;         /* a hash of everything that decides what a reduction holds */

    struct rules rules;
    struct plan plan;
    struct run_facts facts;
    VEC(gtl_query *) queries; /* each after those that it builds on */
    VEC(struct tally_shape) shapes;
    unsigned needs;
    struct logs logs;
    struct counters counters;
    bool is_base; /* of a comparison, whose own run checks the options */
    bool is_memory_given;
    bool judges_files;
    bool has_listing;
    bool has_clock;
    bool surveys_calls;       /* the pass that finds the clock also looks for captures of graphs */
    bool knows_repeats;       /* find_repeats has seen every unit */
    int64_t ranges_listed[2]; /* as `ranges_before` in a view */
    struct run_clock clock;   /* valid if `has_clock`; found by an earlier pass over the units */

    struct runs runs;

    struct reduction merged;
    struct reduction of_other_files; /* only notes; it outlasts a second reading of the units */
    gtl_error *first_failure;        /* the error of the first file that was left out */
    gtl_table notes;

    gtl_progress_fn *progress;
    void *progress_context;
    pthread_mutex_t progress_lock;
    uint64_t bytes_done;
    uint64_t bytes_total;
};

/* Fails if a named file is not a profile, or if there is no profile at all. */
gtl_error *plan_make(gtl_run *run);
void plan_free(struct plan *plan);
/* The file that results show under this name, or NULL. */
struct input_file *plan_file(const struct plan *plan, const char *name);
/* Whether the file with this status is a profile in the plan, read or not. */
bool plan_holds(const struct plan *plan, const struct stat *status, bool makes_export);

/*
 * Makes a call with the run's memory limit in force, unless this thread has one already. Past the
 * limit it gives the error that names it, since any other result may have followed from that.
 */
#define WITHIN_LIMIT(run, call)               \
    __extension__({                           \
        bool is_outermost = enter_limit(run); \
        leave_limit(run, is_outermost, call); \
    })
bool enter_limit(gtl_run *run);
gtl_error *leave_limit(gtl_run *run, bool is_outermost, gtl_error *error);
/* Fails if this thread's limit was passed. */
gtl_error *check_memory(void);

/* Parses --sort, --top and --show, and keeps a listing from gathering rows that --top drops. */
gtl_error *prepare_table_options(struct asked *asked);
void set_top(struct asked *asked, size_t rows);
/* Sorts and cuts the query's first table, once the query has finished. */
gtl_error *apply_table_options(struct asked *asked);

/* Reads, reduces and merges every unit, and feeds the listings. */
gtl_error *run_all_units(gtl_run *run);
/* See `revisit` in struct run_facts. */
gtl_error *revisit_units(void *run, const gtl_query *query, const struct pool *names);
/* Reads and reduces one unit. The caller frees the reduction even on failure. */
gtl_error *run_one_unit(gtl_run *run, size_t unit, struct reduction *reduction);

/* Reads a file without counting it as progress. The caller frees the profile. */
gtl_error *read_apart(gtl_run *run, const struct input_file *file, unsigned parts,
                      struct profile *profile);
/*
 * Decides, once all units are merged, which repeat others and which belong together. Inputs rarely
 * repeat each other, so all are read in the hope that none does, and read again if that was wrong.
 */
gtl_error *settle_identity(gtl_run *run);

/* Sets `repeats` and `inner_traces` of the plan's files, and `*has_news` if it set any. */
gtl_error *find_repeats(gtl_run *run, const struct reduction *reduction, bool *has_news);
gtl_error *find_traces_in_recordings(gtl_run *run, const struct reduction *reduction,
                                     bool *has_news);
/* Removes from a recording the ranges that its `inner_traces` have too. */
gtl_error *leave_out_traced_ranges(gtl_run *run, const struct input_file *file,
                                   struct profile *recording);

struct tally_shape graph_files_shape(void);
gtl_error *tally_graph_file(const gtl_run *run, const struct view *view, struct tally *files);
/* Sets `capture_files` of the plan's files, and `*has_news` if it added any. */
gtl_error *find_capture_files(gtl_run *run, const struct reduction *reduction, bool *has_news);
/* Adds the captures of the file's `capture_files` to its profile, which must not be borrowed. */
gtl_error *copy_graph_captures(gtl_run *run, const struct input_file *file, unsigned parts,
                               struct profile *profile);

/* Makes and prepares `asked->base`, if the query compares with other inputs. */
gtl_error *prepare_base(const gtl_run *run, struct asked *asked);
/* Executes `asked->base`, if there is one, and adds its notes to the run's. */
gtl_error *execute_base(gtl_run *run, const struct asked *asked);
/* As gtl_run_ask, for any analysis. */
gtl_error *run_ask(gtl_run *run, const struct analysis *analysis, gtl_query **query);

/* Reads the monitor logs that queries need beside the traces, as for energy. */
gtl_error *load_logs(gtl_run *run);

/* Gives the id in `to` of a text of `from`; 0 stays 0. */
static inline string_id copy_profile_text(struct profile *to, const struct profile *from,
                                          string_id id)
{
    return id ? profile_add_text(to, profile_slice(from, id)) : 0;
}

struct tally_shape notes_shape(void);
gtl_error *tally_notes(struct tally *tally, struct pool *strings, const char *file,
                       const struct notes *notes);
/* Adds notes about a file that is not read as a unit. */
gtl_error *note_file(gtl_run *run, const struct input_file *file, const struct notes *notes);
/* Notes why a file was left out. */
void note_refusal(struct notes *notes, const gtl_error *refusal);
/* Fills the run's table of notes from its plan and its merged tally. */
gtl_error *list_notes(gtl_run *run);
/* Sorts the notes by kind, gravest first, and then by file. */
gtl_error *order_notes(gtl_table *notes);

/* Counts bytes as read, from any thread. Fails on cancellation, or past the memory limit. */
gtl_error *run_advance(gtl_run *run, uint64_t bytes);
