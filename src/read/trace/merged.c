/*
 * This file gives each GPU operation its process, and each process its rank. A GPU's row does not
 * say whose it is, which matters once the traces of several processes were merged into one file.
 * The evidence is taken in this order: labels that the merging tool put on the rows (rank_label.h),
 * the order of the events (concatenated.c), and correlation ids (model/links.h).
 */
#include "base/intmap.h"
#include "model/links.h"
#include "read/trace/trace.h"

struct row_state {
    struct rank_label label;
    int64_t pid;
    uint32_t same_pid; /* the process with this row's pid, or NO_INDEX */
    uint32_t owner;    /* of all its work, or NO_INDEX */
};

struct splitting {
    struct assembler *assembler;
    struct profile *profile;
    struct arena arena;
    size_t callers; /* the number of processes that make API calls */
    uint32_t caller;
    size_t row_count;
    struct row_state *rows;
    uint32_t *row_of_op;
    struct rank_label sizes;
    bool has_several_labels;
    struct intmap by_label; /* from a label's hash to its process; NO_INDEX if several have it */
    struct pool device_keys;
};

uint32_t add_process(struct profile *profile, int64_t pid)
{
    /* The keys of the file's own pids are string ids, which are positive. */
    return profile_process(profile, -1 - (int64_t)profile->processes.count, pid);
}

static void add_to_sizes(struct splitting *splitting, const struct rank_label *label)
{
    for (enum axis axis = 0; axis < AXIS_COUNT; axis++) {
        int64_t *size = &splitting->sizes.places[axis];
        splitting->has_several_labels |=
            *size && label->places[axis] && *size != label->places[axis];
        *size = max_i64(*size, label->places[axis]);
    }
}

/* A rank among an event's arguments comes first, then the pid's text, then the process's name. */
static struct rank_label best_label(struct rank_label of_events, struct rank_label of_pid,
                                    struct rank_label of_name)
{
    if (label_has_place(&of_events))
        return of_events;
    return label_has_place(&of_pid) || !label_has_place(&of_name) ? of_pid : of_name;
}

static void read_labels(struct splitting *splitting)
{
    struct profile *profile = splitting->profile;
    struct pid_facts *pids = splitting->assembler->pids.items;
    for (size_t i = 0; i < splitting->row_count; i++) {
        const struct gpu_row *row =
            (const void *)pool_string(&splitting->assembler->gpu_rows, i + 1);
        struct row_state *state = &splitting->rows[i];
        state->same_pid = pool_find_value(&profile->process_keys, &row->pid) - 1;
        state->owner = NO_INDEX;
        state->label =
            best_label(label_of_rank(row->rank),
                       label_of_pid(profile_slice(profile, (string_id)row->pid), &state->pid),
                       state->same_pid == NO_INDEX ? (struct rank_label){0}
                                                   : pids[state->same_pid].named.label);
        add_to_sizes(splitting, &state->label);
    }
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        pids[i].label = best_label(pids[i].stated.label,
                                   label_of_pid(profile_slice(profile, pid_text(profile, i)),
                                                &profile->processes.items[i].pid),
                                   pids[i].named.label);
        add_to_sizes(splitting, &pids[i].label);
        splitting->callers += pids[i].makes_calls;
        splitting->caller = pids[i].makes_calls ? i : splitting->caller;
    }
}

static bool intmap_has(const struct intmap *map, int64_t key)
{
    return map->count && intmap_slot(map, key)->used;
}

static int64_t label_key(const struct rank_label *label)
{
    return (int64_t)hash_bytes((struct slice){(const char *)label, sizeof *label}, 0);
}

/* Some tools give all the rows of a source one pid, that of its host and of its GPU alike. */
static bool shares_pids(const struct splitting *splitting)
{
    for (size_t i = 0; i < splitting->row_count; i++)
        if (splitting->rows[i].same_pid == NO_INDEX ||
            !splitting->assembler->pids.items[splitting->rows[i].same_pid].makes_calls)
            return false;
    return splitting->callers > 1 && splitting->row_count == splitting->callers;
}

static gtl_error *find_owners_by_label(struct splitting *splitting)
{
    struct intmap *by_label = &splitting->by_label;
    bool all_have_places = true;
    for (uint32_t i = 0; i < splitting->assembler->pids.count; i++) {
        const struct pid_facts *facts = &splitting->assembler->pids.items[i];
        if (!facts->makes_calls)
            continue;
        int64_t key = label_key(&facts->label);
        all_have_places &= label_has_place(&facts->label);
        if (label_has_place(&facts->label) || facts->label.words)
            CHECK_ALLOC(intmap_set(by_label, key, intmap_has(by_label, key) ? NO_INDEX : i));
    }
    bool has_shared_pids = shares_pids(splitting);
    for (struct row_state *row = splitting->rows; row < splitting->rows + splitting->row_count;
         row++) {
        int64_t key = label_key(&row->label);
        /* The merging tool may have left out the host's events. */
        if (all_have_places && label_has_place(&row->label) && !intmap_has(by_label, key)) {
            uint32_t process = add_process(splitting->profile, UNKNOWN);
            CHECK_ALLOC(process != NO_INDEX && intmap_set(by_label, key, process));
        }
        row->owner = has_shared_pids ? row->same_pid : intmap_get(by_label, key);
    }
    return NULL;
}

