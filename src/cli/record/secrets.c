/*
 * This file masks what looks like a token, a key or a password in an argument, which may be a whole
 * shell script. Where in doubt it masks too much.
 */
#include <unistd.h>

#include "base/pattern.h"
#include "cli/record/launcher.h"

#define MASK "***"
#define SPACES " \t\r\n"
#define QUOTES "'\""
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define LETTERS CAPITALS SMALL_LETTERS
#define DIGITS "0123456789"
#define DELIMITERS SPACES QUOTES "\\=:&?,;{}()[]/@"

/* Matches the end of `text`, ignoring letter case and the difference between - and _. */
static bool matches_loosely(const char *patterns, struct slice text)
{
    char letters[64];
    struct slice folded = {letters, min_size(text.length, sizeof letters)};
    for (size_t i = 0; i < folded.length; i++) {
        char c = text.start[text.length - folded.length + i];
        letters[i] = (char)(c == '-' ? '_' : to_lower(c));
    }
    return any_pattern_matches(patterns, folded);
}

/* A count has few digits before its trailing zeros, unlike a secret that is made of digits. */
static bool is_count_or_switch(struct slice value, size_t most_digits)
{
    size_t digits = 0;
    size_t significant = 0;
    for (size_t i = 0; i < value.length; i++) {
        digits += is_digit(value.start[i]);
        significant = is_digit(value.start[i]) && value.start[i] != '0' ? digits : significant;
    }
    return (digits && significant <= most_digits &&
            strspn(value.start, DIGITS ".,_e+-kKMBGT") >= value.length) ||
           matches_loosely("true|false|none|null|yes|no|on|off|auto", value);
}

static bool is_uuid(struct slice word)
{
    return word.length == 36 && strspn(word.start, DIGITS "abcdefABCDEF-") >= word.length &&
           word.start[8] == '-' && word.start[23] == '-';
}

/* Whether it names a tokenizer's special token: --unk_token does, but SPLUNK_TOKEN does not. */
static bool names_special_token(struct slice name)
{
    for (size_t i = name.length - min_size(name.length, 64); i < name.length; i++)
        if ((!i || strchr("-_.", name.start[i - 1])) &&
            matches_loosely(
                "pad_token*|eos_token*|bos_token*|unk_token*|mask_token*|sep_token*|cls_token*",
                slice_between(name.start + i, slice_end(name))))
            return true;
    return false;
}

/* The letters of an option such as -p or -np do not say what its value is. */
static bool is_short_option(struct slice word)
{
    return word.length >= 2 && word.length <= 3 && word.start[0] == '-' &&
           strspn(word.start + 1, LETTERS) >= word.length - 1;
}

/* Well-known models, data sets and types, whose names mix letters and digits as passwords do. */
static bool is_training_word(struct slice word)
{
    return matches_loosely(
        "python*|resnet*|resnext*|densenet*|mobilenet*|efficientnet*|alexnet|imagenet*|"
        "vgg*|inception*|yolo*|gpt*|bert*|llama*|qwen*|gemma*|mistral*|mixtral*|"
        "mamba*|cifar*|coco20??|wikitext*|float??|bfloat16|stage?|phase?|layer?|layer??",
        word);
}

/* Scripts after -c, modules after -m and NAME=VALUE are searched like any other text. */
static bool may_show_after(struct slice option, struct slice value)
{
    size_t capitals = strspn(value.start, CAPITALS "_");
    return any_pattern_matches("-c|-?c|-m", option) || is_count_or_switch(value, 4) ||
           is_training_word(value) ||
           (capitals && value.start[capitals] == '=' && is_word_char(value.start[capitals + 1])) ||
           strspn(value.start, "|&<>") >= value.length ||
           any_pattern_matches("-*|/*|./*|../*|*.py|*.sh|*.json|*.yaml|*.yml|*.toml|*.txt|*.csv|"
                               "torchrun",
                               value);
}

/* The word of a script that starts at `at`, without its quotes. */
static struct slice shell_word(const char *at)
{
    if (*at && strchr(QUOTES, *at))
        return slice_between(at + 1, strchrnul(at + 1, *at));
    return (struct slice){at, strcspn(at, SPACES ";")};
}

/* Many programs take long options with one dash, as in -benchmark. But -p may start a password. */
static bool is_long_option(struct slice word)
{
    if (word.start[1] == 'p')
        return any_pattern_matches("-precision|-pretrained|-print*|-profile|-port|-path", word);
    return strspn(word.start, SMALL_LETTERS "_-") >= word.length ||
           any_pattern_matches("-fp16|-bf16|-fp32|-tf32|-fp64|-fp8|-int8", word);
}

/* Whether a word may be an option of one letter with its value, as in -phunter2. */
static bool has_attached_value(struct slice word)
{
    if (word.length <= 3 || word.start[0] != '-' || !strchr(LETTERS, word.start[1]) ||
        is_long_option(word))
        return false;
    struct slice value = slice_between(word.start + 2, slice_end(word));
    const char *sign = value.start + strspn(value.start, SMALL_LETTERS "_-.");
    /* As in -batch_size=32, where the name does say what the value is. */
    bool is_named = *sign == '=' && sign + 1 < slice_end(word) && sign[1] != '=';
    return !is_named && !is_count_or_switch(value, 4) && value.start[0] != '/';
}

