/* This file orders the rows of `ranges --tree`: depth first, and the longest sibling first. */
#include "commands/ranges/ranges.h"

#include "base/sort.h"

struct sibling {
    int64_t parent_path;
    int64_t weight;
    uint32_t group;
};

static bool sibling_before(const void *a, const void *b, const void *context)
{
    const struct query_results *results = context;
    const struct sibling *left = a;
    const struct sibling *right = b;
    if (left->weight != right->weight)
        return left->weight > right->weight;
    const struct range_key *first = tally_row(&results->tallies[RANGE_GROUPS], left->group);
    const struct range_key *second = tally_row(&results->tallies[RANGE_GROUPS], right->group);
    int order = strverscmp(reduction_text(results->reduction, first->name),
                           reduction_text(results->reduction, second->name));
    return order ? order < 0 : first->path < second->path;
}

static bool sort_siblings(const struct query_results *results, struct sibling *items, size_t count)
{
    return sort_items(items, count, sizeof *items, sibling_before, results);
}

/*
 * Puts the first `kept` siblings in order, and leaves the rest after them in any order. Those that
 * may be among the first are collected at the front. False when out of memory.
 */
static bool order_siblings(const struct query_results *results, struct sibling *items, size_t count,
                           size_t kept)
{
    size_t collected = kept = min_size(kept, count);
    if (!sort_siblings(results, items, kept))
        return false;
    for (size_t i = kept; kept && i < count; i++) {
        struct sibling item = items[i];
        if (sibling_before(&item, &items[kept - 1], results)) {
            items[i] = items[collected];
            items[collected++] = item;
        }
        if (collected == 2 * kept || i + 1 == count) {
            if (!sort_siblings(results, items, collected))
                return false;
            collected = kept;
        }
    }
    return true;
}

static gtl_error *place_nodes(const struct query_results *results, size_t wanted,
                              struct tree_node *nodes, size_t *placed, struct arena *arena)
{
    const struct tally *groups = &results->tallies[RANGE_GROUPS];
    size_t count = groups->count;
    /* The stack is explicit, so that deep nesting cannot overflow the call stack. */
    struct level {
        size_t next, end; /* the children that are still to be placed */
        uint32_t group;
    } *levels = arena_array(arena, struct level, count + 1);
    struct sibling *sorted = arena_array(arena, struct sibling, count);
    CHECK_ALLOC(levels && sorted);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] =
            (struct sibling){key_of_group(groups, i).parent_path, sums_of(groups, i)->total, i};
    CHECK_ALLOC(sort_by_member(sorted, count, parent_path));

    /* Each turn enters the latest node, at first the parent of the roots, and places the next. */
    for (uint32_t depth = 0, group = NO_INDEX; *placed < count;) {
        int64_t path = group == NO_INDEX ? 0 : key_of_group(groups, group).path;
        size_t first = items_below(sorted, count, parent_path, path);
        size_t end = first;
        while (end < count && sorted[end].parent_path == path)
            end++;
        CHECK_ALLOC(*placed >= wanted ||
                    order_siblings(results, sorted + first, end - first, wanted - *placed));
        levels[depth++] = (struct level){first, end, group};
        while (depth && levels[depth - 1].next == levels[depth - 1].end)
            depth--;
        if (!depth)
            break;
        group = sorted[levels[depth - 1].next++].group;
        nodes[(*placed)++] = (struct tree_node){group, levels[depth - 1].group, depth - 1};
    }
    return NULL;
}

gtl_error *order_tree(const struct query_results *results, size_t wanted, struct tree_node *nodes,
                      size_t *count)
{
    struct arena arena = {0};
    *count = 0;
    gtl_error *error = place_nodes(results, wanted, nodes, count, &arena);
    arena_free(&arena);
    return error;
}
