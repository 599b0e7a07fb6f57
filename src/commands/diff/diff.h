/*
 * The command `diff` compares two sides, each with one or more runs of a program. In order:
 *
 * - series.c reduces each profile to sums, for all its steps and for those of each phase.
 *   code_names.c gives it the names of operators, modules and source lines.
 * - runs.c totals each run, and side.c turns a side's sums into estimates.
 * - outliers.c and period.c find the long steps. pairing.c and views.c choose the steps that count.
 *   Without steps, lengths.c checks that the captures cover the same amount of work.
 * - welch.c, bounds.c and comparison.c compare the estimates.
 * - diff.c, ledgers.c and counters.c make the tables, headline.c the sentences, and gate.c the
 *   verdict of --fail-above. screen.c prints them.
 */
#pragma once

#include "commands/commands.h"
#include "measure/steps.h"
#include "query/columns/columns.h"

/*
 * A side has a set of these tallies for each phase, and then those from STEP_NAMES on. The set of
 * NO_PHASE is of all steps. BY_RUN is filled only by the side's `finish`.
 */
enum {
    PROCESSES,
    SERIES,
    BY_RUN,
    TALLIES_OF_PHASE,
    STEP_NAMES = TALLIES_OF_PHASE * PHASE_COUNT,
    COUNTERS,
    KERNEL_COUNTS
};

/* The order is that of COMPARISON_KEYS. */
enum grouping {
    BY_KERNEL,
    BY_SHORT_NAME,
    BY_CATEGORY,
    BY_OPERATOR,
    BY_MODULE,
    BY_SOURCE,
    BY_RANGE,
    BY_CALL
};

static inline bool groups_host_time(enum grouping grouping)
{
    return grouping >= BY_RANGE;
}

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
    MEASURE_ALLOCATED, /* these two are of an allocator snapshot, at its dump */
    MEASURE_RESERVED,
    MEASURE_COUNT,
    /* A series that is not a measure is of one of these kinds. */
    OF_NAME = MEASURE_COUNT,
    OF_SHORT_NAME, /* all with one short name or operator, for when full names cannot be matched */
};

static inline bool is_memory(enum measure measure)
{
    return measure >= MEASURE_MEMORY && measure < MEASURE_COUNT;
}

/* A periodic step is a longer one that comes every nth step. */
enum step_class { REGULAR, PERIODIC, OUTLYING, STEP_CLASS_COUNT };

struct process_row {
    int64_t file, process;
    int64_t ops, copies, gpus, steps, ops_outside_steps;
    int64_t has_operators;
    int64_t steps_apart;                /* first steps that are left out; see struct step */
    int64_t of_class[STEP_CLASS_COUNT]; /* these add up to `steps` */
    int64_t period;                     /* n if every nth step is longer; else 0 */
    /* The steps in one whole period for each longer step. Without a period, the regular steps. */
    int64_t steps_in_periods;
    int64_t step_source, step_name;
    int64_t tokens, steps_with_tokens; /* of `steps` */
};

struct sums {
    int64_t count, total;
    int64_t gpu; /* for a range, the total duration of the GPU work that it launched */
};

/* Sums of spans over many processes are not bounded, so these wrap as FOLD_SUM does. */
static inline void add_sums(struct sums *sums, struct sums more)
{
    sums->count = (int64_t)((uint64_t)sums->count + (uint64_t)more.count);
    sums->total = (int64_t)((uint64_t)sums->total + (uint64_t)more.total);
    sums->gpu = (int64_t)((uint64_t)sums->gpu + (uint64_t)more.gpu);
}

/* The sums of a series over one class of steps. */
struct step_sums {
    struct sums sums;
    int64_t squares; /* a double's bits: the steps' squared deviations from their mean, summed */
    int64_t least, most; /* in one step; UNKNOWN without such steps */
};

struct series_row {
    int64_t file, process, kind, key;
    int64_t name, short_name;
    struct sums whole;
    struct step_sums in_steps[STEP_CLASS_COUNT];
    int64_t squares_between; /* what the difference between the classes adds to their `squares` */
};

