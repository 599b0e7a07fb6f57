/* x */
#pragma once

#include "commands/commands.h"
#include "query/columns/columns.h"

/* The tallies of a side. BY_RUN is filled only by its `finish`. */
enum { PROCESSES, SERIES, STEP_NAMES, LOOPS, BY_RUN };

/* The order is that of COMPARISON_KEYS. */
enum grouping { BY_KERNEL, BY_SHORT_NAME, BY_CATEGORY, BY_RANGE, BY_CALL };

enum measure {
    MEASURE_STEP,
    MEASURE_SPAN,
    MEASURE_BUSY,
    MEASURE_IDLE,
    MEASURE_OTHER,
    MEASURE_COMPUTE,
    MEASURE_COMM,
    MEASURE_COPY,
    MEASURE_TOTAL,
    MEASURE_MEMORY,
    MEASURE_COUNT,
    /* Beside the measures, a series can be one of these. */
    OF_NAME = MEASURE_COUNT,
    OF_SHORT_NAME, /* all kernels that share one, in case their names cannot be matched */
};

/* A process. */
struct process_row {
    int64_t file, process, rank, pid;
    int64_t is_recorded;
    int64_t first, last; /* run times */
    int64_t ops, gpus, steps, ops_outside_steps;
    int64_t steps_apart; /* which `steps` does not count */
};

struct sums {
    int64_t count, total;
    int64_t gpu; /* of a range: the total of its work */
};

static inline void add_sums(struct sums *sums, struct sums more)
{
    *sums = (struct sums){sums->count + more.count, sums->total + more.total, sums->gpu + more.gpu};
}

struct series_row {
    int64_t file, process, kind, key;
    int64_t name, short_name;
    struct sums whole, in_steps;
    int64_t squares; /* the bits of a double: of the steps' deviations from their mean */
};

gtl_error *reduce_series(const gtl_query *query, struct view *view, struct tally *tallies);

/* The most occurrences and the longest total time that a range has on any one thread. */
struct loop_row {
    int64_t name, count, total;
};

struct loop {
    const char *name; /* NULL without one. It is safe between backticks in Markdown. */
    int64_t count;    /* the most on one thread */
};

gtl_error *tally_loops(struct view *view, struct tally *loops);
/* Of the ranges that repeat, the one that takes longest in all. */
struct loop find_loop(const struct query_results *results, const struct tally *loops);

struct program_run {
    int64_t ops, gpus, steps;
    int64_t stepping; /* processes with steps */
};

struct program_runs {
    struct program_run *items;
    size_t count;
    uint32_t *of_file;       /* by the id of its name; NO_INDEX for one that is left out */
    uint32_t *first_process; /* the same; a file's processes follow each other, by process */
    int64_t ops_outside_steps;
    bool has_step_apart;
};

/* Beside runs with GPU work, those without are left out. */
gtl_error *find_runs(const struct query_results *results, struct arena *arena,
                     struct program_runs *runs);

/* Beside processes with GPU work, the steps of those without do not count. */
static inline bool steps_count(const struct process_row *process_row, const struct program_run *run)
{
    return process_row->steps && (process_row->ops || !run->ops);
}

/* The mean of one side. Its samples are its runs; of a single run, its steps. */
struct estimate {
    double mean;
    double variance; /* of the samples; NaN with fewer than two */
    double samples;
    bool is_of_runs;
};

struct change {
    double delta;
    double error; /* its standard error; NaN if the noise is unknown */
    double freedom;
};

struct change compare_estimates(struct estimate base, struct estimate next);

/* How far the true change may lie below `delta`, at a one-sided confidence. NaN if unknown. */
double change_margin(struct change change, double confidence);

enum basis { PER_RUN, PER_STEP, BASIS_COUNT };

struct amount {
    bool is_there;
    double count;
    double gpu;
    struct estimate time;
};

/* A name or a measure. */
struct entry {
    enum measure kind;
    const char *key;
    const char *name;
    const char *short_name;
    struct amount per[BASIS_COUNT];
};

struct side {
    enum grouping grouping;
    size_t runs;
    int64_t steps; /* of one process, over all runs; 0 unless every run has some */
    bool has_step_apart;
    double gpus; /* of one run */
    struct loop loop;
    int64_t ops_outside_steps;
    bool has_gpu_work;
    const char *format;
    struct entry measures[MEASURE_COUNT];
    struct entry *entries; /* of names, by kind and key */
    size_t entry_count;
    const gtl_table *gaps; /* the longest few */
};

#define MOST_STALLS 10

/* It takes the options "by" and "per". Once finished, its state is a struct side. */
extern const struct analysis side_analysis;

/* Orders entries as a side holds them. */
int compare_entries(const struct entry *a, const struct entry *b);

enum outcome { SAME, GREW, SHRANK, ADDED, REMOVED };

struct comparison {
    const struct side *base;
    const struct side *next;
    enum basis basis;
};

struct difference {
    struct amount base;
    struct amount next;
    struct change change;
    double margin; /* of the 95% interval; NaN if the noise is unknown */
    enum outcome outcome;
};

/* Either entry may be NULL. */
struct difference compare_names(const struct comparison *comparison, const struct entry *base,
                                const struct entry *next);
/* False unless both sides have the measure. */
bool compare_measure(const struct comparison *comparison, enum measure measure,
                     struct difference *difference);

/* Step time, or without steps the span, or without a timeline the total. */
enum measure main_measure(const struct comparison *comparison);

struct measure_type {
    const char *metric; /* with its unit */
    const char *words;
};

extern const struct measure_type measure_types[MEASURE_COUNT];

/* NaN if the base is 0. */
static inline double percent_of_base(const struct difference *difference, double amount)
{
    return difference->base.time.mean > 0 ? 100 * amount / difference->base.time.mean : NAN;
}

/* Most comparisons have no other work, and then do not mention it. */
static inline bool is_absent(enum measure measure, const struct difference *difference)
{
    return measure == MEASURE_OTHER && !difference->base.time.mean && !difference->next.time.mean;
}

/* Fills a table of kind and message. `stalls` is already filled. */
gtl_error *add_headline(gtl_table *headline, const struct comparison *comparison,
                        const gtl_table *stalls);

/* Adds the sentence as a row, and frees it. */
gtl_error *add_sentence(gtl_table *headline, const char *kind, struct text *sentence);

/* In the order of enum measure, and then again by the names of their metrics. */
#define GATED_MEASURES                                                                             \
    "step, span, busy, idle, other, compute, comm, copy, total, memory, "                          \
    "step_ns, span_ns, busy_ns, idle_ns, other_ns, compute_ns, exposed_comm_ns, exposed_copy_ns, " \
    "gpu_total_ns, peak_memory_bytes"

struct gate {
    double limit; /* in percent; NaN without a gate */
    enum measure measure;
};

/* Reads the options, and adds the table "gate". */
gtl_error *prepare_gate(gtl_query *query, struct gate *gate);
/* Fails if the inputs cannot be judged. */
gtl_error *apply_gate(gtl_query *query, struct gate gate, const struct comparison *comparison,
                      const gtl_table *notes);

void render_comparison(const struct page *page, const struct printout *printout);
void render_comparison_comment(const struct page *page, const struct printout *printout);
