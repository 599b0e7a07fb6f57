/*
 * This file joins the counters that Nsight Compute or rocprof measured to the kernels of the traces
 * beside them. Their files are then not units, so their durations, which are of other launches, add
 * to no total. Without a trace, the passes of counters over one program join the first pass.
 */
#include "base/number.h"
#include "base/sort.h"
#include "model/demangle.h"
#include "run/run.h"
#include "view/name_key.h"

/* Stands for several names, where one is wanted. */
#define SEVERAL UINT32_MAX

/* A file that cannot be read is reported when its turn comes, and gives an empty profile here. */
static gtl_error *survey(gtl_run *run, const struct input_file *file, unsigned parts,
                         struct profile *profile)
{
    gtl_error *error = read_apart(run, file, parts, profile);
    if (!error)
        return NULL;
    profile_free(profile);
    profile_init(profile);
    if (gtl_error_get_kind(error) == GTL_ERROR_CANCELLED)
        return error;
    gtl_error_destroy(error);
    return NULL;
}

static gtl_error *find_trace(gtl_run *run, bool *has_trace)
{
    for (size_t i = 0; !*has_trace && i < run->plan.units.count; i++) {
        const struct input_file *file = run->plan.units.items[i];
        struct profile profile;
        if (file->is_replayed || file->format->is_log)
            continue;
        TRY(survey(run, file, PART_OPS, &profile));
        *has_trace = profile.ops.count;
        profile_free(&profile);
    }
    return NULL;
}

/* Equal for two profiles that launch each kernel equally often with each size, on each GPU. */
static uint64_t hash_launches(const struct profile *profile)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        int64_t key[] = {real_to_cell(product_of(op_config(profile, op)->grid)),
                         real_to_cell(product_of(op_config(profile, op)->block)),
                         device_number(profile, op->device)};
        uint64_t seed = hash_bytes((struct slice){(const char *)key, sizeof key}, 0);
        if (op->kind == OP_KERNEL)
            hash +=
                (uint64_t)op_count(profile, i) * hash_bytes(profile_slice(profile, op->name), seed);
    }
    return hash;
}

/* A unit, as one pass of counters over a program. */
struct pass {
    size_t unit;
    int64_t launches; /* these two are hashes; 0 for a unit without counters */
    int64_t metrics;
    int64_t lacks_times;
};

static bool lacks_times(const struct profile *profile)
{
    return !profile->ops.count || !op_time(profile, 0);
}

/*
 * Nsight Compute makes its passes within one run, so a file of it that has durations is always a
 * run of its own. That is quicker to find out than which counters a file has.
 */
static gtl_error *find_possible_pass(gtl_run *run, bool *is_found)
{
    for (size_t i = 0; !*is_found && i < run->plan.units.count; i++) {
        const struct input_file *file = run->plan.units.items[i];
        struct profile profile;
        *is_found = file->is_one_pass;
        if (*is_found || !file->is_replayed || file->is_known_timed)
            continue;
        TRY(survey(run, file, PART_OPS, &profile));
        *is_found = lacks_times(&profile);
        profile_free(&profile);
    }
    return NULL;
}

static gtl_error *survey_pass(gtl_run *run, struct pass *pass)
{
    struct profile profile;
    TRY(survey(run, run->plan.units.items[pass->unit], PART_OPS | PART_ALL_METRICS, &profile));
    if (profile.kernel_metrics.count) {
        uint64_t metrics = 0;
        for (size_t i = 0; i < profile.kernel_metrics.count; i++)
            metrics += hash_bytes(profile_slice(&profile, profile.kernel_metrics.items[i].name), 0);
        pass->metrics = (int64_t)metrics;
        pass->launches = (int64_t)hash_launches(&profile);
        pass->lacks_times = lacks_times(&profile);
    }
    profile_free(&profile);
    return NULL;
}

/* Marks the units that may be passes, and have the launches of another and other counters. */
static gtl_error *find_further_passes(gtl_run *run, bool *joins)
{
    size_t count = run->plan.units.count;
    struct pass *passes = arena_array(&run->arena, struct pass, count);
    CHECK_ALLOC(passes);
    for (size_t i = 0; i < count; i++) {
        passes[i].unit = i;
        if (run->plan.units.items[i]->is_replayed)
            TRY(survey_pass(run, &passes[i]));
    }
    CHECK_ALLOC(sort_by_member(passes, count, lacks_times) &&
                sort_by_member(passes, count, launches));
    for (struct pass *pass = passes, *first = passes; pass < passes + count; pass++) {
        first = pass->launches == first->launches ? first : pass;
        joins[pass->unit] = pass->metrics != first->metrics &&
                            (pass->lacks_times || run->plan.units.items[pass->unit]->is_one_pass);
    }
    /* Further passes with the same counters are of several runs, and nothing says which is whose.
     */
    CHECK_ALLOC(sort_by_member(passes, count, metrics) && sort_by_member(passes, count, launches));
    for (size_t i = 1; i < count; i++)
        if (passes[i].launches == passes[i - 1].launches &&
            passes[i].metrics == passes[i - 1].metrics)
            joins[passes[i].unit] = joins[passes[i - 1].unit] = false;
    return NULL;
}