/* What a series is called. For an operator, `name` is its shapes and `short_name` its own name. */
struct naming {
    enum measure kind;
    string_id key, name, short_name;
};

/*
 * Names each selected operation by its operator, module or source line. One without any gets its
 * category, as in "(gemm)". The array is in the view's arena.
 */
gtl_error *name_by_code(struct view *view, enum grouping grouping, struct naming **namings);

gtl_error *reduce_series(const gtl_query *query, struct view *view, struct tally *tallies);

/* The steps that are numbered `first`, `first + period` and so on. */
struct pattern {
    size_t period; /* 0 if there is no pattern */
    size_t first;
};

static inline bool is_in_pattern(struct pattern pattern, size_t index)
{
    return pattern.period && index % pattern.period == pattern.first;
}

/* Finds the likeliest pattern of longer steps, if chance would seldom give one so clear. */
gtl_error *find_pattern(const int64_t *times, size_t count, struct arena *arena,
                        struct pattern *pattern);

#define LEAST_EXCESS 0.1 /* of periodic steps; a fainter pattern adds little noise */
#define FEWEST_TYPICAL_STEPS 3
#define ALIKE (2.0 / 3) /* two long steps are alike if the shorter is this part of the longer */

/*
 * Fills `classes`, by step, from the steps' times and from `work`, which is each one's total GPU
 * time. It enters their numbers and period in `processes`.
 */
gtl_error *classify_steps(struct view *view, const struct steps *steps, const int64_t *work,
                          struct process_row *processes, enum step_class *classes);

struct program_run {
    const struct window *window;
    int64_t ops, gpus, steps;
    int64_t stepping;                                     /* processes with steps */
    int64_t of_class[STEP_CLASS_COUNT], steps_in_periods; /* side.c sums those of its processes */
    enum step_source step_source;                         /* that of all runs */
};

struct program_runs {
    struct program_run *items;
    size_t count;
    uint32_t *of_process; /* by row in PROCESSES: its run, or NO_INDEX if it is left out */
    /* By a file name's id: the first of its consecutive rows in PROCESSES. */
    uint32_t *first_process;
    int64_t ops_outside_steps;
    bool has_copies;
    bool has_operators;
    bool has_step_apart;
    /* Only the steps that were found in the surest way count. */
    enum step_source step_source;
    int64_t step_name; /* of the first process with those */
    bool has_other_steps;
    double tokens, steps_with_tokens;
};

/* If any file has GPU work, the files without any are left out. */
gtl_error *find_runs(const struct query_results *results, struct arena *arena,
                     struct program_runs *runs);

/* In a run with GPU work, only the steps of processes with GPU work count. */
static inline bool steps_count(const struct process_row *process_row, const struct program_run *run)
{
    return process_row->steps && process_row->step_source == run->step_source &&
           (process_row->ops || !run->ops);
}

/* The mean of one side. The samples are its runs, or its steps if it has only one run. */
struct estimate {
    double mean;
    double variance; /* of the samples; NaN with fewer than two */
    double samples;
    bool is_of_runs;
    double least, most; /* of the steps, if they are the samples */
    /* If the runs are: the estimates of those that have the series, lowest first. */
    const struct estimate *runs;
    size_t run_count;
};

/* Both bound `next.mean - base.mean` from below, one-sidedly. NaN if the noise is unknown. */
double welch_bound(struct estimate base, struct estimate next, double confidence);
double least_change(struct estimate base, struct estimate next, double confidence);

enum basis {
    PER_RUN,
    PER_STEP,
    PER_PERIODIC_STEP, /* without outlying steps; periodic ones count at their rate, not as noise */
    PER_REGULAR_STEP,  /* without either */
    BASIS_COUNT
};

struct amount {
    bool is_there;
    double count;
    double gpu;
    struct estimate time;
};

/* The amounts of one name or one measure on one side. */
struct entry {
    enum measure kind;
    const char *key;
    const char *name;
    const char *short_name;
    struct amount per[BASIS_COUNT];
};

/* A counter's mean over the launches of one kernel. */
struct counter_mean {
    const char *kernel; /* as the `key` of an entry */
    const char *metric;
    const char *name, *short_name, *unit;
    int64_t time; /* of those launches */
    double mean;
};

