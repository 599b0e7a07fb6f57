#include "view/rules.h"

#include "base/pattern.h"
#include "base/source.h"
#include "base/utf8.h"

#define LARGEST_RULE_FILE MIB

static char *lower_copy(struct arena *arena, struct slice text)
{
    char *copy = arena_copy(arena, text);
    for (size_t i = 0; copy && i < text.length; i++)
        copy[i] = to_lower(copy[i]);
    return copy;
}

static struct slice without_quotes(struct slice text)
{
    bool quoted = text.length >= 2 && (text.start[0] == '"' || text.start[0] == '\'') &&
                  text.start[text.length - 1] == text.start[0];
    return quoted ? (struct slice){text.start + 1, text.length - 2} : text;
}

/* CATEGORY [(CLASS)] = PATTERN */
static gtl_error *add_rule(struct rules *rules, struct slice line)
{
    struct slice head = {0};
    struct slice category = {0};
    slice_split(&line, '=', &head);
    slice_split(&head, '(', &category);
    category = slice_trim(category);
    struct slice pattern = without_quotes(slice_trim(line));
    if (!pattern.length || !category.length)
        return error_usage("expected CATEGORY = PATTERN, or CATEGORY (CLASS) = PATTERN");

    struct rule rule = {lower_copy(&rules->arena, category), CLASS_COUNT,
                        lower_copy(&rules->arena, pattern)};
    CHECK_ALLOC(rule.category && rule.patterns);
    if (head.start) {
        struct slice name = {0};
        slice_split(&head, ')', &name);
        for (enum op_class known = 0; known < CLASS_COUNT; known++)
            if (slice_is_any_case(slice_trim(name), class_names[known]))
                rule.op_class = known;
        if (rule.op_class == CLASS_COUNT)
            return error_usage("the class '%.*s' is not compute, comm or copy", SLICE_ARGS(name));
    } else {
        rule.op_class = class_of_category(rule.category);
    }
    CHECK_ALLOC(vec_push(&rules->list, rule));
    return NULL;
}

static gtl_error *add_rules(struct rules *rules, struct text *text)
{
    if (text->length > LARGEST_RULE_FILE)
        return error_usage("a rule file may have at most 1 MiB");
    if (!utf8_is_clean(text_slice(text)))
        return error_usage("the file is not UTF-8 text");
    text_unify_line_ends(text);
    struct slice rest = text_slice(text);
    struct slice line;
    for (size_t number = 1; slice_split(&rest, '\n', &line); number++) {
        line = slice_trim(line);
        if (!line.length || line.start[0] == '#')
            continue;
        char place[32];
        snprintf(place, sizeof place, "line %zu", number);
        TRY(error_at(place, add_rule(rules, line)));
    }
    return NULL;
}

static gtl_error *add_lone_rule(struct rules *rules, struct slice line)
{
    if (!utf8_is_clean(line) || strpbrk(line.start, "\r\n"))
        return error_usage("a rule is one line of UTF-8 text");
    TRY(add_rule(rules, line));
    return strchr(vec_last(&rules->list)->category, '*')
               ? error_usage("the category comes first, and then the pattern")
               : NULL;
}

gtl_error *rules_load(struct rules *rules, struct rule_source source)
{
    if (!source.is_file)
        return error_at(source.text, add_lone_rule(rules, slice_of(source.text)));
    struct text text = {0};
    gtl_error *error = read_file_start(source.text, LARGEST_RULE_FILE + 1, &text);
    if (!error)
        error = add_rules(rules, &text);
    text_free(&text);
    return error_at(source.text, error);
}

void rules_free(struct rules *rules)
{
    vec_free(&rules->list);
    arena_free(&rules->arena);
}

const struct rule *user_rule_for(const struct rules *rules, const struct kernel_names *names)
{
    for (size_t i = 0; i < rules->list.count; i++) {
        struct slice pattern = slice_of(rules->list.items[i].patterns);
        if (pattern_matches(pattern, names->brief) || pattern_matches(pattern, names->qualified) ||
            pattern_matches(pattern, names->full))
            return &rules->list.items[i];
    }
    return NULL;
}
