/*
 * This file makes a selection that matches nothing an error. A census collects the ranks, devices
 * and names present in all files, so that the message can suggest some that would match.
 */
#pragma once

#include "query/analysis.h"

struct tally_shape census_shape(void);
gtl_error *take_census(struct view *view, const gtl_query *query, struct tally *census);
gtl_error *check_census(const struct selection *selection, enum subject subject,
                        const struct reduction *reduction, const struct tally *census);
/*
 * Fails for an excluded category that does not exist, and for a name that is excluded after the
 * last gtl_run_narrow but that no side of a comparison has. A pattern with a wildcard may match
 * nothing, so that one command can serve jobs with and without "nccl*". `censuses` gives the index
 * of each side's tally.
 */
gtl_error *check_exclusions(const struct selection *selection, const struct reduction *const *sides,
                            const size_t *censuses, size_t count);
