#include <unistd.h>

#include "base/pattern.h"
#include "cli/cli.h"

enum { OPTION_FORMAT, OPTION_OUTPUT };

const gtl_option output_options[] = {
    [OPTION_FORMAT] = {"format", "NAME", "text (for people), csv, json or md"},
    [OPTION_OUTPUT] = {"output", "FILE", "write to FILE, whose extension picks the format (or -o)"},
    {0},
};

const gtl_option document_options[] = {
    [OPTION_FORMAT] = {"format", "NAME", "as the extension would give it, for standard output"},
    [OPTION_OUTPUT] = {"output", "FILE", "the file to write (or -o)"},
    {0},
};

static gtl_error *set_output_option(struct invocation *invocation, const gtl_option *option,
                                    const char *value)
{
    if (!value || !*value)
        return error_usage("--%s needs a value: --%s %s", option->name, option->name,
                           option->value);
    if (option == &output_options[OPTION_OUTPUT]) {
        invocation->output = same_string(value, "-") ? NULL : value;
        return NULL;
    }
    invocation->has_format = true;
    return gtl_format_named(invocation->analysis, value, &invocation->format);
}

struct arguments {
    char **next;
    char **end;
};

/* `--name=value`, or `--name value` if the option takes one. */
static const char *value_of(const gtl_option *option, const char *attached, struct arguments *rest)
{
    return attached || !option->value || rest->next == rest->end ? attached : *rest->next++;
}

static gtl_error *take_option(struct invocation *invocation, const char *word,
                              struct arguments *rest)
{
    char name[64];
    const char *equals = strchr(word, '=');
    const char *attached = equals ? equals + 1 : NULL;
    const gtl_option *option;
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    for (option = output_options; option->name; option++)
        if (same_string(name, option->name))
            return set_output_option(invocation, option, value_of(option, attached, rest));
    for (enum gtl_option_group group = 0; group <= GTL_OPTIONS_RUN; group++) {
        for (size_t i = 0; (option = gtl_analysis_option(invocation->analysis, group, i)); i++) {
            if (!same_string(name, option->name))
                continue;
            const char *value = value_of(option, attached, rest);
            invocation->has_operand |= option == gtl_analysis_operand(invocation->analysis);
            return group == GTL_OPTIONS_QUERY ? gtl_query_set(invocation->query, name, value)
                                              : gtl_run_set(invocation->run, name, value);
        }
    }
    /* The library's refusal names the nearest option. */
    return gtl_query_set(invocation->query, name, attached);
}

/* The first word is the analysis's operand, unless an option gave that. */
static gtl_error *take_inputs(struct invocation *invocation, char **words, size_t count)
{
    const gtl_option *operand = gtl_analysis_operand(invocation->analysis);
    if (operand && !invocation->has_operand) {
        bool is_pair = same_string(operand->name, "base");
        if (count < 2 || (is_pair && count > 2))
            return error_usage("%s takes %s%s", invocation->analysis->name,
                               operand_words(invocation->analysis),
                               is_pair ? ", each a file or folder; for more, repeat --base" : "");
        TRY(gtl_query_set(invocation->query, operand->name, *words++));
        count--;
    }
    for (size_t i = 0; i < count; i++)
        TRY(gtl_run_add_input(invocation->run, words[i]));
    return NULL;
}

const char *operand_words(const gtl_analysis *analysis)
{
    const gtl_option *operand = gtl_analysis_operand(analysis);
    return !operand                             ? "INPUT..."
           : same_string(operand->name, "base") ? "BASE NEW"
                                                : "QUERY INPUT...";
}

static gtl_error *take_arguments(struct invocation *invocation, struct arguments rest)
{
    const gtl_option *output = &output_options[OPTION_OUTPUT];
    char **inputs = rest.next; /* gathered over the words that have been taken */
    size_t input_count = 0;
    bool only_inputs = false;
    while (rest.next < rest.end && !invocation->wants_help && !invocation->wants_version) {
        char *word = *rest.next++;
        /* SQL may start with a comment. */
        if (only_inputs || word[0] != '-' || !word[1] || starts_with(word, "-- "))
            inputs[input_count++] = word;
        else if (same_string(word, "--"))
            only_inputs = true;
        else if (same_string(word, "--help") || same_string(word, "-h"))
            invocation->wants_help = true;
        else if (same_string(word, "--version"))
            invocation->wants_version = true;
        else if (word[1] == 'o')
            TRY(set_output_option(invocation, output,
                                  value_of(output, word[2] ? word + 2 : NULL, &rest)));
        else if (word[1] == '-')
            TRY(take_option(invocation, word + 2, &rest));
        else
            return error_usage("there is no option %s; long options start with two dashes", word);
    }
    if (invocation->wants_help || invocation->wants_version)
        return NULL;
    TRY(take_inputs(invocation, inputs, input_count));
    if (invocation->has_format)
        return NULL;
    return gtl_format_of_path(invocation->analysis, invocation->output ? invocation->output : "",
                              &invocation->format);
}

/* A first word that is neither a command nor anything like a path is a mistyped command. */
static gtl_error *check_first_word(const char *word)
{
    if (word[0] == '-' || strpbrk(word, "./") || access(word, F_OK) == 0)
        return NULL;
    struct near_names near = {.wanted = word};
    struct command command;
    for (size_t i = 0; command_at(i, &command); i++)
        near_names_offer(&near, command.about->name);
    return error_usage("'%s' is neither a command nor a file; the nearest command is %s", word,
                       near.best[0].name);
}

gtl_error *parse_arguments(struct invocation *invocation, int count, char **arguments)
{
    struct arguments rest = {arguments, arguments + count};
    if (same_string(*rest.next, "help")) {
        invocation->wants_help = true;
        rest.next++;
    }
    invocation->analysis = rest.next < rest.end ? gtl_analysis_named(*rest.next) : NULL;
    invocation->has_command = invocation->analysis;
    if (invocation->has_command)
        rest.next++;
    else if (rest.next < rest.end)
        TRY(check_first_word(*rest.next));
    if (!invocation->analysis)
        invocation->analysis = gtl_analysis_named("summary");
    TRY(gtl_run_create(&invocation->run));
    TRY(gtl_run_ask(invocation->run, invocation->analysis->name, &invocation->query));
    return take_arguments(invocation, rest);
}
