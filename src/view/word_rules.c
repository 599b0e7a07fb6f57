#include "view/word_rules.h"

/* What a kernel does is said long before this many bytes; the rest is tuning. */
#define LONGEST_SEARCHED 1024

/* A hashed set of the pairs of adjacent characters in a text, with underscores left out. */
struct pairs {
    uint64_t bits[4];
};

struct word_pattern {
    struct pairs pairs; /* a name that lacks one of them cannot match */
    struct slice text;
    const struct rule *rule;
    bool has_namespace;
    bool has_parameters;
};

static void add_pairs(struct pairs *pairs, struct slice text)
{
    unsigned before = 0;
    for (const char *at = text.start; at < slice_end(text); at++) {
        if (*at == '_')
            continue;
        unsigned letter = *at == '*' || *at == '^' || *at == '$' ? 0 : (uint8_t)to_lower(*at);
        unsigned bit = (before * 27 + letter) % 256;
        if (before && letter)
            pairs->bits[bit / 64] |= (uint64_t)1 << bit % 64;
        before = letter;
    }
}

static bool has_pairs(const struct pairs *pairs, const struct pairs *wanted)
{
    uint64_t missing = 0;
    for (size_t i = 0; i < COUNT_OF(pairs->bits); i++)
        missing |= wanted->bits[i] & ~pairs->bits[i];
    return !missing;
}

gtl_error *prepare_word_rules(struct arena *arena, struct word_rules *rules)
{
    struct slice text;
    size_t count = 0;
    for (const struct rule *rule = builtin_rules; rule->category; rule++)
        for (struct slice rest = slice_of(rule->patterns); slice_split(&rest, ' ', &text);)
            count++;
    *rules = (struct word_rules){arena_array(arena, struct word_pattern, count), 0};
    CHECK_ALLOC(rules->patterns);
    for (const struct rule *rule = builtin_rules; rule->category; rule++) {
        for (struct slice rest = slice_of(rule->patterns); slice_split(&rest, ' ', &text);) {
            struct word_pattern *pattern = &rules->patterns[rules->count++];
            *pattern = (struct word_pattern){
                {{0}}, text, rule, slice_find(text, "::"), slice_find(text, ">(")};
            /* The pairs of a name are those before its template arguments. */
            const char *end = pattern->has_parameters ? slice_find(text, "<") : slice_end(text);
            add_pairs(&pattern->pairs, slice_between(text.start, end));
        }
    }
    return NULL;
}

enum character_kind { SEPARATOR, DIGIT, LOWER, UPPER };

static enum character_kind kind_of(char c)
{
    return is_digit(c)            ? DIGIT
           : c >= 'a' && c <= 'z' ? LOWER
           : c >= 'A' && c <= 'Z' ? UPPER
                                  : SEPARATOR;
}

/* Whether a word begins or ends just before `at`, as in fused|_|RMS|Norm|2|d. */
static bool is_word_edge(struct slice name, const char *at)
{
    if (at == name.start || at == slice_end(name))
        return true;
    enum character_kind before = kind_of(at[-1]);
    enum character_kind after = kind_of(at[0]);
    if (before == UPPER && after == UPPER)
        return at + 1 < slice_end(name) && kind_of(at[1]) == LOWER;
    return before != after && !(before == UPPER && after == LOWER);
}

/* Matches a part of a pattern, which has no `*`, at `at`. Returns the end of the match, or NULL. */
static const char *match_at(struct slice part, struct slice name, const char *at)
{
    const char *end = slice_end(name);
    for (const char *wanted = part.start; wanted < slice_end(part); wanted++) {
        if (*wanted == '$')
            return at == end ? at : NULL;
        if (*wanted == '_' && wanted + 1 == slice_end(part))
            return is_word_edge(name, at) ? at : NULL;
        if (*wanted == '_')
            at += at < end && *at == '_';
        else if (at == end || to_lower(*at++) != *wanted)
            return NULL;
    }
    return at;
}

/* Returns the end of the first match of `part` from `at` on, or NULL. */
static const char *find_part(struct slice part, struct slice name, const char *at,
                             bool starts_anywhere)
{
    if (part.start[0] == '^') {
        while (at < slice_end(name) && *at == '_')
            at++;
        return match_at(slice_between(part.start + 1, slice_end(part)), name, at);
    }
    for (; at < slice_end(name); at++) {
        if (to_lower(*at) != part.start[0] || !(starts_anywhere || is_word_edge(name, at)))
            continue;
        const char *end = match_at(part, name, at);
        if (end)
            return end;
    }
    return NULL;
}

static bool words_match(struct slice pattern, struct slice name)
{
    const char *at = name.start;
    bool starts_anywhere = false;
    for (struct slice part; at && slice_split(&pattern, '*', &part); starts_anywhere = !part.length)
        if (part.length)
            at = find_part(part, name, at, starts_anywhere);
    return at;
}

/* Patterns with parameters see `full`, those with a namespace `qualified`, and others `name`. */
static const struct rule *first_match(const struct word_rules *rules, struct slice name,
                                      struct slice qualified, struct slice full)
{
    struct pairs pairs = {{0}};
    name.length = min_size(name.length, LONGEST_SEARCHED);
    qualified.length = min_size(qualified.length, LONGEST_SEARCHED);
    full.length = min_size(full.length, LONGEST_SEARCHED);
    add_pairs(&pairs, name);
    if (!slices_equal(name, qualified))
        add_pairs(&pairs, qualified);
    for (const struct word_pattern *pattern = rules->patterns;
         pattern < rules->patterns + rules->count; pattern++)
        if (has_pairs(&pairs, &pattern->pairs) &&
            words_match(pattern->text, pattern->has_parameters  ? full
                                       : pattern->has_namespace ? qualified
                                                                : name))
            return pattern->rule;
    return NULL;
}

const struct rule *builtin_rule_for(const struct word_rules *rules,
                                    const struct kernel_names *names)
{
    const struct rule *rule = first_match(rules, names->brief, names->qualified, names->full);
    if (!rule && !slices_equal(names->brief, names->qualified))
        rule = first_match(rules, names->qualified, names->qualified, names->full);
    return rule ? rule : &other_rule;
}
