/* This rule is about long kernels whose grids leave much of the GPU without work. */
#include "commands/findings/rules/rules.h"
#include "measure/occupancy.h"

/* A grid on over half of the SMs can often use all of the memory's bandwidth. */
#define MOST_OF_SMS 0.5
#define MOST_WAVES 4
#define LEAST_WAVE_EFFICIENCY 0.8

enum { ANY_KERNEL = 1, TILED };
enum { FEW_BLOCKS, LAST_WAVE };

/* Kernels that wait do so with one block on purpose. */
static uint8_t grid_trait(const char *category, struct slice name)
{
    const char *parameters = memchr(name.start, '(', name.length);
    if (any_pattern_matches("*spin_*|*sleep*|*wait*|*barrier*|*delay*",
                            parameters && !slice_find(name, "(anonymous")
                                ? slice_between(name.start, parameters)
                                : name))
        return 0;
    return same_string(category, "gemm") || same_string(category, "convolution") ? TILED
                                                                                 : ANY_KERNEL;
}

/* The share of the GPU that a launch can use, if it is low enough to blame; else 1. */
static double usable_share(const struct view *view, const struct gpu_op *op, bool is_tiled,
                           uint8_t *cause)
{
    const struct gpu_model *model = &view->gpus[op->device];
    struct occupancy occupancy = occupancy_of(op_config(view->profile, op), model);
    *cause = occupancy.blocks <= MOST_OF_SMS * model->sm_count ? FEW_BLOCKS : LAST_WAVE;
    if (*cause == FEW_BLOCKS)
        return occupancy.blocks / model->sm_count;
    /* Where blocks share an SM, those of the last wave run faster for having it to themselves. */
    double efficiency = occupancy.waves / ceil(occupancy.waves);
    return is_tiled && occupancy.resident == 1 && occupancy.waves > 1 &&
                   occupancy.waves < MOST_WAVES && efficiency < LEAST_WAVE_EFFICIENCY
               ? efficiency
               : 1;
}

static gtl_error *mark_grids(struct blame_marks *marks)
{
    struct view *view = marks->view;
    const struct profile *profile = view->profile;
    const uint8_t *traits;
    bool has_grids = false;
    /* By device: the end of all compute so far, and the kernel that was marked last. */
    struct {
        struct coverage compute;
        uint32_t marked;
    } *devices = arena_alloc(&view->arena, profile->devices.count * sizeof *devices);
    CHECK_ALLOC(devices);
    TRY(find_traits(view, grid_trait, &traits));
    for (size_t i = 0; i < profile->devices.count; i++)
        devices[i].compute = NO_COVERAGE, devices[i].marked = NO_INDEX;
    for (uint32_t i = 0; traits && i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        uint32_t *marked = &devices[op->device].marked;
        uint8_t trait = traits[view->labels.of_op[i]], cause = 0;
        if (op->kind != OP_KERNEL || op_label(view, i)->op_class != CLASS_COMPUTE)
            continue;
        has_grids |= view->gpus[op->device].sm_count && op_config(profile, op)->grid[0] > 0;
        /* Kernels that run side by side, for more than the overlap of a handover, fill the GPU
         * together. */
        if (*marked != NO_INDEX &&
            op->start < profile->ops.items[*marked].end - op_time(profile, *marked) / 2)
            marks->of_op[*marked].kind = 0;
        bool is_alone =
            devices[op->device].compute.covered_to < op->start + op_time(profile, i) / 2;
        cover(&devices[op->device].compute, op->start, op->end);
        double share =
            trait && is_alone && is_unmarked(marks, i) && op_time(profile, i) > TINY_KERNEL_NS
                ? usable_share(view, op, trait == TILED, &cause)
                : 1;
        if (share < 1)
            mark_op(marks, *marked = i, share, cause);
    }
    marks->blind_spots[SMALL_GRID] =
        has_grids ? NULL : "the file lacks the grids, or the number of SMs";
    return NULL;
}

static gtl_error *explain_grids(const struct gpu_facts *gpu, struct explanation *words)
{
    const struct gpu_model *model = &gpu->file->view->gpus[gpu->device];
    struct blamed_work work;
    TRY(sum_up_work(gpu, SMALL_GRID, &work));
    struct occupancy occupancy =
        occupancy_of(op_config(profile_of(gpu), &profile_of(gpu)->ops.items[work.op]), model);
    add_name(&words->culprit, gpu, "", work.kernel);
    add_count(&words->what, work.count, "kernel");
    text_add(&words->what, " with too few blocks to fill the GPU");
    add_place(&words->what, gpu, &work);
    add_name(&words->advice, gpu, "", work.kernel);
    add_name(&words->advice, gpu, " in ", work.operator_name);
    text_printf(
        &words->advice, " has %s block%s for %d SMs%s", readable_fixed(occupancy.blocks, 0).text,
        occupancy.blocks > 1 ? "s" : "", model->sm_count,
        work.cause == FEW_BLOCKS
            ? ": divide its work among more blocks, use a larger batch, or run other work beside "
              "it on another stream."
            : ", so its last wave is mostly empty: choose sizes whose tiles fill whole waves.");
    text_add(&words->command, "kernels --by short_name,config");
    return NULL;
}

const struct finding_rule small_grid_rule = {"small_grid", 10,   GAIN_OF_KERNELS,
                                             mark_grids,   NULL, explain_grids};
