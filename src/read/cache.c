/* This file reads profiles, and keeps them in a cache between runs. */
#include "base/cache.h"

#include <stdlib.h>

#include "model/condensed_calls.h"
#include "model/condensed_ops.h"
#include "model/faults/faults.h"
#include "model/faults/unread_calls.h"
#include "read/format.h"

/* These are large, so a cached profile has them only on request. */
#define RARE_PARTS (PART_FRAMES | PART_SHAPES | PART_ALL_METRICS | PART_SYNCS)

static void destroy_profile(void *profile)
{
    profile_free(profile);
    free(profile);
}

/* Moves the profile into the cache and borrows it back, if the cache takes it. */
static gtl_error *keep(gtl_cache *cache, struct slice key, struct profile *profile)
{
    struct profile *kept = malloc(sizeof *kept);
    CHECK_ALLOC(kept);
    *kept = *profile;
    if (cache_keep(cache, key, (struct cached){kept, profile_bytes(kept), destroy_profile}))
        return profile_borrow(profile, kept);
    free(kept);
    return NULL;
}

/*
 * A merged trace has its calls even unasked. Its unread calls cannot tell its processes apart, so
 * it is checked with the calls themselves.
 */
static unsigned parts_to_finish(const struct profile *profile, unsigned parts)
{
    bool has_both =
        parts & PART_OPS && profile->calls.count && profile->unread_calls.launches.count;
    return has_both && !profile->unread_calls.has_pids ? parts | PART_LAUNCHES : parts;
}

static gtl_error *read_parts(const struct format *format, const struct read_request *request,
                             struct profile *profile)
{
    profile_init(profile);
    TRY(format->read(request, profile));
    struct read_request whole = *request;
    if (needs_whole_calls(profile, request->parts))
        whole.parts = (whole.parts | PART_CALLS) & ~PART_CALL_TIMES;
    else if (needs_whole_ops(profile))
        whole.parts &= ~PART_OP_TIMES;
    else
        return profile_finish(profile, parts_to_finish(profile, request->parts), request->threads);
    profile_free(profile);
    return read_parts(format, &whole, profile);
}

#define LINKED_PARTS (PART_OPS | PART_CALLS | PART_LAUNCHES)

/* Repairs need more parts than some commands do, so a doubtful file is read again with those. */
static gtl_error *read_from_file(const struct format *format, const struct read_request *request,
                                 struct profile *profile)
{
    /* A bare request, without options, gets the events as the file gives them. */
    if (!request->options)
        return read_parts(format, request, profile);
    struct read_request wider = *request;
    wider.parts |= PART_REPAIRS;
    if (wider.parts & PART_OPS && wider.parts & PART_CALLS)
        wider.parts = (wider.parts | PART_LAUNCHES) & ~(PART_CALL_TIMES | PART_OP_TIMES);
    TRY(read_parts(format, &wider, profile));

    unsigned needed = 0;
    bool is_doubtful = false;
    if (wider.parts & PART_OPS && !(wider.parts & PART_LAUNCHES))
        TRY(has_doubtful_durations(profile, &is_doubtful));
    if (wider.parts & PART_OPS && !is_doubtful)
        TRY(may_have_lost_work(profile, &is_doubtful));
    if (is_doubtful || (wider.parts & PART_FIRST_EVENT && begins_with_gpu_work(profile)))
        needed |= LINKED_PARTS;
    if (wider.parts & PART_FIRST_EVENT &&
        profile->first_event < plausible_times(profile, wider.parts).start)
        needed |= LINKED_PARTS | PART_RANGES | PART_MEMORY;
    if (!(needed & ~wider.parts))
        return NULL;
    wider.parts = (wider.parts | needed) & ~PART_OP_TIMES;
    profile_free(profile);
    return read_parts(format, &wider, profile);
}

/* Leaves the key of the profile with these rare parts in `key`. */
static const struct profile *find(const struct format *format, const struct read_request *request,
                                  unsigned rare_parts, struct text *key, bool *may_fit)
{
    text_truncate(key, 0);
    text_printf(key, "%x %d %llx %s", rare_parts, format->is_log && request->options->hides_hosts,
                format->is_log ? (unsigned long long)request->options->log_variant : 0,
                request->path);
    return key->failed ? NULL : cache_find(request->options->cache, text_slice(key), may_fit);
}

static gtl_error *read_through_cache(const struct format *format,
                                     const struct read_request *request, struct text *key,
                                     struct profile *profile)
{
    unsigned rare_parts = request->parts & RARE_PARTS;
    bool may_fit = false;
    /* A profile with more rare parts will do too. Each set is tried, the empty one last. */
    unsigned spare = RARE_PARTS & ~PART_ALL_METRICS & ~rare_parts;
    for (unsigned further = spare;; further = (further - 1) & spare) {
        const struct profile *kept = find(format, request, rare_parts | further, key, &may_fit);
        if (kept)
            return profile_borrow(profile, kept);
        if (!further)
            break;
    }
    CHECK_ALLOC(!key->failed);
    struct read_request wider = *request;
    wider.parts |= may_fit ? CACHED_PARTS : 0;
    TRY(read_from_file(format, &wider, profile));
    return may_fit ? keep(request->options->cache, text_slice(key), profile) : NULL;
}

gtl_error *read_profile(const struct format *format, const struct read_request *request,
                        struct profile *profile)
{
    if (!request->options || !request->options->cache)
        return read_from_file(format, request, profile);
    struct text key = {0};
    gtl_error *error = read_through_cache(format, request, &key, profile);
    text_free(&key);
    return error;
}
