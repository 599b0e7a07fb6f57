/*
 * This file finds which optimiser steps end an iteration. Several optimisers may step in one:
 * straight after each other, as Muon and AdamW do, or each after a pass of its own, as in a GAN.
 */
#include "measure/step_marks.h"

#define MOST_OPTIMIZERS 8 /* that each follow work of their own */
#define ALIKE_WITHIN 10   /* passes are alike if their work differs by less than one part in this */

/* One or more optimiser steps, and the work since the one before. */
struct pass {
    uint32_t range; /* of the last of those steps */
    string_id name;
    int64_t work; /* launches; on a thread that has none, ranges */
};

static bool are_alike(const struct pass *a, const struct pass *b)
{
    return a->name == b->name &&
           (max_i64(a->work, b->work) - min_i64(a->work, b->work)) * ALIKE_WITHIN <= a->work;
}

/* The fewest passes after which at least half of them repeat; else 1. */
static size_t find_period(const struct pass *passes, size_t count)
{
    for (size_t period = 1; period <= MOST_OPTIMIZERS && 2 * period <= count; period++) {
        size_t alike = 0;
        for (size_t i = period; i < count; i++)
            alike += are_alike(&passes[i], &passes[i - period]);
        if (2 * alike >= count - period)
            return period;
    }
    return 1;
}

/* `steps` are of one thread. Returns the number of passes. */
static size_t list_passes(const struct profile *profile, struct launch_cursor *cursor,
                          struct range_list steps, struct pass *passes)
{
    const struct range *ranges = profile->ranges.items;
    uint32_t before = steps.items[0];
    while (before && ranges[before - 1].thread == ranges[before].thread)
        before--;
    struct stretch all = launches_of(
        cursor, &(struct range){-TIME_LIMIT, TIME_LIMIT, .thread = ranges[before].thread});
    bool has_launches = all.end > all.first;
    int64_t done = has_launches ? all.first : before;
    size_t count = 0;
    for (size_t i = 0; i < steps.count; i++) {
        uint32_t index = steps.items[i];
        struct stretch own =
            has_launches ? launches_of(cursor, &ranges[index]) : (struct stretch){index, index};
        int64_t work = i && own.first <= done ? passes[--count].work : own.first - done;
        passes[count++] = (struct pass){index, ranges[index].name, work};
        done = own.end;
    }
    return count;
}

gtl_error *keep_iteration_ends(struct view *view, struct range_list *list)
{
    const struct profile *profile = view->profile;
    if (!list->count)
        return NULL;
    struct launch_cursor cursor;
    TRY(open_launch_cursor(view, &cursor));
    struct pass *passes = arena_array(&view->arena, struct pass, list->count);
    CHECK_ALLOC(passes);
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        uint32_t thread = profile->ranges.items[list->items[first]].thread;
        while (end < list->count && profile->ranges.items[list->items[end]].thread == thread)
            end++;
        /* An optimiser that runs inside the backward pass steps once for each parameter. */
        if (profile->threads.items[thread].is_autograd)
            continue;
        size_t count = list_passes(profile, &cursor,
                                   (struct range_list){list->items + first, end - first}, passes);
        size_t period = find_period(passes, count);
        for (size_t i = period - 1; count > 1 && i < count; i += period)
            list->items[kept++] = passes[i].range;
    }
    list->count = kept;
    return NULL;
}
