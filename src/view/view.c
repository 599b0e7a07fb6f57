#include "view/view.h"

#include "base/sort.h"

unsigned complete_needs(unsigned needs, const struct selection *selection)
{
    unsigned by_name_or_thread = SELECTOR(MATCH) | SELECTOR(EXCLUDE) | SELECTOR(RANK);
    unsigned of_totals =
        PART_OPS | PART_OP_TIMES | PART_ATTRIBUTES | PART_SAMPLES | PART_ALL_METRICS | NEED_LABELS;
    if (needs & ~of_totals || selection->given & ~(by_name_or_thread | GPU_SELECTORS))
        needs &= ~PART_OP_TIMES;
    if (needs & PART_CALL_TIMES) {
        if (needs & ~(PART_CALL_TIMES | NEED_LABELS) || selection->given & ~by_name_or_thread)
            needs &= ~PART_CALL_TIMES;
        needs |= PART_CALLS;
    }
    /* A window must see misplaced work where it belongs, which only its launch shows. */
    if (selection->given & (SELECTOR(FROM) | SELECTOR(TO)))
        needs |= NEED_TIME_ZERO | (needs & PART_OPS ? PART_LAUNCHES : 0);
    if (selection->given & (SELECTOR(RANGE) | SELECTOR(TAG)))
        needs |= PART_RANGES | PART_LAUNCHES;
    if (selection->given & GPU_SELECTORS && needs & PART_CALLS)
        needs |= PART_LAUNCHES;
    if (needs & NEED_MODULE_TREE)
        needs |= NEED_CODE | NEED_OWNERS | NEED_NESTING;
    if (needs & NEED_CODE)
        needs |= PART_FRAMES;
    if (needs & (NEED_OWNERS | NEED_CODE))
        needs |= PART_RANGES | PART_LAUNCHES;
    if (needs & PART_LAUNCHES)
        needs |= PART_OPS | PART_CALLS;
    return needs;
}

static bool has_scope(const struct view *view)
{
    return view->selection->given & SELECTOR(RANGE);
}

static bool in_window(const struct view *view, int64_t start, int64_t end)
{
    return start < view->to && (end > view->from || start >= view->from);
}

static int64_t window_edge(const struct view *view, enum selector selector, int64_t otherwise)
{
    const struct criterion *edge = selection_value(view->selection, selector);
    int64_t first = view->profile->first_event == INT64_MAX ? 0 : view->profile->first_event;
    if (!edge)
        return otherwise;
    int128 time = (int128)edge->first - view_time(view, first) + first;
    return time > INT64_MAX ? INT64_MAX : time < INT64_MIN ? INT64_MIN : (int64_t)time;
}

static uint8_t label_marks(const struct view *view, const struct label *label)
{
    const struct profile *profile = view->profile;
    if (!selection_allows_name(view->selection, SELECT_CATEGORY,
                               profile_string(profile, label->category),
                               profile_string(profile, label->class_name)))
        return 0;
    bool is_named =
        selection_allows_name(view->selection, SELECT_MATCH, profile_string(profile, label->name),
                              profile_string(profile, label->short_name));
    return OP_ON_CHOSEN_GPU | OP_IN_SCOPE | (is_named ? OP_SELECTED : 0);
}

static uint8_t op_marks(const struct view *view, size_t index, uint8_t marks)
{
    const struct gpu_op *op = &view->profile->ops.items[index];
    if (!view_allows_process(view, op->process) || !view_allows_device(view, op->device) ||
        !selection_allows_number(view->selection, SELECT_STREAM, op->stream))
        return 0;
    bool in_ranges = !has_scope(view) || scope_holds_op(view, index);
    return in_ranges && in_window(view, op->start, op->end) ? marks : marks & OP_ON_CHOSEN_GPU;
}

static gtl_error *mark_ops(struct view *view)
{
    const struct profile *profile = view->profile;
    uint8_t *of_label = arena_array(&view->arena, uint8_t, view->labels.distinct.count);
    view->op_marks = arena_array(&view->arena, uint8_t, profile->ops.count);
    CHECK_ALLOC(of_label && view->op_marks);
    for (size_t i = 0; i < view->labels.distinct.count; i++)
        of_label[i] = label_marks(view, &view->labels.distinct.items[i]);
    for (size_t i = 0; i < profile->ops.count; i++) {
        uint8_t marks = of_label[view->labels.of_op[i]];
        view->op_marks[i] = view->selection->given ? op_marks(view, i, marks) : marks;
    }

    if (!view->profile->call_of_op || !(view->selection->given & GPU_SELECTORS))
        return NULL;
    view->call_launched_chosen = arena_array(&view->arena, bool, profile->calls.count);
    CHECK_ALLOC(view->call_launched_chosen);
    for (size_t i = 0; i < profile->ops.count; i++)
        if (view->op_marks[i] & OP_ON_CHOSEN_GPU && view->profile->call_of_op[i] != NO_INDEX)
            view->call_launched_chosen[view->profile->call_of_op[i]] = true;
    return NULL;
}