static void make_key(struct text *key, const char *name)
{
    struct text demangled = {0};
    add_demangled(&demangled, name);
    text_truncate(key, 0);
    add_loose_kernel_key(key, text_slice(&demangled));
    key->failed |= demangled.failed;
    text_free(&demangled);
}

static gtl_error *add_kernel(struct counters *counters, struct counted_kernel kernel,
                             struct text *key)
{
    const struct profile *profile = &counters->profiles.items[kernel.profile];
    const struct gpu_op *op = &profile->ops.items[kernel.op];
    kernel.blocks = kernel.threads = NAN;
    for (const struct kernel_metric *metric = NULL;
         (metric = next_kernel_metric(profile, op, metric));)
        if (slice_is(profile_slice(profile, metric->name), COUNTER_BLOCKS))
            kernel.blocks = metric->mean;
        else if (slice_is(profile_slice(profile, metric->name), COUNTER_THREADS))
            kernel.threads = metric->mean;
    make_key(key, profile_string(profile, op->name));
    size_t id = pool_add(&counters->keys, text_slice(key));
    CHECK_ALLOC(id && !key->failed &&
                (id <= counters->latest.count || vec_push(&counters->latest, NO_INDEX)));
    kernel.earlier = counters->latest.items[id - 1];
    counters->latest.items[id - 1] = (uint32_t)counters->kernels.count;
    CHECK_ALLOC(vec_push(&counters->kernels, kernel));
    return NULL;
}

static gtl_error *add_file(gtl_run *run, const struct input_file *file, struct text *key)
{
    struct counters *counters = &run->counters;
    CHECK_ALLOC(vec_reserve(&counters->profiles, 1));
    struct profile *profile = &counters->profiles.items[counters->profiles.count++];
    gtl_error *error = read_apart(run, file, PART_OPS | (run->needs & PART_ALL_METRICS), profile);
    if (error) {
        enum gtl_error_kind kind = gtl_error_get_kind(error);
        if (file->is_named || (kind != GTL_ERROR_FAILED && kind != GTL_ERROR_FORMAT))
            return error_at(file->as_given, error);
        profile_free(profile);
        note_refusal(&profile->notes, error);
        gtl_error_destroy(error);
    }
    profile->notes.counts[NOTE_TIMED_ALONE] = profile->notes.counts[NOTE_ROUNDED] = 0;
    TRY(note_file(run, file, &profile->notes));
    /* The launches of one kernel share a list, and lists are numbered as they first appear. */
    int64_t last_list = UNKNOWN;
    uint64_t launches = hash_launches(profile);
    for (uint32_t i = 0; i < profile->ops.count; i++) {
        int64_t list =
            get_attribute(profile, profile->ops.items[i].attributes, ATTRIBUTE_FIRST_METRIC);
        if (list <= last_list)
            continue;
        last_list = list;
        TRY(add_kernel(counters,
                       (struct counted_kernel){file, (uint32_t)counters->profiles.count - 1,
                                               .op = i, .launches = launches},
                       key));
    }
    return NULL;
}

gtl_error *load_counters(gtl_run *run)
{
    struct plan *plan = &run->plan;
    size_t replayed = 0;
    bool has_trace = false;
    for (size_t i = 0; i < plan->units.count; i++)
        replayed += plan->units.items[i]->is_replayed;
    if (!replayed || run->judges_files)
        return NULL;
    TRY(find_trace(run, &has_trace));
    bool *is_further_pass = arena_array(&run->arena, bool, plan->units.count);
    CHECK_ALLOC(is_further_pass);
    run->counters.are_passes = !has_trace;
    bool may_have_passes = false;
    if (!has_trace && replayed > 1)
        TRY(find_possible_pass(run, &may_have_passes));
    if (may_have_passes)
        TRY(find_further_passes(run, is_further_pass));
    struct text key = {0};
    gtl_error *error = NULL;
    size_t kept = 0;
    for (size_t i = 0; !error && i < plan->units.count; i++) {
        const struct input_file *file = plan->units.items[i];
        if (has_trace ? file->is_replayed : is_further_pass[i]) {
            plan->total_bytes -= (uint64_t)file->status.st_size;
            error = add_file(run, file, &key);
        } else {
            plan->units.items[kept++] = file;
        }
    }
    plan->units.count = kept;
    text_free(&key);
    return error;
}

void counters_free(struct counters *counters)
{
    for (size_t i = 0; i < counters->profiles.count; i++)
        profile_free(&counters->profiles.items[i]);
    vec_free(&counters->profiles);
    vec_free(&counters->kernels);
    vec_free(&counters->latest);
    pool_free(&counters->keys);
}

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
    make_key(&joiner->key, profile_string(joiner->profile, name));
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

static string_id copy_text(struct profile *to, const struct profile *from, string_id id)
{
    return id ? profile_add_text(to, profile_slice(from, id)) : 0;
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
        copy.name = copy_text(to, from, metric->name);
        copy.unit = copy_text(to, from, metric->unit);
        copy.description = copy_text(to, from, metric->description);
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
