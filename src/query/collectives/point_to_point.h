/* sends.c describes a rank's sends and receives, and point_to_point.c matches them across ranks. */
#pragma once

#include "query/collectives/collectives.h"

/* Fills in the routes and stalls of one profile's calls. */
gtl_error *describe_sends(struct view *view, struct collective_call *calls, size_t count);
/* Takes the call's group, with its label and size, from a set of the profile's attributes. */
void set_group(const struct profile *profile, uint32_t attributes, struct collective_call *call);

/* Completes a matching in which sends and receives are still unmatched, and uncounted. */
gtl_error *match_sends(gtl_query *query, const struct query_results *results,
                       struct matching *matching);
