/*
 * measure_unions lays the intervals on the time axis in index order, each one hiding the parts of
 * earlier ones that it overlaps. A Fenwick tree holds how much of each interval is still on top.
 * Once interval `end - 1` is down, the union of [first, end) is the sum of those lengths from
 * `first` on.
 */
#include "base/intervals.h"

#include "base/sort.h"

#define LEVELS 6 /* of 64 bits each: enough for 2^36 edges */

/* Every start and end is an edge. Edges are numbered by time, and cut the axis into pieces. */
struct surface {
    int64_t *times;
    uint32_t *next;           /* by a piece's first edge: its last edge */
    uint32_t *owner;          /* by a piece's first edge: the interval on top, plus one */
    uint64_t *starts[LEVELS]; /* a bit for each first edge; higher levels mark nonzero words */
    int64_t *on_top;          /* the Fenwick tree, by interval index plus one */
    size_t count;
};

static void mark_start(struct surface *surface, size_t edge)
{
    for (int level = 0; level < LEVELS; level++, edge /= 64)
        surface->starts[level][edge / 64] |= (uint64_t)1 << edge % 64;
}

static void unmark_start(struct surface *surface, size_t edge)
{
    for (int level = 0; level < LEVELS; level++, edge /= 64)
        if (surface->starts[level][edge / 64] &= ~((uint64_t)1 << edge % 64))
            return;
}

static size_t highest_bit(uint64_t word)
{
    return (size_t)(63 - __builtin_clzll(word));
}

/* The start of the piece that holds `edge`. Edge 0 always starts one. */
static size_t piece_at(const struct surface *surface, size_t edge)
{
    int level = 0;
    uint64_t word;
    while (!(word = surface->starts[level][edge / 64] & UINT64_MAX >> (63 - edge % 64))) {
        edge = edge / 64 - 1;
        level++;
    }
    for (edge = edge / 64 * 64 + highest_bit(word); level--;)
        edge = edge * 64 + highest_bit(surface->starts[level][edge]);
    return edge;
}

static void split_at(struct surface *surface, uint32_t edge)
{
    size_t piece = piece_at(surface, edge);
    if (piece == edge)
        return;
    surface->next[edge] = surface->next[piece];
    surface->owner[edge] = surface->owner[piece];
    surface->next[piece] = edge;
    mark_start(surface, edge);
}

static void add_on_top(struct surface *surface, size_t owner, int64_t length)
{
    for (; owner && owner <= surface->count; owner += owner & -owner)
        surface->on_top[owner] += length;
}

static int64_t on_top_before(const struct surface *surface, size_t end)
{
    int64_t total = 0;
    for (; end; end &= end - 1)
        total += surface->on_top[end];
    return total;
}

static void lay_down(struct surface *surface, uint32_t interval, uint32_t first, uint32_t last)
{
    split_at(surface, first);
    split_at(surface, last);
    for (uint32_t piece = first; piece < last; piece = surface->next[piece]) {
        add_on_top(surface, surface->owner[piece],
                   surface->times[piece] - surface->times[surface->next[piece]]);
        if (piece != first)
            unmark_start(surface, piece);
    }
    surface->next[first] = last;
    surface->owner[first] = interval + 1;
    add_on_top(surface, interval + 1, surface->times[last] - surface->times[first]);
}

struct edge {
    int64_t time;
    size_t slot; /* twice the interval's index, plus one for its end */
};

/* Numbers the edges in `edge_of_slot`. The sort is stable, so a start precedes its own end. */
static gtl_error *cut_time(struct surface *surface, const struct interval *intervals,
                           struct arena *arena, uint32_t *edge_of_slot)
{
    size_t count = 2 * surface->count;
    struct edge *edges = arena_array(arena, struct edge, count);
    surface->times = arena_array(arena, int64_t, count);
    surface->next = arena_array(arena, uint32_t, count);
    surface->owner = arena_array(arena, uint32_t, count);
    surface->on_top = arena_array(arena, int64_t, surface->count + 1);
    CHECK_ALLOC(count < NO_INDEX && edges && surface->times && surface->next && surface->owner &&
                surface->on_top);
    for (size_t level = 0, words = count; level < LEVELS; level++)
        CHECK_ALLOC(surface->starts[level] = arena_array(arena, uint64_t, words = words / 64 + 1));

    for (size_t slot = 0; slot < count; slot++)
        edges[slot] =
            (struct edge){slot % 2 ? intervals[slot / 2].end : intervals[slot / 2].start, slot};
    CHECK_ALLOC(sort_by_member(edges, count, time));
    for (uint32_t i = 0; i < count; i++) {
        surface->times[i] = edges[i].time;
        edge_of_slot[edges[i].slot] = i;
    }
    surface->next[0] = (uint32_t)count;
    mark_start(surface, 0);
    return NULL;
}

gtl_error *measure_unions(const struct interval *intervals, size_t count,
                          struct union_query *queries, size_t query_count, struct arena *arena)
{
    if (!count || !query_count)
        return NULL;
    struct surface surface = {.count = count};
    uint32_t *edge_of_slot = arena_array(arena, uint32_t, 2 * count);
    /* The queries that end at each interval, as linked lists of indexes plus one. */
    uint32_t *ending_at = arena_array(arena, uint32_t, count + 1);
    uint32_t *next_query = arena_array(arena, uint32_t, query_count);
    CHECK_ALLOC(edge_of_slot && ending_at && next_query);
    TRY(cut_time(&surface, intervals, arena, edge_of_slot));
    for (uint32_t i = 0; i < query_count; i++) {
        next_query[i] = ending_at[queries[i].end];
        ending_at[queries[i].end] = i + 1;
    }
    for (uint32_t i = 0; i < count; i++) {
        lay_down(&surface, i, edge_of_slot[2 * (size_t)i], edge_of_slot[2 * (size_t)i + 1]);
        for (uint32_t query = ending_at[i + 1]; query; query = next_query[query - 1])
            queries[query - 1].length =
                on_top_before(&surface, i + 1) - on_top_before(&surface, queries[query - 1].first);
    }
    return NULL;
}

bool union_add(interval_union *pieces, int64_t start, int64_t end)
{
    int64_t earlier = 0;
    if (pieces->count) {
        struct union_piece *last = vec_last(pieces);
        if (start <= last->end) {
            last->end = max_i64(last->end, end);
            return true;
        }
        earlier = last->earlier + last->end - last->start;
    }
    return vec_push(pieces, (struct union_piece){start, end, earlier});
}

static int64_t union_until(const interval_union *pieces, size_t started, int64_t time)
{
    const struct union_piece *last = started ? &pieces->items[started - 1] : NULL;
    return last ? last->earlier + min_i64(time, last->end) - last->start : 0;
}

int64_t union_between(const interval_union *pieces, int64_t from, int64_t to)
{
    size_t started = items_below(pieces->items, pieces->count, start, from);
    int64_t before = union_until(pieces, started, from);
    return union_until(pieces, items_below_near(pieces->items, pieces->count, start, to, &started),
                       to) -
           before;
}
