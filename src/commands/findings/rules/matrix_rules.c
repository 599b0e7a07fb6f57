/* These rules are about matrix products and convolutions that the GPU could run much faster. */
#include "commands/findings/rules/rules.h"
#include "measure/costs/costs.h"

#define FIRST_WITH_TF32 80
#define SHORTEST_KERNEL_NS 4000 /* however little it does */
#define USUAL_TF32_SPEEDUP 8    /* as on an A100 or H100; it stands in for an unknown GPU */
/* One line switches TF32 on, so it is reported even if compute is a small part of the run. */
#define FP32_PERCENT_OF_COMPUTE 25

/* The best products reach 50 to 85% of the roofline. */
#define FAR_BELOW_ROOFLINE 0.25
#define BELOW_ROOFLINE 0.5 /* which suffices where the kernel's name shows a cause */
#define SHORTEST_SLOW_PRODUCT_NS 20000

static bool is_matrix_category(const char *category)
{
    return same_string(category, "gemm") || same_string(category, "convolution");
}

/* The GPU that a kernel was written for, as in 80 for Ampere; or 0. A newer one can run it too. */
static uint8_t architecture_trait(const char *category, struct slice name)
{
    static const struct {
        const char *patterns;
        uint8_t capability;
    } names[] = {{"*sm100_*|*sm103_*", 100},
                 {"*sm90_*|nvjet_*", 90},
                 {"*ampere_*|*sm8*_xmma*|*cutlass_80_*", 80},
                 {"*turing_*|*sm75_*|*cutlass_75_*", 75},
                 {"*volta_*|*sm70_*|*cutlass_70_*", 70}};
    for (size_t i = 0; is_matrix_category(category) && i < COUNT_OF(names); i++)
        if (any_pattern_matches(names[i].patterns, name))
            return names[i].capability;
    return 0;
}

/* For a file that does not describe its GPUs: the least that its kernels need. */
static int least_capability(const struct view *view, const uint8_t *architectures)
{
    int capability = 0;
    for (size_t i = 0; architectures && i < view->labels.distinct.count; i++)
        capability = (int)max_i64(capability, architectures[i]);
    return capability;
}

static int capability_for(const struct view *view, uint32_t op, int otherwise)
{
    int capability = view->gpus[view->profile->ops.items[op].device].capability;
    return capability ? capability : otherwise;
}

enum { PLAIN_PRODUCT = 1, PLAIN_CONVOLUTION, TF32_CONVOLUTION };

static uint8_t precision_trait(const char *category, struct slice name)
{
    bool is_convolution = same_string(category, "convolution");
    if (is_convolution && any_pattern_matches("*tf32*|*tensorop_s1688*", name))
        return TF32_CONVOLUTION;
    if (!is_matrix_category(category) ||
        !any_pattern_matches("*sgemm*|*simt*|*ffma*|*scudnn*", name) ||
        any_pattern_matches("*half*|*bfloat*|*f16*|*fp16*|*hgemm*|*double*|*dgemm*|*f64*|*cgemm*|*"
                            "zgemm*|*cf32*|*igemm*",
                            name))
        return 0;
    return is_convolution ? PLAIN_CONVOLUTION : PLAIN_PRODUCT;
}

/* On GeForce GPUs, TF32 is no faster than FP32. */
static bool has_fast_tf32(const struct peak_rates *peak)
{
    return !peak->tflops[FP32] || peak->tflops[TF32] > peak->tflops[FP32];
}

static gtl_error *mark_fp32(struct blame_marks *marks)
{
    struct view *view = marks->view;
    const uint8_t *traits, *architectures;
    const struct costs *costs;
    TRY(find_traits(view, precision_trait, &traits));
    for (size_t i = 0; i < view->labels.distinct.count; i++)
        if (starts_with(profile_string(view->profile, view->labels.own[i].name), "Cijk_"))
            marks->blind_spots[FP32_MATMUL] = "only the names of NVIDIA's kernels are known";
    if (!traits)
        return NULL;
    TRY(find_traits(view, architecture_trait, &architectures));
    TRY(find_costs(view, true, NULL, &costs));
    /* If cuDNN may use TF32 and still chose FP32, that was the faster. */
    bool cudnn_has_tf32 = memchr(traits, TF32_CONVOLUTION, view->labels.distinct.count);
    int least = least_capability(view, architectures);
    for (uint32_t i = 0; i < view->profile->ops.count; i++) {
        uint8_t trait = traits[view->labels.of_op[i]];
        const struct operator_cost *cost = cost_of_op(costs, i);
        if ((trait != PLAIN_PRODUCT && (trait != PLAIN_CONVOLUTION || cudnn_has_tf32)) ||
            capability_for(view, i, least) < FIRST_WITH_TF32 ||
            (cost && !isnan(cost->floor) && !cost->is_compute_bound))
            continue;
        const struct peak_rates *peak = &view->gpus[view->profile->ops.items[i].device].peak;
        double speedup = peak->tflops[FP32]
                             ? peak->tflops[has_fast_tf32(peak) ? TF32 : BF16] / peak->tflops[FP32]
                             : USUAL_TF32_SPEEDUP;
        mark_op(
            marks, i,
            fmax(1 / speedup, SHORTEST_KERNEL_NS / (double)max_i64(op_time(view->profile, i), 1)),
            trait);
    }
    return NULL;
}

