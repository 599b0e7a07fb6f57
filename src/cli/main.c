/* This file is the program's entry point: it runs the command and sets the exit status. */
#include <unistd.h>

#include "cli/cli.h"

static gtl_error *write_result(const struct invocation *invocation, FILE *file)
{
    gtl_output output = {
        .size = sizeof output, .file = file, .notes = stderr, .format = invocation->format};
    describe_terminal(file, &output);
    /* Rows that stream to a terminal would run into the bar. */
    if (output.format == GTL_FORMAT_TEXT || !isatty(fileno(file)))
        progress_bar_attach(invocation->run);
    gtl_error *error = gtl_run_write(invocation->run, invocation->query, &output);
    progress_bar_clear();
    return error;
}

static gtl_error *analyse(const struct invocation *invocation)
{
    if (!invocation->output && gtl_analysis_makes_document(invocation->analysis) &&
        isatty(STDOUT_FILENO))
        return error_usage("%s writes a file; name it with -o", invocation->analysis->name);
    TRY(gtl_run_prepare(invocation->run));
    if (!invocation->output)
        return write_result(invocation, stdout);
    if (gtl_run_reads(invocation->run, invocation->output))
        return error_usage("%s is an input, and is never overwritten", invocation->output);
    struct whole_file output;
    TRY(output_file_open(&output, invocation->output));
    return output_file_close(&output, write_result(invocation, output.file));
}

static gtl_error *carry_out(const struct invocation *invocation)
{
    if (invocation->wants_version)
        print_version();
    else if (invocation->wants_help && invocation->has_command)
        print_command_help(&(struct command){.about = invocation->analysis});
    else if (invocation->wants_help)
        print_overview(stdout);
    else
        return analyse(invocation);
    return fflush(stdout) == 0 ? NULL : error_errno("cannot write the output");
}

int main(int count, char **arguments)
{
    if (count < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (action_named(arguments[1]))
        return action_named(arguments[1])->carry_out(arguments + 2);
    if (count > 2 && same_string(arguments[1], "help") && action_named(arguments[2]))
        return action_named(arguments[2])->carry_out((char *[]){"--help", NULL});
    struct invocation invocation = {0};
    gtl_error *error = parse_arguments(&invocation, arguments + 1);
    if (!error)
        error = carry_out(&invocation);
    bool has_passed = error || gtl_query_passed(invocation.query);
    gtl_run_destroy(invocation.run);
    if (!error)
        return has_passed ? EXIT_DONE : EXIT_CHECK_FAILED;

    return report_error(error, invocation.has_command ? invocation.analysis->name : NULL);
}
