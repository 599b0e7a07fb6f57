#include "base/folded_name.h"

#include "base/pattern.h"

static bool is_letter(char c)
{
    return to_lower(c) >= 'a' && to_lower(c) <= 'z';
}

/* People count these things, so the digits of "layer17" are a number although they touch a word. */
static bool is_counted(struct slice word)
{
    static const char *const words[] = {"layer",  "block",     "stage",   "expert", "step",
                                        "iter",   "iteration", "epoch",   "batch",  "microbatch",
                                        "chunk",  "bucket",    "request", "rank",   "worker",
                                        "thread", "stream",    "gpu"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (slice_is_any_case(word, words[i]))
            return true;
    return false;
}

static bool is_address(struct slice word)
{
    bool is_hexadecimal = slice_starts_with(word, "0x") && word.length >= strlen("0x") + 6;
    for (size_t i = strlen("0x"); is_hexadecimal && i < word.length; i++)
        is_hexadecimal = strchr("0123456789abcdef", to_lower(word.start[i]));
    return is_hexadecimal;
}

/* The part of a run of letters and digits that is a number; empty if there is none. */
static struct slice number_in(struct slice word)
{
    const char *end = slice_end(word);
    const char *first = word.start;
    while (first < end && !is_digit(*first))
        first++;
    const char *after = first;
    while (after < end && is_digit(*after))
        after++;
    /* C++ spells the values of template arguments with a suffix, as in 4096u. */
    bool is_number = first == word.start
                         ? any_pattern_matches("|u|l|ul|ll|ull", slice_between(after, end))
                         : after == end && is_counted(slice_between(word.start, first));
    return is_address(word) ? word : slice_between(first, is_number ? after : first);
}

void add_folded_name(struct text *out, struct slice name)
{
    const char *end = slice_end(name);
    const char *added = name.start;
    for (const char *at = name.start; at < end;) {
        const char *start = at;
        while (at < end && (is_letter(*at) || is_digit(*at)))
            at++;
        struct slice number = number_in(slice_between(start, at));
        if (number.length) {
            text_add_slice(out, slice_between(added, number.start));
            text_add_char(out, '*');
            added = slice_end(number);
        }
        while (at < end && !is_letter(*at) && !is_digit(*at))
            at++;
    }
    text_add_slice(out, slice_between(added, end));
}