static gtl_error *mark_names(struct view *view)
{
    if (!(view->selection->given & (SELECTOR(MATCH) | SELECTOR(EXCLUDE))))
        return NULL;
    size_t limit = pool_id_limit(&view->profile->strings);
    view->name_allowed = arena_array(&view->arena, bool, limit);
    CHECK_ALLOC(view->name_allowed);
    for (string_id id = 1; id < limit; id++)
        view->name_allowed[id] = selection_allows_name(view->selection, SELECT_MATCH,
                                                       profile_string(view->profile, id), NULL);
    return NULL;
}

static gtl_error *find_range_roles(struct view *view)
{
    const struct criterion *tag = selection_value(view->selection, SELECT_TAG);
    if (!tag)
        return NULL;
    struct profile *profile = view->profile;
    size_t limit = pool_id_limit(&profile->strings);
    CHECK_ALLOC(view->roles.untagged = arena_array(&view->arena, string_id, limit));
    for (string_id id = 1; id < limit; id++) {
        struct slice name = profile_slice(profile, id);
        if (!slice_starts_with(name, tag->text))
            continue;
        struct slice rest = slice_between(name.start + strlen(tag->text), slice_end(name));
        view->roles.untagged[id] = rest.length ? profile_add_text(profile, rest) : id;
    }
    CHECK_ALLOC(!profile->strings.failed);
    return NULL;
}

gtl_error *view_find_owners(struct view *view)
{
    if (view->ownership.of_range)
        return NULL;
    return find_ownership(view->profile, &view->roles,
                          view->selection->given & SELECTOR(SAME_THREAD), &view->lasting,
                          &view->ownership);
}

/* A thread's ranges, and what identifies the thread. */
struct thread_ranges {
    int64_t key[4];
    const char *name;
    struct stretch ranges;
};

static bool thread_before(const void *a, const void *b, const void *context)
{
    const struct thread_ranges *left = a;
    const struct thread_ranges *right = b;
    (void)context;
    for (size_t i = 0; i < COUNT_OF(left->key); i++)
        if (left->key[i] != right->key[i])
            return left->key[i] < right->key[i];
    return strcmp(left->name, right->name) < 0;
}

/*
 * A range's number must not depend on which parts of the file were read. So frames are numbered
 * apart, and threads go by their ids instead of the order in which the reader met them.
 */
static gtl_error *number_ranges(struct view *view)
{
    const struct profile *profile = view->profile;
    struct thread_ranges *all =
        arena_array(&view->arena, struct thread_ranges, profile->threads.count);
    view->range_numbers = arena_array(&view->arena, uint32_t, profile->ranges.count);
    CHECK_ALLOC(all && view->range_numbers);
    for (uint32_t i = 0, first = 0, end = 0; i < profile->threads.count; i++, first = end) {
        const struct thread *thread = &profile->threads.items[i];
        const struct process *process = thread_process(profile, i);
        while (end < profile->ranges.count && profile->ranges.items[end].thread == i)
            end++;
        all[i] = (struct thread_ranges){{thread->is_copy, process->rank, process->pid, thread->tid},
                                        profile_slice(profile, thread->name).start,
                                        {first, end}};
    }
    CHECK_ALLOC(sort_items(all, profile->threads.count, sizeof *all, thread_before, NULL));
    uint32_t counts[2] = {0};
    for (size_t i = 0; i < profile->threads.count; i++)
        for (uint32_t k = all[i].ranges.first; k < all[i].ranges.end; k++)
            view->range_numbers[k] = counts[profile->ranges.items[k].kind == RANGE_FRAME]++;
    return NULL;
}

static gtl_error *lay_logs_over(struct view *view, const struct view_setup *setup)
{
    TRY(match_own_logs(view->profile, &view->arena, &view->overlay));
    if (view->overlay.gpus || !setup->logs->list.count)
        return NULL;
    gtl_error *error =
        match_logs(setup->logs, view->profile, setup->folder, &view->arena, &view->overlay);
    if (!error || !(setup->needs & NEED_ONLY_LOGS_THAT_FIT) ||
        gtl_error_get_kind(error) != GTL_ERROR_FAILED)
        return error;
    notes_add(&view->profile->notes, NOTE_LOG_UNUSED, 1, "%s", gtl_error_message(error));
    gtl_error_destroy(error);
    return NULL;
}

