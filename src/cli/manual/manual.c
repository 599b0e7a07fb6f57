#include "cli/manual/manual.h"

#include "cli/cli.h"

static const struct {
    const char *name;
    void (*add)(struct text *out);
} kinds[] = {{"man", add_man_page},
             {"bash", add_bash_completion},
             {"zsh", add_zsh_completion},
             {"fish", add_fish_completion}};

static int print_text(void (*add)(struct text *out))
{
    struct text text = {0};
    add(&text);
    bool is_written = !text.failed && fputs(text_string(&text), stdout) >= 0 && fflush(stdout) == 0;
    if (!is_written)
        perror("gputally: cannot write the output");
    text_free(&text);
    return is_written ? EXIT_DONE : EXIT_FAILED;
}

static int manual_command(char **arguments)
{
    const char *word = arguments[0] && !arguments[1] ? arguments[0] : "";
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (same_string(word, kinds[i].name))
            return print_text(kinds[i].add);
    if (same_string(word, "--help") || same_string(word, "-h")) {
        print_action_help(&manual_action);
        return EXIT_DONE;
    }
    return report_error(error_usage("manual takes one of %s", manual_action.operands), "manual");
}

const struct action manual_action = {
    .about =
        {"manual", "the man page, or completions for bash, zsh or fish",
         "Prints the man page, or a script that completes commands and options in a shell. "
         "Installing gputally puts all four in place; this is for where a shell does not look.",
         "gputally manual man | man -l -\n"
         "source <(gputally manual bash)\n"
         "gputally manual fish | source\n"},
    .operands = "{man,bash,zsh,fish}",
    .operand_choices = "man, bash, zsh, fish",
    .options = (const gtl_option[]){{0}},
    .carry_out = manual_command,
};
