/* Two sides, and how an amount changed between them. */
#pragma once

#include "commands/diff/side.h"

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