/* A kernel that has counters. */
struct counted {
    const struct counter_mean *means; /* by metric */
    size_t count;
    int64_t time;
    const struct counted *partner; /* on the other side; or NULL */
};

/* The means of one run, for the kernels with one short name. */
struct kernel_count {
    const char *short_name;
    double launches, time, threads;
};

struct rank_set {
    int64_t *items; /* in rising order */
    size_t count;   /* 0 if they are unknown */
};

struct side {
    struct rank_set ranks;       /* the selected ones, of its first run */
    struct rank_set other_ranks; /* of a run that differs from that; else none */
    enum grouping grouping;
    enum step_source step_source;
    enum phase phase; /* of the steps that it covers; NO_PHASE for all */
    bool has_step_apart;
    bool has_other_steps; /* which were found in another way, and do not count */
    bool has_gpu_work;
    bool has_copies; /* selected or not */
    bool has_operators;
    size_t runs;
    int64_t steps;                 /* of one process, over all runs; 0 unless every run has some */
    int64_t left_out[BASIS_COUNT]; /* among those, rounded up */
    int64_t period;                /* the longest of any process; 0 if none has one */
    bool is_all_periodic;          /* every process with steps has a period */
    bool has_one_period;           /* those that have one agree on it */
    bool has_proven_period;        /* one of them has three or more periodic steps */
    double gpus;                   /* the mean number in a run */
    const char *step_name;
    double tokens; /* the mean of a step, or NaN */
    int64_t ops_outside_steps;
    const char *format;
    struct entry measures[MEASURE_COUNT];
    struct entry *entries; /* of names, by kind and key */
    size_t entry_count;
    struct counted *counted; /* only in the side of all steps */
    size_t counted_count;
    struct kernel_count *kernels; /* likewise; by name */
    size_t kernel_count;
    const gtl_table *gaps;   /* the longest few */
    const gtl_table *ledger; /* by phase, as its `step`, and class */
};

static inline int64_t counted_steps(const struct side *side, enum basis basis)
{
    return side->steps - side->left_out[basis];
}

gtl_error *list_side_ranks(const struct program_runs *runs, const struct selection *selection,
                           struct arena *arena, struct side *side);
/* True also if either's are unknown. */
bool have_same_ranks(const struct rank_set *a, const struct rank_set *b);

#define MOST_STALLS 10

/* The aggregate for one side. It takes "by" and "per". Its state is a struct side by phase. */
extern const struct analysis side_analysis;

/* Orders entries as a side holds them. */
int compare_entries(const struct entry *a, const struct entry *b);

enum outcome { SAME, GREW, SHRANK, ADDED, REMOVED };

struct comparison {
    const struct side *base;
    const struct side *next;
    enum basis basis; /* PER_RUN or PER_STEP */
    enum basis view;  /* the same, or the variant of PER_STEP that choose_steps took */
};

/* The comparisons that a diff makes: one, or one for each phase that both sides have. */
struct pairing {
    struct comparison items[PHASE_COUNT]; /* the phase with most of the base's time first */
    size_t count;
    struct comparison whole; /* per run */
    bool is_by_phase;        /* both sides state phases, though they may share none */
    double length_ratio;     /* from find_length_ratio; 1 where steps are compared */
};

#define PHASE_COLUMN ((struct column)TEXT_COLUMN("phase", SHOW_ALWAYS))

/* Both are arrays by phase. */
gtl_error *pair_sides(const struct side *base, const struct side *next, struct arena *arena,
                      struct pairing *pairing);
/* Adds a sentence about the choice of steps, unless that is the plain one. */
gtl_error *add_pairing(gtl_table *headline, const struct pairing *pairing);

static inline int64_t steps_left_out(const struct comparison *comparison)
{
    return comparison->base->left_out[comparison->view] +
           comparison->next->left_out[comparison->view];
}

struct difference {
    struct amount base;
    struct amount next;
    double delta;
    double low, high; /* the 95% interval of `delta`; NaN if the noise is unknown */
    enum outcome outcome;
};

