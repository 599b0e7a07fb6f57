/* This folder writes the man page and shell completions, from the same tables as the help. */
#pragma once

#include "base/text.h"
#include "cli/commands.h"

void add_man_page(struct text *out);
void add_bash_completion(struct text *out);
void add_zsh_completion(struct text *out);
void add_fish_completion(struct text *out);

/* What a shell can offer for an option's value. */
struct offer {
    bool is_path;
    char words[256]; /* with spaces between them; or empty */
};

struct offer offer_for(const struct command *command, const gtl_option *option);
/* The same for the words that are not options. */
struct offer offer_for_operands(const struct command *command);

/* The one option with a short form, -o. */
static inline bool is_output(const gtl_option *option)
{
    return same_string(option->name, "output");
}
