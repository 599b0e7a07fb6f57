/* The command `events` gives one row for each GPU operation or API call. */
#include "commands/commands.h"
#include "query/listing.h"

static gtl_error *prepare(gtl_query *query)
{
    bool lists_calls = query_option(query, "calls");
    if (lists_calls && query_option(query, "metric"))
        return error_usage("--metric measures GPU work, so it does not go with --calls");
    query->list = lists_calls ? list_calls : list_ops;
    query->takes_launches = !lists_calls;
    TRY(prepare_listing(query, lists_calls ? SUBJECT_CALLS : SUBJECT_OPS, IN_LISTINGS));
    return lists_calls ? NULL : prepare_listing_metrics(query);
}

const struct analysis events_analysis = {
    {"events", "every kernel, copy, fill and graph launch, in order",
     "One row for each GPU operation, by file and start, with its launch call, configuration, and "
     "the innermost range and operator that launched it.",
     "gputally events run.sqlite -o events.csv\n"
     "gputally events trace.json --from 1.5s --to 1.6s --stream 7\n"
     "gputally events trace.json --sort duration --top 10\n"
     "gputally events run.sqlite --range outer --range step --occurrence last\n"},
    (const gtl_option[]){
        FLAG_OPTION("calls", "list the API calls instead, with what they launched"),
        METRIC_OPTION,
        {0}},
    ALL_SELECTORS,
    .prepare = prepare,
};
