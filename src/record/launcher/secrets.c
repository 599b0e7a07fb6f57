/* Masking what looks like a token, a key or a password. An argument may be a whole shell script. */
#include "base/pattern.h"
#include "record/launcher/launcher.h"

#define MASK "***"
#define SPACES " \t\r\n"
#define DELIMITERS SPACES "'\"=:&?,;{}()[]/@"

/* Its last word decides: `max_tokens` and `key_file` are no secrets. */
static bool names_secret(struct slice name)
{
    char lower[64];
    size_t length = min_size(name.length, sizeof lower);
    for (size_t i = 0; i < length; i++)
        lower[i] = to_lower(slice_end(name)[i - length]);
    return any_pattern_matches(
        "*token|*key|*key_id|*key-id|*secret*|*password*|*passwd*|*passphrase|*pwd|*_pass|*-pass|"
        "pass|*_pw|*-pw|*credential*|*auth|*authorization|*signature|sig|*_pat|*-pat|*cookie|*dsn",
        (struct slice){lower, length});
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

/* Steps over a value, which may be quoted, and adds the mask in its place. */
static const char *mask_value(struct text *out, const char *at)
{
    static const char *const schemes[] = {"Bearer ", "Basic ", "token "};
    if (*at == '\'' || *at == '"') {
        text_printf(out, "%c" MASK, *at);
        const char *end = at + 1;
        while (*end && *end != *at)
            end += *end == '\\' && end[1] ? 2 : 1;
        return end;
    }
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        at += strncasecmp(at, schemes[i], strlen(schemes[i])) == 0 ? strlen(schemes[i]) : 0;
    text_add(out, MASK);
    return at + strcspn(at, SPACES);
}

static const char *mask_user(struct text *out, const char *at)
{
    const char *sign = memrchr(at, '@', strcspn(at, SPACES "'\""));
    /* A password may hold a slash, but a path with an @ in it has no colon before its first. */
    const char *slash = sign ? memchr(at, '/', (size_t)(sign - at)) : NULL;
    if (!sign ||
        (slash && !memchr(at, ':', (size_t)(slash - at)) && !memchr(at, '@', (size_t)(slash - at))))
        return at;
    text_add(out, MASK);
    return sign;
}

/* What follows a secret's name: returns where to go on. */
static const char *mask_after_name(struct text *out, struct slice name, bool is_first,
                                   bool *is_secret)
{
    const char *at = slice_end(name);
    const char *sign = at + strspn(at, "\\'\"");
    sign += strspn(sign, SPACES);
    bool is_assigned = *sign == '=' || *sign == ':';
    bool is_announced = name.start[0] == '-' || slice_is(name, "Bearer");
    *is_secret = is_announced && !*at;
    if (!is_assigned && (!is_announced || !is_space(*at)))
        return at;
    const char *value = is_assigned ? sign + 1 : at;
    value += strspn(value, SPACES "\\");
    if (!*value || (!is_assigned && starts_with(value, "--")))
        return at;
    text_add_slice(out, slice_between(at, value));
    /* In an argument of its own, the value may hold anything. */
    if (is_first && is_assigned && name.start[0] == '-') {
        text_add(out, MASK);
        return value + strlen(value);
    }
    return mask_value(out, value);
}

void add_masked(struct text *out, const char *argument, bool *is_secret)
{
    bool is_value = *is_secret && !starts_with(argument, "--");
    *is_secret = false;
    if (is_value) {
        text_add(out, MASK);
        return;
    }
    for (const char *at = argument; *at;) {
        struct slice word = {at, strcspn(at, DELIMITERS)};
        if (starts_with(at, "://")) {
            text_add(out, "://");
            at = mask_user(out, at + strlen("://"));
        } else if (!word.length) {
            text_add_char(out, *at++);
        } else if (looks_like_secret(word)) {
            text_add(out, MASK);
            at = slice_end(word);
        } else {
            text_add_slice(out, word);
            bool is_name = names_secret(word) || slice_is(word, "Bearer");
            at = is_name ? mask_after_name(out, word, at == argument, is_secret) : slice_end(word);
        }
    }
}
