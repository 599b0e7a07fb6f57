/*
 * This folder is the program `gputally`. It parses the command line, runs one query through the
 * public interface and prints it. Help, the man page and completions (manual/) are written from
 * the library's own descriptions of analyses and options. record/ is the launcher.
 */
#pragma once

#include "base/whole_file.h"
#include "cli/commands.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_CHECK_FAILED };

struct invocation {
    const gtl_analysis *analysis;
    bool has_command; /* it was named, and is not the default */
    bool wants_help;
    bool wants_version;
    bool has_format;
    bool has_operand; /* the operand was given as an option, such as --base */
    enum gtl_format format;
    const char *output; /* NULL for standard output */
    gtl_run *run;
    gtl_query *query;
};

/* Sets up `invocation->run`, which the caller destroys even after a failure. */
gtl_error *parse_arguments(struct invocation *invocation, char **words);

/* Sentences that the overview and the man page share. */
extern const char tool_brief[], exit_status_help[];
void add_input_help(struct text *out);

void print_overview(FILE *file);
void print_command_help(const struct command *command);
void print_version(void);
/* Prints and destroys the error, and returns the exit status. `command` may be NULL. */
int report_error(gtl_error *error, const char *command);

/* Like whole_file_open, but a fatal signal also removes the unfinished file. */
gtl_error *output_file_open(struct whole_file *output, const char *path);
gtl_error *output_file_close(struct whole_file *output, gtl_error *error);

/* Sets the output's width, colour and Unicode support, from `file` and the environment. */
void describe_terminal(FILE *file, gtl_output *output);

/* Shows a bar on standard error once a run has taken a while, if that is a terminal. */
void progress_bar_attach(gtl_run *run);
void progress_bar_clear(void);
