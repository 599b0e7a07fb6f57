/* This file takes a command line apart, for analyses, `record` and `publish` alike. */
#include "cli/commands.h"

static const gtl_option *option_named(const struct command *command, struct slice name)
{
    const gtl_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        if (slice_is(name, option->name))
            return option;
    return NULL;
}

gtl_error *next_argument(struct parser *parser, struct argument *argument)
{
    if (*parser->words && !parser->only_operands && same_string(*parser->words, "--")) {
        parser->only_operands = true;
        parser->words++;
    }
    char *word = *parser->words;
    *argument = (struct argument){word ? ARGUMENT_OPERAND : ARGUMENT_END, .word = word};
    parser->words += word != NULL;
    /* SQL may start with a comment. */
    if (!word || parser->only_operands || word[0] != '-' || !word[1] || starts_with(word, "-- "))
        return NULL;
    if (same_string(word, "--help") || same_string(word, "-h")) {
        argument->kind = ARGUMENT_HELP;
        return NULL;
    }
    bool is_short = word[1] != '-';
    if (is_short && word[1] != 'o')
        return error_usage("there is no option %s; long options start with two dashes", word);
    const char *name_end = word + (is_short ? 2 : strcspn(word, "="));
    const gtl_option *option = option_named(
        parser->command, is_short ? slice_of("output") : slice_between(word + 2, name_end));
    argument->kind = option ? ARGUMENT_OPTION : ARGUMENT_UNKNOWN_OPTION;
    argument->option = option;
    if (*name_end)
        argument->value = name_end + !is_short;
    else if (option && option->kind != GTL_OPTION_FLAG && *parser->words)
        argument->value = *parser->words++;
    return option ? check_option_value(option, argument->value) : NULL;
}
