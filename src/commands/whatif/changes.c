/* This file parses the values of --change. */
#include "commands/whatif/whatif.h"

#define LARGEST_FACTOR 1000

static gtl_error *refuse_target(struct slice target)
{
    struct text list = {0};
    for (enum path_class i = 0; i < PATH_BEFORE_CAPTURE; i++)
        text_printf(&list, "%s, ", path_class_names[i]);
    gtl_error *error = error_usage(
        "--change has no target '%.*s'; it takes %shost, launch_overhead, wait_for_rank:N, or a "
        "pattern after kernel:, category:, call:, operator:, module: or range:",
        (int)target.length, target.start, text_string(&list));
    text_free(&list);
    return error;
}

static bool scale_class(struct change_set *set, struct slice target, double factor)
{
    bool is_known = slice_is(target, "launch_overhead");
    set->launch_overhead *= is_known ? factor : 1;
    for (enum path_class i = 0; i < PATH_BEFORE_CAPTURE; i++) {
        if (!slice_is(target, path_class_names[i]) &&
            !(slice_is(target, "host") && starts_with(path_class_names[i], "host_")))
            continue;
        set->of_class[i] *= factor;
        is_known = true;
    }
    return is_known;
}

static gtl_error *parse_change(gtl_query *query, const char *text, struct changes *changes,
                               struct target *targets)
{
    static const char *const prefixes[] = {
        [TARGET_KERNEL] = "kernel:",     [TARGET_CATEGORY] = "category:",
        [TARGET_OPERATOR] = "operator:", [TARGET_RANGE] = "range:",
        [TARGET_MODULE] = "module:",     [TARGET_CALL] = "call:"};
    const char *equals = strrchr(text, '=');
    double factor = equals ? parse_real(slice_trim(slice_of(equals + 1))) : NAN;
    if (!equals || !(factor >= 0 && factor <= LARGEST_FACTOR))
        return error_usage(
            "--change takes TARGET=FACTOR with a factor from 0 to %d, as in compute=0.5, not '%s'",
            LARGEST_FACTOR, text);
    struct slice target = slice_trim(slice_between(text, equals));
    for (enum target_kind kind = 0; kind < COUNT_OF(prefixes); kind++) {
        if (!slice_starts_with(target, prefixes[kind]))
            continue;
        const char *spelling = changes->spellings[changes->set.target_count] =
            arena_copy(&query->arena, target);
        CHECK_ALLOC(spelling);
        query->needs |= kind == TARGET_MODULE     ? NEED_CODE
                        : kind == TARGET_OPERATOR ? NEED_OWNERS
                                                  : 0;
        targets[changes->set.target_count++] =
            (struct target){kind, spelling + strlen(prefixes[kind]), factor};
        return NULL;
    }
    if (!slice_starts_with(target, "wait_for_rank:"))
        return scale_class(&changes->set, target, factor) ? NULL : refuse_target(target);
    if (changes->late_rank != UNKNOWN)
        return error_usage("--change takes wait_for_rank for one rank at a time");
    changes->late_rank =
        parse_integer(slice_between(target.start + strlen("wait_for_rank:"), slice_end(target)));
    changes->late_factor = factor;
    return changes->late_rank >= 0
               ? NULL
               : error_usage("--change takes a rank's number, as in wait_for_rank:3=0, not '%s'",
                             text);
}

gtl_error *parse_changes(gtl_query *query, struct changes *changes)
{
    struct target *targets = arena_array(&query->arena, struct target, query->settings.count);
    *changes = (struct changes){
        no_change(), arena_array(&query->arena, const char *, query->settings.count), UNKNOWN, 1};
    CHECK_ALLOC(changes->spellings && (changes->set.targets = targets));
    for (size_t i = 0; i < query->settings.count; i++)
        if (same_string(query->settings.items[i].option, "change"))
            TRY(parse_change(query, query->settings.items[i].value, changes, targets));
    return NULL;
}
