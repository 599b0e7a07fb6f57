/*
 * This file chooses and reads the files whose counters join the kernels of other files. Beside a
 * trace, those are all files of counters. Without one, they are the further passes over a program.
 */
#include "run/counters.h"

#include "base/number.h"
#include "base/sort.h"
#include "model/demangle.h"
#include "run/run.h"
#include "view/name_key.h"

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

uint64_t hash_launches(const struct profile *profile)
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
        pass->lacks_times = !profile.ops.count || !op_time(&profile, 0);
    }
    profile_free(&profile);
    return NULL;
}

/* Marks the units that have the same launches as another unit, but other counters. */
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
        joins[pass->unit] =
            pass->metrics != first->metrics && run->plan.units.items[pass->unit]->may_be_pass;
    }
    /* Two passes with the same counters come from different runs, so neither can be joined. */
    CHECK_ALLOC(sort_by_member(passes, count, metrics) && sort_by_member(passes, count, launches));
    for (size_t i = 1; i < count; i++)
        if (passes[i].launches == passes[i - 1].launches &&
            passes[i].metrics == passes[i - 1].metrics)
            joins[passes[i].unit] = joins[passes[i - 1].unit] = false;
    return NULL;
}

void make_counter_key(struct text *key, const char *name)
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
    make_counter_key(key, profile_string(profile, op->name));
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
    bool may_have_passes = false;
    for (size_t i = 0; i < plan->units.count; i++) {
        replayed += plan->units.items[i]->is_replayed;
        may_have_passes |= plan->units.items[i]->may_be_pass;
    }
    if (!replayed || run->judges_files)
        return NULL;
    bool has_trace = false;
    TRY(find_trace(run, &has_trace));
    run->counters.are_passes = !has_trace;
    bool *is_further_pass = arena_array(&run->arena, bool, plan->units.count);
    CHECK_ALLOC(is_further_pass);
    if (!has_trace && replayed > 1 && may_have_passes)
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
