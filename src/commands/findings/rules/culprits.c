/* This file finds the names to blame for GPU work or for the host's time, and words them. */
#include "base/sort.h"
#include "commands/findings/rules/rules.h"

#define LONGEST_SHOWN_NAME 120
/* A module, line or range is named if it holds this part of the work. */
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
        op_owner(view, op, aspect == BY_RANGE ? ROLE_USER_RANGE : ROLE_OPERATOR);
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

static gtl_error *find_layer(const struct file_facts *file, enum host_layer layer,
                             struct timeline *timeline)
{
    static const unsigned roles[] = {[IN_OPERATOR] = ROLE_BIT(ROLE_OPERATOR) | FILED_AS_OPERATOR,
                                     [IN_SOURCE] = ROLE_BIT(ROLE_SOURCE),
                                     [IN_RANGE] = ROLE_BIT(ROLE_USER_RANGE)};
    const uint32_t *lane_of =
        file->view->profile->calls.count ? file->graph->lanes.of_thread : NULL;
    return build_timeline(file->view,
                          (struct timeline_filter){roles[layer],
                                                   layer <= IN_OPERATOR ? OUTERMOST : INNERMOST,
                                                   .lane_of = lane_of},
                          timeline);
}

gtl_error *host_name_at(const struct file_facts *file, enum host_layer layer, uint32_t lane,
                        int64_t time, string_id *name)
{
    struct timeline timeline;
    TRY(find_layer(file, layer, &timeline));
    *name = timeline_name_at(&timeline, lane, time);
    return NULL;
}

struct namer {
    const struct gpu_facts *gpu;
    const struct host_span *span;
    struct timeline layers[UNTRACED];
    struct ranking ranking;
    struct host_work *work;
};

static void add_host_time(struct namer *namer, enum host_layer layer, string_id name, int64_t time)
{
    namer->work->of_layer[layer] += time;
    ranking_add(&namer->ranking, (int64_t)name * HOST_LAYERS + layer, time, 0);
}

/* Each moment goes by the first layer that has a name for it. */
static void name_time(struct namer *namer, enum host_layer layer, int64_t start, int64_t end)
{
    const struct file_facts *file = namer->gpu->file;
    const struct host_span *span = namer->span;
    if (start >= end)
        return;
    if (layer == UNTRACED) {
        bool has_next = span->reason != AFTER_SYNC && span->about != NO_INDEX;
        add_host_time(namer, layer, has_next ? op_label(file->view, span->about)->short_name : 0,
                      end - start);
        return;
    }
    const struct segment *last;
    for (const struct segment *segment =
             segments_from(&namer->layers[layer], span->lane, start, &last);
         segment < last && segment->start < end; segment++) {
        if (layer == IN_RANGE && file->is_step[segment->name])
            continue;
        name_time(namer, layer + 1, start, segment->start);
        add_host_time(namer, layer, segment->name,
                      min_i64(segment->end, end) - max_i64(segment->start, start));
        start = segment->end;
    }
    name_time(namer, layer + 1, start, end);
}

gtl_error *name_host_work(const struct gpu_facts *gpu, unsigned reasons, struct host_work *work)
{
    struct namer namer = {gpu, .work = work};
    struct ranked top[COUNT_OF(work->top)];
    *work = (struct host_work){0};
    for (enum host_layer layer = 0; layer < UNTRACED; layer++)
        TRY(find_layer(gpu->file, layer, &namer.layers[layer]));
    for (namer.span = gpu->idle.spans.items;
         namer.span < gpu->idle.spans.items + gpu->idle.spans.count; namer.span++)
        if (reasons & REASON_BIT(namer.span->reason))
            name_time(&namer, IN_CALL, namer.span->start, namer.span->end);
    work->total = namer.ranking.total;
    TRY(ranking_close(&namer.ranking, top, COUNT_OF(top)));
    for (size_t i = 0; i < COUNT_OF(top); i++)
        work->top[i] = (struct host_part){
            top[i].count ? (enum host_layer)(top[i].key % HOST_LAYERS) : UNTRACED,
            (string_id)(top[i].key / HOST_LAYERS), top[i].time, top[i].count};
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
