/* lost_time.c measures the time that each GPU lost to each fault, and findings.c reports it. */
#pragma once

#include "query/analysis.h"

/*
 * No idle time is in two of these amounts. Where a GPU's work was lost, its idle time and exposed
 * communication are not real, and are left at 0.
 */
struct evidence {
    int64_t file, process, device, is_shared, span; /* see struct device_time */
    int64_t loading;                                /* idle while the host waits for data */
    int64_t launching, tiny_kernels;                /* idle in short gaps before tiny kernels */
    int64_t syncing, syncs;                         /* idle because of syncs */
    int64_t stray;                                  /* one gap that dwarfs the rest */
    int64_t host;    /* the remaining idle time in which the host was late */
    int64_t latency; /* idle although the next work was already launched */
    int64_t exposed; /* communication without compute beside it */
    int64_t pageable, pageable_copies;
};

gtl_error *reduce_evidence(const gtl_query *query, struct view *view, struct tally *tallies);