/* Replaces `*device`, one of `old`, with the GPU that has its number for one process or row. */
static gtl_error *separate_device(struct splitting *splitting, const struct device *old,
                                  uint32_t process, uint32_t row, uint32_t *device)
{
    struct profile *profile = splitting->profile;
    struct device copy = old[*device];
    int64_t key[] = {process, row, copy.number};
    string_id id = pool_add_value(&splitting->device_keys, &key);
    CHECK_ALLOC(id && (*device = profile_device(profile, id)) != NO_INDEX);
    profile->devices.items[*device] = copy;
    return NULL;
}

/*
 * Makes the list of devices anew. Each process has its own GPU 0, as it would in a file of its own.
 * A row with work whose process is not known stays one GPU.
 */
static gtl_error *separate_devices(struct splitting *splitting)
{
    struct profile *profile = splitting->profile;
    struct gpu_op *ops = profile->ops.items;
    struct device *old = arena_array(&splitting->arena, struct device, profile->devices.count);
    bool *stays_whole = arena_array(&splitting->arena, bool, splitting->row_count);
    CHECK_ALLOC(old && stays_whole);
    for (size_t i = 0; i < profile->devices.count; i++)
        old[i] = profile->devices.items[i];
    profile->devices.count = 0;
    pool_free(&profile->device_numbers);
    for (size_t i = 0; i < profile->ops.count; i++)
        stays_whole[splitting->row_of_op[i]] |= ops[i].process == NO_INDEX;
    for (size_t i = 0; i < profile->ops.count; i++) {
        uint32_t row = splitting->row_of_op[i];
        TRY(separate_device(splitting, old, stays_whole[row] ? NO_INDEX : ops[i].process,
                            stays_whole[row] ? row : NO_INDEX, &ops[i].device));
    }
    for (size_t i = 0; i < profile->memory_events.count; i++) {
        struct memory_event *event = &profile->memory_events.items[i];
        if (event->device != NO_INDEX)
            TRY(separate_device(splitting, old, profile->threads.items[event->thread].process,
                                NO_INDEX, &event->device));
    }
    return NULL;
}

/* Work that stays without a launch gets a process for its row, so that rows are never pooled. */
static gtl_error *find_owners_by_launch(struct splitting *splitting)
{
    struct profile *profile = splitting->profile;
    TRY(find_launching_processes(profile));
    TRY(separate_devices(splitting));
    for (size_t i = 0; i < profile->ops.count; i++) {
        struct row_state *row = &splitting->rows[splitting->row_of_op[i]];
        if (profile->ops.items[i].process != NO_INDEX)
            continue;
        if (row->owner == NO_INDEX)
            CHECK_ALLOC((row->owner = add_process(profile, UNKNOWN)) != NO_INDEX);
        profile->ops.items[i].process = row->owner;
    }
    return NULL;
}

/*
 * A process takes the label of its GPU's row if it has none. PyTorch gives that row the GPU's
 * number as its pid, so any excess is an offset that the merging tool added to the source's pids.
 */
static void learn_from_rows(struct splitting *splitting)
{
    struct profile *profile = splitting->profile;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        const struct row_state *row = &splitting->rows[splitting->row_of_op[i]];
        struct pid_facts *facts = &splitting->assembler->pids.items[op->process];
        int64_t pid = profile->processes.items[op->process].pid;
        int64_t number = device_number(profile, op->device);
        if (!label_has_place(&facts->label))
            facts->label = row->label;
        if (number >= 0 && row->pid > number && pid > row->pid && (row->pid - number) % 100 == 0)
            facts->offset = row->pid - number;
    }
}

static void remove_offsets(struct splitting *splitting)
{
    struct profile *profile = splitting->profile;
    struct pid_facts *pids = splitting->assembler->pids.items;
    /* The main thread's id is the pid, and shows whether thread ids were moved too. */
    for (uint32_t i = 0; i < profile->threads.count; i++)
        pids[profile->threads.items[i].process].has_moved_tids |=
            profile->threads.items[i].tid == thread_process(profile, i)->pid;
    for (size_t i = 0; i < profile->threads.count; i++) {
        struct thread *thread = &profile->threads.items[i];
        if (pids[thread->process].has_moved_tids && thread->tid >= pids[thread->process].offset)
            thread->tid -= pids[thread->process].offset;
    }
    for (size_t i = 0; i < profile->processes.count; i++)
        profile->processes.items[i].pid -= pids[i].offset;
}

