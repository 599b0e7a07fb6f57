/*
 * This file takes apart a trace whose sources were simply put one after another. Their pids, GPU
 * numbers and correlation ids may all be equal, so only the order of the events tells them apart.
 */
#include "read/trace/trace.h"

/* The events of one source: those up to `end`, from the end of the section before. */
struct section {
    struct position end;
    uint32_t process;
    int64_t first_call; /* its start */
    int64_t last_call;  /* its end */
};

struct sections {
    VEC(struct section) list;
    bool is_sound; /* each has GPU work, and the calls of one process */
};

bool has_several_sections(const struct assembler *assembler)
{
    for (size_t i = 0; i < assembler->marks.count; i++) {
        const struct mark *mark = &assembler->marks.items[i];
        if (mark->kind == MARK_EDGE && mark->at.ops && mark->at.ops < assembler->profile->ops.count)
            return true;
    }
    return false;
}

/* Host events without calls or GPU work among them are left to the next section. */
static gtl_error *end_section(const struct profile *profile, struct sections *sections,
                              struct position end)
{
    struct position from =
        sections->list.count ? vec_last(&sections->list)->end : (struct position){0};
    if (from.ops == end.ops && from.calls == end.calls)
        return NULL;
    struct section section = {end, NO_INDEX, INT64_MAX, INT64_MIN};
    for (size_t i = from.calls; i < end.calls; i++) {
        const struct api_call *call = &profile->calls.items[i];
        uint32_t process = profile->threads.items[call->thread].process;
        sections->is_sound &= i == from.calls || process == section.process;
        section.process = process;
        section.first_call = min_i64(section.first_call, call->start);
        section.last_call = max_i64(section.last_call, call->end);
    }
    sections->is_sound &= from.ops < end.ops && from.calls < end.calls;
    CHECK_ALLOC(vec_push(&sections->list, section));
    return NULL;
}

static gtl_error *find_sections(const struct assembler *assembler, enum mark_kind kind,
                                struct sections *sections)
{
    const struct profile *profile = assembler->profile;
    sections->list.count = 0;
    sections->is_sound = true;
    for (size_t i = 0; sections->is_sound && i < assembler->marks.count; i++)
        if (assembler->marks.items[i].kind == kind)
            TRY(end_section(profile, sections, assembler->marks.items[i].at));
    TRY(end_section(profile, sections, position_in(profile)));
    sections->is_sound &= sections->list.count > 1;
    if (sections->is_sound)
        vec_last(&sections->list)->end = position_in(profile);
    return NULL;
}

/*
 * A source's first call may come after some of its work, which is told by its GPU. False if a
 * section still ends in early work, or if time never goes back: in a trace that was sorted by time,
 * the work after a call may well be another process's.
 */
static bool settle_borders(const struct profile *profile, struct sections *sections)
{
    const struct gpu_op *ops = profile->ops.items;
    bool goes_back = false;
    size_t first = 0;
    for (size_t i = 0; i + 1 < sections->list.count; first = sections->list.items[i++].end.ops) {
        struct section *section = &sections->list.items[i];
        const struct section *next = section + 1;
        uint32_t next_gpu = ops[next->end.ops - 1].device;
        while (next_gpu != ops[first].device && ops[section->end.ops - 1].device == next_gpu)
            section->end.ops--;
        int64_t last_op = ops[section->end.ops - 1].start;
        if (last_op < section->first_call + (section->last_call - section->first_call) / 2)
            return false;
        goes_back |= next->first_call < last_op;
    }
    return goes_back;
}

/* Moves `*thread` to its twin in process `to`, if it is one of process `from`. */
static bool move_thread(struct profile *profile, uint32_t *thread, uint32_t from, uint32_t to)
{
    struct thread twin = profile->threads.items[*thread];
    if (twin.process != from)
        return true;
    twin.process = to;
    *thread = profile_thread(profile, to, *thread, twin.tid);
    if (*thread != NO_INDEX)
        profile->threads.items[*thread] = twin;
    return *thread != NO_INDEX;
}

static gtl_error *give_own_process(struct profile *profile, struct section *section,
                                   struct position from)
{
    uint32_t old = section->process;
    uint32_t own = section->process = add_process(profile, profile->processes.items[old].pid);
    CHECK_ALLOC(own != NO_INDEX);
    for (size_t i = from.calls; i < section->end.calls; i++)
        CHECK_ALLOC(move_thread(profile, &profile->calls.items[i].thread, old, own));
    for (size_t i = from.ranges; i < section->end.ranges; i++)
        CHECK_ALLOC(move_thread(profile, &profile->ranges.items[i].thread, old, own));
    for (size_t i = from.memory_events; i < section->end.memory_events; i++)
        CHECK_ALLOC(move_thread(profile, &profile->memory_events.items[i].thread, old, own));
    return NULL;
}

/*
 * Processes on two hosts can have one pid. Sections with the same pid are two processes if they
 * cover the same time, and otherwise two windows in which one process was profiled.
 */
static gtl_error *apply_sections(struct profile *profile, struct sections *sections,
                                 struct arena *arena)
{
    const struct section **latest =
        arena_array(arena, const struct section *, profile->processes.count);
    CHECK_ALLOC(latest);
    struct position from = {0};
    for (size_t i = 0; i < sections->list.count; from = sections->list.items[i++].end) {
        struct section *section = &sections->list.items[i];
        const struct section *same = latest[section->process];
        if (same && section->first_call <= same->last_call &&
            same->first_call <= section->last_call)
            TRY(give_own_process(profile, section, from));
        else
            latest[section->process] = section;
        for (size_t op = from.ops; op < section->end.ops; op++)
            if (profile->ops.items[op].process == NO_INDEX)
                profile->ops.items[op].process = section->process;
    }
    return NULL;
}

gtl_error *split_concatenation(const struct assembler *assembler, size_t callers,
                               struct arena *arena)
{
    struct sections sections = {0};
    gtl_error *error = find_sections(assembler, MARK_EDGE, &sections);
    if (!error && !sections.is_sound) {
        error = find_sections(assembler, MARK_CALLER, &sections);
        sections.is_sound = sections.is_sound && sections.list.count == callers &&
                            settle_borders(assembler->profile, &sections);
    }
    if (!error && sections.is_sound)
        error = apply_sections(assembler->profile, &sections, arena);
    vec_free(&sections.list);
    return error;
}
