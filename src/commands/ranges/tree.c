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
    if (left->parent_path != right->parent_path)
        return left->parent_path < right->parent_path;
    if (left->weight != right->weight)
        return left->weight > right->weight;
    const struct range_key *first = tally_row(&results->tallies[RANGE_GROUPS], left->group);
    const struct range_key *second = tally_row(&results->tallies[RANGE_GROUPS], right->group);
    int order = strverscmp(reduction_text(results->reduction, first->name),
                           reduction_text(results->reduction, second->name));
    return order ? order < 0 : first->path < second->path;
}

static gtl_error *place_nodes(const struct query_results *results, struct tree_node *nodes,
                              size_t *placed, struct arena *arena)
{
    const struct tally *groups = &results->tallies[RANGE_GROUPS];
    size_t count = groups->count;
    /* The stack is explicit, so that deep nesting cannot overflow the call stack. */
    struct level {
        size_t next;
        int64_t path;
        uint32_t group;
    } *levels = arena_array(arena, struct level, count + 1);
    struct sibling *sorted = arena_array(arena, struct sibling, count);
    CHECK_ALLOC(levels && sorted);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] =
            (struct sibling){key_of_group(groups, i).parent_path, sums_of(groups, i)->total, i};
    CHECK_ALLOC(sort_items(sorted, count, sizeof *sorted, sibling_before, results));

    levels[0] = (struct level){items_below(sorted, count, parent_path, 0), 0, NO_INDEX};
    for (uint32_t depth = 1; depth && *placed < count;) {
        struct level *level = &levels[depth - 1];
        if (level->next == count || sorted[level->next].parent_path != level->path) {
            depth--;
            continue;
        }
        uint32_t group = sorted[level->next++].group;
        int64_t path = key_of_group(groups, group).path;
        nodes[(*placed)++] = (struct tree_node){group, level->group, depth - 1};
        levels[depth++] =
            (struct level){items_below(sorted, count, parent_path, path), path, group};
    }
    return NULL;
}

gtl_error *order_tree(const struct query_results *results, struct tree_node *nodes, size_t *count)
{
    struct arena arena = {0};
    *count = 0;
    gtl_error *error = place_nodes(results, nodes, count, &arena);
    arena_free(&arena);
    return error;
}
