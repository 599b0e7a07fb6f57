/*
 * A scope is the ranges that --range and --occurrence pick. It tells what lies inside them. The
 * backward operators of picked modules count as picked too.
 */
#pragma once

#include "base/text.h"
#include "view/code.h"
#include "view/selection.h"

struct scope_entry {
    int64_t start;
    int64_t reach; /* the latest end of this entry and the earlier ones in its group */
    int64_t range;
    int64_t group;
};

/* Entries are sorted by group, which is a thread or a process, and then by start. */
typedef VEC(struct scope_entry) scope_entries;

struct scope {
    const struct profile *profile;
    const struct code *code;
    bool same_thread;
    scope_entries by_thread;
    scope_entries by_process;
    /* Only if modules are picked. By range: it is one of them, or has one among its callers. */
    bool *in_module;
    bool *has_picked; /* for each value of --occurrence: there is such a range */
};

bool scope_holds_op(const struct view *view, size_t op);
bool scope_holds_call(const struct scope *scope, const struct api_call *call);
/* A picked range counts as inside the scope. */
bool scope_holds_range(const struct scope *scope, size_t range);
/* Whether a picked range is open at `time` on any thread of the process. */
bool scope_holds_moment(const struct scope *scope, uint32_t process, int64_t time);

/* The picked ranges of a process, by start. */
const struct scope_entry *scope_of_process(const struct scope *scope, uint32_t process,
                                           size_t *count);

/*
 * The spellings by which a pattern can name a range: its name, DOMAIN:name, and for a step
 * ProfilerStep#N or for a module its instance. Those that do not apply are NULL. `scratch` holds
 * the second.
 */
#define RANGE_SPELLINGS 3
void list_range_spellings(const struct profile *profile, const struct range_roles *roles,
                          const struct range *range, struct text *scratch,
                          const char *spellings[RANGE_SPELLINGS]);
