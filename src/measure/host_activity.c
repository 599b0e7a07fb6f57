#include "measure/host_activity.h"

/* The step ranges of PyTorch, vLLM and SGLang. */
#define STEP_RANGES "profilerstep|execute_*context_*_generation_*|execute_new_*_cached_*|step[*]"

static gtl_error *make_room(struct view *view, struct host *host)
{
    size_t names = pool_id_limit(&view->profile->strings);
    host->time_by_name = arena_array(&view->arena, int64_t, names);
    host->activities = arena_array(&view->arena, struct activity, names);
    CHECK_ALLOC(host->time_by_name && host->activities);
    return NULL;
}

gtl_error *open_host(struct view *view, struct host *host)
{
    /* A step contains everything else, so it is the last layer to be tried. */
    const struct timeline_filter filters[LAYER_COUNT] = {
        [LAYER_LOADING] = DATA_LOADING_FILTER,
        [LAYER_RANGES] = {ROLE_BIT(ROLE_USER_RANGE), INNERMOST, .except = STEP_RANGES},
        [LAYER_OPERATORS] = {ROLE_BIT(ROLE_OPERATOR), OUTERMOST, .except = STEP_RANGES},
        [LAYER_CALLS] = {.flattening = OUTERMOST},
        [LAYER_FRAMES] = {ROLE_BIT(ROLE_FRAME), .flattening = INNERMOST},
        [LAYER_STEPS] = {ROLE_BIT(ROLE_USER_RANGE) | ROLE_BIT(ROLE_OPERATOR), INNERMOST,
                         .only = STEP_RANGES},
    };
    host->untraced = pool_add_string(&view->profile->strings, "(untraced)");
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        TRY(build_timeline(view, filters[layer], &host->layers[layer]));
    host->layer_count = LAYER_COUNT;
    return make_room(view, host);
}

gtl_error *open_host_code(struct view *view, enum role role, struct host *host)
{
    *host = (struct host){.layer_count = 1};
    TRY(build_timeline(view, (struct timeline_filter){.roles = ROLE_BIT(role)}, host->layers));
    return make_room(view, host);
}

static void add_time(struct host *host, string_id name, int64_t time)
{
    if (!host->time_by_name[name])
        host->activities[host->activity_count++].name = name;
    host->time_by_name[name] += time;
}

/* Each layer is tried twice: on the launching thread, then on the forward thread. */
static void divide(struct host *host, const struct gap *gap, unsigned attempt, int64_t start,
                   int64_t end)
{
    if (start >= end)
        return;
    if (attempt == 2 * host->layer_count) {
        add_time(host, host->untraced, end - start);
        return;
    }
    uint32_t thread = attempt % 2 ? gap->forward : gap->thread;
    const struct segment *last;
    const struct segment *segment =
        segments_from(&host->layers[attempt / 2],
                      attempt % 2 && thread == gap->thread ? NO_INDEX : thread, start, &last);
    for (; segment < last && segment->start < end; segment++) {
        divide(host, gap, attempt + 1, start, segment->start);
        add_time(host, segment->name, min_i64(segment->end, end) - max_i64(segment->start, start));
        start = segment->end;
    }
    divide(host, gap, attempt + 1, start, end);
}

string_id divide_gap(struct host *host, const struct gap *gap, enum layer first_layer)
{
    struct activity longest = {0, 0};
    host->activity_count = 0;
    divide(host, gap, 2 * first_layer, gap->start, gap->end);
    for (struct activity *activity = host->activities;
         activity < host->activities + host->activity_count; activity++) {
        activity->time = host->time_by_name[activity->name];
        host->time_by_name[activity->name] = 0;
        if (activity->time > longest.time)
            longest = *activity;
    }
    return longest.name;
}