/* A merged trace has the header of an unknown source, so its rank counts only if there is one. */
static gtl_error *give_ranks(struct splitting *splitting, bool is_lone)
{
    struct assembler *assembler = splitting->assembler;
    struct profile *profile = splitting->profile;
    CHECK_ALLOC(vec_extend_to(&assembler->pids, profile->processes.count));
    for (size_t i = 0; i < profile->processes.count; i++) {
        struct process *process = &profile->processes.items[i];
        process->world_size = assembler->world_size;
        process->rank = is_lone ? assembler->rank
                                : rank_of_label(&assembler->pids.items[i].label, &splitting->sizes,
                                                assembler->world_size);
    }
    return NULL;
}

static gtl_error *keep_whole(struct splitting *splitting)
{
    struct profile *profile = splitting->profile;
    uint32_t process =
        splitting->callers ? splitting->caller : profile_process(profile, UNKNOWN, UNKNOWN);
    CHECK_ALLOC(process != NO_INDEX);
    for (size_t i = 0; i < profile->ops.count; i++)
        profile->ops.items[i].process = process;
    if (splitting->assembler->rank == UNKNOWN && splitting->sizes.places[AXIS_RANK])
        splitting->assembler->rank = splitting->sizes.places[AXIS_RANK] - 1;
    return give_ranks(splitting, true);
}

static bool has_one_source(const struct splitting *splitting)
{
    const struct profile *profile = splitting->profile;
    for (size_t i = 1; i < profile->ops.count; i++)
        if (profile->ops.items[i].process != profile->ops.items[0].process)
            return false;
    return !splitting->has_several_labels && !profile->notes.counts[NOTE_AMBIGUOUS_LAUNCH];
}

/* A merged header may list each GPU once for every source. */
static void count_visible_gpus(struct profile *profile)
{
    size_t described = 0;
    for (size_t i = 0; i < profile->devices.count; i++)
        described +=
            profile->devices.items[i].name || profile->devices.items[i].memory_bytes != UNKNOWN;
    if (described)
        profile->visible_gpus = min_size(profile->visible_gpus, described);
}

static gtl_error *take_apart(struct splitting *splitting)
{
    struct assembler *assembler = splitting->assembler;
    struct profile *profile = splitting->profile;
    splitting->row_of_op = arena_array(&splitting->arena, uint32_t, profile->ops.count);
    CHECK_ALLOC(splitting->row_of_op);
    count_visible_gpus(profile);
    TRY(find_owners_by_label(splitting));
    bool is_settled = true;
    for (size_t i = 0; i < profile->ops.count; i++) {
        struct gpu_op *op = &profile->ops.items[i];
        splitting->row_of_op[i] = op->process;
        op->process = splitting->rows[op->process].owner;
        is_settled &= op->process != NO_INDEX;
    }
    if (!is_settled) {
        assembler->lacks_calls = splitting->callers && !(assembler->parts & PART_CALLS);
        size_t processes = profile->processes.count;
        TRY(split_concatenation(assembler, splitting->callers, &splitting->arena));
        if (splitting->callers <= 1 && profile->processes.count == processes &&
            !splitting->has_several_labels)
            return keep_whole(splitting);
    }
    TRY(separate_devices(splitting));
    if (!is_settled)
        TRY(find_owners_by_launch(splitting));
    CHECK_ALLOC(vec_extend_to(&assembler->pids, profile->processes.count));
    learn_from_rows(splitting);
    remove_offsets(splitting);
    return give_ranks(splitting, has_one_source(splitting) && assembler->rank != UNKNOWN);
}

gtl_error *assign_processes(struct assembler *assembler)
{
    struct splitting splitting = {assembler, assembler->profile,
                                  .row_count = assembler->gpu_rows.entries.count};
    CHECK_ALLOC(!assembler->gpu_rows.failed &&
                vec_extend_to(&assembler->pids, assembler->profile->processes.count));
    CHECK_ALLOC(splitting.rows =
                    arena_array(&splitting.arena, struct row_state, splitting.row_count));
    read_labels(&splitting);
    bool may_be_merged = splitting.callers > 1 || splitting.has_several_labels ||
                         has_overlapping_sections(assembler);
    gtl_error *error = may_be_merged ? take_apart(&splitting) : keep_whole(&splitting);
    if (!error)
        error = place_syncs(assembler, splitting.row_of_op);
    intmap_free(&splitting.by_label);
    pool_free(&splitting.device_keys);
    arena_free(&splitting.arena);
    return error;
}
