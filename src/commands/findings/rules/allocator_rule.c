/* This rule is about memory that is freed and allocated again, time after time. */
#include "commands/findings/rules/rules.h"

#define ALLOCATOR_CALLS                                                                       \
    "cudamalloc*|cudafree*|cudahostalloc|cudahost*register|hip*malloc*|hipfree*|hiphostfree|" \
    "hiphost*register|cumemalloc*|cumemhostalloc|cumemfree*|*memcreate|*memrelease|*memmap|"  \
    "*memunmap|*memsetaccess"
#define FEWEST_FREES 3 /* a pool that only grows is starting up */
#define MOST_START_UP_CALLS 5
#define START_UP_OVER_USUAL 20 /* times as long as the other calls of its name */

static int64_t length_of(const struct segment *call)
{
    return call->end - call->start;
}

/* The longest call that is far longer than most of its name, or NULL. */
static struct segment *find_outlier(struct segment *calls, size_t count)
{
    struct segment *longest = NULL;
    size_t alike = 0, far_shorter = 0;
    for (struct segment *call = calls; call < calls + count; call++)
        longest = !longest || length_of(call) > length_of(longest) ? call : longest;
    for (const struct segment *call = calls; call < calls + count; call++) {
        bool is_alike = call->name == longest->name && length_of(call);
        alike += is_alike;
        far_shorter += is_alike && length_of(call) < length_of(longest) / START_UP_OVER_USUAL;
    }
    return alike == 1 || (far_shorter >= alike / 2 && alike - far_shorter <= MOST_START_UP_CALLS)
               ? longest
               : NULL;
}

/* Libraries start up inside their first cudaFree or cudaMalloc, so such calls are made empty. */
gtl_error *find_allocator_calls(struct file_facts *file)
{
    const struct profile *profile = file->view->profile;
    struct timeline all;
    TRY(build_timeline(file->view,
                       (struct timeline_filter){0, OUTERMOST, ALLOCATOR_CALLS,
                                                .lane_of = file->graph->lanes.of_thread},
                       &all));
    size_t count = all.first[profile->threads.count], frees = 0;
    struct segment *calls = arena_array(&file->view->arena, struct segment, count);
    CHECK_ALLOC(calls);
    memcpy(calls, all.segments, count * sizeof *calls);
    struct segment *outlier;
    for (int i = 0; i < MOST_START_UP_CALLS && count && (outlier = find_outlier(calls, count)); i++)
        outlier->end = outlier->start;
    for (size_t i = 0; i < count && frees < FEWEST_FREES; i++)
        frees += length_of(&calls[i]) && any_pattern_matches("*Free*|*Unmap|*Release|*Unregister",
                                                             profile_slice(profile, calls[i].name));
    file->allocator =
        (struct timeline){calls,
                          frees == FEWEST_FREES ? all.first
                                                : arena_array(&file->view->arena, uint32_t,
                                                              profile->threads.count + 1),
                          all.latest};
    CHECK_ALLOC(file->allocator.first);
    return NULL;
}

static void weigh_allocator(struct gpu_facts *gpu, struct verdict *verdict)
{
    answer_for(gpu, ALLOCATOR_CHURN, REASON_BIT(FOR_ALLOCATOR), verdict);
}

static gtl_error *explain_allocator(const struct gpu_facts *gpu, struct explanation *words)
{
    struct ranked top[2];
    TRY(rank_segments(gpu, &gpu->file->allocator, top));
    string_id name = (string_id)top->key;
    add_name(&words->culprit, gpu, "", name);
    text_add(&words->what, "idle while memory was freed and allocated again");
    for (size_t i = 0; i < COUNT_OF(top) && top[i].count; i++) {
        text_printf(&words->what, "%s %s", i ? ", and" : ":", readable_count(top[i].count).text);
        add_name(&words->what, gpu, " ", (string_id)top[i].key);
        text_printf(&words->what, " call%s took %s", top[i].count > 1 ? "s" : "",
                    readable_ns((double)top[i].time).text);
    }
    if (name_is(gpu, name, "*Async*"))
        text_add(&words->advice,
                 "The pool gives its memory back at each sync: raise its release threshold "
                 "(cudaMemPoolAttrReleaseThreshold), or reuse the buffers.");
    else if (name_is(gpu, name, "*Host*"))
        text_add(&words->advice, "Pinning memory is slow: keep the pinned buffers and reuse them.");
    else if (gpu->file->is_pytorch)
        text_printf(&words->advice,
                    "The caching allocator's pool is off or thrashing: unset "
                    "PYTORCH_NO_%s_MEMORY_CACHING, take empty_cache() out of the loop, and if "
                    "memory is nearly full set PYTORCH_%s_ALLOC_CONF=expandable_segments:True.",
                    name_is(gpu, name, "hip*") ? "HIP" : "CUDA",
                    name_is(gpu, name, "hip*") ? "HIP" : "CUDA");
    else
        text_printf(&words->advice,
                    "Allocate once and reuse the buffers, or take them from a pool that keeps its "
                    "memory, as with %sMallocAsync.",
                    name_is(gpu, name, "hip*") ? "hip" : "cuda");
    text_add(&words->command, "calls");
    words->is_prediction = true;
    return NULL;
}

const struct finding_rule allocator_churn_rule = {
    "allocator_churn", 5, GAIN_REPLAYED, NULL, weigh_allocator, explain_allocator};
