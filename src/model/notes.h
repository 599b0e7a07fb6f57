/* Notes count what was repaired, lost or passed over in one file. A zeroed set is empty. */
#pragma once

#include "base/base.h"

/* They are listed, and shown, with the gravest first. */
enum note_kind {
    NOTE_UNREADABLE,
    NOTE_FAILED_RUN,
    NOTE_UNFINISHED_RUN,
    NOTE_CUT,
    NOTE_DAMAGED_EVENT,
    NOTE_DAMAGED_PAGE,
    NOTE_TRAILING_DATA,
    NOTE_DROPPED,
    NOTE_LOST_KERNELS,
    NOTE_LOST_NODES,
    NOTE_RECORDING_STOPPED,
    NOTE_NO_KERNELS,
    NOTE_SKIPPED,
    NOTE_LOST_MODEL,
    NOTE_NO_TIMELINE,
    NOTE_PROFILER_WARNING,
    NOTE_UNFINISHED_PROCESS,
    NOTE_NOT_RECORDED,
    NOTE_MISSING_COPIES,
    NOTE_OVERLONG,
    NOTE_MISPLACED,
    NOTE_AMBIGUOUS_LAUNCH,
    NOTE_UNEXPLAINED,
    NOTE_WITHHELD,
    NOTE_UNSEEN_WAITS,
    NOTE_SPLIT_GPU,
    NOTE_GPU_LOST,
    NOTE_IMPOSSIBLE_READING,
    NOTE_LOG_GAP,
    NOTE_MISSING_VALUES,
    NOTE_SECOND_LOG,
    NOTE_LOG_UNUSED,
    NOTE_JOINED_RUNS,
    NOTE_UNTIMED,
    NOTE_UNKNOWN_EVENT,
    NOTE_UNKNOWN_ROWS,
    NOTE_SECOND_PROFILER,
    NOTE_NOT_KERNEL_TIME,
    NOTE_RANGE_OFF_CLOCK,
    NOTE_PARTIAL_EXPORT,
    NOTE_LOSSY_SOURCE,
    NOTE_UNMATCHED,
    NOTE_MISSING_RANKS,
    NOTE_UNBALANCED,
    NOTE_UNLIKE_STEPS,
    NOTE_OUTSIDE_STEPS,
    NOTE_ROUNDED,
    NOTE_UNIFIED_MEMORY,
    NOTE_UNKNOWN_MODEL,
    NOTE_DROPPED_COLUMNS,
    NOTE_BALANCED,
    NOTE_REPAIRED,
    NOTE_INVALID_TEXT,
    NOTE_OVERHANG,
    NOTE_LOG_CLOCK,
    NOTE_LOG_PERIOD,
    NOTE_AVERAGED_POWER,
    NOTE_SHARED_RAIL,
    NOTE_CUT_NAMES,
    NOTE_OUTLYING_STEP,
    NOTE_OPEN_RANGE,
    NOTE_NO_GPU_WORK,
    NOTE_NO_RANGES,
    NOTE_NO_STEPS,
    NOTE_NO_OPERATORS,
    NOTE_NO_SHAPES,
    NOTE_NO_STACKS,
    NOTE_UNKNOWN_GRAPH,
    NOTE_UNKNOWN_PEAK,
    NOTE_NO_MEMORY_EVENTS,
    NOTE_NO_MEMORY_TOTALS,
    NOTE_NO_ADDRESSES,
    NOTE_NO_HISTORY,
    NOTE_LATE_HISTORY,
    NOTE_NO_TIMES,
    NOTE_NO_SAMPLES,
    NOTE_NO_KERNEL_METRICS,
    NOTE_COUNTERS_UNJOINED,
    NOTE_TIMED_ALONE,
    NOTE_POINT_TO_POINT,
    NOTE_NOT_JUDGED,
    NOTE_EARLIER_WORK,
    NOTE_LONE_RANK,
    NOTE_ASSUMPTION,
    NOTE_NEWER_CAPTURE,
    NOTE_THROUGH_NSYS,
    NOTE_CLOCK_SKEW,
    NOTE_SEVERAL_RUNS,
    NOTE_TRACED_RANGES,
    NOTE_DERIVED,
    NOTE_PASSED_OVER,
    NOTE_KIND_COUNT,
};

enum severity {
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_BAD, /* work is missing, so totals are too low */
};

/* In the note on an archive, the command that unpacks it follows these words. */
#define UNPACK_IT_WITH "; unpack it with: "

struct note_type {
    const char *name;
    enum severity severity;
    const char *message;
};

extern const struct note_type note_types[NOTE_KIND_COUNT];
/* `name` must be one of those in the table. */
enum note_kind note_kind_named(const char *name);

/* Tells whether work that ran is missing from the results. */
static inline bool note_means_loss(enum note_kind kind)
{
    return note_types[kind].severity == SEVERITY_BAD || kind == NOTE_LOSSY_SOURCE ||
           kind == NOTE_UNFINISHED_PROCESS;
}

/* Tells whether a file may hold GPU work in a form that its reader does not know. */
static inline bool note_may_hide_work(enum note_kind kind)
{
    return kind == NOTE_UNKNOWN_EVENT || kind == NOTE_UNKNOWN_ROWS;
}

struct notes {
    int64_t counts[NOTE_KIND_COUNT];
    char *details[NOTE_KIND_COUNT]; /* about the first case of each kind, or NULL */
};

void notes_free(struct notes *notes);

static inline void notes_count(struct notes *notes, enum note_kind kind, int64_t count)
{
    notes->counts[kind] += count;
}

/* Counts, and keeps the detail if it is the first of its kind. */
__attribute__((format(printf, 4, 5))) void notes_add(struct notes *notes, enum note_kind kind,
                                                     int64_t count, const char *format, ...);
/* Adds `from` to `notes` and empties it. */
void notes_take(struct notes *notes, struct notes *from);