/* Either entry may be NULL. */
struct difference compare_names(const struct comparison *comparison, const struct entry *base,
                                const struct entry *next);

/* These are of a whole run, even where others are per step. */
static inline bool is_of_run(enum measure measure)
{
    return measure == MEASURE_SPAN || is_memory(measure);
}

/* False unless both sides have the measure. */
bool compare_measure(const struct comparison *comparison, enum measure measure,
                     struct difference *difference);

/* Returns step time; without steps, the span; and without a timeline, total GPU time. */
enum measure main_measure(const struct comparison *comparison);

struct measure_type {
    const char *metric; /* the name in tables, which ends in its unit */
    const char *words;
};

extern const struct measure_type measure_types[MEASURE_COUNT];

/* NaN if the base is 0. */
static inline double percent_of_base(const struct difference *difference, double amount)
{
    return difference->base.time.mean > 0 ? 100 * amount / difference->base.time.mean : NAN;
}

static inline struct readable signed_percent(double percent)
{
    return readable_change(readable_percent(percent), percent);
}

/* "Other GPU work" is usually zero on both sides, and is then not mentioned. */
static inline bool is_absent(enum measure measure, const struct difference *difference)
{
    return measure == MEASURE_OTHER && !difference->base.time.mean && !difference->next.time.mean;
}

struct tally_shape counters_shape(void);
gtl_error *reduce_counters(struct view *view, enum grouping grouping, struct tally *tally);
gtl_error *estimate_counters(const struct query_results *results, struct arena *arena,
                             struct side *side);
void add_counters_table(gtl_query *query);
/* The rows of each kernel are together, with the main counters and the largest changes first. */
gtl_error *add_counters(gtl_query *query, const struct side *base, const struct side *next);

struct tally_shape kernel_counts_shape(void);
gtl_error *reduce_kernel_counts(struct view *view, struct tally *tally);
gtl_error *estimate_kernel_counts(const struct query_results *results, struct arena *arena,
                                  struct side *side);
/*
 * Finds how many times as often as the base the new side launches its kernels, if nearly all of
 * them agree on that. Otherwise the ratio is 1.
 */
gtl_error *find_length_ratio(const struct side *base, const struct side *next, struct arena *arena,
                             double *ratio);

/* What a change of `percent` between whole runs amounts to for each launch. */
static inline double percent_per_launch(double percent, double length_ratio)
{
    return (100 + percent) / length_ratio - 100;
}

void add_ledger_table(gtl_query *query);
gtl_error *add_ledgers(gtl_table *table, const struct comparison *comparison);

/* Fills a table of kind and message. `stalls` is already filled. */
gtl_error *add_headline(gtl_table *headline, const struct pairing *pairing,
                        const gtl_table *stalls);

/* Adds the sentence as a row, and frees it. */
gtl_error *add_sentence(gtl_table *headline, const char *kind, struct text *sentence);

/* The values of --gate: short names in the order of enum measure, then the metric names. */
#define GATED_MEASURES                                                                             \
    "step, span, busy, idle, other, compute, comm, copy, total, memory, allocated, reserved, "     \
    "step_ns, span_ns, busy_ns, idle_ns, other_ns, compute_ns, exposed_comm_ns, exposed_copy_ns, " \
    "gpu_total_ns, peak_memory_bytes, allocated_bytes, reserved_bytes"

/* Reads the options into the query's state, and adds the table "gate". */
gtl_error *prepare_gate(gtl_query *query);

struct gate {
    double limit; /* in percent; NaN without --fail-above, and nothing then fails */
    enum measure measure;
};

struct gate gate_of(const gtl_query *query, enum basis basis);
bool fails_gate(struct gate gate, const struct difference *difference);

/*
 * Leaves out outlying steps, or stops counting periodic ones as noise, where they hide a change in
 * the gate's measure.
 */
void choose_steps(struct comparison *comparison, struct gate gate);

/* Fails if the inputs cannot be judged. */
gtl_error *apply_gate(gtl_query *query, const struct pairing *pairing, const gtl_table *notes);

void render_comparison(const struct page *page, const struct printout *printout);
void render_comparison_comment(const struct page *page, const struct printout *printout);