/* Tells whether an option or variable of that name has a secret, given the value's first word. */
static bool holds_secret(struct slice name, const char *value_start)
{
    if (is_short_option(name) && !may_show_after(name, shell_word(value_start)))
        return true;
    value_start += strspn(value_start, QUOTES);
    struct slice value = {value_start, strcspn(value_start, SPACES QUOTES "\\;}")};
    /* A comma ends the value if the next setting follows it. */
    const char *comma = memchr(value.start, ',', value.length);
    if (comma &&
        (comma + 1 == slice_end(value) || memchr(comma, '=', (size_t)(slice_end(value) - comma))))
        value = slice_between(value.start, comma);
    if (matches_loosely("*max*tokens|*num*tokens|*_file|*.file|*keyfile|*tokenfile|*path|*dir|*.py|"
                        "*.sh|*.json|*.yaml|*author|*authors",
                        name) ||
        names_special_token(name))
        return false;
    if (matches_loosely(
            "*secret*|*passw*|*passphrase*|*passcode|*pwd|*_pw|*jwt|bearer|"
            "*signature|sig|*_pat|*dsn|*cookie|*webhook*|*credential*|*api_key*|*authorization",
            name))
        return true;
    /* These words have harmless uses too, as in --d_key 64 and --tokens_per_batch 4096. */
    if (matches_loosely("*token|*key|*pass|*auth", name))
        return *slice_end(value) || !is_count_or_switch(value, 3);
    if (matches_loosely("*tokeniz*|*keyword*|*keypoint*|*keyframe*|*file", name))
        return false;
    if (matches_loosely("*token*|*key*|*cred*|*auth*|*jwt*|*signature*|*cookie*", name))
        return !is_count_or_switch(value, 7);
    /* Some services give out UUIDs as keys. Elsewhere a UUID is a harmless id. */
    return is_uuid(value) && !matches_loosely("*id|*ids|*run|*name|*resume|*gpu*|*device*", name) &&
           (name.start[0] == '-' || *slice_end(name) == '=' || matches_loosely("*api*", name));
}

/*
 * Returns the length of a base64 secret at `at`, or 0. Its slashes make it look like a path, but
 * it has far more capitals among its letters than paths do.
 */
static size_t length_of_base64(const char *at)
{
    enum { SHORTEST = 32 };
    size_t length = 0;
    size_t slashes = 0;
    size_t capitals = 0;
    size_t small = 0;
    for (;
         (is_word_char(at[length]) && at[length] != '_') || at[length] == '/' || at[length] == '+';
         length++) {
        slashes += at[length] == '/';
        capitals += to_lower(at[length]) != at[length];
        small += at[length] >= 'a' && at[length] <= 'z';
    }
    bool is_random = 5 * capitals >= length && 7 * small >= length && 10 * slashes <= length;
    /* Its padding comes last, so a value after an equals sign shows a name. */
    bool is_name = at[length] == '=' && is_word_char(at[length + 1]);
    return length >= SHORTEST && is_random && !is_name && !(at[length] && strchr("._-", at[length]))
               ? length
               : 0;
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

/*
 * Whether a word that follows no option has the form of a password: letters mixed with digits or
 * signs. The name of a file may have that form too.
 */
static bool is_bare_password(struct slice word, struct slice before)
{
    enum { SHORTEST = 6 };
    bool is_value = before.length > 1 && before.start[0] == '-' && !slice_is(before, "--") &&
                    !memchr(before.start, '=', before.length);
    bool is_mixed = strcspn(word.start, LETTERS) < word.length &&
                    strspn(word.start, LETTERS) < word.length &&
                    strspn(word.start, LETTERS DIGITS "!@#$%^&+?~") >= word.length;
    if (!before.length || is_value || !is_mixed || word.length < SHORTEST || word.start[0] == '$' ||
        is_count_or_switch(word, 7))
        return false;
    char path[NAME_MAX];
    snprintf(path, sizeof path, "%.*s", SLICE_ARGS(word));
    return access(path, F_OK) != 0 && !is_training_word(word);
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
    /* A password may hold a slash, so a path is told by having no colon before its first slash. */
    if (!sign ||
        !((*mark == ':' && mark < sign && !starts_with(mark, "://")) || (is_url && *mark == '@')))
        return at;
    text_add(out, MASK);
    return sign;
}

/* Whoever knows a webhook's URL can post to it. This keeps its host. Returns where to go on. */
static const char *mask_webhook(struct text *out, const char *host)
{
    static const char webhooks[] =
        "hook*|*.hook*|*webhook*|*/hook/*|*/hooks/*|*/robot/send*|api.telegram.org/bot*|"
        "chat.googleapis.com/*|hc-ping.com/*|ntfy.sh/*|*.logic.azure.com*|maker.ifttt.com/*";
    struct slice url = {host, strcspn(host, SPACES QUOTES)};
    const char *path = host + strcspn(host, "/?" SPACES QUOTES);
    if (path + 1 >= slice_end(url) || !any_pattern_matches(webhooks, url))
        return host;
    text_add_slice(out, slice_between(host, path + 1));
    text_add(out, MASK);
    return slice_end(url);
}

static bool names_user(struct slice word)
{
    return slice_is(word, "-u") || matches_loosely("__user|__proxy_user|__login", word);
}

/* If a secret follows the word `name`, this masks it. Returns where to go on. */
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
        !(names_user(name) ? memchr(value, ':', strcspn(value, SPACES)) != NULL
                           : holds_secret(name, value)))
        return at;
    text_add_slice(out, slice_between(at, value));
    /* A header's value has spaces, and so may any value in an argument of its own. */
    bool is_header = *sign == ':' && sign == at;
    return mask_value(out, value, is_first && is_assigned ? "" : is_header ? QUOTES "\n" : SPACES);
}

