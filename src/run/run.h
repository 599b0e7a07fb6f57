#pragma once

#include <pthread.h>

#include "query/analysis.h"
#include "run/memory_limit.h"
#include "run/plan.h"
#include "run/table_options.h"

/* A query that the user asked, as opposed to one that another builds on. */
struct asked {
    gtl_query *query;
    struct shaping shaping;
    size_t census; /* its tally */
    gtl_run *base; /* over the inputs of --base; or NULL */
};

enum run_stage { RUN_OPEN, RUN_PREPARED, RUN_ENDED };

/* Tally 0 of every reduction holds the notes. */
#define NOTES_TALLY 0

struct gtl_run {
    enum run_stage stage;
    struct arena arena;
    VEC(const char *) inputs;
    VEC(const char *) rule_files;
    VEC(struct setting) settings; /* as gtl_run_set took them */
    VEC(struct asked) asked;
    struct selection selection;
    struct read_options read_options;
    size_t threads;
    struct memory_limit memory;
    uint64_t signature; /* of all that decides what a reduction holds */

    struct rules rules;
    struct plan plan;
    struct run_facts facts;
    VEC(gtl_query *) queries; /* each after those that it builds on */
    VEC(struct tally_shape) shapes;
    unsigned needs;
    struct logs logs;
    bool judges_files;
    bool has_listing;
    int64_t ranges_listed;
    bool has_clock;
    struct run_clock clock; /* found by a pass of its own */

    struct reduction merged;
    gtl_error *first_failure; /* of a file that was then left out */
    gtl_table notes;

    gtl_progress_fn *progress;
    void *progress_context;
    pthread_mutex_t progress_lock;
    uint64_t bytes_done;
    uint64_t bytes_total;
};

/* Reads, reduces and merges every unit, and feeds the listings. */
gtl_error *run_all_units(gtl_run *run);
/* The caller frees the reduction in any case. */
gtl_error *run_one_unit(gtl_run *run, size_t unit, struct reduction *reduction);

/* Makes and prepares `asked->base`, if the query compares with other inputs. */
gtl_error *prepare_base(const gtl_run *run, struct asked *asked);
/* Executes it, if there is one, and adds its notes to the run's. */
gtl_error *execute_base(gtl_run *run, const struct asked *asked);
/* As gtl_run_ask, for any analysis. */
gtl_error *run_ask(gtl_run *run, const struct analysis *analysis, gtl_query **query);

/* Fails unless the analysis can be written in that format. */
gtl_error *check_format(const gtl_analysis *analysis, enum gtl_format format);

/* Reads the logs that the queries want laid over the traces. */
gtl_error *load_logs(gtl_run *run);

struct tally_shape notes_shape(void);
gtl_error *tally_notes(struct tally *tally, struct pool *strings, const char *file,
                       const struct notes *notes);
/* Adds notes on a file that no unit reports. */
gtl_error *note_file(gtl_run *run, const struct input_file *file, const struct notes *notes);
/* Notes why a file was left out. */
void note_refusal(struct notes *notes, const gtl_error *refusal);
/* Fills the run's table of notes from its plan and its merged tally. */
gtl_error *list_notes(gtl_run *run);
/* Puts the gravest first. */
gtl_error *order_notes(gtl_table *notes);

/* From any thread: counts bytes as read. Fails if the user cancels or memory passes its limit. */
gtl_error *run_advance(gtl_run *run, uint64_t bytes);
