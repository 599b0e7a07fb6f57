/*
 * This folder judges one profile. evidence.c measures each GPU once, and asks each rule:
 *
 * - window.c chooses the time to judge, and idle_ledger.c divides the GPU's idle time by what the
 *   critical path was doing. The rules of idle_rules.c and host_rules.c read that.
 * - The other rules mark GPU work, and say how much shorter it could be.
 * - culprits.c and host_work.c find the names to blame, and fixes.c replays what each rule advises.
 */
#pragma once

#include "base/intervals.h"
#include "base/intmap.h"
#include "base/pattern.h"
#include "commands/findings/evidence.h"
#include "measure/idle.h"
#include "measure/path/walk.h"

/* A stretch of the host between two launches is a stall if it is longer than this. */
#define LONGEST_LAUNCH_GAP_NS 500000
/* A kernel this short hardly does more than start and stop. */
#define TINY_KERNEL_NS 25000

struct ranked {
    int64_t key, time, count;
    uint32_t example;
};

/* Adds up time by key, and remembers the first event of each. A zeroed one is empty. */
struct ranking {
    struct intmap places;
    VEC(struct ranked) items;
    int64_t total;
    bool has_failed;
};

void ranking_add(struct ranking *ranking, int64_t key, int64_t time, uint32_t example);
/* Fills `top` with the items that have the most time, or with zeroes, and frees the ranking. */
gtl_error *ranking_close(struct ranking *ranking, struct ranked *top, size_t count);

/* Why a GPU was idle. */
enum reason {
    FOR_DATA,
    FOR_ALLOCATOR,
    AFTER_SYNC, /* for host work that could have been done while the host was blocked */
    BETWEEN_LAUNCHES,
    IN_STALL,
    AFTER_LAUNCH,  /* or with a launch that is not in the file */
    FOR_OTHER_GPU, /* of the same process */
    IN_STRAY,
    REASON_COUNT
};

#define REASON_BIT(reason) (1U << (reason))

/* A stretch of the critical path on the host. */
struct host_span {
    int64_t start, end;
    uint32_t lane;
    uint32_t about; /* of AFTER_SYNC the call; of a stall or stray gap the next operation; else
                       NO_INDEX */
    enum reason reason;
};

/* Each idle moment has one reason. */
struct idle_ledger {
    int64_t of_reason[REASON_COUNT];
    int64_t lead_in[REASON_COUNT]; /* likewise in the first step, before the GPU's first work */
    bool is_narrowed;              /* it leaves out gaps before work that is not selected */
    int64_t syncs;
    int64_t before_tiny, tiny_kernels; /* in short gaps before tiny kernels */
    int64_t before_unlaunched;         /* before work whose launch is not in the file */
    int64_t unexplained;               /* of the path, idle or not */
    int64_t unexplained_in_stray;
    VEC(struct host_span) spans; /* by time */
};

/* The operations that rules blame. A rule leaves alone those that an earlier one has marked. */
struct blame_marks {
    struct view *view;
    enum kind kind; /* of the rule that is marking */
    struct blame_mark {
        float factor; /* what a fix would multiply its time by */
        uint8_t
            kind; /* of the rule that blames it; 0 (DATA_LOADING, which marks nothing) for none */
        uint8_t cause; /* a code that only that rule reads */
    } * of_op;
    uint32_t *next, *previous; /* by operation: on its stream, or NO_INDEX; see link_streams */
    const char *blind_spots[RULE_COUNT];
};

/* What the GPUs of one file share. */
struct file_facts {
    struct view *view;
    const struct graph *graph;
    const uint32_t *host_of; /* as in struct steps */
    bool *is_step;           /* by the id of a range's name */
    bool is_pytorch;         /* advice is then in its terms, and else in CUDA's */

    struct timeline allocator; /* by lane; empty unless memory is given back again and again */
    struct blame_marks marks;
    /* These two belong to host_work.c. */
    struct sample *samples;
    struct host_events *events;
};

/* One process's work on one GPU. */
struct gpu_facts {
    struct file_facts *file;
    uint32_t process, host, device;
    const uint32_t *ops; /* those that start in `judged`, by start */
    size_t op_count;
    int64_t work;           /* the total of all its selected operations */
    int64_t mean_work;      /* of its process's GPUs */
    uint32_t row;           /* of its evidence, if it has a span */
    const struct gap *gaps; /* of the whole GPU, by time */
    size_t gap_count;
    bool has_idle_ends; /* it has gaps before or after all work, which `gaps` does not list */
    const struct path_step *steps;
    size_t step_count;

    interval_union changed; /* the steps that fixes apply to */
    interval_union judged;  /* the part of them from the GPU's first work to its last */
    int64_t span;           /* the length of that */
    struct interval stray;  /* a gap or first step that is in neither; or empty */
    int64_t whole_span;
    uint32_t after_stray; /* the operation that ends a gap; NO_INDEX for a step */
    int64_t usual_step;   /* beside a first step that is left out: the longest other */

    struct idle_ledger idle;
    bool is_lossy;
    int64_t compute, comm; /* as in struct gpu_time */
    int64_t comm_left_out; /* as in struct evidence */
    size_t ops_in_graphs;
    unsigned reasons[RULE_COUNT]; /* the bits of those that each rule answers for */
    unsigned claimed;             /* by the rules that have fired so far */
};

/* A rule's words; see struct verdict. */
struct explanation {
    struct text culprit, what, advice, command;
    bool is_prediction;
};