/* As in sh -c 'HF_TOKEN=x python a.py', where a space ends the value. */
static bool starts_script(struct slice word, const char *previous)
{
    return same_string(previous, "-c") && strspn(word.start, CAPITALS DIGITS "_") >= word.length;
}

/* Adds the word, URL or sign at `at`, with its secrets masked. Returns where to go on. */
static const char *mask_next(struct text *out, const char *at, const char *argument,
                             const char *previous)
{
    bool starts_value = at == argument || strchr(SPACES QUOTES "=", at[-1]);
    if (starts_value)
        at = mask_credentials(out, at, false);
    size_t encoded = starts_value || strchr(":,", at[-1]) ? length_of_base64(at) : 0;
    struct slice word = {at, strcspn(at, DELIMITERS)};
    struct slice whole = {at, starts_value && *at == '-' ? strcspn(at, SPACES) : 0};
    if (has_attached_value(whole)) {
        text_add_slice(out, (struct slice){at, 2});
        at = mask_value(out, at + 2, at == argument ? "" : SPACES);
        /* It may as well be a long name, as in -password, with its value still to come. */
        if (at == slice_end(whole))
            at = mask_after_name(out, whole, false);
    } else if (starts_with(at, "://") &&
               matches_loosely("*slack|*tgram|*discord", slice_between(argument, at))) {
        /* Notifiers put their tokens where other URLs have a host and a path. */
        text_add(out, "://");
        at = mask_value(out, at + strlen("://") - 1, SPACES QUOTES);
    } else if (starts_with(at, "://")) {
        text_add(out, "://");
        at = mask_credentials(out, at + strlen("://"), true);
        if (*at == '@')
            text_add_char(out, *at++);
        at = mask_webhook(out, at);
    } else if (encoded) {
        text_add(out, MASK);
        at += encoded;
    } else if (!word.length) {
        text_add_char(out, *at++);
    } else {
        text_add_slice(out, looks_like_secret(word) ? slice_of(MASK) : word);
        at = mask_after_name(out, word, at == argument && !starts_script(word, previous));
    }
    return at;
}

static void mask_by_form(struct text *out, const char *argument, const char *previous)
{
    struct slice option = slice_of(previous);
    bool follows_name =
        option.length && option.length == strcspn(previous, DELIMITERS) &&
        ((is_short_option(option) && !may_show_after(option, slice_of(argument))) ||
         (names_user(option) ? strchr(argument, ':') != NULL : holds_secret(option, argument)));
    if (follows_name && !starts_with(argument, "--")) {
        text_add(out, MASK);
        return;
    }
    struct slice before = option;
    for (const char *at = argument; *at;) {
        bool is_password = false;
        if (!is_space(*at) && (at == argument || is_space(at[-1]))) {
            struct slice bare = {at, strcspn(at, SPACES ";")};
            is_password = is_bare_password(bare, before);
            before = bare;
        }
        at = is_password ? mask_value(out, at, SPACES ";") : mask_next(out, at, argument, previous);
    }
}

/* The length of the longest value of a secret variable that starts at `at`; 0 if none does. */
static size_t length_of_known_secret(const char *at)
{
    enum { SHORTEST = 4 };
    size_t longest = 0;
    for (char *const *entry = environ; *entry; entry++) {
        const char *sign = strchr(*entry, '=');
        /* Some only sound secret: PWD holds a path, and USE_SECRETS a switch. */
        if (sign && sign[1] == *at && *at != '/' && starts_with(at, sign + 1) &&
            !is_count_or_switch(slice_of(sign + 1), 3) &&
            holds_secret(slice_between(*entry, sign), sign + 1))
            longest = max_size(longest, strlen(sign + 1));
    }
    return longest < SHORTEST ? 0 : longest;
}

/* Scripts pass secrets as in `train "$DB_PASSWORD"`, so those are masked wherever they stand. */
void add_masked(struct text *out, const char *argument, const char *previous)
{
    struct text rest = {0};
    for (const char *at = argument; *at;) {
        size_t length = length_of_known_secret(at);
        text_add_slice(&rest, length ? slice_of(MASK) : (struct slice){at, 1});
        at += max_size(length, 1);
    }
    mask_by_form(out, text_string(&rest), previous);
    text_free(&rest);
}
