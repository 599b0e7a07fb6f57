#include "base/pattern.h"

#define LONGEST_COMPARED 96 /* bytes of a name; also the most that a suggestion shows */

bool pattern_matches(struct slice pattern, struct slice name)
{
    struct slice part = {0};
    slice_split(&pattern, '*', &part);
    if (part.length > name.length ||
        (part.length && memcmp(part.start, name.start, part.length) != 0))
        return false;
    if (!pattern.start)
        return part.length == name.length;

    const char *at = name.start + part.length;
    const char *end = slice_end(name);
    while (slice_split(&pattern, '*', &part) && pattern.start) {
        at = slice_find_slice(slice_between(at, end), part);
        if (!at)
            return false;
        at += part.length;
    }
    return part.length <= (size_t)(end - at) &&
           memcmp(part.start, end - part.length, part.length) == 0;
}

bool any_pattern_matches(const char *list, struct slice name)
{
    struct slice pattern;
    for (struct slice rest = slice_of(list); slice_split(&rest, '|', &pattern);)
        if (pattern_matches(pattern, name))
            return true;
    return false;
}

/* Ranks by the edit distance from `wanted` to any substring of `name`, and then by length. */
static size_t distance(const char *wanted, const char *name)
{
    size_t length = strnlen(name, LONGEST_COMPARED);
    size_t edits[LONGEST_COMPARED + 1] = {0};
    for (size_t i = 0; wanted[i] && i < LONGEST_COMPARED; i++) {
        if (wanted[i] == '*')
            continue;
        size_t diagonal = edits[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (to_lower(wanted[i]) != to_lower(name[j - 1]));
            diagonal = edits[j];
            edits[j] = min_size(replaced, min_size(edits[j], edits[j - 1]) + 1);
        }
    }
    size_t fewest = edits[0];
    for (size_t j = 1; j <= length; j++)
        fewest = min_size(fewest, edits[j]);
    return fewest * (LONGEST_COMPARED + 1) + length;
}

void near_names_offer(struct near_names *near, const char *name)
{
    for (size_t i = 0; i < near->count; i++)
        if (same_string(near->best[i].name, name))
            return;
    size_t away = distance(near->wanted, name);
    size_t at = near->count;
    near->count = min_size(near->count + 1, COUNT_OF(near->best));
    for (; at && (away != near->best[at - 1].distance ? away < near->best[at - 1].distance
                                                      : strcmp(name, near->best[at - 1].name) < 0);
         at--)
        if (at < near->count)
            near->best[at] = near->best[at - 1];
    if (at < near->count) {
        near->best[at].name = name;
        near->best[at].distance = away;
    }
}

void near_names_list(const struct near_names *near, struct text *list)
{
    for (size_t i = 0; i < near->count; i++) {
        const char *name = near->best[i].name;
        text_printf(list, "%s'%.*s%s'", i ? ", " : "", LONGEST_COMPARED, name,
                    strlen(name) > LONGEST_COMPARED ? "*" : "");
    }
}
