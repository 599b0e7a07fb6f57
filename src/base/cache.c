#include "base/cache.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/pool.h"

struct gtl_cache {
    pthread_mutex_t lock;
    size_t budget;
    size_t bytes;
    struct pool keys;
    VEC(struct cached) entries; /* by key id; one without an object did not fit */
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
    for (size_t i = 0; i < cache->entries.count; i++)
        if (cache->entries.items[i].object)
            cache->entries.items[i].destroy(cache->entries.items[i].object);
    vec_free(&cache->entries);
    pool_free(&cache->keys);
    free(cache);
}

size_t gtl_cache_bytes(gtl_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    size_t bytes = cache->bytes;
    pthread_mutex_unlock(&cache->lock);
    return bytes;
}

const void *cache_find(gtl_cache *cache, struct slice key, bool *may_fit)
{
    pthread_mutex_lock(&cache->lock);
    string_id id = pool_find(&cache->keys, key);
    const void *object = id ? cache->entries.items[id].object : NULL;
    if (may_fit)
        *may_fit = !id && cache->bytes < cache->budget;
    pthread_mutex_unlock(&cache->lock);
    return object;
}

bool cache_keep(gtl_cache *cache, struct slice key, struct cached cached)
{
    pthread_mutex_lock(&cache->lock);
    bool has_room = vec_extend_to(&cache->entries, pool_id_limit(&cache->keys) + 1);
    string_id id = has_room ? pool_add(&cache->keys, key) : 0;
    bool is_kept =
        id && !cache->entries.items[id].object && cached.bytes <= cache->budget - cache->bytes;
    if (is_kept) {
        cache->entries.items[id] = cached;
        cache->bytes += cached.bytes;
    }
    pthread_mutex_unlock(&cache->lock);
    return is_kept;
}
