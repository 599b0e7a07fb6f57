/* This file joins batches into one profile, and translates their ids to the profile's. */
#include "read/trace/trace.h"

struct joining {
    struct profile *profile;
    const struct profile *records;
    struct batch *batch;
    bool failed;
};

static string_id translate_string(struct joining *joining, string_id id)
{
    uint32_t *known = &joining->batch->by_string.items[id].string;
    if (id && !*known)
        *known = profile_add_text(joining->profile, profile_slice(joining->records, id));
    return *known;
}

static string_id translate_call_name(struct joining *joining, string_id id)
{
    uint32_t *known = &joining->batch->by_string.items[id].call_name;
    if (!*known)
        *known = profile_add_call_name(joining->profile, profile_slice(joining->records, id));
    return *known;
}

/* The text is the key of a process or thread, spelled so that 7, "7" and 7.0 are one. */
static string_id add_id_text(struct profile *profile, struct slice text)
{
    char digits[24];
    int64_t number = parse_whole_number(text);
    snprintf(digits, sizeof digits, "%lld", (long long)number);
    return profile_add_text(profile, number == UNKNOWN ? text : slice_of(digits));
}

static uint32_t translate_thread(struct joining *joining, string_id row)
{
    uint32_t *known = &joining->batch->by_string.items[row].thread;
    if (!*known) {
        struct profile *profile = joining->profile;
        struct slice tid = profile_slice(joining->records, row);
        struct slice pid = {0};
        slice_split(&tid, '\0', &pid);
        uint32_t process =
            profile_process(profile, add_id_text(profile, pid), parse_whole_number(pid));
        *known = 1 + profile_thread(profile, process, add_id_text(profile, tid),
                                    parse_whole_number(tid));
        joining->failed |= !*known;
    }
    return *known - 1;
}

static uint32_t translate_gpu_row(struct joining *joining, struct assembler *assembler,
                                  string_id id)
{
    uint32_t *known = &joining->batch->by_string.items[id].gpu_row;
    if (!*known) {
        struct slice rest = profile_slice(joining->records, id);
        struct slice pid = {0};
        slice_split(&rest, '\0', &pid);
        int64_t number = parse_whole_number(rest);
        *known =
            assembler->is_export
                ? (uint32_t)number + 1
                : pool_add_value(&assembler->gpu_rows,
                                 (&(struct gpu_row){add_id_text(joining->profile, pid), number}));
    }
    return *known - 1;
}

static uint32_t translate_config(struct joining *joining, uint32_t id)
{
    uint32_t *known = &joining->batch->by_config.items[id];
    if (id && !*known)
        *known = pool_add(&joining->profile->configs, pool_slice(&joining->records->configs, id));
    return *known;
}

static uint32_t translate_device(struct joining *joining, uint32_t device)
{
    if (device == NO_INDEX)
        return NO_INDEX;
    device = profile_device(joining->profile, device_number(joining->records, device));
    joining->failed |= device == NO_INDEX;
    return device;
}

static uint32_t translate_attributes(struct joining *joining, uint32_t id)
{
    uint32_t *known = &joining->batch->by_attributes.items[id];
    if (!id || *known)
        return *known;
    struct attributes set = get_attributes(joining->records, id);
    for (enum attribute i = 0; i < ATTRIBUTE_COUNT; i++)
        if (attribute_types[i].type == GTL_TEXT && set.values[i] != UNKNOWN)
            set.values[i] = translate_string(joining, (string_id)set.values[i]);
    return *known = pool_add_value(&joining->profile->attributes, &set);
}

