/* This file gives each traced kernel the counters of the measured launches that fit it. */
#include "base/number.h"
#include "run/run.h"

/* Stands for several names, where one is wanted. */
#define SEVERAL UINT32_MAX

/* The launches in a trace that have one name, configuration and GPU. */
struct traced_kernel {
    uint32_t op;     /* the first */
    uint32_t latest; /* of the counted kernels with its name; or NO_INDEX */
    struct attributes counted;
    int64_t last_metric; /* of its list so far, or UNKNOWN */
};

struct joiner {
    const struct counters *counters;
    struct profile *profile;
    uint64_t launches; /* its hash, if the counters are passes */
    struct pool keys;
    VEC(struct traced_kernel) kernels;
    VEC(uint32_t) fitting; /* counted kernels, for one traced kernel */
    struct arena arena;
    string_id *claims; /* by counted kernel: the name that fits it, SEVERAL, or 0 */
    struct text key;
};

static bool may_be_equal(int64_t a, int64_t b)
{
    return a == UNKNOWN || b == UNKNOWN || a == b;
}

static bool sizes_fit(const int64_t traced[3], const int64_t counted[3], double product,
                      bool is_flat)
{
    product = is_flat ? product_of(counted) : product;
    return (is_flat ||
            (may_be_equal(traced[0], counted[0]) && may_be_equal(traced[1], counted[1]) &&
             may_be_equal(traced[2], counted[2]))) &&
           (traced[0] == UNKNOWN || isnan(product) || product == product_of(traced));
}

/* Other registers mean another build of the kernel, and another capability another kind of GPU. */
static bool fits(const struct joiner *joiner, const struct gpu_op *op,
                 const struct counted_kernel *kernel)
{
    const struct profile *from = &joiner->counters->profiles.items[kernel->profile];
    const struct launch_config *traced = op_config(joiner->profile, op);
    const struct launch_config *counted = op_config(from, &from->ops.items[kernel->op]);
    int ours = joiner->profile->devices.items[op->device].capability;
    int theirs = from->devices.items[from->ops.items[kernel->op].device].capability;
    bool is_flat = kernel->file->has_flat_sizes;
    return (!joiner->counters->are_passes || kernel->launches == joiner->launches) &&
           sizes_fit(traced->grid, counted->grid, kernel->blocks, is_flat) &&
           sizes_fit(traced->block, counted->block, kernel->threads, is_flat) &&
           may_be_equal(traced->registers, counted->registers) &&
           may_be_equal(traced->dynamic_shared_bytes, counted->dynamic_shared_bytes) &&
           (!ours || !theirs || ours == theirs);
}

/* ncu may give only a function's name, which is the first word of a key. */
static uint32_t latest_named(struct joiner *joiner, string_id name)
{
    const struct counters *counters = joiner->counters;
    struct slice function;
    make_counter_key(&joiner->key, profile_string(joiner->profile, name));
    struct slice key = text_slice(&joiner->key);
    string_id id = pool_find(&counters->keys, key);
    if (!id && slice_split(&key, ' ', &function))
        id = pool_find(&counters->keys, function);
    return id ? counters->latest.items[id - 1] : NO_INDEX;
}

static gtl_error *find_traced_kernel(struct joiner *joiner, uint32_t index, uint32_t *found)
{
    const struct gpu_op *op = &joiner->profile->ops.items[index];
    uint32_t key[] = {op->name, op->config, op->device};
    CHECK_ALLOC(*found = pool_add_value(&joiner->keys, &key));
    if (*found <= joiner->kernels.count)
        return NULL;
    struct traced_kernel kernel = {index, latest_named(joiner, op->name),
                                   get_attributes(joiner->profile, 0), UNKNOWN};
    CHECK_ALLOC(!joiner->key.failed && vec_push(&joiner->kernels, kernel));
    const struct counted_kernel *counted = joiner->counters->kernels.items;
    for (uint32_t i = kernel.latest; i != NO_INDEX; i = counted[i].earlier)
        if (fits(joiner, op, &counted[i]))
            joiner->claims[i] =
                !joiner->claims[i] || joiner->claims[i] == op->name ? op->name : SEVERAL;
    return NULL;
}

/* Lists what fits, latest first. Nothing does if the trace lacks the sizes that would choose. */
static gtl_error *list_fitting(struct joiner *joiner, const struct traced_kernel *kernel)
{
    const struct gpu_op *op = &joiner->profile->ops.items[kernel->op];
    const struct counted_kernel *counted = joiner->counters->kernels.items;
    bool has_sizes = op_config(joiner->profile, op)->grid[0] != UNKNOWN;
    joiner->fitting.count = 0;
    for (uint32_t i = kernel->latest; i != NO_INDEX; i = counted[i].earlier) {
        if (joiner->claims[i] != op->name || !fits(joiner, op, &counted[i]))
            continue;
        if (!has_sizes && joiner->fitting.count &&
            counted[joiner->fitting.items[joiner->fitting.count - 1]].file == counted[i].file) {
            joiner->fitting.count = 0;
            break;
        }
        CHECK_ALLOC(vec_push(&joiner->fitting, i));
    }
    return NULL;
}

