/*
 * Masking what looks like a token, a key or a password. An argument may be a whole shell script.
 * Where in doubt it masks too much.
 */
#include "base/pattern.h"
#include "cli/record/launcher.h"

#define MASK "***"
#define SPACES " \t\r\n"
#define QUOTES "'\""
#define DELIMITERS SPACES QUOTES "\\=:&?,;{}()[]/@"

static bool names_secret(struct slice name)
{
    char letters[64];
    struct slice lower = {letters, min_size(name.length, sizeof letters)};
    for (size_t i = 0; i < lower.length; i++)
        letters[i] = to_lower(name.start[name.length - lower.length + i]);
    return any_pattern_matches(
               "*token*|*key*|*secret*|*passw*|*passphrase*|*pass|*pwd|*_pw|*-pw|*cred*|*auth*|"
               "*jwt*|bearer|*signature|sig|*_pat|*-pat|*cookie*|*dsn",
               lower) &&
           !any_pattern_matches(
               "*max*tokens|*num*tokens|*tokeniz*|*file|*path|*dir|*.py|*.sh|*.json|*.yaml", lower);
}

static bool looks_like_secret(struct slice word)
{
    enum { SHORTEST_PREFIXED = 16, SHORTEST_RANDOM = 32 };
    if (word.length >= SHORTEST_PREFIXED &&
        any_pattern_matches("sk-*|ghp_*|gho_*|ghs_*|ghu_*|github_pat_*|glpat-*|xox*-*|AKIA*|ASIA*|"
                            "AIza*|eyJ*|nvapi-*|wandb_v1_*|pypi-*",
                            word))
        return true;
    size_t run = 0;
    size_t digits = 0;
    for (size_t i = 0; i < word.length; i++) {
        bool goes_on = is_word_char(word.start[i]) && word.start[i] != '_';
        run = goes_on ? run + 1 : 0;
        digits = goes_on ? digits + is_digit(word.start[i]) : 0;
        if ((run >= SHORTEST_RANDOM && digits < run) ||
            (run >= SHORTEST_PREFIXED && slice_starts_with(word, "hf_")))
            return true;
    }
    return false;
}

/* Steps over a value, which is quoted or else runs to one of `ends`, and masks it. */
static const char *mask_value(struct text *out, const char *at, const char *ends)
{
    const char *end = at + 1;
    if (!strchr(QUOTES, *at)) {
        text_add(out, MASK);
        return at + strcspn(at, ends);
    }
    text_printf(out, "%c" MASK, *at);
    while (*end && *end != *at)
        end += *end == '\\' && end[1] ? 2 : 1;
    return end;
}

/* Masks what stands before the last @ of a URL or of user:password@host. Returns where to go on. */
static const char *mask_credentials(struct text *out, const char *at, bool is_url)
{
    const char *sign = memrchr(at, '@', strcspn(at, SPACES QUOTES));
    const char *mark = at + strcspn(at, ":/@=");
    /* A password may hold a slash, but a path with an @ in it has no colon before its first. */
    if (!sign ||
        !((*mark == ':' && mark < sign && !starts_with(mark, "://")) || (is_url && *mark == '@')))
        return at;
    text_add(out, MASK);
    return sign;
}

static bool names_user(struct slice word)
{
    return slice_is(word, "-u") || slice_is(word, "--user");
}

/* Masks the value that follows a name, if any does. Returns where to go on. */
static const char *mask_after_name(struct text *out, struct slice name, bool is_first)
{
    const char *at = slice_end(name);
    const char *sign = at + strspn(at, "\\" QUOTES);
    sign += strspn(sign, SPACES);
    bool is_assigned = *sign == '=' || *sign == ':';
    bool is_listed = is_space(*at) || (*sign == ',' && sign > at);
    const char *value = sign + (is_assigned || *sign == ',');
    value += strspn(value, SPACES "\\");
    if (!*value || (!is_assigned && (!is_listed || starts_with(value, "--"))) ||
        (names_user(name) && !memchr(value, ':', strcspn(value, SPACES))))
        return at;
    text_add_slice(out, slice_between(at, value));
    /* A header's value has spaces, and so may any value in an argument of its own. */
    bool is_header = *sign == ':' && sign == at;
    return mask_value(out, value, is_first && is_assigned ? "" : is_header ? QUOTES "\n" : SPACES);
}

void add_masked(struct text *out, const char *argument, const char *previous)
{
    struct slice option = slice_of(previous);
    bool follows_name = option.length == strcspn(previous, DELIMITERS) &&
                        (names_user(option) ? strchr(argument, ':') != NULL : names_secret(option));
    if (follows_name && !starts_with(argument, "--")) {
        text_add(out, MASK);
        return;
    }
    for (const char *at = argument; *at;) {
        if (at == argument || strchr(SPACES QUOTES "=", at[-1]))
            at = mask_credentials(out, at, false);
        struct slice word = {at, strcspn(at, DELIMITERS)};
        if (starts_with(at, "://")) {
            text_add(out, "://");
            at = mask_credentials(out, at + strlen("://"), true);
        } else if (!word.length) {
            text_add_char(out, *at++);
        } else if (looks_like_secret(word)) {
            text_add(out, MASK);
            at = slice_end(word);
        } else {
            text_add_slice(out, word);
            at = names_secret(word) || names_user(word) ? mask_after_name(out, word, at == argument)
                                                        : slice_end(word);
        }
    }
}
