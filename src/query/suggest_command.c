#include "query/suggest_command.h"

#include <stdlib.h>
#include <unistd.h>

#define MOST_INPUTS_NAMED 4

/* Results never hold an absolute path. It is made relative, or cut to its last component. */
static void add_path(struct text *line, const char *path)
{
    struct slice shown = slice_of(path);
    if (path[0] == '/') {
        char *here = getcwd(NULL, 0);
        size_t length = here ? strlen(here) : 0;
        while (shown.length > 1 && slice_ends_with(shown, "/"))
            shown.length--;
        bool is_below =
            length > 1 && length < shown.length && starts_with(path, here) && path[length] == '/';
        const char *slash = is_below ? path + length : memrchr(path, '/', shown.length);
        shown = slice_between(slash + 1, slice_end(shown));
        free(here);
    }
    struct text word = {0};
    text_add(&word, shown.length > 1 && shown.start[0] == '-' ? "./" : "");
    text_add_slice(&word, shown);
    add_shell_word(line, text_slice(&word));
    text_free(&word);
}

void add_command_line(struct text *line, const struct invocation_words *words,
                      struct suggestion suggestion)
{
    text_printf(line, "gputally %s", suggestion.analysis->about.name);
    if (words->input_count > MOST_INPUTS_NAMED)
        text_add(line, " INPUT...");
    for (size_t i = 0; words->input_count <= MOST_INPUTS_NAMED && i < words->input_count; i++)
        add_path(line, words->inputs[i]);
    text_printf(line, "%s%s", *suggestion.options ? " " : "", suggestion.options);

    unsigned repeated =
        words->selection->given & suggestion.analysis->selectors & ~suggestion.dropped;
    if (suggestion.rank != UNKNOWN) {
        text_printf(line, " --rank %lld", (long long)suggestion.rank);
        repeated &= ~SELECTOR(RANK);
    }
    if (suggestion.device != UNKNOWN) {
        text_printf(line, " --device %lld", (long long)suggestion.device);
        repeated &= ~SELECTOR(DEVICE);
    }
    for (enum selector selector = 0; selector < SELECTOR_COUNT; selector++) {
        if (!(repeated >> selector & 1))
            continue;
        if (selector_options[selector].kind == GTL_OPTION_FLAG)
            text_printf(line, " --%s", selector_options[selector].name);
        for (size_t i = 0; i < words->selection->criteria[selector].count; i++) {
            text_printf(line, " --%s", selector_options[selector].name);
            add_shell_word(line, slice_of(words->selection->criteria[selector].items[i].text));
        }
    }
    for (size_t i = 0; i < words->rule_file_count; i++) {
        text_add(line, " --rules");
        add_path(line, words->rule_files[i]);
    }
}