/* Appends the metrics whose names are not in `taken` to the kernel's list. */
static gtl_error *copy_metrics(struct joiner *joiner, const struct counted_kernel *counted,
                               struct pool *taken, struct traced_kernel *kernel)
{
    struct attributes *set = &kernel->counted;
    struct profile *to = joiner->profile;
    const struct profile *from = &joiner->counters->profiles.items[counted->profile];
    for (const struct kernel_metric *metric = NULL;
         (metric = next_kernel_metric(from, &from->ops.items[counted->op], metric));) {
        struct slice name = profile_slice(from, metric->name);
        size_t known = taken->entries.count;
        if (pool_add(taken, name) <= known)
            continue;
        struct kernel_metric copy = *metric;
        copy.next = UNKNOWN;
        copy.name = copy_profile_text(to, from, metric->name);
        copy.unit = copy_profile_text(to, from, metric->unit);
        copy.description = copy_profile_text(to, from, metric->description);
        int64_t index = (int64_t)to->kernel_metrics.count;
        CHECK_ALLOC(vec_push(&to->kernel_metrics, copy));
        *(known ? &to->kernel_metrics.items[kernel->last_metric].next
                : &set->values[ATTRIBUTE_FIRST_METRIC]) = index;
        kernel->last_metric = index;
        for (enum attribute i = 0; i < ATTRIBUTE_COUNT; i++)
            if (attribute_types[i].counter && slice_is(name, attribute_types[i].counter))
                set->values[i] = real_attribute(metric->mean);
    }
    CHECK_ALLOC(!taken->failed);
    return NULL;
}

/* Where several give one metric, the kernel's own wins, then the same GPU, then the first file. */
static gtl_error *gather_metrics(struct joiner *joiner, struct traced_kernel *kernel,
                                 struct tally *joined)
{
    const struct counters *counters = joiner->counters;
    const struct profile *profile = joiner->profile;
    const struct gpu_op *op = &profile->ops.items[kernel->op];
    int64_t device = device_number(profile, op->device);
    struct pool taken = {0};
    for (const struct kernel_metric *own = NULL; (own = next_kernel_metric(profile, op, own));) {
        pool_add(&taken, profile_slice(profile, own->name));
        kernel->last_metric = own - profile->kernel_metrics.items;
    }
    gtl_error *error = list_fitting(joiner, kernel);
    for (int is_other = 0; is_other < 2; is_other++)
        for (size_t i = joiner->fitting.count; !error && i--;) {
            const struct counted_kernel *counted =
                &counters->kernels.items[joiner->fitting.items[i]];
            const struct profile *from = &counters->profiles.items[counted->profile];
            if ((device_number(from, from->ops.items[counted->op].device) != device) == is_other)
                error = tally_find(joined, &(int64_t){joiner->fitting.items[i]})
                            ? copy_metrics(joiner, counted, &taken, kernel)
                            : out_of_memory();
        }
    pool_free(&taken);
    return error;
}

static gtl_error *join(struct joiner *joiner, struct tally *joined)
{
    struct profile *profile = joiner->profile;
    uint32_t *kernel_of = arena_array(&joiner->arena, uint32_t, profile->ops.count);
    joiner->claims = arena_array(&joiner->arena, string_id, joiner->counters->kernels.count);
    CHECK_ALLOC(kernel_of && joiner->claims);
    for (uint32_t i = 0; i < profile->ops.count; i++)
        if (profile->ops.items[i].kind == OP_KERNEL && profile->ops.items[i].name &&
            (joiner->counters->are_passes ||
             !next_kernel_metric(profile, &profile->ops.items[i], NULL)))
            TRY(find_traced_kernel(joiner, i, &kernel_of[i]));
    for (size_t i = 0; i < joiner->kernels.count; i++)
        TRY(gather_metrics(joiner, &joiner->kernels.items[i], joined));
    for (size_t i = 0; i < profile->ops.count; i++) {
        const int64_t *counted =
            kernel_of[i] ? joiner->kernels.items[kernel_of[i] - 1].counted.values : NULL;
        if (!counted || joiner->kernels.items[kernel_of[i] - 1].last_metric == UNKNOWN)
            continue;
        struct attributes set = get_attributes(profile, profile->ops.items[i].attributes);
        for (enum attribute k = 0; k < ATTRIBUTE_COUNT; k++)
            set.values[k] = counted[k] == UNKNOWN ? set.values[k] : counted[k];
        profile->ops.items[i].attributes = pool_add_value(&profile->attributes, &set);
    }
    CHECK_ALLOC(!profile->strings.failed && !profile->attributes.failed);
    return NULL;
}

gtl_error *join_counters(const gtl_run *run, struct profile *profile, struct tally *joined)
{
    if (!run->counters.kernels.count)
        return NULL;
    struct joiner joiner = {&run->counters, .profile = profile,
                            .launches = run->counters.are_passes ? hash_launches(profile) : 0};
    gtl_error *error = join(&joiner, joined);
    pool_free(&joiner.keys);
    vec_free(&joiner.kernels);
    vec_free(&joiner.fitting);
    arena_free(&joiner.arena);
    text_free(&joiner.key);
    return error;
}

struct tally_shape joined_counters_shape(void)
{
    static const int64_t shape = FOLD_KEY;
    return SHAPE_OF(TALLY_GROUPS, shape);
}

gtl_error *note_unjoined_counters(gtl_run *run, const struct tally *joined)
{
    const struct counters *counters = &run->counters;
    if (!(run->needs & PART_OPS))
        return NULL;
    bool *is_joined = arena_array(&run->arena, bool, counters->kernels.count);
    CHECK_ALLOC(is_joined);
    for (size_t i = 0; i < joined->count; i++)
        if (*(const uint64_t *)tally_row(joined, i) < counters->kernels.count)
            is_joined[*(const uint64_t *)tally_row(joined, i)] = true;
    for (size_t i = 0; i < counters->kernels.count; i++) {
        struct notes notes = {0};
        notes_count(&notes, NOTE_COUNTERS_UNJOINED, !is_joined[i]);
        TRY(note_file(run, counters->kernels.items[i].file, &notes));
    }
    return NULL;
}
