/* This file finds the names to blame for GPU work, and adds names to messages. */
#include "base/sort.h"
#include "commands/findings/rules/rules.h"

#define LONGEST_SHOWN_NAME 200 /* enough for the names of cuBLAS and cuDNN */
/* A module, line or range is named if it holds at least a third of the work. */
#define LEAST_PLACE_SHARE 3

void ranking_add(struct ranking *ranking, int64_t key, int64_t time, uint32_t example)
{
    uint32_t place = intmap_get(&ranking->places, key);
    if (place == NO_INDEX) {
        place = (uint32_t)ranking->items.count;
        if (!vec_push(&ranking->items, (struct ranked){key, .example = example}) ||
            !intmap_set(&ranking->places, key, place)) {
            ranking->has_failed = true;
            return;
        }
    }
    ranking->items.items[place].time += time;
    ranking->items.items[place].count++;
    ranking->total += time;
}

gtl_error *ranking_close(struct ranking *ranking, struct ranked *top, size_t count)
{
    bool is_sorted =
        !ranking->has_failed && sort_by_member(ranking->items.items, ranking->items.count, time);
    for (size_t i = 0; i < count; i++)
        top[i] = i < ranking->items.count ? vec_last(&ranking->items)[-(ptrdiff_t)i]
                                          : (struct ranked){0};
    intmap_free(&ranking->places);
    vec_free(&ranking->items);
    CHECK_ALLOC(is_sorted);
    return NULL;
}

void name_operator(const struct gpu_facts *gpu, const struct range *range, struct blamed_work *work)
{
    work->operator_name = range ? range_name(&gpu->file->view->roles, range) : 0;
    work->shapes = range && range->kind == RANGE_OPERATOR ? range->detail : 0;
}

void name_op(const struct gpu_facts *gpu, uint32_t op, struct blamed_work *work)
{
    const struct view *view = gpu->file->view;
    work->op = op;
    work->cause = gpu->file->marks.of_op[op].cause;
    work->kernel = op_label(view, op)->short_name;
    work->category = op_label(view, op)->category;
    name_operator(gpu, op_exact_operator(view, op), work);
}

enum aspect { BY_KERNEL, BY_MODULE, BY_SOURCE, BY_RANGE };

/* A step holds everything, so it says nothing about where work comes from. */
static int64_t key_of(const struct gpu_facts *gpu, uint32_t op, enum aspect aspect)
{
    const struct view *view = gpu->file->view;
    const struct range *owner =
        aspect == BY_RANGE ? op_owner(view, op, ROLE_USER_RANGE) : op_exact_operator(view, op);
    if (aspect == BY_KERNEL)
        return (int64_t)((uint64_t)(owner ? owner->detail : 0) << 32 |
                         op_label(view, op)->short_name);
    if (aspect == BY_RANGE)
        return owner && !gpu->file->is_step[owner->name] ? range_name(&view->roles, owner) : 0;
    return aspect == BY_MODULE ? op_module(view, op) : op_source(view, op);
}

gtl_error *sum_up_work(const struct gpu_facts *gpu, enum kind kind, struct blamed_work *work)
{
    struct view *view = gpu->file->view;
    const struct blame_mark *marks = gpu->file->marks.of_op;
    string_id *places[] = {[BY_MODULE] = &work->module, &work->source, &work->range};
    TRY(view_find_owners(view));
    for (enum aspect aspect = BY_KERNEL; aspect <= BY_RANGE; aspect++) {
        struct ranking ranking = {0};
        struct ranked top;
        work->count = 0;
        for (const uint32_t *op = gpu->ops; op < gpu->ops + gpu->op_count; op++) {
            if (marks[*op].kind != kind)
                continue;
            work->count++;
            ranking_add(&ranking, key_of(gpu, *op, aspect), saving_of(gpu->file, *op), *op);
        }
        TRY(ranking_close(&ranking, &top, 1));
        if (aspect == BY_KERNEL)
            name_op(gpu, top.example, work);
        else
            *places[aspect] =
                top.time >= ranking.total / LEAST_PLACE_SHARE ? (string_id)top.key : 0;
    }
    return NULL;
}

void add_name(struct text *text, const struct gpu_facts *gpu, const char *before, string_id id)
{
    struct slice name = profile_slice(profile_of(gpu), id);
    size_t length = min_size(name.length, LONGEST_SHOWN_NAME);
    /* The cut must not fall inside a character of UTF-8. */
    while (length < name.length && (name.start[length] & 0xc0) == 0x80)
        length--;
    if (id)
        text_printf(text, "%s%.*s%s", before, (int)length, name.start,
                    length < name.length ? "..." : "");
}

void add_count(struct text *text, int64_t count, const char *thing)
{
    text_printf(text, "in %s %s%s", readable_count(count).text, thing, count == 1 ? "" : "s");
}

void add_host_part(struct text *text, const struct gpu_facts *gpu, const struct host_part *part)
{
    text_add(text, part->layer == UNTRACED ? "untraced code" : "");
    add_name(text, gpu, part->layer == UNTRACED ? " before " : "", part->name);
}

void add_place(struct text *text, const struct gpu_facts *gpu, const struct blamed_work *work)
{
    add_name(text, gpu, ", chiefly in ",
             work->module   ? work->module
             : work->source ? work->source
                            : work->range);
    add_name(text, gpu, " at ", work->module ? work->source : 0);
}

gtl_error *rank_segments(const struct gpu_facts *gpu, const struct timeline *timeline,
                         struct ranked top[2])
{
    const struct profile *profile = profile_of(gpu);
    struct ranking ranking = {0};
    for (size_t lane = 0; lane < profile->threads.count; lane++)
        for (uint32_t i = timeline->first[lane];
             profile->threads.items[lane].process == gpu->host && i < timeline->first[lane + 1];
             i++) {
            const struct segment *segment = &timeline->segments[i];
            int64_t time = union_between(&gpu->changed, segment->start, segment->end);
            if (time)
                ranking_add(&ranking, segment->name, time, i);
        }
    return ranking_close(&ranking, top, 2);
}
