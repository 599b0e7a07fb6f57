#include "commands/ranges/ranges.h"

#include "base/sort.h"

static bool sibling_before(const void *a, const void *b, const void *context)
{
    const struct tree_node *left = a;
    const struct tree_node *right = b;
    (void)context;
    if (left->parent != right->parent)
        return left->parent < right->parent;
    if (left->weight != right->weight)
        return left->weight > right->weight;
    int order = strverscmp(left->name, right->name);
    return order ? order < 0 : left->id < right->id;
}

gtl_error *order_tree(struct tree_node *nodes, size_t count, struct arena *arena)
{
    /* The stack is explicit, so that deep nesting cannot overflow the call stack. */
    struct level {
        size_t next;
        int64_t parent;
        const char *parent_name;
    } *levels = arena_array(arena, struct level, count + 1);
    struct tree_node *sorted = arena_array(arena, struct tree_node, count);
    CHECK_ALLOC(levels && sorted);
    memcpy(sorted, nodes, count * sizeof *nodes);
    CHECK_ALLOC(sort_items(sorted, count, sizeof *sorted, sibling_before, NULL));

    size_t placed = 0;
    levels[0].next = items_below(sorted, count, parent, 0);
    for (size_t depth = 1; depth && placed < count;) {
        struct level *level = &levels[depth - 1];
        if (level->next == count || sorted[level->next].parent != level->parent) {
            depth--;
            continue;
        }
        struct tree_node *node = &nodes[placed++];
        *node = sorted[level->next++];
        node->depth = (int64_t)depth - 1;
        node->parent_name = level->parent_name;
        levels[depth++] =
            (struct level){items_below(sorted, count, parent, node->id), node->id, node->name};
    }
    return NULL;
}
