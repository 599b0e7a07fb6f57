/* This file says what a shell can offer for the value of an option, or for an operand. */
#include "cli/manual/manual.h"

static struct offer offer_of(bool is_path, const char *choices)
{
    struct offer offer = {.is_path = is_path};
    for (size_t length = 0; choices && *choices && length + 1 < sizeof offer.words; choices++)
        if (*choices != ',')
            offer.words[length++] = *choices;
    return offer;
}

struct offer offer_for(const struct command *command, const gtl_option *option)
{
    return offer_of(option->kind == GTL_OPTION_PATH, same_string(option->name, "format")
                                                         ? gtl_analysis_formats(command->about)
                                                         : option->choices);
}

struct offer offer_for_operands(const struct command *command)
{
    const char *choices = command->action ? command->action->operand_choices : NULL;
    return offer_of(!choices, choices);
}
