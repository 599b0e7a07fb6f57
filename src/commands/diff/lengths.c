/*
 * This file tells whether one side ran the same kernels more often than the other did, as a longer
 * capture of the same program does. Without steps, the totals of such sides do not compare.
 */
#include <stdlib.h>

#include "commands/diff/diff.h"

#define NEARLY_ALL 0.8     /* of a side's launches, and of its kernel time */
#define ALIKE_FACTORS 1.15 /* a capture may end in the middle of an iteration */
#define LEAST_FACTOR 1.01  /* lengths that differ by less count as equal */

struct kernel_row {
    int64_t short_name;
    int64_t launches, time;
    int64_t threads; /* a double's bits; NaN unless every launch states its grid and block */
};

struct tally_shape kernel_counts_shape(void)
{
    static const struct kernel_row shape = {FOLD_TEXT_KEY, FOLD_SUM, FOLD_SUM, FOLD_REAL_SUM};
    return SHAPE_OF(TALLY_GROUPS, shape);
}

/* Kernels that --match leaves out still show how long the capture is. */
gtl_error *reduce_kernel_counts(struct view *view, struct tally *tally)
{
    const struct profile *profile = view->profile;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (!(view->op_marks[i] & OP_IN_SCOPE) || !op_is_about(op, SUBJECT_KERNELS))
            continue;
        const struct launch_config *config = op_config(profile, op);
        struct kernel_row *row = tally_find(tally, (int64_t[]){op_label(view, i)->short_name});
        CHECK_ALLOC(row);
        fold_cell(FOLD_SUM, &row->launches, op_count(profile, i));
        fold_cell(FOLD_SUM, &row->time, max_i64(op_time(profile, i), 0));
        add_to_real_cell(&row->threads, product_of(config->grid) * product_of(config->block));
    }
    return NULL;
}

static int compare_short_names(const void *a, const void *b)
{
    return strcmp(((const struct kernel_count *)a)->short_name,
                  ((const struct kernel_count *)b)->short_name);
}

gtl_error *estimate_kernel_counts(const struct query_results *results, struct arena *arena,
                                  struct side *side)
{
    const struct tally *tally = &results->tallies[KERNEL_COUNTS];
    CHECK_ALLOC(side->kernels = arena_array(arena, struct kernel_count, tally->count));
    for (size_t i = 0; i < tally->count; i++) {
        const struct kernel_row *row = tally_row(tally, i);
        double runs = (double)side->runs;
        if (row->launches > 0 && row->short_name > 0)
            side->kernels[side->kernel_count++] = (struct kernel_count){
                reduction_text(results->reduction, row->short_name), (double)row->launches / runs,
                (double)row->time / runs, cell_to_real(row->threads) / runs};
    }
    qsort(side->kernels, side->kernel_count, sizeof *side->kernels, compare_short_names);
    return NULL;
}

/* A kernel that both sides have. */
struct shared_kernel {
    const struct kernel_count *base, *next;
    double growth; /* the logarithm of the factor between its amounts of work */
};

/* Half as many launches of twice the size are the same work. */
static double growth_of(const struct kernel_count *base, const struct kernel_count *next)
{
    double launches = log(next->launches / base->launches);
    return fabs(log(next->threads / base->threads)) < fabs(launches) / 4 ? 0 : launches;
}

static size_t share_kernels(const struct side *base, const struct side *next,
                            struct shared_kernel *shared)
{
    size_t count = 0;
    for (size_t b = 0, n = 0; b < base->kernel_count && n < next->kernel_count;) {
        const struct kernel_count *ours = &base->kernels[b];
        const struct kernel_count *theirs = &next->kernels[n];
        int order = strcmp(ours->short_name, theirs->short_name);
        if (!order)
            shared[count++] = (struct shared_kernel){ours, theirs, growth_of(ours, theirs)};
        b += order <= 0;
        n += order >= 0;
    }
    return count;
}

static int compare_growth(const void *a, const void *b)
{
    double left = ((const struct shared_kernel *)a)->growth;
    double right = ((const struct shared_kernel *)b)->growth;
    return (left > right) - (left < right);
}

static void add_kernel(struct kernel_count *sum, const struct kernel_count *kernel)
{
    sum->launches += kernel->launches;
    sum->time += kernel->time;
}

static struct kernel_count all_kernels(const struct side *side)
{
    struct kernel_count all = {0};
    for (size_t i = 0; i < side->kernel_count; i++)
        add_kernel(&all, &side->kernels[i]);
    return all;
}

static bool is_nearly_all(struct kernel_count part, const struct side *side)
{
    struct kernel_count all = all_kernels(side);
    return part.launches >= NEARLY_ALL * all.launches && part.time >= NEARLY_ALL * all.time;
}

/* The growth of the base's median launch. `shared` is sorted, and not empty. */
static double median_growth(const struct shared_kernel *shared, size_t count,
                            const struct side *base)
{
    double left = all_kernels(base).launches / 2;
    size_t i = 0;
    for (; i + 1 < count && left > shared[i].base->launches; i++)
        left -= shared[i].base->launches;
    return shared[i].growth;
}

gtl_error *find_length_ratio(const struct side *base, const struct side *next, struct arena *arena,
                             double *ratio)
{
    struct shared_kernel *shared = arena_array(arena, struct shared_kernel, base->kernel_count);
    CHECK_ALLOC(shared);
    size_t count = share_kernels(base, next, shared);
    *ratio = 1;
    /* More GPUs rightly launch more kernels in the same time. */
    if (!count || (base->gpus && next->gpus && base->gpus != next->gpus))
        return NULL;
    qsort(shared, count, sizeof *shared, compare_growth);
    double growth = median_growth(shared, count, base);
    struct kernel_count of_base = {0};
    struct kernel_count of_next = {0};
    for (size_t i = 0; i < count; i++)
        if (fabs(shared[i].growth - growth) <= fmin(log(ALIKE_FACTORS), fabs(growth) / 2)) {
            add_kernel(&of_base, shared[i].base);
            add_kernel(&of_next, shared[i].next);
        }
    if (fabs(growth) > log(LEAST_FACTOR) && is_nearly_all(of_base, base) &&
        is_nearly_all(of_next, next))
        *ratio = of_next.launches / of_base.launches;
    return NULL;
}
