/* This file prints the overview, the version, each command's help, and errors. */
#include "base/terminal.h"
#include "cli/cli.h"

#define HELP_WIDTH 80
#define HELP_COLUMN 27

static void print_page(FILE *file, struct text *text)
{
    fputs(text_string(text), file);
    text_free(text);
}

const char tool_brief[] = "where a GPU program's time, memory and energy went";
const char exit_status_help[] = "0 done, 1 failed, 2 wrong usage, 3 a check or gate did not pass.";

void add_input_help(struct text *out)
{
    text_add(out, "An input is a trace, report, database or log from ");
    for (size_t i = 0; gtl_input_title(i); i++)
        text_printf(out, "%s%s", i ? ", " : "", gtl_input_title(i));
    text_add(out, "; a folder of them; or - for standard input.");
}

void print_overview(FILE *file)
{
    struct text text = {0};
    text_printf(&text,
                "gputally tells you %s.\n\n"
                "Usage: gputally INPUT...                    the summary\n"
                "       gputally COMMAND [OPTIONS] INPUT...\n\n",
                tool_brief);
    struct text inputs = {0};
    add_input_help(&inputs);
    page_add_wrapped(&(struct page){.out = &text, .width = HELP_WIDTH}, text_string(&inputs), 0, 0);
    text_free(&inputs);
    text_add(&text, "\nCommands:\n");
    struct command command;
    for (size_t i = 0; command_at(i, &command); i++) {
        if (command.action && gtl_analysis_at(i - 1))
            text_add(&text, "\n");
        text_printf(&text, "  %-11s %s\n", command.about->name, command.about->brief);
    }
    text_printf(&text,
                "\n`gputally COMMAND --help` gives a command's options and examples.\n"
                "Exit status: %s\n",
                exit_status_help);
    print_page(file, &text);
}

void print_version(void)
{
    printf("gputally %s\n", gtl_version());
    /* The build warns of this too, but users of pip or a package never see that warning. */
    if (*RECORDINGS_LACK)
        printf("Built without NVIDIA's headers for %s: recordings leave those out.\n",
               RECORDINGS_LACK);
}

static void add_option(const struct page *page, const gtl_option *option)
{
    char usage[64];
    snprintf(usage, sizeof usage, "--%s %s", option->name, option->value ? option->value : "");
    text_printf(page->out, "  %-*s", HELP_COLUMN - 2, usage);
    page_add_wrapped(page, option->help, HELP_COLUMN, HELP_COLUMN);
}

void print_command_help(const struct command *command)
{
    struct text text = {0};
    struct page page = {.out = &text, .width = HELP_WIDTH};
    text_printf(&text, "Usage: gputally %s%s %s\n\n", command->about->name,
                command_option(command, 0) ? " [OPTIONS]" : "", command_operands(command));
    page_add_wrapped(&page, command->about->description, 0, 0);
    text_add(&text, "\nExamples:\n");
    struct slice example;
    for (struct slice rest = slice_trim(slice_of(command->about->examples));
         slice_split(&rest, '\n', &example);)
        text_printf(&text, "  %.*s\n", SLICE_ARGS(example));
    const gtl_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++) {
        if (i == 0)
            text_add(&text, "\nOptions:\n");
        if (option_starts_selection(command, option))
            text_add(&text, "\nSelection:\n");
        add_option(&page, option);
    }
    print_page(stdout, &text);
}

void print_action_help(const struct action *action)
{
    print_command_help(&(struct command){&action->about, action});
}

int report_error(gtl_error *error, const char *command)
{
    bool is_usage = gtl_error_get_kind(error) == GTL_ERROR_USAGE;
    fprintf(stderr, "gputally: %s\n", gtl_error_message(error));
    if (is_usage)
        fprintf(stderr, "See `gputally %s%s--help`.\n", command ? command : "", command ? " " : "");
    gtl_error_destroy(error);
    return is_usage ? EXIT_USAGE : EXIT_FAILED;
}
