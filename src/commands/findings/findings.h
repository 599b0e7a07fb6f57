/*
 * The command `findings` (findings.c) lists what is worth fixing in each run. Reading a file leaves
 * evidence about each of its GPUs (evidence.h, rules/). From that, faults.c picks the worst GPU for
 * each rule, and gains.c replays the fix on all ranks. stragglers.c and memory_trouble.c read other
 * commands' tables. finding.c writes the rows, and all_clear.c what was checked.
 */
#pragma once

#include "commands/commands.h"
#include "commands/findings/evidence.h"
#include "query/suggest_command.h"

/* The GPU or process that a finding is about. */
struct subject_of_finding {
    int64_t file; /* a text cell */
    int64_t process, device;
};

struct gain {
    int64_t time;  /* or UNKNOWN */
    int64_t whole; /* that it is a share of */
    bool is_ceiling;
};

#define NO_GAIN ((struct gain){UNKNOWN, 0, false})

struct finding {
    const char *kind;
    int64_t cost;
    int64_t span;
    struct subject_of_finding subject;
    struct gain gain;
    const char *culprit; /* or NULL */
    struct text message;
    struct suggestion suggestion;
    bool needs_all_ranks; /* its command must not be narrowed to the subject */
};

extern const struct column finding_columns[13];

/* What `finish` works on. */
struct verdicts {
    gtl_query *query;
    const struct query_results *results;
    struct evidence *gpus; /* by run */
    size_t count;
    /* The rest belongs to gains.c, and starts zeroed. */
    struct job job; /* the first replay builds it */
    struct stepping *steps_of_member;
    size_t late_ranks;
};

static inline struct subject_of_finding subject_of(const struct evidence *gpu)
{
    return (struct subject_of_finding){gpu->file, gpu->process, gpu->device};
}

static inline int64_t run_of(const struct evidence *gpu, const struct query_results *results)
{
    return results->runs->windows[window_index(results->runs, gpu->file, gpu->process)].run;
}

/* The subject of a row of `memory`: the busiest process of that file and rank. */
struct subject_of_finding subject_of_row(const struct query_results *results,
                                         const gtl_table *table, size_t row);
uint32_t window_of_subject(const struct query_results *results, struct subject_of_finding subject);

/* Starts the message with no more about the subject than tells it from the others. */
void add_subject(struct finding *finding, const struct query_results *results);
/* Frees the message. */
gtl_error *add_finding(gtl_table *table, const struct query_results *results,
                       struct finding *finding);

/* Adds the worst straggler of each run, and takes the waiting for it out of the GPUs' evidence. */
gtl_error *find_stragglers(struct verdicts *verdicts, const gtl_table *ranks);
gtl_error *find_faults(struct verdicts *verdicts);

/* Adds the tally MEMORY_CULPRITS. */
void prepare_memory_trouble(gtl_query *query);
gtl_error *reduce_memory_culprits(struct view *view, struct tally *culprits);
gtl_error *find_memory_trouble(const struct verdicts *verdicts, const gtl_table *memory);

/* Must be called once before the functions below. */
gtl_error *index_steps(struct verdicts *verdicts);
int64_t count_selected_steps(const struct verdicts *verdicts, struct subject_of_finding subject);
gtl_error *replay_all_ranks(struct verdicts *verdicts, struct experiment experiment);
/* By how much the latest replay shortens the steps of the GPU's process. */
int64_t replayed_gain(const struct verdicts *verdicts, const struct evidence *gpu);
/* `delay` is the rank's `delay_caused_ns`, or UNKNOWN if other ranks are as late. */
gtl_error *find_straggler_gain(struct verdicts *verdicts, int64_t delay, struct finding *finding);

/* The part of the time that goes to other processes, or to work that is not selected. */
#define OTHER_WORK "other work"

/* Adds the tables FINDINGS_CHECKED and FINDINGS_LARGEST. */
void prepare_all_clear(gtl_query *query);
/* Adds a row to the first. The percentages may be NaN, and `blind_spot` NULL. */
gtl_error *add_check(gtl_query *query, const char *kind, double most, double least,
                     const char *blind_spot);
gtl_error *explain_silence(const struct verdicts *verdicts);
/* Prints those two tables as sentences. */
void add_all_clear(const struct page *page, const gtl_table *checked, const gtl_table *largest);