static gtl_error *join_records(struct joining *joining, struct assembler *assembler)
{
    struct profile *profile = joining->profile;
    const struct profile *records = joining->records;
    profile->has_unread_frames |= records->has_unread_frames;
    for (size_t i = 0; i < records->ops.count; i++) {
        struct gpu_op op = records->ops.items[i];
        op.name = translate_string(joining, op.name);
        op.process = translate_gpu_row(joining, assembler, op.process);
        op.device = translate_device(joining, op.device);
        op.config = translate_config(joining, op.config);
        op.attributes = translate_attributes(joining, op.attributes);
        CHECK_ALLOC(vec_push(&profile->ops, op));
    }
    for (size_t i = 0; i < records->calls.count; i++) {
        struct api_call call = records->calls.items[i];
        call.name = translate_call_name(joining, call.name);
        call.thread = translate_thread(joining, call.thread);
        CHECK_ALLOC(vec_push(&profile->calls, call));
    }
    profile->unread_calls.copies += records->unread_calls.copies;
    for (size_t i = 0; i < records->unread_calls.launches.count; i++)
        CHECK_ALLOC(
            vec_push(&profile->unread_calls.launches, records->unread_calls.launches.items[i]));
    for (size_t i = 0; i < records->stated_launches.count; i++) {
        struct stated_launch stated = records->stated_launches.items[i];
        stated.kernel = translate_string(joining, stated.kernel);
        stated.config = translate_config(joining, stated.config);
        CHECK_ALLOC(vec_push(&profile->stated_launches, stated));
    }
    for (size_t i = 0; i < records->ranges.count; i++) {
        struct range range = records->ranges.items[i];
        range.name = translate_string(joining, range.name);
        range.domain = translate_string(joining, range.domain);
        range.detail = translate_string(joining, range.detail);
        range.thread = translate_thread(joining, range.thread);
        range.attributes = translate_attributes(joining, range.attributes);
        CHECK_ALLOC(vec_push(&profile->ranges, range));
    }
    for (size_t i = 0; i < records->memory_events.count; i++) {
        struct memory_event event = records->memory_events.items[i];
        event.thread = translate_thread(joining, event.thread);
        event.device = translate_device(joining, event.device);
        CHECK_ALLOC(vec_push(&profile->memory_events, event));
    }
    return NULL;
}

static void add_claim(struct claim *claim, struct rank_label label)
{
    if (!label_has_place(&label))
        return;
    claim->is_disputed |= label_has_place(&claim->label) && !labels_equal(&claim->label, &label);
    claim->label = claim->is_disputed ? (struct rank_label){0} : label;
}

/* Call this before the batch's records are joined. Marks that say nothing new are dropped. */
static gtl_error *join_marks(struct joining *joining, struct assembler *assembler)
{
    struct position base = position_in(joining->profile);
    for (size_t i = 0; !assembler->is_export && i < joining->batch->marks.count; i++) {
        struct mark mark = joining->batch->marks.items[i];
        mark.at = (struct position){base.ops + mark.at.ops, base.calls + mark.at.calls,
                                    base.ranges + mark.at.ranges,
                                    base.memory_events + mark.at.memory_events};
        if (mark.kind == MARK_CALLER) {
            uint32_t thread = translate_thread(joining, mark.caller);
            CHECK_ALLOC(thread != NO_INDEX);
            mark.caller = joining->profile->threads.items[thread].process;
            CHECK_ALLOC(vec_extend_to(&assembler->pids, (size_t)mark.caller + 1));
            assembler->pids.items[mark.caller].makes_calls = true;
            add_claim(&assembler->pids.items[mark.caller].stated, label_of_rank(mark.rank));
            if (assembler->marks.count && vec_last(&assembler->marks)->next_call == INT64_MAX)
                vec_last(&assembler->marks)->next_call = mark.next_call;
            if (assembler->last_caller == mark.caller + 1)
                continue;
            assembler->last_caller = mark.caller + 1;
        }
        CHECK_ALLOC(vec_push(&assembler->marks, mark));
    }
    return NULL;
}

/* Call this before the batch's calls are joined. */
static gtl_error *join_syncs(struct joining *joining, struct assembler *assembler)
{
    for (size_t i = 0; i < joining->batch->syncs.count; i++) {
        struct loose_sync sync = joining->batch->syncs.items[i];
        sync.calls_before += joining->profile->calls.count;
        if (sync.pid)
            sync.pid = add_id_text(joining->profile, profile_slice(joining->records, sync.pid));
        CHECK_ALLOC(vec_push(&assembler->syncs, sync));
    }
    return NULL;
}

