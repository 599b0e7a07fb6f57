/*
 * This folder adds to a profile what depends on a run's options: the names and categories of GPU
 * operations, the nesting of ranges and the work that they own, overlaid monitor logs, and the
 * selection. A view holds all of that. It is built once for all of a run's queries, and only as far
 * as they need.
 */
#pragma once

#include "model/clock.h"
#include "model/links.h"
#include "view/code.h"
#include "view/gpu_models.h"
#include "view/overlay.h"
#include "view/ownership.h"
#include "view/rules.h"
#include "view/scope.h"

/* These flags share a bit mask with enum part. Most name the members of the view that they fill. */
enum need {
    NEED_OWNERS = 1 << 16,             /* `ownership` */
    NEED_NESTING = 1 << 17,            /* `nests` */
    NEED_TIME_ZERO = 1 << 18,          /* view_time */
    NEED_LABELS = 1 << 19,             /* `labels`, `op_marks` and `gpus` */
    NEED_LOGS = 1 << 20,               /* `overlay` */
    NEED_CODE = 1 << 26,               /* `code`: modules and source lines */
    NEED_MODULE_TREE = 1 << 27,        /* modules in `nests` and `ownership` */
    NEED_RANGE_IDS = 1 << 30,          /* `range_numbers` */
    NEED_GRAPH = 1 << 28,              /* the graph of the critical path is kept for the query */
    NEED_RUNS = 1 << 24,               /* `runs` in a query's results */
    NEED_RUN_NOTES = 1 << 25,          /* and notes about them */
                                       /* The last three decide which files a run reads, and how. */
    NEED_LOG_UNITS = 1 << 21,          /* logs are read as profiles of their own */
    NEED_EVERY_FILE = 1 << 22,         /* duplicates of a capture are read too */
    NEED_ONLY_LOGS_THAT_FIT = 1 << 23, /* a log that does not fit gives a note, not an error */
};

/* Adds the flags that `needs` and the selection depend on. */
unsigned complete_needs(unsigned needs, const struct selection *selection);

enum op_mark {
    OP_IN_SCOPE = 1, /* passes every selector except --match and --exclude */
    OP_SELECTED = 2,
    OP_ON_CHOSEN_GPU = 4, /* passes the rank, device, stream and category selectors */
};

/* Whether an operation has its operator from the capture of a graph. */
enum replay_link {
    NOT_LINKED,
    LINKED,
    LINKED_BY_NAME, /* several captures fit, whose operators differ only in their shapes */
};

/* The names and category under which a GPU operation is shown. */
struct label {
    string_id name; /* demangled */
    string_id short_name;
    string_id category;
    string_id class_name;
    enum op_class op_class;
};

struct labels {
    VEC(struct label) distinct;
    uint32_t *of_op;         /* an index in `distinct` for each operation */
    const struct label *own; /* like `distinct`, before --fold: patterns select by these names */
};

/* Where a range lies among the ranges of its thread, which files do not store. */
struct nest {
    uint32_t parent;       /* the nearest range around it with the same role, or NO_INDEX */
    uint32_t depth;        /* how many ranges with the same role are around it */
    int64_t self;          /* its duration, less the time in nested ranges with the same role */
    int64_t operator_time; /* of a user range: the time in the outermost operators inside it */
};

struct known_constant {
    const char *text;
    string_id id;
};

struct view {
    struct profile *profile;
    const struct selection *selection;
    const struct rules *rules;
    string_id file;
    struct run_clock clock;
    /* How many ranges, and how many frames, earlier profiles had, so that listed ids are unique. */
    int64_t ranges_before[2];
    uint32_t *range_numbers; /* by range, from 0; frames are numbered apart */
    int64_t from;            /* on the profile's clock */
    int64_t to;

    struct labels labels;
    struct gpu_model *gpus; /* by device */
    struct range_roles roles;
    struct scope scope;
    bool lacks_frames; /* --range may name a module, so the file must be read with PART_FRAMES */
    struct ownership ownership;
    struct code code;
    uint8_t *replay_links; /* by operation: enum replay_link; or NULL */
    struct nest *nests;
    bool is_swept;          /* for nesting, which notes the ranges that overhang */
    struct overlay overlay; /* zeroed without logs */
    struct memo *memos;     /* the results of measures, the latest first */
    uint8_t *op_marks;
    bool *call_launched_chosen; /* by call: its work is OP_ON_CHOSEN_GPU; only with GPU_SELECTORS */
    bool *name_allowed;         /* by string id; only with --match or --exclude */

    struct known_constant constants[31]; /* the words that fields gave lately, such as "kernel" */

    unsigned enclosing;   /* `kept_for` of the measure that is being made */
    struct arena lasting; /* of the members above */
    struct arena arena;   /* of the query or measure that is at work */
};

struct view_setup {
    const char *file;
    struct slice folder;
    const struct logs *logs;
    unsigned needs;
    const struct selection *selection;
    const struct rules *rules;
    const struct run_clock *clock; /* of the whole run, with NEED_TIME_ZERO */
};

/* The caller frees the view even on failure, and frees the profile after it. */
gtl_error *view_build(struct view *view, struct profile *profile, const struct view_setup *setup);
void view_free(struct view *view);

/* These steps of view_build fill `labels`, `nests` and `scope`. */
gtl_error *label_ops(struct view *view);
gtl_error *nest_ranges(struct view *view);
gtl_error *find_scope(struct view *view);
/* Gives the work of graph launches its owners from the graphs' captures. */
gtl_error *link_replays(struct view *view);
/* For an answer by operator or code: notes the graph launches of a file that has no captures. */
gtl_error *note_missing_captures(struct view *view);
/* Adds modules to `nests` and `ownership`. */
gtl_error *nest_modules(struct view *view);
/* This step comes last, so that --fold never changes what is selected. */
gtl_error *fold_names(struct view *view);

