/* This file turns a command line into a run with one query. */
#include <unistd.h>

#include "base/pattern.h"
#include "cli/cli.h"

static gtl_error *set_option(struct invocation *invocation, const char *name, const char *value)
{
    enum gtl_option_group group;
    if (same_string(name, "output")) {
        if (invocation->output && !same_string(invocation->output, value))
            return error_usage("-o takes one file, not both '%s' and '%s'", invocation->output,
                               value);
        invocation->output = same_string(value, "-") ? NULL : value;
        return NULL;
    }
    if (same_string(name, "format")) {
        invocation->has_format = true;
        return gtl_format_named(invocation->analysis, value, &invocation->format);
    }
    const gtl_option *option = gtl_analysis_option_named(invocation->analysis, name, &group);
    invocation->has_operand |= option == gtl_analysis_operand(invocation->analysis);
    return group == GTL_OPTIONS_QUERY ? gtl_query_set(invocation->query, name, value)
                                      : gtl_run_set(invocation->run, name, value);
}

/* The first word is the analysis's operand, unless an option gave that. */
static gtl_error *take_inputs(struct invocation *invocation, char **words, size_t count)
{
    const gtl_option *operand = gtl_analysis_operand(invocation->analysis);
    const char *usage = gtl_analysis_usage(invocation->analysis);
    if (operand && !invocation->has_operand) {
        /* Where the operand is a path too, a third word could belong to either side. */
        if (operand->kind == GTL_OPTION_PATH && count != 2)
            return error_usage("%s takes %s, each a file or folder; for more, repeat --%s",
                               invocation->analysis->name, usage, operand->name);
        if (count < 2)
            return error_usage("%s takes %s", invocation->analysis->name, usage);
        TRY(gtl_query_set(invocation->query, operand->name, *words++));
        count--;
    }
    for (size_t i = 0; i < count; i++)
        TRY(gtl_run_add_input(invocation->run, words[i]));
    return NULL;
}

static gtl_error *take_arguments(struct invocation *invocation, char **words)
{
    struct parser parser = {&(struct command){.about = invocation->analysis}, .words = words};
    struct argument argument;
    size_t input_count = 0; /* inputs are moved to the front of `words`, over parsed ones */
    while (!invocation->wants_help && !invocation->wants_version) {
        TRY(next_argument(&parser, &argument));
        if (argument.kind == ARGUMENT_END) {
            TRY(take_inputs(invocation, words, input_count));
            return invocation->has_format
                       ? NULL
                       : gtl_format_of_path(invocation->analysis,
                                            invocation->output ? invocation->output : "",
                                            &invocation->format);
        }
        if (argument.kind == ARGUMENT_OPERAND)
            words[input_count++] = argument.word;
        else if (argument.kind == ARGUMENT_OPTION)
            TRY(set_option(invocation, argument.option->name, argument.value));
        else if (argument.kind == ARGUMENT_HELP)
            invocation->wants_help = true;
        else if (same_string(argument.word, "--version"))
            invocation->wants_version = true;
        else /* This fails, and the library's message suggests the nearest option. */
            return gtl_query_set(invocation->query, strsep(&argument.word, "=") + 2, NULL);
    }
    return NULL;
}

/* A first word that is neither a command nor anything like a path is a mistyped command. */
static gtl_error *check_first_word(const char *word)
{
    if (word[0] == '-' || strpbrk(word, "./*?[") || access(word, F_OK) == 0)
        return NULL;
    struct near_names near = {.wanted = word};
    struct command command;
    for (size_t i = 0; command_at(i, &command); i++)
        near_names_offer(&near, command.about->name);
    return error_usage("'%s' is neither a command nor a file; the nearest command is %s", word,
                       near.best[0].name);
}

gtl_error *parse_arguments(struct invocation *invocation, char **words)
{
    if (same_string(*words, "help")) {
        invocation->wants_help = true;
        words++;
    }
    invocation->analysis = *words ? gtl_analysis_named(*words) : NULL;
    invocation->has_command = invocation->analysis;
    if (invocation->has_command)
        words++;
    else if (*words)
        TRY(check_first_word(*words));
    if (!invocation->analysis)
        invocation->analysis = gtl_analysis_named("summary");
    TRY(gtl_run_create(&invocation->run));
    TRY(gtl_run_narrow(invocation->run)); /* so that options without an effect are errors */
    TRY(gtl_run_ask(invocation->run, invocation->analysis->name, &invocation->query));
    return take_arguments(invocation, words);
}