static void weigh_fp32(struct gpu_facts *gpu, struct verdict *verdict)
{
    verdict->fires |= percent_of(verdict->worth, gpu->compute) >= FP32_PERCENT_OF_COMPUTE &&
                      percent_of(verdict->worth, gpu->span) >= 1;
}

static void blame_operator(const struct gpu_facts *gpu, const struct blamed_work *work,
                           struct explanation *words)
{
    add_name(&words->culprit, gpu, "", work->operator_name ? work->operator_name : work->kernel);
    text_printf(&words->what, ", such as %s", text_string(&words->culprit));
    add_name(&words->what, gpu, " of ", work->shapes);
    /* The arguments after the tensors have no shape. */
    while (work->shapes && slice_ends_with(text_slice(&words->what), ", []]")) {
        text_truncate(&words->what, words->what.length - strlen(", []]"));
        text_add_char(&words->what, ']');
    }
    add_place(&words->what, gpu, work);
    add_name(&words->command, gpu, "kernels --category ", work->category);
}

static gtl_error *explain_fp32(const struct gpu_facts *gpu, struct explanation *words)
{
    struct blamed_work work;
    TRY(sum_up_work(gpu, FP32_MATMUL, &work));
    add_count(&words->what, work.count,
              work.cause == PLAIN_PRODUCT ? "plain FP32 matrix product" : "plain FP32 convolution");
    text_add(&words->what, " off the tensor cores");
    blame_operator(gpu, &work, words);
    text_add(&words->advice, "If about three decimal digits in the inputs will do, ");
    if (!has_fast_tf32(&gpu->file->view->gpus[gpu->device].peak))
        text_add(&words->advice,
                 "use 16-bit inputs, as torch.autocast does; TF32 is no faster on this GPU.");
    else if (!gpu->file->is_pytorch)
        text_add(&words->advice, "allow TF32 (CUBLAS_TF32_TENSOR_OP_MATH), or use 16-bit inputs.");
    else
        text_printf(&words->advice, "allow TF32 with %s, or use torch.autocast.",
                    work.cause == PLAIN_PRODUCT ? "torch.set_float32_matmul_precision(\"high\")"
                                                : "torch.backends.cudnn.allow_tf32 = True");
    return NULL;
}

const struct finding_rule fp32_matmul_rule = {"fp32_matmul", 5,          GAIN_OF_KERNELS,
                                              mark_fp32,     weigh_fp32, explain_fp32};

enum slow_cause { NO_CAUSE, MISALIGNED, OLDER_KERNEL, ODD_SIZE, LITTLE_WORK };
enum { ON_TENSOR_CORES = 1, NARROW_LOADS = 2, IN_TF32 = 4 };

/* FP64 and complex numbers fill a load with one or two elements anyway. */
static uint8_t tensor_core_trait(const char *category, struct slice name)
{
    if (!is_matrix_category(category) ||
        !any_pattern_matches("*tensor*|*wmma*|*884*|*1688*|*16816*", name) ||
        any_pattern_matches("*ffma*|*simt*|*d884*|*z884*|*c1688*|*f64*", name))
        return 0;
    return ON_TENSOR_CORES |
           (any_pattern_matches("*tf32*|*tensorop_s1688gemm*", name) ? IN_TF32 : 0) |
           (any_pattern_matches(
                "*align1|*align1>*|*align1_*|*align1(*|*align2|*align2>*|*align2_*|*align2(*", name)
                ? NARROW_LOADS
                : 0);
}

struct product_names {
    const uint8_t *traits, *architectures;
    int least_capability;
};

static enum slow_cause cause_in_name(const struct view *view, const struct product_names *names,
                                     uint32_t op)
{
    uint32_t label = view->labels.of_op[op];
    if (!names->traits || !names->traits[label])
        return NO_CAUSE;
    if (names->traits[label] & NARROW_LOADS)
        return MISALIGNED;
    /* Only data-centre GPUs since Hopper have instructions that Ampere's kernels lack. Those take
     * TF32 in one layout only, so cuBLAS rightly uses the older kernels for it. */
    int capability = capability_for(view, op, names->least_capability);
    int newest = capability >= 90 && capability < 120 && !(names->traits[label] & IN_TF32) ? 90
                 : capability >= 80                                                        ? 80
                                                                                           : 0;
    return names->architectures && names->architectures[label] &&
                   names->architectures[label] < newest
               ? OLDER_KERNEL
               : NO_CAUSE;
}

/* What is left of one call of an operator, once other rules have taken their kernels. */
struct remainder {
    int64_t time;
    enum slow_cause cause;
};

