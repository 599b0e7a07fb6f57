#include "base/pattern.h"
#include "cli/manual/manual.h"

static void add_word(struct offer *offer, struct slice word)
{
    size_t used = strlen(offer->words);
    snprintf(offer->words + used, sizeof offer->words - used, "%s%.*s", used ? " " : "",
             SLICE_ARGS(word));
}

/* From what help calls a value: a kind of path, or choices as in {a,b}. */
static struct offer offer_for_value(const char *value)
{
    struct offer offer = {.is_path = any_pattern_matches("FILE|DIR|BENCH|INPUT", slice_of(value))};
    struct slice word;
    if (value[0] == '{')
        for (struct slice rest = {value + 1, strlen(value) - 2}; slice_split(&rest, ',', &word);)
            add_word(&offer, word);
    return offer;
}

struct offer offer_for(const struct command *command, const gtl_option *option)
{
    static const char *const formats[] = {"text", "csv", "json", "md", "html", "json.gz", "sqlite"};
    struct offer offer = offer_for_value(option->value ? option->value : "");
    if (!same_string(option->name, "format"))
        return offer;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        enum gtl_format format;
        gtl_error *refusal = gtl_format_named(command->about, formats[i], &format);
        if (!refusal)
            add_word(&offer, slice_of(formats[i]));
        gtl_error_destroy(refusal);
    }
    return offer;
}

struct offer offer_for_operands(const struct command *command)
{
    struct offer offer = offer_for_value(command_operands(command));
    offer.is_path = !*offer.words;
    return offer;
}
