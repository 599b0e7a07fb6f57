#include "cli/actions.h"
#include "cli/cli.h"
#include "write/page.h"

#define HELP_WIDTH 80
#define HELP_COLUMN 27

static void print_page(FILE *file, struct text *text)
{
    fputs(text_string(text), file);
    text_free(text);
}

void print_overview(FILE *file)
{
    struct text text = {0};
    text_add(&text, "gputally tells you where a GPU program's time, memory and energy went.\n\n"
                    "Usage: gputally INPUT...                    the summary\n"
                    "       gputally COMMAND [OPTIONS] INPUT...\n\n"
                    "An input is a PyTorch trace (.json, .json.gz), an Nsight Systems report or\n"
                    "export (.nsys-rep, .qdrep, .sqlite), CSV from nsys stats, nvprof's output or\n"
                    "database, a log of nvidia-smi or dcgmi, a recording, a folder of them, or -\n"
                    "for standard input.\n\nCommands:\n");
    for (size_t i = 0; gtl_analysis_at(i); i++)
        text_printf(&text, "  %-10s %s\n", gtl_analysis_at(i)->name, gtl_analysis_at(i)->brief);
    text_add(&text, "\n");
    for (const struct action *action = actions; action->name; action++)
        text_printf(&text, "  %-10s %s\n", action->name, action->brief);
    text_add(&text,
             "\n`gputally COMMAND --help` gives a command's options and examples.\n"
             "Exit status: 0 done, 1 failed, 2 wrong usage, 3 a check or gate did not pass.\n");
    print_page(file, &text);
}

static void add_option(const struct page *page, const gtl_option *option)
{
    char usage[64];
    snprintf(usage, sizeof usage, "--%s %s", option->name, option->value ? option->value : "");
    text_printf(page->out, "  %-*s", HELP_COLUMN - 2, usage);
    page_add_wrapped(page, option->help, HELP_COLUMN, HELP_COLUMN);
}

static void add_group(const struct page *page, const gtl_analysis *analysis,
                      enum gtl_option_group group)
{
    const gtl_option *option;
    for (size_t i = 0; (option = gtl_analysis_option(analysis, group, i)); i++)
        add_option(page, option);
}

void print_command_help(FILE *file, const gtl_analysis *analysis)
{
    struct text text = {0};
    struct page page = {.out = &text, .width = HELP_WIDTH};
    text_printf(&text, "Usage: gputally %s [OPTIONS] %s\n\n", analysis->name,
                operand_words(analysis));
    page_add_wrapped(&page, analysis->description, 0, 0);
    text_add(&text, "\nExamples:\n");
    struct slice example;
    for (struct slice rest = slice_trim(slice_of(analysis->examples));
         slice_split(&rest, '\n', &example);)
        text_printf(&text, "  %.*s\n", SLICE_ARGS(example));
    text_add(&text, "\nOptions:\n");
    add_group(&page, analysis, GTL_OPTIONS_QUERY);
    for (const gtl_option *option = gtl_analysis_makes_document(analysis) ? document_options
                                                                          : output_options;
         option->name; option++)
        add_option(&page, option);
    add_group(&page, analysis, GTL_OPTIONS_RUN);
    if (gtl_analysis_option(analysis, GTL_OPTIONS_SELECTION, 0))
        text_add(&text, "\nSelection:\n");
    add_group(&page, analysis, GTL_OPTIONS_SELECTION);
    print_page(file, &text);
}
