/*
 * A selection holds the filters that the user gave. A zeroed selection selects everything.
 *
 * The values of a selector add up within a layer, and each further layer narrows those before it.
 */
#pragma once

#include "base/arena.h"
#include "base/options.h"
#include "base/vec.h"

enum selector {
    SELECT_RANK,
    SELECT_DEVICE,
    SELECT_STREAM,
    SELECT_FROM,
    SELECT_TO,
    SELECT_MATCH,
    SELECT_EXCLUDE,
    SELECT_CATEGORY,
    SELECT_EXCLUDE_CATEGORY,
    SELECT_RANGE,
    SELECT_OCCURRENCE,
    SELECT_TAG,
    SELECT_SAME_THREAD,
    SELECT_FOLD,
    SELECTOR_COUNT,
};

#define SELECTOR(name) (1U << SELECT_##name)
#define ALL_SELECTORS ((1U << SELECTOR_COUNT) - 1)
/* These selectors change names and ownership, and leave no event out. */
#define NAMING_SELECTORS (SELECTOR(TAG) | SELECTOR(SAME_THREAD) | SELECTOR(FOLD))
/* These selectors test properties that only GPU work has. */
#define GPU_SELECTORS \
    (SELECTOR(DEVICE) | SELECTOR(STREAM) | SELECTOR(CATEGORY) | SELECTOR(EXCLUDE_CATEGORY))

extern const gtl_option selector_options[SELECTOR_COUNT];

/* The selector that leaves out the names that this one selects; any other is its own. */
static inline enum selector excluding_selector(enum selector selector)
{
    return selector == SELECT_MATCH      ? SELECT_EXCLUDE
           : selector == SELECT_CATEGORY ? SELECT_EXCLUDE_CATEGORY
                                         : selector;
}

/* One value given for a selector. */
struct criterion {
    const char *text;
    int64_t first; /* numbers and times: the bounds, both included */
    int64_t last;
    unsigned layer;
};

struct selection {
    unsigned given; /* a bit for each selector */
    unsigned layer; /* that new values go to */
    VEC(struct criterion) criteria[SELECTOR_COUNT];
    struct arena arena;
};

gtl_error *selection_set(struct selection *selection, enum selector selector, const char *value);
gtl_error *selection_check(const struct selection *selection);
void selection_free(struct selection *selection);

/* The value in force of a selector that takes one; NULL if it was not given. */
const struct criterion *selection_value(const struct selection *selection, enum selector selector);

/* The selection_allows functions return true if the selector was not given. */
bool selection_allows_number(const struct selection *selection, enum selector selector,
                             int64_t number);
/* Also applies its excluding selector. `other_name` may be NULL. */
bool selection_allows_name(const struct selection *selection, enum selector selector,
                           const char *name, const char *other_name);

/* Whether a value of --occurrence picks number `index` of `count`. */
bool picks_occurrence(const struct criterion *criterion, int64_t index, int64_t count);
/* Whether a value of --occurrence counts the ranges of the value of --range with that index. */
bool counts_ranges_of(const struct selection *selection, const struct criterion *occurrence,
                      size_t pattern);
/* Whether number `index` of `count` is picked among the ranges of that value of --range. */
bool selection_allows_occurrence(const struct selection *selection, size_t pattern, int64_t index,
                                 int64_t count);