/*
 * Gives the times of `struct nest` for each range, in any order and maybe in parts that add up.
 * This serves sums without NEED_NESTING, which takes half as much memory as the ranges do.
 */
typedef void take_times_fn(void *context, uint32_t range, int64_t self, int64_t operator_time);
gtl_error *give_nested_times(struct view *view, take_times_fn *take, void *context);

/*
 * Lists the indexes of the ranges that `pattern` names, in the view's arena. Operators are tried
 * only if none of the user's ranges matches, so that `*` means the user's ranges.
 */
gtl_error *find_named_ranges(struct view *view, const char *pattern, uint32_t **ranges,
                             size_t *count);

const char *op_kind_name(enum op_kind kind);
/* NULL for COPY_OTHER. */
const char *direction_name(enum copy_direction direction);

/* A calculation in src/measure whose result is kept with the view, so that queries share it. */
struct memoised {
    size_t size; /* of the result, which starts zeroed */
    gtl_error *(*measure)(struct view *view, const void *argument, void *result);
    void (*free)(void *result); /* NULL if all of it is in the view's arena */
    /* The result is kept as long as the view is, unless one of these is set. */
    unsigned need;   /* kept while a later query has this enum need */
    bool is_passing; /* kept until a query does without it, or as long as a measure that used it */
};

/* Frees what a query took from the view's arena, and the measures that later ones do not need. */
void view_end_query(struct view *view, unsigned later_needs);

/* Computes the result once for each distinct `argument` of `size` bytes. The view owns it. */
gtl_error *view_measure(struct view *view, const struct memoised *how, const void *argument,
                        size_t size, const void **result);

/* Fills `ownership` on demand, for an analysis without NEED_OWNERS. It needs PART_LAUNCHES. */
gtl_error *view_find_owners(struct view *view);

/* Like adopting_thread, but NO_INDEX with --same-thread. */
static inline uint32_t view_adopter(const struct view *view, uint32_t thread)
{
    return view->selection->given & SELECTOR(SAME_THREAD) ? NO_INDEX
                                                          : adopting_thread(view->profile, thread);
}

static inline const struct label *op_label(const struct view *view, size_t op)
{
    return &view->labels.distinct.items[view->labels.of_op[op]];
}

/* NULL for work without a launch in the file. */
static inline const struct api_call *op_launch(const struct view *view, size_t op)
{
    return launch_of(view->profile, op);
}

/* The innermost range with that role in which the operation was launched, or NULL. */
static inline const struct range *op_owner(const struct view *view, size_t op, enum role role)
{
    uint32_t range = view->ownership.innermost[role][op];
    return range == NO_INDEX ? NULL : &view->profile->ranges.items[range];
}

/* The innermost operator, if its shapes and other inputs are surely the operation's; else NULL. */
static inline const struct range *op_exact_operator(const struct view *view, size_t op)
{
    bool is_in_doubt = view->replay_links && view->replay_links[op] == LINKED_BY_NAME;
    return is_in_doubt ? NULL : op_owner(view, op, ROLE_OPERATOR);
}

/* The name of the operation's innermost range, operator, module or source line; or 0. */
static inline string_id op_owner_name(const struct view *view, size_t op, enum role role)
{
    if (role >= ROLE_FRAME)
        return frame_name(view, op_frame(view, op, role));
    return op_owner(view, op, role) ? range_name(&view->roles, op_owner(view, op, role)) : 0;
}

static inline bool view_allows_device(const struct view *view, uint32_t device)
{
    return selection_allows_number(view->selection, SELECT_DEVICE,
                                   device_number(view->profile, device));
}

static inline bool view_allows_process(const struct view *view, uint32_t process)
{
    return selection_allows_number(view->selection, SELECT_RANK,
                                   view->profile->processes.items[process].rank);
}

/* Whether the summary rows are single launches, which lack only their start. */
static inline bool has_untimed_launches(const struct view *view)
{
    const struct profile *profile = view->profile;
    return profile->op_summaries.count && profile->ops.items[0].stream != UNKNOWN &&
           op_count(profile, 0) == 1;
}

static inline bool op_is_selected(const struct view *view, size_t op)
{
    return view->op_marks[op] & OP_SELECTED;
}

bool call_passes_selection(const struct view *view, size_t call);

static inline bool call_is_selected(const struct view *view, size_t call)
{
    return !view->selection->given || call_passes_selection(view, call);
}

/* Tests the name. The summary row of a call or range has no rank, so --rank rejects it. */
static inline bool summary_row_is_selected(const struct view *view, const struct summary_row *row)
{
    return (!view->name_allowed || view->name_allowed[row->name]) &&
           selection_allows_number(view->selection, SELECT_RANK, UNKNOWN);
}

bool range_passes_selection(const struct view *view, size_t range);

/* A range that was copied from a graph's capture in another file is not one of this file's. */
static inline bool range_is_selected(const struct view *view, size_t range)
{
    return !range_is_copy(view->profile, range) && range_passes_selection(view, range);
}

/* Tests rank, device, time and --range. A memory event has no name to test. */
bool memory_event_is_selected(const struct view *view, const struct memory_event *event);

/* A time of the profile, counted from the run's time zero. */
static inline int64_t view_time(const struct view *view, int64_t time)
{
    return time == UNKNOWN ? UNKNOWN : since_zero(&view->clock, view->profile->origin + time);
}
