/* This file writes the completion script for bash. */
#include "cli/manual/manual.h"

/* When the function offers nothing, bash offers files, unless `compopt +o default` was run. */
static const char script[] =
    "_gputally() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} last=${COMP_WORDS[COMP_CWORD - 1]}\n"
    "    local command=${COMP_WORDS[1]} offered i\n"
    "    local -A takes\n"
    "    _gputally_describe \"$command\"\n"
    "    # Bash splits --name=value into three words.\n"
    "    [[ $word == = ]] && word=\n"
    "    [[ $last == = ]] && last=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    if [[ $command == record ]]; then\n"
    "        for ((i = 2; i < COMP_CWORD; i++)); do\n"
    "            [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
    "            ((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
    "            compopt -o filenames\n"
    "            return\n"
    "        done\n"
    "    fi\n"
    "    if [[ $last == -* && ${takes[$last]} ]]; then\n"
    "        offered=${takes[$last]}\n"
    "        [[ $offered == / ]] && return\n"
    "        compopt +o default\n"
    "    elif [[ $word == -* ]]; then\n"
    "        offered=\"--help ${!takes[*]}\"\n"
    "        ((COMP_CWORD == 1)) && offered+=' --version'\n"
    "    elif ((COMP_CWORD == 1)) || [[ $command == help ]]; then\n"
    "        offered=${takes[commands]}\n"
    "    else\n"
    "        offered=${takes[operands]}\n"
    "    fi\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"$offered\" -- \"$word\")\n"
    "}\n"
    "complete -o default -F _gputally gputally\n";

static void add_options(struct text *out, const struct command *command)
{
    const gtl_option *option;
    text_printf(out, "takes=([operands]='%s'", offer_for_operands(command).words);
    for (size_t i = 0; (option = command_option(command, i)); i++) {
        struct offer offer = offer_for(command, option);
        const char *takes = offer.is_path                    ? "/"
                            : *offer.words || !option->value ? offer.words
                                                             : " ";
        text_printf(out, " [--%s]='%s'%s", option->name, takes, is_output(option) ? " [-o]=/" : "");
    }
    text_add(out, ") ;;\n");
}

void add_bash_completion(struct text *out)
{
    struct command command;
    text_add(
        out,
        "# What each option takes: a path (/), one of some words, any word (a space), or none.\n"
        "_gputally_describe() {\n    case $1 in\n");
    for (size_t i = 0; command_at(i, &command); i++) {
        text_printf(out, "    %s) ", command.about->name);
        add_options(out, &command);
    }
    text_add(out, "    *) ");
    add_options(out, &(struct command){.about = gtl_analysis_named("summary")});
    text_add(out, "    esac\n    takes[commands]='help");
    for (size_t i = 0; command_at(i, &command); i++)
        text_printf(out, " %s", command.about->name);
    text_printf(out, "'\n}\n\n%s", script);
}
