#include "cli/commands.h"

#include "base/pattern.h"

static const struct action *const actions[] = {&record_action, &publish_action, &manual_action};

static const gtl_option output_options[] = {
    TEXT_OPTION("format", "NAME", "text (for people), csv, json or md"),
    PATH_OPTION("output", "FILE", "write to FILE, whose extension picks the format (or -o)"),
    {0},
};

static const gtl_option document_options[] = {
    TEXT_OPTION("format", "NAME", "the format, when writing to standard output"),
    PATH_OPTION("output", "FILE", "the file to write (or -o)"),
    {0},
};

bool command_at(size_t index, struct command *command)
{
    size_t analyses = 0;
    while (gtl_analysis_at(analyses))
        analyses++;
    if (index >= analyses + COUNT_OF(actions))
        return false;
    command->action = index < analyses ? NULL : actions[index - analyses];
    command->about = command->action ? &command->action->about : gtl_analysis_at(index);
    return true;
}

const struct action *action_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (same_string(name, actions[i]->about.name))
            return actions[i];
    return NULL;
}

const char *command_operands(const struct command *command)
{
    return command->action ? command->action->operands : gtl_analysis_usage(command->about);
}

/* These two subtract the options that they skip from `*index`, so that calls can be chained. */
static const gtl_option *find_in_list(const gtl_option *options, size_t *index)
{
    for (; options->name; options++)
        if ((*index)-- == 0)
            return options;
    return NULL;
}

static const gtl_option *find_in_group(const gtl_analysis *analysis, enum gtl_option_group group,
                                       const char *names, size_t *index)
{
    const gtl_option *option;
    for (size_t i = 0; (option = gtl_analysis_option(analysis, group, i)); i++)
        if (any_pattern_matches(names, slice_of(option->name)) && (*index)-- == 0)
            return option;
    return NULL;
}

const gtl_option *command_option(const struct command *command, size_t index)
{
    const gtl_option *option;
    if (command->action) {
        option = find_in_list(command->action->options, &index);
        if (option || !command->action->run_options)
            return option;
        return find_in_group(gtl_analysis_named("summary"), GTL_OPTIONS_RUN,
                             command->action->run_options, &index);
    }
    bool is_document = gtl_analysis_makes_document(command->about);
    option = find_in_group(command->about, GTL_OPTIONS_QUERY, "*", &index);
    if (!option)
        option = find_in_list(is_document ? document_options : output_options, &index);
    if (!option)
        option = find_in_group(command->about, GTL_OPTIONS_RUN, "*", &index);
    return option ? option : find_in_group(command->about, GTL_OPTIONS_SELECTION, "*", &index);
}

bool option_starts_selection(const struct command *command, const gtl_option *option)
{
    return !command->action &&
           option == gtl_analysis_option(command->about, GTL_OPTIONS_SELECTION, 0);
}