/* window.c. `path` is the process's critical path, as walk_back gives it. */
gtl_error *choose_window(struct gpu_facts *gpu, const path_segments *path);
/* allocator_rule.c */
gtl_error *find_allocator_calls(struct file_facts *file);
/* idle_ledger.c. This makes the idle time with these reasons the rule's verdict. */
void answer_for(struct gpu_facts *gpu, enum kind kind, unsigned reasons, struct verdict *verdict);
gtl_error *divide_idle_time(struct gpu_facts *gpu, const path_segments *path);
int64_t sum_of_reasons(const int64_t times[REASON_COUNT], unsigned reasons);

/* fixes.c. `gpus` has for each process the GPU whose window and reasons count, or NULL. */
gtl_error *replay_fix(struct trials *trials, struct file_facts *file,
                      const struct gpu_facts *const *gpus, enum kind kind);

/* marks.c. A trait is whatever a rule makes of a name; it is worked out once for each label. */
typedef uint8_t trait_fn(const char *category, struct slice lower_name);
/* Gives a trait for each label, or NULL if all are 0. */
gtl_error *find_traits(struct view *view, trait_fn *trait_of, const uint8_t **traits);
/* Fills `next` and `previous`, unless that was done. */
gtl_error *link_streams(struct blame_marks *marks);

static inline bool is_unmarked(const struct blame_marks *marks, uint32_t op)
{
    return !marks->of_op[op].kind;
}

static inline void mark_op(struct blame_marks *marks, uint32_t op, double factor, uint8_t cause)
{
    if (is_unmarked(marks, op))
        marks->of_op[op] = (struct blame_mark){(float)fmin(factor, 1), (uint8_t)marks->kind, cause};
}

static inline int64_t saving_of(const struct file_facts *file, uint32_t op)
{
    return (int64_t)((double)op_time(file->view->profile, op) *
                     (1 - (double)file->marks.of_op[op].factor));
}

bool is_in_graph(const struct view *view, uint32_t op);

/* culprits.c. This sums up the operations that a rule marked on one GPU. */
struct blamed_work {
    int64_t count;
    uint32_t op;   /* one launch of the kernel with the most time to save */
    uint8_t cause; /* of its mark */
    string_id kernel, category, operator_name, shapes; /* of `op`; the last two may be 0 */
    string_id module, source, range;                   /* that hold much of the work; or 0 */
};

gtl_error *sum_up_work(const struct gpu_facts *gpu, enum kind kind, struct blamed_work *work);
/* These make another operation, or another operator, the one that stands for the work. */
void name_op(const struct gpu_facts *gpu, uint32_t op, struct blamed_work *work);
void name_operator(const struct gpu_facts *gpu, const struct range *range,
                   struct blamed_work *work);

/* What the host did, from the most telling name to the least. */
enum host_layer { IN_CALL, IN_OPERATOR, IN_SOURCE, IN_RANGE, UNTRACED, HOST_LAYERS };

struct host_work {
    double dispatch_percent; /* in calls and operators */
    struct host_part {
        enum host_layer layer;
        string_id name; /* for UNTRACED, that of the kernel that came next, or 0 */
        double percent;
        int64_t
            call_time; /* set if the first part is an API call: the mean length of those sampled */
        int64_t calls; /* and how many different calls were sampled */
    } top[3];
};

/* Where the calls and ranges of one process lie among the profile's. Those of others may lie
 * between. */
struct host_events {
    struct stretch calls, ranges;
};

gtl_error *find_host_events(const struct gpu_facts *gpu, struct host_events *events);
/* This names the host's time on the path that has one of the reasons. */
gtl_error *name_host_work(const struct gpu_facts *gpu, unsigned reasons, struct host_work *work);
/* Gives, for each layer, the name of the sync that cost the most, or 0. */
gtl_error *name_costliest_sync(const struct gpu_facts *gpu, string_id names[UNTRACED]);

/* Gives the two names of a timeline that have the most time in the GPU's steps. */
gtl_error *rank_segments(const struct gpu_facts *gpu, const struct timeline *timeline,
                         struct ranked top[2]);

/* Adds `before` and a name of the profile, cut short if it is very long; or nothing if it is 0. */
void add_name(struct text *text, const struct gpu_facts *gpu, const char *before, string_id name);
/* Adds, for instance, "in 3 elementwise kernels". */
void add_count(struct text *text, int64_t count, const char *thing);
void add_host_part(struct text *text, const struct gpu_facts *gpu, const struct host_part *part);
/* Adds, for instance, ", mostly in Block at model.py(40): forward". */
void add_place(struct text *text, const struct gpu_facts *gpu, const struct blamed_work *work);

static inline const struct profile *profile_of(const struct gpu_facts *gpu)
{
    return gpu->file->view->profile;
}

static inline bool name_is(const struct gpu_facts *gpu, string_id name, const char *patterns)
{
    return any_pattern_matches(patterns, profile_slice(profile_of(gpu), name));
}

static inline bool is_over(const struct gpu_facts *gpu, enum kind kind, int64_t time)
{
    return time > 0 && percent_of(time, gpu->span) >= finding_rules[kind]->least_percent;
}

extern const struct finding_rule data_loading_rule, allocator_churn_rule, blocking_sync_rule,
    launch_bound_rule, host_bound_rule, launch_latency_rule, serial_gpus_rule, stray_gap_rule,
    exposed_communication_rule, pageable_copy_rule, exposed_copy_rule, fp32_matmul_rule,
    unfused_attention_rule, unfused_elementwise_rule, layout_conversion_rule, slow_matmul_rule,
    small_grid_rule;
