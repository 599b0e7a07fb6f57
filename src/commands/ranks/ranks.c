/* This file defines the command `ranks`, and makes its tables of ranks and of collectives. */
#include "commands/commands.h"
#include "query/collectives/collectives.h"
#include "query/columns/columns.h"

#define SHOWN_BUBBLE_PERCENT 1 /* a stray send or two make no pipeline */

enum { KINDS = COLLECTIVE_TALLIES }; /* `finish` fills it */

static const struct column rank_columns[] = {
    ID_COLUMN("rank", SHOW_ALWAYS),
    TEXT_COLUMN("file", SHOW_IF_WIDE),
    NS_COLUMN("span_ns", SHOW_ON_REQUEST),
    NS_COLUMN("busy_ns", SHOW_ALWAYS),
    NS_COLUMN("comm_ns", SHOW_ALWAYS),
    COUNT_COLUMN("collectives", SHOW_IF_ROOM),
    COUNT_COLUMN("matched", SHOW_ON_REQUEST),
    COUNT_COLUMN("last_arrivals", SHOW_ALWAYS),
    NS_COLUMN("delay_caused_ns", SHOW_ALWAYS),
    NS_COLUMN("others_waited_ns", SHOW_IF_ROOM),
    NS_COLUMN("waited_ns", SHOW_IF_ROOM),
    NS_COLUMN("exposed_waited_ns", SHOW_ON_REQUEST),
    NS_COLUMN("bubble_ns", SHOW_ON_REQUEST),
    PERCENT_COLUMN("bubble_pct", SHOW_ON_REQUEST),
    ID_COLUMN("pid", SHOW_ON_REQUEST),
    ID_COLUMN("device", SHOW_ON_REQUEST),
};

/* All but the last are described in struct arrival. */
static const struct column evidence_columns[] = {NS_COLUMN("exposed_delay_ns", SHOW_ON_REQUEST),
                                                 NS_COLUMN("lateness_ns", SHOW_ON_REQUEST),
                                                 NS_COLUMN("most_regained_ns", SHOW_ON_REQUEST),
                                                 NS_COLUMN("regained_ns", SHOW_ON_REQUEST),
                                                 NS_COLUMN("largest_fall_ns", SHOW_ON_REQUEST),
                                                 COUNT_COLUMN("fall_collectives", SHOW_ON_REQUEST),
                                                 NS_COLUMN("skew_in_wait_ns", SHOW_ON_REQUEST),
                                                 NS_COLUMN("exposed_outside_ns", SHOW_ON_REQUEST),
                                                 FLAG_COLUMN("lacks_peers", SHOW_ON_REQUEST),
                                                 ID_COLUMN("process", SHOW_ON_REQUEST)};

static void show_always(gtl_table *table, const char *column)
{
    table->columns.items[table_column(table, column)].prominence = SHOW_ALWAYS;
}

/* Text shows `pid` and `device` unless the ranks tell the rows apart. */
static void show_what_identifies(gtl_table *table)
{
    struct pool seen = {0};
    for (size_t row = 0; row < gtl_table_row_count(table); row++) {
        int64_t key[] = {table_cell(table, row, "rank").integer,
                         table_cell(table, row, "run").integer,
                         table_cell(table, row, "window").integer};
        if (key[0] != UNKNOWN)
            pool_add_value(&seen, &key);
    }
    if (seen.entries.count < gtl_table_row_count(table)) {
        show_always(table, "pid");
        show_always(table, "device");
    }
    pool_free(&seen);
}

