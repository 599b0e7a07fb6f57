/*
 * A gtl_cache keeps objects between runs, each under a key, until its budget is full. An object is
 * never changed or dropped once it is kept, so any thread may use it without a lock.
 */
#pragma once

#include "base/slice.h"

struct cached {
    void *object;
    size_t bytes;
    void (*destroy)(void *object);
};

/*
 * The object with this key, or NULL. If `may_fit` is given, it becomes false when the cache is
 * full, or has refused that object before.
 */
const void *cache_find(gtl_cache *cache, struct slice key, bool *may_fit);
/* Takes the object over, unless it does not fit or the key has one already. */
bool cache_keep(gtl_cache *cache, struct slice key, struct cached cached);