static gtl_error *join_rows(struct joining *joining, struct assembler *assembler,
                            const struct batch *batch)
{
    for (size_t i = 0; i < batch->loose_events.count; i++) {
        struct loose_event event = batch->loose_events.items[i];
        event.name = translate_string(joining, event.name);
        event.details = translate_string(joining, event.details);
        event.owner = translate_string(joining, event.owner);
        event.thread = translate_thread(joining, event.thread);
        CHECK_ALLOC(vec_push(&assembler->loose_events, event));
    }
    for (size_t i = 0; assembler->is_export && i < batch->samples.count; i++) {
        struct loose_sample sample = batch->samples.items[i];
        sample.metric = translate_string(joining, sample.metric);
        sample.thread = translate_thread(joining, sample.thread);
        CHECK_ALLOC(vec_push(&assembler->samples, sample));
    }
    for (size_t i = 0; i < batch->row_notes.count; i++) {
        const struct row_note *note = &batch->row_notes.items[i];
        uint32_t index = translate_thread(joining, note->thread);
        CHECK_ALLOC(index != NO_INDEX);
        struct thread *thread = &joining->profile->threads.items[index];
        if (note->fact == ROW_RUNS_BACKWARD) {
            thread->is_autograd = true;
        } else if (note->fact == ROW_OF_EXPORT) {
            CHECK_ALLOC(vec_push(
                &assembler->row_facts,
                (struct row_note){note->fact, index, translate_string(joining, note->name)}));
        } else if (note->fact == ROW_THREAD_NAME) {
            thread->name = translate_string(joining, note->name);
        } else {
            CHECK_ALLOC(vec_extend_to(&assembler->pids, (size_t)thread->process + 1));
            struct pid_facts *facts = &assembler->pids.items[thread->process];
            facts->name = translate_string(joining, note->name);
            add_claim(&facts->named, label_of_name(profile_slice(joining->profile, facts->name)));
        }
    }
    return NULL;
}

gtl_error *assembler_add(struct assembler *assembler, struct batch *batch)
{
    struct profile *profile = assembler->profile;
    struct profile *records = &batch->records;
    CHECK_ALLOC(!records->strings.failed && !records->configs.failed &&
                !records->attributes.failed);
    CHECK_ALLOC(vec_extend_to(&batch->by_string, pool_id_limit(&records->strings)) &&
                vec_extend_to(&batch->by_attributes, pool_id_limit(&records->attributes)) &&
                vec_extend_to(&batch->by_config, pool_id_limit(&records->configs)));

    struct joining joining = {profile, records, batch, false};
    TRY(join_marks(&joining, assembler));
    TRY(join_syncs(&joining, assembler));
    TRY(join_records(&joining, assembler));
    TRY(join_rows(&joining, assembler, batch));
    CHECK_ALLOC(!joining.failed);
    profile->first_event = min_i64(profile->first_event, records->first_event);
    notes_take(&profile->notes, &records->notes);
    assembler->recognised += batch->recognised;
    assembler->has_shapes |= batch->has_shapes;
    batch_clear(batch);
    return NULL;
}

gtl_error *assembler_finish(struct assembler *assembler)
{
    struct profile *profile = assembler->profile;
    TRY(place_loose_events(assembler));
    for (size_t i = 0; i < profile->ranges.count; i++)
        if (profile->ranges.items[i].kind == RANGE_UNDECIDED)
            profile->ranges.items[i].kind =
                assembler->has_shapes ? RANGE_ANNOTATION : RANGE_OPERATOR;
    return assembler->is_export ? restore_export(assembler) : assign_processes(assembler);
}

void assembler_free(struct assembler *assembler)
{
    vec_free(&assembler->loose_events);
    vec_free(&assembler->pids);
    vec_free(&assembler->marks);
    pool_free(&assembler->gpu_rows);
    vec_free(&assembler->row_facts);
    vec_free(&assembler->samples);
    vec_free(&assembler->syncs);
}
