#include "model/faults/unread_calls.h"

#include "model/faults/evidence.h"

#define MANY_OPS 100000 /* from here on, a second reading takes a noticeable time */

/* Each process counts its ids alone. A key is unsigned, so that it may wrap. */
static uint64_t key_of(int64_t correlation, int64_t pid)
{
    return (uint64_t)correlation + (pid == UNKNOWN ? 0 : (uint64_t)pid * 0x9e3779b97f4a7c15U);
}

bool add_unread_call(struct profile *profile, struct slice name, int64_t correlation, int64_t pid)
{
    struct unread_calls *unread = &profile->unread_calls;
    unread->copies += asks_for_copy(name);
    unread->has_pids |= pid != UNKNOWN;
    /* This is far faster than role_of_call, and errs only towards doubt. */
    return correlation == UNKNOWN || !slice_find(name, "Launch") || slice_find(name, "Host") ||
           vec_push(&unread->launches,
                    (struct unread_launch){key_of(correlation, pid), slice_find(name, "Graph")});
}

gtl_error *may_have_lost_work(const struct profile *profile, bool *is_doubtful)
{
    const struct unread_calls *unread = &profile->unread_calls;
    *is_doubtful = false;
    if (!unread->launches.count || !profile->ops.count)
        return NULL;
    /* Keys that share a bit can hide a launch without work, but seldom. */
    size_t words = 1;
    while (words < max_size(profile->ops.count, unread->launches.count) / 4 + KIB)
        words *= 2;
    uint64_t *has_work = block_zeroed(words * sizeof *has_work);
    CHECK_ALLOC(has_work);
    bool has_copies = false;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        uint64_t key =
            key_of(op->correlation,
                   unread->has_pids ? profile->processes.items[op->process].pid : UNKNOWN);
        has_work[key / 64 & (words - 1)] |= (uint64_t)1 << key % 64;
        has_copies |= op->kind == OP_COPY;
    }
    /* Captured launches have no work, and would have a large file read twice for nothing. */
    bool only_graphs = unread->captures_graphs && profile->ops.count >= MANY_OPS;
    size_t without_work = 0;
    for (size_t i = 0; i < unread->launches.count; i++) {
        struct unread_launch launch = unread->launches.items[i];
        without_work += (launch.is_of_graph || !only_graphs) &&
                        !(has_work[launch.key / 64 & (words - 1)] >> launch.key % 64 & 1);
    }
    block_free(has_work, words * sizeof *has_work);
    *is_doubtful = without_work >= max_size(unread->launches.count / LEAST_LOST_SHARE, 1) ||
                   (!has_copies && unread->copies >= FEWEST_MISSING_COPIES && !only_graphs);
    return NULL;
}