static void mark_by_roofline(struct blame_marks *marks, uint32_t op,
                             const struct operator_cost *cost, struct remainder left)
{
    double share = cost->floor / (double)max_i64(left.time, 1);
    enum slow_cause cause = left.cause                         ? left.cause
                            : cost->floor < SHORTEST_KERNEL_NS ? LITTLE_WORK
                            : cost->has_odd_size               ? ODD_SIZE
                                                               : NO_CAUSE;
    if (left.time >= SHORTEST_SLOW_PRODUCT_NS &&
        share < (left.cause ? BELOW_ROOFLINE : FAR_BELOW_ROOFLINE))
        mark_op(marks, op, fmax(share, SHORTEST_KERNEL_NS / (double)left.time), cause);
}

static gtl_error *mark_slow_products(struct blame_marks *marks)
{
    struct view *view = marks->view;
    struct product_names names;
    const struct costs *costs;
    bool has_roofline = false;
    TRY(find_costs(view, true, NULL, &costs));
    TRY(find_traits(view, tensor_core_trait, &names.traits));
    TRY(find_traits(view, architecture_trait, &names.architectures));
    names.least_capability = least_capability(view, names.architectures);
    struct remainder *left = arena_array(&view->arena, struct remainder, costs->count);
    CHECK_ALLOC(left);
    for (uint32_t i = 0; costs->count && i < view->profile->ops.count; i++) {
        if (!cost_of_op(costs, i) || !is_unmarked(marks, i))
            continue;
        struct remainder *own = &left[costs->of_op[i]];
        own->time += op_time(view->profile, i);
        own->cause = own->cause ? own->cause : cause_in_name(view, &names, i);
    }
    for (uint32_t i = 0; (costs->count || names.traits) && i < view->profile->ops.count; i++) {
        const struct operator_cost *cost = cost_of_op(costs, i);
        if (cost && cost->kind != COST_OTHER && !isnan(cost->floor)) {
            has_roofline = true;
            mark_by_roofline(marks, i, cost, left[costs->of_op[i]]);
        } else if (op_time(view->profile, i) >= SHORTEST_SLOW_PRODUCT_NS &&
                   cause_in_name(view, &names, i)) {
            mark_op(marks, i, BELOW_ROOFLINE, cause_in_name(view, &names, i));
        }
    }
    if (!has_roofline)
        marks->blind_spots[SLOW_MATMUL] =
            costs->count ? "the GPU's peak is unknown, so only kernel names were checked"
                         : "no product has shapes, so only kernel names were checked";
    return NULL;
}

static const char *slow_advice(const struct gpu_facts *gpu, const struct blamed_work *work,
                               const struct operator_cost *cost)
{
    if (work->cause == MISALIGNED)
        return "Its kernel loads one or two elements at a time (align1 or align2): pad the sizes, "
               "such as the vocabulary, to multiples of 8 or better 64.";
    if (work->cause == OLDER_KERNEL)
        return "Its kernel was written for an older architecture: make the sizes multiples of 8 or "
               "better 64, use 16-bit inputs, and update cuBLAS and cuDNN.";
    if (work->cause == ODD_SIZE)
        return "An odd size misaligns its rows: pad the sizes to multiples of 8 or better 64.";
    if (work->cause == LITTLE_WORK)
        return "Each call has too little work to fill the GPU: use a larger batch, or join several "
               "products in one.";
    if (cost->kind == COST_ATTENTION)
        return "Try another backend with torch.nn.attention.sdpa_kernel, or a newer "
               "FlashAttention.";
    if (cost->kind == COST_CONVOLUTION)
        return "Try torch.backends.cudnn.benchmark = True and memory_format=torch.channels_last.";
    return starts_with(profile_string(profile_of(gpu), work->kernel), "Cijk_")
               ? "Let TunableOp look for a better kernel (PYTORCH_TUNABLEOP_ENABLED=1)."
               : "Let torch.compile(mode=\"max-autotune\") look for a better kernel, or choose "
                 "larger and squarer sizes.";
}

static gtl_error *explain_slow_products(const struct gpu_facts *gpu, struct explanation *words)
{
    struct blamed_work work;
    const struct costs *costs;
    TRY(sum_up_work(gpu, SLOW_MATMUL, &work));
    TRY(find_costs(gpu->file->view, true, NULL, &costs));
    const struct operator_cost *cost = cost_of_op(costs, work.op);
    bool has_roofline = cost && cost->kind != COST_OTHER && !isnan(cost->floor);
    if (has_roofline)
        name_operator(gpu, &profile_of(gpu)->ranges.items[cost->range], &work);
    text_add(&words->what, has_roofline ? "in matrix operators far below their roofline"
                                        : "in matrix products with ill-suited kernels");
    blame_operator(gpu, &work, words);
    if (has_roofline) {
        text_printf(&words->advice, "That one reaches %s of it. ",
                    readable_percent(100 * cost->floor / (double)cost->gpu_time).text);
        text_truncate(&words->command, 0);
        text_add(&words->command, "efficiency");
    }
    text_add(&words->advice, slow_advice(gpu, &work, cost));
    words->is_prediction = !has_roofline;
    text_add(&words->advice,
             has_roofline ? "" : " Without shapes, they are taken to get twice as fast.");
    return NULL;
}

const struct finding_rule slow_matmul_rule = {"slow_matmul",      5,    GAIN_OF_KERNELS,
                                              mark_slow_products, NULL, explain_slow_products};
