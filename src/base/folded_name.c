#include "base/folded_name.h"

#include "base/pattern.h"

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

/* The last word counts, in either number, as in DecoderLayer and layers. */
static bool ends_in_counted(struct slice words)
{
    const char *end = slice_end(words) - slice_ends_with(words, "s");
    const char *last = end;
    while (last > words.start && last[-1] >= 'a' && last[-1] <= 'z')
        last--;
    last -= last > words.start && is_letter(last[-1]);
    return is_counted(slice_between(words.start, end)) || is_counted(slice_between(last, end));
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
    const char *after = first;
    if (is_address(word))
        return word;
    while (after < end && is_digit(*after))
        after++;
    /* C++ spells the values of template arguments with a suffix, as in 4096u. */
    if (after > first && any_pattern_matches("|u|l|ul|ll|ull", slice_between(after, end)))
        return slice_between(first, after);
    for (first = end; first > word.start && is_digit(first[-1]);)
        first--;
    bool is_number = first < end && ends_in_counted(slice_between(word.start, first));
    return slice_between(first, is_number ? end : first);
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
