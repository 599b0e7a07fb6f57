#include "run/file_pattern.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

const char *file_pattern_in(const char *input)
{
    const char *pattern = input;
    for (const char *slash; (slash = strchr(pattern, '/')); pattern = slash + 1) {
        char folder[PATH_MAX];
        struct stat status;
        snprintf(folder, sizeof folder, "%.*s/", SLICE_ARGS(slice_between(input, slash)));
        if (stat(folder, &status) != 0)
            break;
    }
    return strpbrk(pattern, "*?[") ? pattern : NULL;
}

static bool name_matches(struct slice pattern, struct slice name)
{
    char strings[2][PATH_MAX];
    snprintf(strings[0], sizeof *strings, "%.*s", SLICE_ARGS(pattern));
    snprintf(strings[1], sizeof *strings, "%.*s", SLICE_ARGS(name));
    return fnmatch(strings[0], strings[1], FNM_NOESCAPE) == 0;
}

enum path_match match_path(struct slice pattern, struct slice path)
{
    struct slice wanted, name;
    struct slice later_pattern = pattern;
    struct slice later_path = path;
    if (!slice_split(&later_pattern, '/', &wanted))
        return MATCHES;
    if (!slice_split(&later_path, '/', &name))
        return MAY_MATCH_BELOW;
    if (!wanted.length)
        return match_path(later_pattern, path);
    if (!slice_is(wanted, "**"))
        return name_matches(wanted, name) ? match_path(later_pattern, later_path) : NO_MATCH;
    return match_path(later_pattern, path) == MATCHES ? MATCHES : match_path(pattern, later_path);
}
