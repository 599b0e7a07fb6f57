/*
 * This file finds which process launched each GPU operation, where a file does not say. Each
 * process counts its correlation ids alone, so one id may fit a call in several of them.
 */
#include "base/intmap.h"
#include "model/links.h"

#define CLOCK_SLACK 100000 /* ns by which work may seem to start before its launch */
#define MOST_CHOICES 1024  /* calls with one id that are looked at, and GPUs that are paired */

struct gpu_evidence {
    uint32_t ops;       /* that fit any launch */
    uint32_t owner;     /* a process plus one, or 0 */
    uint32_t only_user; /* the one process that fits any of its work, plus one; or 0 */
    bool is_ambiguous;
};

struct process_evidence {
    uint32_t last_op; /* the last operation that one of its launches fits, plus one */
    bool has_ops;     /* that the file itself gives to it */
    bool has_gpu;
};

struct search {
    struct profile *profile;
    struct arena arena;
    struct intmap last_call; /* by correlation id */
    uint32_t *earlier_call;  /* by call: one more with its id, or NO_INDEX */
    struct intmap fits;      /* by device and process: how many operations fit, less one */
    struct gpu_evidence *gpus;
    struct process_evidence *processes;
    uint32_t *choices; /* by operation: how many processes fit */
    uint32_t *choice;  /* by operation: the last of those */
    bool has_gpu_each; /* there are as many GPUs as processes */
};

static uint32_t caller_of(const struct profile *profile, size_t call)
{
    return profile->threads.items[profile->calls.items[call].thread].process;
}

static int64_t pair_key(uint32_t device, uint32_t process)
{
    return (int64_t)((uint64_t)device << 32 | process);
}

static gtl_error *index_calls(struct search *search)
{
    const struct profile *profile = search->profile;
    for (size_t i = 0; i < profile->ops.count; i++)
        if (profile->ops.items[i].process != NO_INDEX)
            search->processes[profile->ops.items[i].process].has_ops = true;
    for (uint32_t i = 0; i < profile->calls.count; i++) {
        int64_t id = profile->calls.items[i].correlation;
        if (id == UNKNOWN || search->processes[caller_of(profile, i)].has_ops)
            continue;
        search->earlier_call[i] = intmap_get(&search->last_call, id);
        CHECK_ALLOC(intmap_set(&search->last_call, id, i));
    }
    return NULL;
}

/* A launch fits if it has the operation's id and, where that leaves a choice, comes before it. */
static gtl_error *find_fits(struct search *search, uint32_t index)
{
    const struct profile *profile = search->profile;
    const struct gpu_op *op = &profile->ops.items[index];
    struct gpu_evidence *gpu = &search->gpus[op->device];
    uint32_t first = intmap_get(&search->last_call, op->correlation);
    uint32_t calls[MOST_CHOICES];
    size_t count = 0;
    bool any_is_in_time = false;
    for (uint32_t i = first; i != NO_INDEX && count < MOST_CHOICES; i = search->earlier_call[i]) {
        calls[count++] = i;
        any_is_in_time |= profile->calls.items[i].start <= op->start + CLOCK_SLACK;
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t process = caller_of(profile, calls[i]);
        if (search->processes[process].last_op == index + 1 ||
            (any_is_in_time && profile->calls.items[calls[i]].start > op->start + CLOCK_SLACK))
            continue;
        search->processes[process].last_op = index + 1;
        search->choice[index] = process;
        search->choices[index]++;
        gpu->only_user = (!gpu->ops && search->choices[index] == 1) || gpu->only_user == process + 1
                             ? process + 1
                             : 0;
        int64_t key = pair_key(op->device, process);
        CHECK_ALLOC(intmap_set(&search->fits, key, intmap_get(&search->fits, key) + 1));
    }
    gpu->ops += count > 0;
    gpu->is_ambiguous |= search->choices[index] > 1;
    return NULL;
}

/*
 * Gives a GPU to the only process without one that fits three quarters of its work; false if there
 * is none. The rest may have been launched before the trace began, and fit other calls by chance.
 */
