/*
 * This folder has a file or a folder for each command. A command defines a `struct analysis` (see
 * query/analysis.h) called NAME_analysis, and is listed below. Its help, man page, completions and
 * Python method all follow from that.
 *
 * Commands never include each other's headers. One builds on another by asking it as a subquery
 * and reading its tables, and this header has all that it needs for that.
 */
#pragma once

#include "query/analysis.h"

/* In the order in which help shows them. */
/* clang-format off */
#define COMMANDS(X) \
    X(summary) \
    X(findings) \
    X(steps) \
    X(path) \
    X(whatif) \
    X(efficiency) \
    X(kernels) \
    X(copies) \
    X(calls) \
    X(events) \
    X(ranges) \
    X(memory) \
    X(gaps) \
    X(ranks) \
    X(devices) \
    X(metrics) \
    X(check) \
    X(features) \
    X(diff) \
    X(report) \
    X(export) \
    X(sql)
/* clang-format on */

#define DECLARE_ANALYSIS(name) extern const struct analysis name##_analysis;
COMMANDS(DECLARE_ANALYSIS)

/*
 * This is no command, but serves `export` and `report`. Its rows are a tree of GPU time, each
 * parent before its children. Its option "stack" lists the STACK_LEVELS above the kernels.
 */
extern const struct analysis stacks_analysis;
#define STACK_LEVELS "rank, range, module, frame, operator, category"

/* The tables of the commands that have several. */
enum {
    SUMMARY_GPUS,
    SUMMARY_CATEGORIES,
    SUMMARY_KERNELS,
    SUMMARY_FINDINGS,
    SUMMARY_DEVICES,
    SUMMARY_JOB,
    SUMMARY_RANGES,
    SUMMARY_RULE_HINT,
    SUMMARY_STEPS,
    SUMMARY_CHECKED,
    SUMMARY_LARGEST,
    SUMMARY_SNAPSHOTS
};
enum { RANKS_OF_FINDINGS, MEMORY_OF_FINDINGS }; /* the subqueries of `findings` */
enum { FINDINGS_ROWS, FINDINGS_CHECKED, FINDINGS_LARGEST };
enum { EFFICIENCY_ROWS, EFFICIENCY_TOTALS, EFFICIENCY_PEAKS };
enum { DEVICES_GPUS, DEVICES_TRENDS, DEVICES_HOSTS, DEVICES_JOB };
enum {
    COMPARISON_ROWS,
    COMPARISON_HEADLINE,
    COMPARISON_MEASURES,
    COMPARISON_STALLS,
    COMPARISON_GATE,
    COMPARISON_LEDGER,
    COMPARISON_COUNTERS
};

/*
 * The last two need one of the flags MARKS_FOR_. PATH_MARKED has a row for each process that the
 * path passes through, and the next `count` rows of PATH_MARKS are its own. A mark starts
 * `later_ns` after the one before. The first subquery of `whatif` is `path`, and gets
 * MARKS_FOR_PAGE from it.
 */
enum { PATH_ROWS, PATH_TOTALS, PATH_MARKED, PATH_MARKS };
enum { MARK_LATER, MARK_DURATION, MARK_CLASS, MARK_CATEGORY, MARK_NAME, MARK_COUNT };

/* With more of the critical path unexplained than this, no advice is given. */
#define MOST_UNEXPLAINED_PCT 10

/* What `diff --by` takes. */
#define COMPARISON_KEYS "kernel, short_name, category, operator, module, source, range, call"

/* Flags that a command can set on a subquery with query_add_subquery. Users cannot set them. */
#define LOGS_ONLY "logs-only"         /* devices: a capture's own samples stay unread */
#define AMOUNTS_ONLY "amounts-only"   /* memory: no ranges or operators, and no notes */
#define SNAPSHOTS_ONLY "snapshots"    /* memory --live: traces are left out */
#define FOR_VERDICTS "for-verdicts"   /* ranks: by window, with more columns and no notes */
#define NO_NOTES "no-notes"           /* path: the notes about the ledger are left out */
#define MARKS_FOR_PAGE "page-marks"   /* path, whatif: a few marks for a timeline */
#define MARKS_FOR_TRACE "trace-marks" /* path: many more, also of cut steps */
#define CUT_TREE "cut-tree"       /* ranges: a tree, which ends at the limit instead of failing */
#define IF_ANY "if-any"           /* steps: inputs need have no steps, nor a timeline */
#define LARGEST_STACKS "largest"  /* stacks: only as many as fit on a page */
#define WITH_SHAPES "with-shapes" /* efficiency: files without shapes add to the totals only */
#define FOR_PAGE "for-page"       /* summary: no ranges, and its devices cover captures too */

#define PEAK_OPTION \
    LIST_OPTION("peak", "the GPU's TFLOP/s and GB/s, as in bf16=989,gb_per_s=3350, or its model")
/* The rates that --peak does not give are 0. */
gtl_error *read_peak_option(gtl_query *query, struct peak_rates *given);

/* Each adds sentences about the table EFFICIENCY_TOTALS. The second adds none without an MFU. */
void describe_coverage(struct text *line, const gtl_table *totals);
void describe_mfu(struct text *line, const gtl_table *totals);

/* Adds an operator's shapes, which may be NULL, in the form "640 888x2880". */
void add_short_shapes_cell(gtl_table *table, const char *shapes);

/* Prints at most `most` rows of a table of findings, each with its command. */
void add_findings(const struct page *page, const gtl_table *findings, size_t most);
/* The sentence for a run without findings. */
const char *describe_silence(const gtl_table *largest, const gtl_table *notes);
