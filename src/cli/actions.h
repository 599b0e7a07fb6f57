/* Commands that do something, rather than answer a question about profiles. */
#pragma once

#include "base/base.h"

struct action {
    const char *name;
    const char *brief;
    /* Takes the words after the name, and returns the exit status. */
    int (*carry_out)(int count, char **arguments);
};

/* Ends in one without a name. */
extern const struct action actions[];
