/* This file writes the completion script for fish. */
#include "cli/manual/manual.h"

static void add_description(struct text *out, const char *words)
{
    text_add(out, " -d '");
    for (const char *c = words; *c; c++) {
        if (strchr("'\\", *c))
            text_add_char(out, '\\');
        text_add_char(out, *c);
    }
    text_add(out, "'\n");
}

static void add_command(struct text *out, const struct command *command)
{
    const char *name = command->about->name;
    text_printf(out, "complete -c gputally -n '__gputally_is_first; or __gputally_is help' -a %s",
                name);
    add_description(out, command->about->brief);
    struct offer offer = offer_for_operands(command);
    if (*offer.words)
        text_printf(out, "complete -c gputally -n '__gputally_is %s' -f -a '%s'\n", name,
                    offer.words);
    const gtl_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++) {
        offer = offer_for(command, option);
        text_printf(out, "complete -c gputally -n '__gputally_is %s' -l %s%s", name, option->name,
                    is_output(option) ? " -s o" : "");
        if (option->value)
            text_add(out, offer.is_path ? " -r -F" : " -x");
        if (*offer.words)
            text_printf(out, " -a '%s'", offer.words);
        add_description(out, option->help);
    }
}

void add_fish_completion(struct text *out)
{
    struct command command;
    text_add(out, "function __gputally_is_first\n"
                  "    test (count (commandline -opc)) = 1\n"
                  "end\n\n"
                  "function __gputally_is -a wanted\n"
                  "    set -l words (commandline -opc)\n"
                  "    contains -- -- $words; and return 1\n"
                  "    contains -- \"$words[2]\" help");
    for (size_t i = 0; command_at(i, &command); i++)
        text_printf(out, " %s", command.about->name);
    text_add(
        out,
        "\n    or set words[2] summary\n"
        "    test $words[2] = $wanted\n"
        "end\n\n"
        "function __gputally_recorded\n"
        "    set -l words (commandline -opc)\n"
        "    test \"$words[2]\" = record; and set -l dashes (contains -i -- -- $words); or return\n"
        "    set -e words[1..$dashes]\n"
        "    complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))\n"
        "end\n\n"
        "complete -c gputally -a '(__gputally_recorded)'\n"
        "complete -c gputally -l help -d 'options and examples'\n"
        "complete -c gputally -n __gputally_is_first -l version\n"
        "complete -c gputally -n __gputally_is_first -a help -d 'options and examples'\n");
    for (size_t i = 0; command_at(i, &command); i++)
        add_command(out, &command);
}