static gtl_error *finish_ranks(gtl_query *query, const struct query_results *results)
{
    const struct tally *participants = &results->tallies[PARTICIPANTS];
    gtl_table *table = query_rows(query);
    struct matching matching;
    TRY(match_collectives(query, results, &matching));
    if (!query_option(query, FOR_VERDICTS))
        TRY(note_matching(&matching, results->notes));
    for (size_t i = 0; i < participants->count; i++) {
        const struct participant *participant = tally_row(participants, i);
        const struct run_member *member =
            find_member(results->runs, participant->file, participant->process);
        const struct arrival *arrival = &matching.arrivals[i];
        const int64_t verdicts[] = {arrival->last_arrivals, arrival->delay_caused,
                                    arrival->others_waited, arrival->waited,
                                    arrival->exposed_waited};
        table_add_integer(table, member->rank);
        add_text_cell(table, results, participant->file);
        table_add_integer(table, participant->span);
        table_add_integer(table, participant->busy);
        table_add_integer(table, participant->comm);
        table_add_integer(table, arrival->collectives);
        table_add_integer(table, arrival->matched);
        for (size_t k = 0; k < COUNT_OF(verdicts); k++)
            table_add_integer(table, arrival->judged ? verdicts[k] : UNKNOWN);
        table_add_integer(table, arrival->bubble);
        double bubble =
            arrival->bubble == UNKNOWN ? NAN : percent_of(arrival->bubble, participant->span);
        table_add_real(table, bubble);
        if (bubble >= SHOWN_BUBBLE_PERCENT) {
            show_always(table, "bubble_ns");
            show_always(table, "bubble_pct");
        }
        table_add_integer(table, member->pid);
        table_add_integer(table, participant->device);
        add_window_cells(table, results->runs,
                         window_index(results->runs, participant->file, participant->process));
        const int64_t evidence[] = {arrival->exposed_delay,     arrival->lateness,
                                    arrival->most_regained,     arrival->regained,
                                    arrival->largest_fall.time, arrival->largest_fall.collectives,
                                    arrival->skew_in_wait,      arrival->exposed_outside,
                                    arrival->lacks_peers,       participant->process};
        for (size_t k = 0; query_option(query, FOR_VERDICTS) && k < COUNT_OF(evidence); k++)
            table_add_integer(table, evidence[k]);
        TRY(table_end_row(table));
    }
    show_what_identifies(table);
    /* If only some ranks will be shown, those that caused the most delay come first. */
    TRY(table_sort_fully(table,
                         participants->count > query->rows_wanted ? "delay_caused_ns" : NULL));
    if (!query_option(query, FOR_VERDICTS))
        return NULL;
    TRY(table_sort(table, table_column(table, "window"), false));
    return table_sort(table, table_column(table, "run"), false);
}

struct kind_row {
    int64_t kind, group, group_size, size;
    int64_t total, exposed, sized_calls, sized_time, bytes, bus_bytes;
};

/* The share of a message that crosses each link, as nccl-tests defines bus bandwidth. */
static double bus_factor(const struct collective_call *call)
{
    double others = call->group_size > 0 ? 1 - 1 / (double)call->group_size : NAN;
    switch (call->kind) {
    case KIND_ALL_REDUCE:
        return 2 * others;
    case KIND_REDUCE_SCATTER:
    case KIND_ALL_GATHER:
    case KIND_ALL_TO_ALL:
    case KIND_GATHER:
    case KIND_SCATTER:
        return others;
    case KIND_BROADCAST:
    case KIND_REDUCE:
    case KIND_POINT_TO_POINT:
        return 1;
    default:
        return NAN;
    }
}

static gtl_error *total_by_kind(const struct tally *calls, const struct matching *matching,
                                bool by_size, struct tally *kinds)
{
    for (size_t i = 0; i < calls->count; i++) {
        const struct collective_call *call = tally_row(calls, i);
        if (call->kind == KIND_POINT_TO_POINT && !matching->is_paired[i])
            continue;
        struct kind_row *row =
            tally_find(kinds, (int64_t[]){call->kind, call->group_label, call->group_size,
                                          by_size ? call->bytes : 0});
        CHECK_ALLOC(row && distribution_add(tally_durations(kinds, row), call->duration));
        row->total += call->duration;
        row->exposed += call->exposed;
        if (call->bytes == UNKNOWN)
            continue;
        row->sized_calls++;
        row->sized_time += matching->transfer_times[i];
        add_to_real_cell(&row->bytes, (double)call->bytes);
        add_to_real_cell(&row->bus_bytes, (double)call->bytes * bus_factor(call));
    }
    return tally_settle(kinds);
}

