/* Name patterns, in which only `*` is special, and suggestions for names that were mistyped. */
#pragma once

#include "base/text.h"

/* Whether `pattern` matches the whole of `name`. */
bool pattern_matches(struct slice pattern, struct slice name);

/* Whether any of the patterns in `list`, which `|` separates, matches. */
bool any_pattern_matches(const char *list, struct slice name);

/* Keeps the few names most like `wanted` among those offered. */
struct near_names {
    const char *wanted;
    size_t count;
    struct {
        const char *name; /* borrowed */
        size_t distance;
    } best[5];
};

void near_names_offer(struct near_names *near, const char *name);
/* Adds them as 'a', 'b', 'c'. */
void near_names_list(const struct near_names *near, struct text *list);
