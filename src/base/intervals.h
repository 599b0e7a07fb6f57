/* This file measures unions of time intervals, which is what "busy" means everywhere. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct interval {
    int64_t start;
    int64_t end;
};

static inline void widen_interval(struct interval *interval, int64_t start, int64_t end)
{
    *interval = (struct interval){min_i64(interval->start, start), max_i64(interval->end, end)};
}

/* The length of the union of some intervals, which are added in order of start. */
struct coverage {
    int64_t total;
    int64_t covered_to;
};

#define NO_COVERAGE ((struct coverage){0, INT64_MIN})

static inline void cover(struct coverage *coverage, int64_t start, int64_t end)
{
    start = max_i64(start, coverage->covered_to);
    coverage->covered_to = max_i64(start, end);
    coverage->total += coverage->covered_to - start;
}

/* A union that keeps its disjoint pieces, so that it can be measured within any window. */
typedef VEC(struct union_piece {
    int64_t start;
    int64_t end;
    int64_t earlier; /* the total length of the pieces before this one */
}) interval_union;

/* Intervals are added in order of start. False when out of memory. */
bool union_add(interval_union *pieces, int64_t start, int64_t end);
/* How much of [from, to) the union covers, in logarithmic time. */
int64_t union_between(const interval_union *pieces, int64_t from, int64_t to);

struct union_query {
    uint32_t first; /* asks about the intervals with indexes [first, end) */
    uint32_t end;
    int64_t length; /* the answer: the length of their union */
};

/* Answers all the queries in O(n log n) time, however much their index ranges overlap. */
gtl_error *measure_unions(const struct interval *intervals, size_t count,
                          struct union_query *queries, size_t query_count, struct arena *arena);
