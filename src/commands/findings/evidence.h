/* This is what `findings` keeps of a profile: a row of evidence for each GPU of each process. */
#pragma once

#include "query/predictions/predictions.h"

enum { EVIDENCE = PREDICTION_TALLIES, KERNEL_TIMES, MEMORY_CULPRITS };

/* GPU work is blamed on the first of these rules that marks it, so gains do not overlap. */
enum kind {
    DATA_LOADING,
    ALLOCATOR_CHURN,
    BLOCKING_SYNC,
    LAUNCH_BOUND,
    HOST_BOUND,
    LAUNCH_LATENCY,
    SERIAL_GPUS,
    STRAY_GAP,
    EXPOSED_COMMUNICATION,
    PAGEABLE_COPY,
    EXPOSED_COPY,
    FP32_MATMUL,
    UNFUSED_ATTENTION,
    UNFUSED_ELEMENTWISE,
    LAYOUT_CONVERSION,
    SLOW_MATMUL,
    SMALL_GRID,
    RULE_COUNT
};

/* What one rule found on one GPU. The members from `blind_spot` on are text. */
struct verdict {
    int64_t cost;      /* the GPU's time that it concerns */
    int64_t worth;     /* the part of that which a fix could save; thresholds apply to this */
    int64_t most_gain; /* beyond this a replay gains only by hiding another finding's cost; or
                          UNKNOWN */
    int64_t fires;
    int64_t is_prediction; /* the replay models the advised fix, rather than the best case */
    int64_t blind_spot;    /* why the rule could not judge, or could only in part */
    /* These are set only if it fires. */
    int64_t culprit;
    int64_t what;    /* follows "spent 5 ms" */
    int64_t advice;  /* whole sentences */
    int64_t command; /* its name and options */
};

struct evidence {
    int64_t file, process, device;
    int64_t host;        /* the process whose steps these are; see struct steps */
    int64_t span;        /* the time that was judged */
    int64_t whole_span;  /* with the stray gap or warm-up */
    int64_t steps_time;  /* the time of the judged steps; gains are shares of it */
    int64_t stray_end;   /* where the stray gap ends, if it comes before the work; else UNKNOWN */
    int64_t is_replayed; /* the path is known well enough for a prediction */
    int64_t unexplained; /* time that the path cannot explain, if too much for advice; else 0 */
    int64_t idle;        /* leaves out gaps before work that is not selected */
    int64_t compute, comm, copy; /* as in struct gpu_time */
    int64_t comm_left_out;       /* as `comm`, but outside the span */
    /* These parts of `comm` have no straggler to blame. They are 0 until ranks are matched. */
    int64_t comm_waited, comm_bubble;
    int64_t mean_wait; /* the mean of their sum over all GPUs in the window */
    struct verdict verdicts[RULE_COUNT];
};

/* The total time of one compute kernel. The first two members are text. */
struct kernel_time {
    int64_t category, kernel, time;
};

/* How a kind's gain is found. */
enum gain_kind {
    GAIN_REPLAYED,   /* a finding that gains next to nothing is dropped */
    GAIN_OF_KERNELS, /* likewise, but it is reported even where something else limits the step */
    GAIN_IS_WORTH,   /* not replayed: at most the time lost */
    GAIN_NONE,
};

struct gpu_facts;
struct blame_marks;
struct explanation;

/* One kind of finding. */
struct finding_rule {
    const char *kind;
    int least_percent; /* of the span */
    enum gain_kind gain;
    /* For a rule about GPU work: marks the operations to blame in the whole file. Else NULL. */
    gtl_error *(*mark)(struct blame_marks *marks);
    /* If set, it may correct the verdict, which starts from the rule's marks and threshold. */
    void (*weigh)(struct gpu_facts *gpu, struct verdict *verdict);
    gtl_error *(*explain)(const struct gpu_facts *gpu, struct explanation *explanation);
};

extern const struct finding_rule *const finding_rules[RULE_COUNT];

/* Each rule's fix is replayed as a trial. They count from 1, because 0 means no change. */
static inline int64_t trial_of_kind(enum kind kind)
{
    return kind + 1;
}

void prepare_evidence(gtl_query *query);
gtl_error *reduce_evidence(const gtl_query *query, struct view *view, struct tally *tallies);