static bool pair_gpu(struct search *search, uint32_t device, const uint32_t *callers, size_t count)
{
    struct gpu_evidence *gpu = &search->gpus[device];
    uint32_t found = NO_INDEX;
    for (size_t i = 0; i < count; i++) {
        uint32_t fits = intmap_get(&search->fits, pair_key(device, callers[i])) + 1;
        if (search->processes[callers[i]].has_gpu || fits < gpu->ops - gpu->ops / 4)
            continue;
        if (found != NO_INDEX)
            return false;
        found = callers[i];
    }
    if (found == NO_INDEX)
        return false;
    search->processes[found].has_gpu = true;
    gpu->owner = found + 1;
    return true;
}

/* Most jobs have one process for each GPU. True if the launches allow just one such pairing. */
static bool pair_gpus(struct search *search)
{
    enum { MOST_ROUNDS = 16 };
    const struct profile *profile = search->profile;
    uint32_t callers[MOST_CHOICES];
    size_t count = 0;
    size_t unpaired = 0;
    for (uint32_t i = 0; i < profile->processes.count && count < MOST_CHOICES; i++)
        if (search->processes[i].last_op)
            callers[count++] = i;
    for (size_t i = 0; i < profile->devices.count; i++)
        unpaired += search->gpus[i].ops > 0;
    search->has_gpu_each = unpaired == count && count < MOST_CHOICES;
    if (!search->has_gpu_each)
        return false;
    for (int round = 0; round < MOST_ROUNDS && unpaired; round++)
        for (uint32_t i = 0; i < profile->devices.count; i++)
            if (search->gpus[i].ops && !search->gpus[i].owner)
                unpaired -= pair_gpu(search, i, callers, count);
    return !unpaired;
}

static gtl_error *search_launches(struct search *search)
{
    struct profile *profile = search->profile;
    search->earlier_call = arena_array(&search->arena, uint32_t, profile->calls.count);
    search->gpus = arena_array(&search->arena, struct gpu_evidence, profile->devices.count);
    search->processes =
        arena_array(&search->arena, struct process_evidence, profile->processes.count);
    search->choices = arena_array(&search->arena, uint32_t, profile->ops.count);
    search->choice = arena_array(&search->arena, uint32_t, profile->ops.count);
    CHECK_ALLOC(search->earlier_call && search->gpus && search->processes && search->choices &&
                search->choice);
    TRY(index_calls(search));
    for (uint32_t i = 0; i < profile->ops.count; i++)
        if (profile->ops.items[i].process == NO_INDEX)
            TRY(find_fits(search, i));
    bool is_paired = pair_gpus(search);
    for (size_t i = 0; i < profile->ops.count; i++) {
        struct gpu_op *op = &profile->ops.items[i];
        if (op->process != NO_INDEX)
            continue;
        const struct gpu_evidence *gpu = &search->gpus[op->device];
        if (is_paired)
            op->process = gpu->owner - 1;
        else if (search->choices[i] > 1 || (search->has_gpu_each && gpu->is_ambiguous))
            notes_count(&profile->notes, NOTE_AMBIGUOUS_LAUNCH, 1);
        else
            op->process = search->choices[i] ? search->choice[i] : gpu->only_user - 1;
    }
    return NULL;
}

gtl_error *find_launching_processes(struct profile *profile)
{
    struct search search = {.profile = profile};
    gtl_error *error = search_launches(&search);
    intmap_free(&search.last_call);
    intmap_free(&search.fits);
    arena_free(&search.arena);
    return error;
}

gtl_error *give_ops_a_process(struct profile *profile)
{
    for (size_t i = 1; i < profile->calls.count; i++)
        if (caller_of(profile, i) != caller_of(profile, 0))
            return find_launching_processes(profile);
    for (size_t i = 0; profile->calls.count && i < profile->ops.count; i++)
        if (profile->ops.items[i].process == NO_INDEX)
            profile->ops.items[i].process = caller_of(profile, 0);
    return NULL;
}
