/* This file lists the selected events of a profile, a row for each, for commands and SQL alike. */
#pragma once

#include "query/columns/columns.h"
#include "query/fields.h"
#include "view/selected_events.h"

struct listing {
    struct field_list fields;
    struct metrics metrics; /* whose columns follow those of the fields; it may be empty */
};

/* Gives the query a listing as its state, and a table of the subject's fields in `places`. */
gtl_error *prepare_listing(gtl_query *query, enum subject subject, unsigned places);
/* Appends the columns of sampled metrics. The query's `list` must be set already. */
gtl_error *prepare_listing_metrics(gtl_query *query);

/* True if --top would cut the next row, which is then only counted and must not be added. */
bool skips_row(gtl_query *query);

/* Either can be the `list` of such a query. list_ops needs prepare_listing_metrics. */
gtl_error *list_ops(gtl_query *query, struct view *view);
gtl_error *list_calls(gtl_query *query, struct view *view);

/* The selected calls, by start time, and the data that their fields read. */
struct call_rows {
    struct field_source source;
    const uint32_t *order; /* in the view's arena */
    size_t count;
};

/* `excerpt` selects the calls as an export does; NULL uses the view. */
gtl_error *open_call_rows(struct view *view, const struct excerpt *excerpt, struct call_rows *rows);

/* The selected ranges of one role, by start time, and the data that their fields read. */
struct range_rows {
    struct field_source source;
    size_t count;
    struct group_work work;
};

struct range_request {
    enum role role;
    struct arena *arena;           /* for the rows */
    const struct metrics *metrics; /* of each range's GPU work; NULL measures no work */
    const struct excerpt *excerpt; /* selects the ranges as an export does; NULL uses the view */
};

gtl_error *open_range_rows(struct view *view, struct range_request request,
                           struct range_rows *rows);
