/* This file writes the man page. */
#include "cli/cli.h"
#include "cli/manual/manual.h"

/* Plain dashes and quotes would be typeset, and could then not be searched for or pasted. */
static void add_escaped(struct text *out, const char *words)
{
    for (const char *c = words; *c; c++) {
        if (*c == '.' && (c == words || c[-1] == '\n'))
            text_add(out, "\\&");
        const char *escape = *c == '-'    ? "\\-"
                             : *c == '\\' ? "\\e"
                             : *c == '\'' ? "\\(aq"
                             : *c == '`'  ? "\\(ga"
                                          : NULL;
        if (escape)
            text_add(out, escape);
        else
            text_add_char(out, *c);
    }
}

static void add_between(struct text *out, const char *before, const char *words, const char *after)
{
    text_add(out, before);
    add_escaped(out, words);
    text_add(out, after);
}

static void add_option(struct text *out, const gtl_option *option)
{
    add_between(out, ".TP\n\\fB\\-\\-", option->name, "\\fR");
    if (option->value)
        add_between(out, " \\fI", option->value, "\\fR");
    add_between(out, "\n", option->help, "\n");
}

static bool takes(const struct command *command, const gtl_option *wanted)
{
    const gtl_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        if (option == wanted)
            return true;
    return false;
}

/* The options of `plain` are explained once, and only named under the other commands. */
static void add_command(struct text *out, const struct command *command,
                        const struct command *plain)
{
    add_between(out, ".SS gputally ", command->about->name,
                command_option(command, 0) ? " [OPTIONS] " : " ");
    add_between(out, "", command_operands(command), "\n");
    add_between(out, "", command->about->description, "\n.PP\n.RS 4\n.nf\n");
    add_escaped(out, command->about->examples);
    text_add(out, slice_ends_with(text_slice(out), "\n") ? ".fi\n.RE\n" : "\n.fi\n.RE\n");
    const gtl_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        if (!takes(plain, option))
            add_option(out, option);
    size_t named = 0;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        if (takes(plain, option))
            add_between(out, named++ ? ",\n\\-\\-" : ".PP\nCommon options:\n\\-\\-", option->name,
                        "");
    if (named)
        text_add(out, ".\n");
}

void add_man_page(struct text *out)
{
    const struct command plain = {.about = gtl_analysis_named("summary")};
    text_printf(out, ".TH GPUTALLY 1 \"\" \"gputally %s\" \"User Commands\"\n.nh\n.ad l\n",
                gtl_version());
    add_between(out, ".SH NAME\ngputally \\- ", tool_brief, "\n");
    text_add(out, ".SH SYNOPSIS\n.nf\n"
                  "\\fBgputally\\fR \\fIINPUT\\fR...\n"
                  "\\fBgputally\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR] \\fIINPUT\\fR...\n"
                  "\\fBgputally\\fR [\\fICOMMAND\\fR] \\fB\\-\\-help\\fR\n"
                  "\\fBgputally \\-\\-version\\fR\n.fi\n");
    struct text inputs = {0};
    add_input_help(&inputs);
    add_between(out, ".SH DESCRIPTION\n", text_string(&inputs), "\n");
    text_free(&inputs);
    struct command command;
    for (size_t i = 0; command_at(i, &command); i++) {
        add_between(out, ".TP 11\n.B ", command.about->name, "\n");
        add_between(out, "", command.about->brief, "\n");
    }
    text_add(out, ".SH COMMANDS\n");
    for (size_t i = 0; command_at(i, &command); i++)
        add_command(out, &command, &plain);
    text_add(out, ".SH COMMON OPTIONS\n");
    const gtl_option *option;
    for (size_t i = 0; (option = command_option(&plain, i)); i++) {
        if (option_starts_selection(&plain, option))
            text_add(out, ".SS Selection\n");
        add_option(out, option);
    }
    add_between(out, ".SH EXIT STATUS\n", exit_status_help, "\n");
}
