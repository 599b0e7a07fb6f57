/* This file describes analyses and actions alike, for the parser, help and the manual. */
#pragma once

#include "base/options.h"

/* A command that is not an analysis of profiles, such as `record`. */
struct action {
    gtl_analysis about;
    const char *operands;        /* as its usage shows them */
    const char *operand_choices; /* as in gtl_option; NULL if they are paths or a command */
    const gtl_option *options;   /* ends in one without a name */
    const char *run_options;     /* the run options that it also takes, joined by `|`; or NULL */
    /* Takes the words after the name, up to a NULL, and returns the exit status. */
    int (*carry_out)(char **arguments);
};

extern const struct action record_action, publish_action, manual_action;

struct command {
    const gtl_analysis *about;
    const struct action *action; /* NULL for an analysis */
};

/* Gives the analyses by index, then the actions. Returns false past the last. */
bool command_at(size_t index, struct command *command);
const struct action *action_named(const char *name);
/* What follows the options in its usage. */
const char *command_operands(const struct command *command);
/* Gives the command's options by index, the selectors last. Returns NULL past the last. */
const gtl_option *command_option(const struct command *command, size_t index);
bool option_starts_selection(const struct command *command, const gtl_option *option);
void print_action_help(const struct action *action);

struct parser {
    const struct command *command;
    char **words;       /* those that are left, up to a NULL */
    bool only_operands; /* "--" has been passed */
};

struct argument {
    enum {
        ARGUMENT_END,
        ARGUMENT_OPERAND,
        ARGUMENT_OPTION,
        ARGUMENT_UNKNOWN_OPTION,
        ARGUMENT_HELP
    } kind;
    char *word;
    const gtl_option *option;
    const char *value; /* NULL for a flag */
};

/* Takes `--name value`, `--name=value`, `-o value` or an operand, and checks an option's value. */
gtl_error *next_argument(struct parser *parser, struct argument *argument);
