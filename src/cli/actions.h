/* Commands that do something, rather than answer a question about profiles. */
#pragma once

#include "base/base.h"

struct action {
    gtl_analysis about;
    const char *operands;
    const gtl_option *options; /* ends in one without a name */
    const char *run_options;   /* those of analyses that it takes too, between `|`; or NULL */
    /* Takes the words after the name, and returns the exit status. */
    int (*carry_out)(int count, char **arguments);
};

extern const struct action record_action, publish_action, manual_action;

void print_action_help(const struct action *action);
