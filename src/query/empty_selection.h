/*
 * What there was to select from. A selection that matches nothing is an error, and this is how it
 * is found, over all files, and how the message can name what would have matched.
 */
#pragma once

#include "query/analysis.h"

struct tally_shape census_shape(void);
gtl_error *take_census(struct view *view, const gtl_query *query, struct tally *census);
gtl_error *check_census(const struct selection *selection, enum subject subject,
                        const struct reduction *reduction, const struct tally *census);
