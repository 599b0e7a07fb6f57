/* This file writes gputally command lines, such as the one that shows a finding's evidence. */
#pragma once

#include "query/analysis.h"

struct suggestion {
    const struct analysis *analysis;
    const char *options;
    unsigned dropped; /* selectors of the run that it does not repeat */
    int64_t rank;     /* to narrow it to, or UNKNOWN */
    int64_t device;
};

/* Adds the command with the run's inputs, rules and selection, quoted for a shell. */
void add_command_line(struct text *line, const struct invocation_words *words,
                      struct suggestion suggestion);