static gtl_error *finish_collectives(gtl_query *query, const struct query_results *results)
{
    struct tally *kinds = &results->tallies[KINDS];
    gtl_table *table = query_rows(query);
    struct matching matching;
    TRY(match_collectives(query, results, &matching));
    matching.not_judged.count = 0;
    TRY(note_matching(&matching, results->notes));
    TRY(total_by_kind(&results->tallies[COLLECTIVE_CALLS], &matching, query_option(query, "sizes"),
                      kinds));
    int64_t grand_total = tally_sum(kinds, offsetof(struct kind_row, total) / sizeof(int64_t));
    for (size_t i = 0; i < kinds->count; i++) {
        const struct kind_row *row = tally_row(kinds, i);
        double seconds = row->sized_time ? (double)row->sized_time / 1e9 : NAN;
        table_add_text(table, collective_kind_name((enum collective_kind)row->kind));
        add_text_cell(table, results, row->group);
        table_add_integer(table, row->group_size);
        table_add_real(table, row->sized_calls ? cell_to_real(row->bytes) / (double)row->sized_calls
                                               : NAN);
        add_statistics(table, tally_durations(kinds, row), NULL, row->total, grand_total);
        table_add_integer(table, row->exposed);
        table_add_real(table, cell_to_real(row->bytes) / seconds);
        table_add_real(table, cell_to_real(row->bus_bytes) / seconds);
        TRY(table_end_row(table));
    }
    return table_sort_fully(table, "total_ns");
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    (void)query;
    return reduce_collectives(view, OP_SELECTED, tallies);
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct column kind_columns[] = {
        TEXT_COLUMN("kind", SHOW_ALWAYS), TEXT_COLUMN("group", SHOW_ALWAYS),
        ID_COLUMN("group_size", SHOW_IF_ROOM),
        COLUMN("size_bytes", GTL_REAL, GTL_UNIT_BYTES, SHOW_ALWAYS)};
    static const struct column rate_columns[] = {NS_COLUMN("exposed_ns", SHOW_ALWAYS),
                                                 RATE_COLUMN("bytes_per_s", SHOW_IF_WIDE),
                                                 RATE_COLUMN("bus_bytes_per_s", SHOW_ALWAYS)};
    static const struct kind_row folds = {FOLD_KEY,      FOLD_TEXT_KEY, FOLD_KEY, FOLD_KEY,
                                          FOLD_SUM,      FOLD_SUM,      FOLD_SUM, FOLD_SUM,
                                          FOLD_REAL_SUM, FOLD_REAL_SUM};
    prepare_collectives(query);
    query->reduce = reduce;
    if (!query_option(query, "collectives") && !query_option(query, "sizes")) {
        query->finish = finish_ranks;
        add_window_columns(query_add_table(query, "rows", rank_columns, COUNT_OF(rank_columns)));
        if (query_option(query, FOR_VERDICTS))
            table_add_columns(query_rows(query), evidence_columns, COUNT_OF(evidence_columns));
        return NULL;
    }
    query->finish = finish_collectives;
    query_add_tally(query, SHAPE_OF(TALLY_DURATIONS, folds));
    gtl_table *table = query_add_table(query, "rows", kind_columns, COUNT_OF(kind_columns));
    add_statistics_columns(table);
    table_add_columns(table, rate_columns, COUNT_OF(rate_columns));
    return NULL;
}

const struct analysis ranks_analysis = {
    {"ranks", "which rank the others wait for, and the bandwidth of collectives",
     "Matches collectives across ranks. In each, the rank with the shortest duration came last, "
     "and its lead over the next latest is the delay that it caused. Hosts' clocks need not agree. "
     "Also matches sends with receives, and gives a pipeline's bubble.",
     "gputally ranks traces/\n"
     "gputally ranks traces/ --collectives\n"},
    (const gtl_option[]){
        FLAG_OPTION("collectives", "size, time and bus bandwidth by kind and process group"),
        FLAG_OPTION("sizes", "the same, for each message size apart"),
        {0}},
    ALL_SELECTORS,
    .prepare = prepare,
};
