#include "view/range_roles.h"

gtl_error *find_range_roles(struct profile *profile, const char *tag, struct arena *arena,
                            struct range_roles *roles)
{
    if (!tag)
        return NULL;
    size_t limit = pool_id_limit(&profile->strings);
    roles->untagged = arena_array(arena, string_id, limit);
    CHECK_ALLOC(roles->untagged);
    for (string_id id = 1; id < limit; id++) {
        struct slice name = profile_slice(profile, id);
        if (!slice_starts_with(name, tag))
            continue;
        struct slice rest = slice_between(name.start + strlen(tag), slice_end(name));
        roles->untagged[id] = rest.length ? profile_add_text(profile, rest) : id;
    }
    CHECK_ALLOC(!profile->strings.failed);
    return NULL;
}
