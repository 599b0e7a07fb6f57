/* This file lets users find the analyses by name or position. */
#include "commands/commands.h"

#define ADDRESS(name) &name##_analysis,
static const struct analysis *const analyses[] = {COMMANDS(ADDRESS)};

const char *gtl_version(void)
{
    return GPUTALLY_VERSION;
}

const gtl_analysis *gtl_analysis_at(size_t index)
{
    return index < COUNT_OF(analyses) ? &analyses[index]->about : NULL;
}

const gtl_analysis *gtl_analysis_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        if (same_string(analyses[i]->about.name, name))
            return &analyses[i]->about;
    return NULL;
}