static gtl_error *fill_view(struct view *view, struct profile *profile,
                            const struct view_setup *setup)
{
    *view = (struct view){
        .profile = profile,
        .selection = setup->selection,
        .rules = setup->rules,
        .file = profile_add_text(profile, slice_of(setup->file)),
        .clock = setup->clock ? *setup->clock : profile_clock(profile),
    };
    view->from = window_edge(view, SELECT_FROM, INT64_MIN);
    view->to = window_edge(view, SELECT_TO, INT64_MAX);

    if (!(setup->needs & NEED_LABELS))
        return NULL;
    if (setup->needs & NEED_LOGS && !profile->is_log && profile->ranges.count)
        TRY(lay_logs_over(view, setup));
    TRY(label_ops(view));
    CHECK_ALLOC(view->gpus = arena_array(&view->arena, struct gpu_model, profile->devices.count));
    for (size_t i = 0; i < profile->devices.count; i++)
        view->gpus[i] = model_of_device(profile, &profile->devices.items[i]);
    TRY(find_range_roles(view));
    if (setup->needs & NEED_OWNERS)
        TRY(view_find_owners(view));
    if (setup->needs & NEED_RANGE_IDS)
        TRY(number_ranges(view));
    if (setup->needs & NEED_CODE)
        TRY(find_code(view));
    if (setup->needs & NEED_NESTING)
        TRY(nest_ranges(view));
    if (has_scope(view))
        TRY(find_scope(view));
    TRY(link_replays(view));
    if (setup->needs & NEED_MODULE_TREE)
        TRY(nest_modules(view));
    TRY(mark_ops(view));
    TRY(mark_names(view));
    return view->selection->given & SELECTOR(FOLD) ? fold_names(view) : NULL;
}

gtl_error *view_build(struct view *view, struct profile *profile, const struct view_setup *setup)
{
    gtl_error *error = fill_view(view, profile, setup);
    arena_adopt(&view->lasting, &view->arena);
    return error;
}

#define FOR_ALL (1U << 31) /* a need that every query has */

struct memo {
    const struct memoised *how;
    struct slice argument;
    void *result;
    unsigned kept_for;  /* needs */
    bool is_used;       /* by the current query */
    struct arena arena; /* holds the memo too */
    struct memo *earlier;
};

gtl_error *view_measure(struct view *view, const struct memoised *how, const void *argument,
                        size_t size, const void **result)
{
    struct slice key = {size ? argument : "", size};
    for (struct memo *memo = view->memos; memo; memo = memo->earlier) {
        if (memo->how != how || !slices_equal(memo->argument, key))
            continue;
        *result = memo->result;
        memo->kept_for |= view->enclosing;
        memo->is_used = true;
        return NULL;
    }
    struct arena outer = view->arena;
    unsigned enclosing = view->enclosing;
    view->arena = (struct arena){0};
    view->enclosing |= how->need ? how->need : how->is_passing ? 0 : FOR_ALL;
    struct memo *memo = arena_array(&view->arena, struct memo, 1);
    struct memo added = {how,
                         {arena_copy(&view->arena, key), size},
                         arena_alloc(&view->arena, how->size),
                         view->enclosing,
                         true,
                         .earlier = view->memos};
    gtl_error *error = out_of_memory();
    if (memo && added.argument.start && added.result) {
        *(view->memos = memo) = added;
        *result = added.result;
        error = how->measure(view, argument, added.result);
        memo->arena = view->arena;
    } else {
        arena_free(&view->arena);
    }
    view->arena = outer;
    view->enclosing = enclosing;
    return error;
}

static void forget(struct memo **link)
{
    struct memo memo = **link;
    if (memo.how->free)
        memo.how->free(memo.result);
    *link = memo.earlier;
    arena_free(&memo.arena);
}

void view_end_query(struct view *view, unsigned later_needs)
{
    for (struct memo **link = &view->memos; *link;) {
        struct memo *memo = *link;
        bool is_kept = memo->kept_for ? memo->kept_for & (later_needs | FOR_ALL) : memo->is_used;
        memo->is_used = false;
        if (is_kept)
            link = &memo->earlier;
        else
            forget(link);
    }
    arena_free(&view->arena);
}

void view_free(struct view *view)
{
    while (view->memos)
        forget(&view->memos);
    arena_free(&view->lasting);
    vec_free(&view->labels.distinct);
    vec_free(&view->scope.by_thread);
    vec_free(&view->scope.by_process);
    arena_free(&view->arena);
}

static bool host_event_passes(const struct view *view, uint32_t thread, int64_t start, int64_t end)
{
    return in_window(view, start, end) &&
           view_allows_process(view, view->profile->threads.items[thread].process);
}

bool call_passes_selection(const struct view *view, size_t index)
{
    const struct api_call *call = &view->profile->calls.items[index];
    return (!view->name_allowed || view->name_allowed[call->name]) &&
           (!view->call_launched_chosen || view->call_launched_chosen[index]) &&
           host_event_passes(view, call->thread, call->start, call->end) &&
           (!has_scope(view) || scope_holds_call(&view->scope, call));
}

bool range_passes_selection(const struct view *view, size_t index)
{
    const struct range *range = &view->profile->ranges.items[index];
    return !view->selection->given ||
           ((!view->name_allowed || view->name_allowed[range_own_name(&view->roles, range)]) &&
            host_event_passes(view, range->thread, range->start, range->end) &&
            (!has_scope(view) || scope_holds_range(&view->scope, index)));
}

bool memory_event_is_selected(const struct view *view, const struct memory_event *event)
{
    const struct profile *profile = view->profile;
    return host_event_passes(view, event->thread, event->time, event->time) &&
           view_allows_device(view, event->device) &&
           (!has_scope(view) ||
            scope_holds_moment(&view->scope, profile->threads.items[event->thread].process,
                               event->time));
}
