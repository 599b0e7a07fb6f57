#include "measure/path/walk.h"

gtl_error *find_pieces(const struct graph *graph, const struct piece **result)
{
    struct piece *pieces = arena_array(&graph->view->arena, struct piece, graph->nodes.count);
    CHECK_ALLOC(*result = pieces);
    for (size_t i = 0; i + 1 < graph->nodes.count; i++) {
        const struct node *node = &graph->nodes.items[i];
        pieces[i].collective = NO_INDEX;
        if (node->binding == NO_INDEX)
            continue;
        const struct edge *edge = &graph->edges.items[node->binding];
        struct piece before = {.collective =
                                   collective_ending_at(graph, &graph->nodes.items[edge->from])};
        if (before.collective == NO_INDEX)
            before = pieces[edge->from];
        pieces[i] = (struct piece){before.length + edge->weight,
                                   max_i64(before.covered + edge->weight, 0), before.collective};
    }
    return NULL;
}

gtl_error *walk_back(const struct graph *graph, bool is_cut, uint32_t index, int64_t earliest,
                     path_segments *segments, struct piece *piece)
{
    const struct node *node = &graph->nodes.items[index];
    int64_t end = node->time;
    int64_t reached = end;
    segments->count = 0;
    piece->collective = NO_INDEX;
    while (node->binding != NO_INDEX && reached > earliest && piece->collective == NO_INDEX) {
        const struct edge *edge = &graph->edges.items[node->binding];
        node = &graph->nodes.items[edge->from];
        /* Where an operation starts before its predecessor ends, the overlap goes to the later. */
        if (node->time < reached) {
            CHECK_ALLOC(vec_push(segments, (struct path_segment){node->time, reached, edge}));
            reached = node->time;
        }
        piece->collective = is_cut ? collective_ending_at(graph, node) : NO_INDEX;
    }
    piece->length = end - node->time;
    piece->covered = end - reached;
    return NULL;
}
