/* Analyses and actions alike, as help, the man page and completions describe them. */
#pragma once

#include "cli/actions.h"

struct command {
    const gtl_analysis *about;
    const struct action *action; /* NULL for an analysis */
};

/* The analyses, then the actions. False past the last. */
bool command_at(size_t index, struct command *command);
const struct action *action_named(const char *name);

/* What follows the options in its usage. */
const char *command_operands(const struct command *command);
/* Every option that it takes, the selection last. NULL past those. */
const gtl_option *command_option(const struct command *command, size_t index);
bool option_starts_selection(const struct command *command, const gtl_option *option);
