#include "base/options.h"

size_t choice_index(const char *choices, struct slice word)
{
    struct slice choice;
    size_t index = 0;
    for (struct slice rest = slice_of(choices); slice_split(&rest, ',', &choice); index++)
        if (slices_equal(slice_trim(choice), word))
            return index;
    return NO_INDEX;
}

struct spelled_choices spell_choices(const char *choices, const char *prefix)
{
    struct spelled_choices out = {""};
    struct slice choice;
    for (struct slice rest = slice_of(choices); slice_split(&rest, ',', &choice);) {
        size_t used = strlen(out.text);
        snprintf(out.text + used, sizeof out.text - used, "%s%s%.*s",
                 !used        ? ""
                 : rest.start ? ", "
                              : " or ",
                 prefix, SLICE_ARGS(slice_trim(choice)));
    }
    return out;
}

gtl_error *check_option_value(const gtl_option *option, const char *value)
{
    if (option->kind == GTL_OPTION_FLAG)
        return value ? error_usage("--%s takes no value", option->name) : NULL;
    if (!value || !*value)
        return error_usage("--%s needs a value: --%s %s", option->name, option->name,
                           option->value);
    bool is_list = option->kind == GTL_OPTION_LIST;
    struct slice item;
    for (struct slice rest = slice_of(value);
         option->choices && slice_split(&rest, is_list ? ',' : '\0', &item);)
        if (choice_index(option->choices, is_list ? slice_trim(item) : item) == NO_INDEX)
            return error_usage("--%s takes %s; not '%.*s'", option->name,
                               spell_choices(option->choices, "").text, SLICE_ARGS(item));
    return NULL;
}
