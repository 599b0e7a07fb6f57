/*
 * PyTorch and nvprof have the C++ runtime's spelling, and Nsight Systems has NVIDIA's:
 *
 *     void (anonymous namespace)::k<4, true, f()::{lambda(int)#1}>(int, float const*)
 *     void <unnamed>::k<(int)4, (bool)1, f()::[lambda(int) (instance 1)]>(int, const T2 *)
 */
#include "view/name_key.h"

#include "base/pattern.h"

/* Just past the parenthesis that closes the one at `open`; NULL if none does. */
static const char *past_group(const char *open, const char *end)
{
    size_t depth = 0;
    for (const char *at = open; at < end; at++) {
        depth += *at == '(';
        if (*at == ')' && !--depth)
            return at + 1;
    }
    return NULL;
}

static struct slice without_parameters(struct slice name)
{
    const char *clone = slice_find(name, " [clone ");
    if (clone)
        name = slice_between(name.start, clone);
    size_t depth = 0;
    for (size_t i = slice_ends_with(name, ")") ? name.length : 0; i-- > 1;) {
        depth += name.start[i] == ')';
        if (name.start[i] == '(' && !--depth)
            return name.start[i - 1] == ' ' ? name : (struct slice){name.start, i};
    }
    return name;
}

static void add_word(struct text *key, struct slice word)
{
    if (any_pattern_matches("void|const|instance|anonymous|namespace|unnamed|_GLOBAL__N_*", word))
        return;
    if (slice_is(word, "true") || slice_is(word, "false"))
        word = slice_of(word.start[0] == 't' ? "1" : "0");
    while (word.length > 1 && is_digit(word.start[0]) &&
           strchr("ul", to_lower(word.start[word.length - 1])))
        word.length--;
    text_add(key, key->length ? " " : "");
    text_add_slice(key, word);
}

static bool is_name_byte(char c)
{
    return is_word_char(c) || c & 0x80;
}

#define LONGEST_CAST 256

void add_kernel_key(struct text *key, struct slice name)
{
    /* Only C++ names vary between profilers. Others are kept whole, as punctuation may matter. */
    if (!memchr(name.start, '(', name.length) && !memchr(name.start, '<', name.length)) {
        text_add_slice(key, name);
        return;
    }
    name = without_parameters(name);
    const char *end = slice_end(name);
    for (const char *at = name.start; at < end;) {
        const char *after =
            *at == '(' ? past_group(at, end - at > LONGEST_CAST ? at + LONGEST_CAST : end) : NULL;
        if (after && after < end && (is_digit(*after) || *after == '-')) {
            at = after;
        } else if (is_name_byte(*at)) {
            const char *start = at;
            while (at < end && is_name_byte(*at))
                at++;
            add_word(key, slice_between(start, at));
        } else {
            text_add(key, *at == '-' ? "-" : *at == '*' ? "*" : "");
            at++;
        }
    }
}

void add_loose_kernel_key(struct text *key, struct slice name)
{
    if (!memchr(name.start, '(', name.length) && !memchr(name.start, '<', name.length) &&
        !slice_find(name, "::")) {
        text_add_slice(key, name);
        return;
    }
    struct text plain = {0};
    size_t depth = 0;
    name = without_parameters(name);
    for (const char *at = name.start, *end = slice_end(name); at < end; at++) {
        struct slice rest = slice_between(at, end);
        /* NVIDIA puts the number of a lambda in parentheses. */
        if (*at == '(' && (depth || !slice_starts_with(rest, "(instance ")))
            depth++;
        else if (depth)
            depth -= *at == ')';
        else if (!slice_starts_with(rest, "::"))
            text_add_char(&plain, *at);
        else
            while (plain.length && is_name_byte(plain.bytes[plain.length - 1]))
                plain.length--;
    }
    text_add(&plain, "<>");
    add_kernel_key(key, text_slice(&plain));
    key->failed |= plain.failed;
    text_free(&plain);
}

struct slice call_key(struct slice name)
{
    static const char *const marks[] = {"_ptsz", "_ptds", "_v2", "_v3"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        name.length -= slice_ends_with(name, marks[i]) ? strlen(marks[i]) : 0;
    return name;
}
