/*
 * The command `findings` (findings.c) lists what is worth fixing in each run. lost_time.c measures
 * the time that GPUs lost, stragglers.c finds the ranks to blame, and finding.c writes the rows.
 */
#pragma once

#include "commands/commands.h"
#include "query/suggest_command.h"

/* The GPU or process that a finding is about. */
struct subject_of_finding {
    int64_t file; /* a text cell */
    int64_t process, device;
    bool is_shared; /* other processes use the GPU too */
};

struct finding {
    const char *kind;
    int64_t cost;
    int64_t span;
    struct subject_of_finding subject;
    struct text message;
    struct suggestion suggestion;
    bool needs_all_ranks; /* its command must not be narrowed to the subject */
};

extern const struct column finding_columns[9];

/* The subject of a row of `ranks` or `memory`. */
struct subject_of_finding subject_of_row(const struct query_results *results,
                                         const gtl_table *table, size_t row);
uint32_t window_of_subject(const struct query_results *results, struct subject_of_finding subject);

/* Starts the message with no more about the subject than tells it from the others. */
void add_subject(struct finding *finding, const struct query_results *results);
/* Frees the message. */
gtl_error *add_finding(gtl_table *table, const struct query_results *results,
                       struct finding *finding);

/* Adds the worst straggler of each run, and takes the waiting for it out of the GPUs' evidence. */
gtl_error *find_stragglers(gtl_query *query, const struct query_results *results,
                           const gtl_table *ranks);
