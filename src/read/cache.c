/* This file reads profiles, and caches them between runs up to a budget. Threads may share it. */
#include <pthread.h>
#include <stdlib.h>

#include "model/condensed_calls.h"
#include "model/faults/faults.h"
#include "read/format.h"

/* A cached profile has all the common parts. The rare ones are large, and read only on request. */
#define COMMON_PARTS                                                                       \
    (PART_OPS | PART_CALLS | PART_RANGES | PART_MEMORY | PART_SAMPLES | PART_FIRST_EVENT | \
     PART_LAUNCHES | PART_ATTRIBUTES)
#define RARE_PARTS (PART_FRAMES | PART_SHAPES | PART_ALL_METRICS | PART_SYNCS)

struct entry {
    struct profile *profile; /* never changed or dropped once it is set */
    bool did_not_fit;
};

struct gtl_cache {
    pthread_mutex_t lock;
    size_t budget;
    size_t bytes;
    struct pool keys;
    VEC(struct entry) entries;
};

gtl_error *gtl_cache_create(size_t budget, gtl_cache **cache)
{
    CHECK_ALLOC(*cache = malloc(sizeof **cache));
    **cache = (gtl_cache){PTHREAD_MUTEX_INITIALIZER, .budget = budget};
    return NULL;
}

void gtl_cache_destroy(gtl_cache *cache)
{
    if (!cache)
        return;
    for (size_t i = 0; i < cache->entries.count; i++) {
        if (cache->entries.items[i].profile)
            profile_free(cache->entries.items[i].profile);
        free(cache->entries.items[i].profile);
    }
    vec_free(&cache->entries);
    pool_free(&cache->keys);
    free(cache);
}

size_t gtl_cache_bytes(struct gtl_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    size_t bytes = cache->bytes;
    pthread_mutex_unlock(&cache->lock);
    return bytes;
}

/* Returns the entry's id, or 0 when out of memory. */
static string_id look_up(struct gtl_cache *cache, const struct format *format,
                         const struct read_request *request, struct entry *entry)
{
    struct text key = {0};
    text_printf(&key, "%x %d %llx %s", request->parts & RARE_PARTS,
                format->is_log && request->options->hides_hosts,
                format->is_log ? (unsigned long long)request->options->log_variant : 0,
                request->path);
    pthread_mutex_lock(&cache->lock);
    string_id id = key.failed ? 0 : pool_add(&cache->keys, text_slice(&key));
    id = vec_extend_to(&cache->entries, id) ? id : 0;
    *entry = id ? cache->entries.items[id - 1] : (struct entry){0};
    entry->did_not_fit |= cache->bytes >= cache->budget;
    pthread_mutex_unlock(&cache->lock);
    text_free(&key);
    return id;
}

/* Moves the profile into the cache and returns the cached one; NULL if it was not kept. */
static const struct profile *keep(struct gtl_cache *cache, string_id id,
                                  const struct profile *profile)
{
    size_t bytes = profile_bytes(profile);
    pthread_mutex_lock(&cache->lock);
    struct entry *entry = &cache->entries.items[id - 1];
    entry->did_not_fit = bytes > cache->budget - cache->bytes;
    struct profile *kept = entry->profile || entry->did_not_fit ? NULL : malloc(sizeof *kept);
    if (kept) {
        *kept = *profile;
        entry->profile = kept;
        cache->bytes += bytes;
    }
    pthread_mutex_unlock(&cache->lock);
    return kept;
}

static gtl_error *read_parts(const struct format *format, const struct read_request *request,
                             struct profile *profile)
{
    profile_init(profile);
    TRY(format->read(request, profile));
    if (!needs_whole_calls(profile, request->parts))
        return profile_finish(profile, request->parts, request->threads);
    struct read_request whole = *request;
    whole.parts = (whole.parts | PART_CALLS) & ~PART_CALL_TIMES;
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
        wider.parts = (wider.parts | PART_LAUNCHES) & ~PART_CALL_TIMES;
    TRY(read_parts(format, &wider, profile));

    unsigned needed = 0;
    bool is_doubtful = false;
    if (wider.parts & PART_OPS && !(wider.parts & PART_LAUNCHES))
        TRY(has_doubtful_durations(profile, &is_doubtful));
    if (is_doubtful || (wider.parts & PART_FIRST_EVENT && begins_with_gpu_work(profile)))
        needed |= LINKED_PARTS;
    if (wider.parts & PART_FIRST_EVENT &&
        profile->first_event < plausible_times(profile, wider.parts).start)
        needed |= LINKED_PARTS | PART_RANGES | PART_MEMORY;
    if (!(needed & ~wider.parts))
        return NULL;
    wider.parts |= needed;
    profile_free(profile);
    return read_parts(format, &wider, profile);
}

gtl_error *read_profile(const struct format *format, const struct read_request *request,
                        struct profile *profile)
{
    struct gtl_cache *cache = request->options ? request->options->cache : NULL;
    if (!cache)
        return read_from_file(format, request, profile);
    struct entry entry;
    string_id id = look_up(cache, format, request, &entry);
    if (entry.profile)
        return profile_borrow(profile, entry.profile);
    struct read_request wider = *request;
    bool may_fit = id && !entry.did_not_fit;
    wider.parts |= may_fit ? COMMON_PARTS : 0;
    TRY(read_from_file(format, &wider, profile));
    const struct profile *kept = may_fit ? keep(cache, id, profile) : NULL;
    return kept ? profile_borrow(profile, kept) : NULL;
}
