/* This file matches name patterns, where only `*` is special, and suggests names for typos. */
#pragma once

#include "base/text.h"

/* Whether `pattern` matches the whole of `name`. */
bool pattern_matches(struct slice pattern, struct slice name);

/* Whether any of the `|`-separated patterns in `list` matches. */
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
/* Adds the names to `list`, as in 'a', 'b', 'c'. */
void near_names_list(const struct near_names *near, struct text *list);
