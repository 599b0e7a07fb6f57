/* This file writes the completion script for zsh. */
#include "cli/manual/manual.h"

/* Escapes text for a single-quoted _arguments spec, where brackets and colons are special. */
static void add_escaped(struct text *out, const char *words)
{
    for (const char *c = words; *c; c++) {
        if (*c == '\'')
            text_add(out, "'\\'");
        else if (strchr("[]:\\", *c))
            text_add_char(out, '\\');
        text_add_char(out, *c);
    }
}

static void add_offer(struct text *out, struct offer offer)
{
    if (*offer.words)
        text_printf(out, "(%s)", offer.words);
    else
        text_add(out, offer.is_path ? "_files" : " ");
}

static void add_option(struct text *out, const struct command *command, const gtl_option *option,
                       bool is_short)
{
    if (is_short)
        text_add(out, "        '-o+[");
    else
        text_printf(out, "        '%s--%s%s[", option->is_repeatable ? "*" : "", option->name,
                    option->value ? "=" : "");
    add_escaped(out, option->help);
    text_add(out, "]");
    if (option->value) {
        text_printf(out, ":%s:", option->value);
        add_offer(out, offer_for(command, option));
    }
    text_add(out, "' \\\n");
}

static void add_arguments(struct text *out, const struct command *command)
{
    const gtl_option *option;
    text_add(out, "_arguments -S '--help[options and examples]' \\\n");
    for (size_t i = 0; (option = command_option(command, i)); i++) {
        add_option(out, command, option, false);
        if (is_output(option))
            add_option(out, command, option, true);
    }
    if (command->action == &record_action) {
        text_add(out, "        '(-)1:command:_command_names -e' '*::argument:_normal' ;;\n");
        return;
    }
    text_add(out, "        '*:operand:");
    add_offer(out, offer_for_operands(command));
    text_add(out, "' ;;\n");
}

void add_zsh_completion(struct text *out)
{
    struct command command;
    text_add(out, "#compdef gputally\n\n_gputally() {\n    local -a known=(\n");
    for (size_t i = 0; command_at(i, &command); i++) {
        text_printf(out, "        '%s:", command.about->name);
        add_escaped(out, command.about->brief);
        text_add(out, "'\n");
    }
    text_add(
        out,
        "        'help:options and examples'\n"
        "    )\n"
        "    local name=summary\n"
        "    if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then\n"
        "        _alternative 'commands:command:{_describe command known}' 'files:input:_files'\n"
        "        return\n"
        "    elif ((CURRENT == 2)); then\n"
        "        compadd -- --version\n"
        "    elif ((${known[(I)${(b)words[2]}:*]})); then\n"
        "        name=$words[2]\n"
        "        shift words\n"
        "        ((CURRENT--))\n"
        "    fi\n"
        "    case $name in\n"
        "    help) _describe command known ;;\n");
    for (size_t i = 0; command_at(i, &command); i++) {
        text_printf(out, "    %s) ", command.about->name);
        add_arguments(out, &command);
    }
    text_add(out, "    esac\n}\n\n"
                  "# Loaded from fpath, or sourced.\n"
                  "if [[ $funcstack[1] == _gputally ]]; then\n"
                  "    _gputally \"$@\"\n"
                  "else\n"
                  "    compdef _gputally gputally\n"
                  "fi\n");
}
