/* Profiles that are kept between runs, up to a budget. Threads may share a cache. */
#pragma once

#include "read/format.h"

/* NULL when out of memory. Its owner sees to it that the files do not change. */
struct profile_cache *cache_create(size_t budget);
/* After every run that used it. */
void cache_destroy(struct profile_cache *cache);
size_t cache_bytes(struct profile_cache *cache);

/* As read_profile, which hands over to this when the options name a cache. */
gtl_error *read_through_cache(const struct format *format, const struct read_request *request,
                              struct profile *profile);
