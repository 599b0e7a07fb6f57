/* This file writes waits and event records as arguments of their calls, so that they read back. */
#include "base/sort.h"
#include "commands/export/export.h"
#include "model/provenance.h"

static bool sync_before(const void *a, const void *b, const void *context)
{
    const struct sync *left = a;
    const struct sync *right = b;
    (void)context;
    return left->correlation != right->correlation ? left->correlation < right->correlation
                                                   : left->process < right->process;
}

gtl_error *sort_syncs(struct view *view, struct sorted_syncs *syncs)
{
    size_t count = view->profile->syncs.count;
    *syncs = (struct sorted_syncs){view->profile, arena_array(&view->arena, struct sync, count),
                                   arena_array(&view->arena, bool, count)};
    CHECK_ALLOC(syncs->items && syncs->is_written);
    for (size_t i = 0; i < count; i++)
        syncs->items[i] = view->profile->syncs.items[i];
    CHECK_ALLOC(sort_items(syncs->items, count, sizeof *syncs->items, sync_before, NULL));
    return NULL;
}

void add_syncs(struct trace_file *file, struct sorted_syncs *syncs, const struct api_call *call)
{
    const struct profile *profile = syncs->profile;
    struct sync key = {call->correlation, .process = profile->threads.items[call->thread].process};
    size_t first = 0;
    for (size_t high = profile->syncs.count; first < high;) {
        size_t middle = first + (high - first) / 2;
        if (sync_before(&syncs->items[middle], &key, NULL))
            first = middle + 1;
        else
            high = middle;
    }
    /* A runtime call and the driver call inside it share an id. The outer one is written first. */
    size_t i = first;
    for (; i < profile->syncs.count && !syncs->is_written[i] && call->correlation != UNKNOWN &&
           !sync_before(&key, &syncs->items[i], NULL);
         i++) {
        const struct sync *sync = &syncs->items[i];
        int64_t values[] = {sync->is_record, device_number(profile, sync->device), sync->stream,
                            sync->event, sync->event_use};
        if (i == first)
            event_arg(file, EXPORT_SYNCS);
        for (size_t k = 0; k < COUNT_OF(values); k++) {
            text_add(file->out, k ? "," : i == first ? "[[" : "],[");
            add_json_value(file->out, GTL_INTEGER, (gtl_cell){.integer = values[k]});
        }
        syncs->is_written[i] = true;
    }
    if (i > first)
        text_add(file->out, "]]");
}
