/* This file defines the command `sql`, and makes sure that the query only reads. */
#include "commands/sql/sql.h"
#include "base/pattern.h"
#include "commands/commands.h"

#define READ_ONLY "the query may only read: give one SELECT"

static struct store *store_of(const gtl_query *query)
{
    return &((struct sql *)query->state)->store;
}

/* Denies whatever could reach outside the database. compile() refuses writes to it. */
static int authorise(void *context, int action, const char *first, const char *second,
                     const char *database, const char *trigger)
{
    (void)context, (void)database, (void)trigger;
    if (action == SQLITE_PRAGMA)
        return any_pattern_matches("table_info|table_list", slice_of(first)) ? SQLITE_OK
                                                                             : SQLITE_DENY;
    if (action == SQLITE_FUNCTION)
        return any_pattern_matches("load_extension|fts3_tokenizer", slice_of(second)) ? SQLITE_DENY
                                                                                      : SQLITE_OK;
    return action == SQLITE_ATTACH || action == SQLITE_DETACH ? SQLITE_DENY : SQLITE_OK;
}

static gtl_error *explain_refusal(const struct store *store)
{
    const char *message = sqlite3_errmsg(store->database);
    if (sqlite3_errcode(store->database) == SQLITE_AUTH)
        return error_usage(READ_ONLY);
    if (starts_with(message, "no such table"))
        return error_usage(
            "%s; there are gpu_ops, calls, ranges, memory_events, samples and devices", message);
    return error_usage("in the query: %s%s", message,
                       starts_with(message, "no such column")
                           ? "; SELECT sql FROM sqlite_schema lists them all"
                           : "");
}

/* The caller finalises the statement in any case. */
static gtl_error *compile(const gtl_query *query, sqlite3_stmt **statement)
{
    const struct store *store = store_of(query);
    const char *rest;
    sqlite3_stmt *second = NULL;
    sqlite3_set_authorizer(store->database, authorise, NULL);
    if (sqlite3_prepare_v2(store->database, query_option(query, "query"), -1, statement, &rest) !=
        SQLITE_OK)
        return explain_refusal(store);
    if (!*statement || !sqlite3_stmt_readonly(*statement) || !sqlite3_column_count(*statement))
        return error_usage(READ_ONLY);
    if (sqlite3_bind_parameter_count(*statement))
        return error_usage("the query has a parameter, which nothing can fill");
    bool is_alone =
        sqlite3_prepare_v2(store->database, rest, -1, &second, NULL) == SQLITE_OK && !second;
    sqlite3_finalize(second);
    return is_alone ? NULL : error_usage("give one statement at a time");
}

static gtl_error *list(gtl_query *query, struct view *view)
{
    return store_add(store_of(query), view);
}

static void restart(gtl_query *query)
{
    store_clear(store_of(query));
}

static gtl_error *recall(gtl_query *query, gtl_table *notes, bool *is_complete)
{
    return store_recall(store_of(query), notes, is_complete);
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    struct store *store = store_of(query);
    sqlite3_stmt *statement = NULL;
    TRY(store_finish(store, results->notes));
    gtl_error *error = compile(query, &statement);
    if (!error)
        error = add_result_columns(statement, query_rows(query));
    bool is_copy = !error && is_plain_copy(query->state, statement);
    if (!error && !is_copy)
        error = collect_result(store, statement, query_rows(query));
    sqlite3_finalize(statement);
    if (is_copy)
        return plan_plain_copy(query, results);
    store_close(store);
    return error;
}

static void free_state(gtl_query *query)
{
    store_close(store_of(query));
}

static gtl_error *prepare(gtl_query *query)
{
    const char *sql = query_option(query, "query");
    if (!sql)
        return error_usage("sql needs a query");
    CHECK_ALLOC(query->state = arena_array(&query->arena, struct sql, 1));
    struct store *store = store_of(query);
    query->free_state = free_state;
    query->subject = SUBJECT_EVENTS;
    query->takes_launches = true;
    query->has_late_columns = true;
    query->list = list;
    query->restart = restart;
    query->recall = recall;
    query->finish = finish;
    query_add_table(query, "rows", NULL, 0);
    TRY(store_init(store, query));
    TRY(store_open(store, "", "main"));
    TRY(add_sql_statistics(store));
    /* Compiling now shows which columns to fill, and any mistake before the inputs are read. */
    sqlite3_stmt *statement = NULL;
    gtl_error *error = compile(query, &statement);
    sqlite3_finalize(statement);
    store_declare_needs(store);
    return error;
}

const struct analysis sql_analysis = {
    {"sql", "your own question, in SQL",
     "Runs one read-only SQLite query over the tables gpu_ops, calls, ranges, memory_events, "
     "samples and devices, which are the same for every format. Times are nanoseconds since time "
     "zero.",
     "gputally sql 'SELECT sql FROM sqlite_schema' trace.json --format csv\n"
     "gputally sql 'SELECT name, max(duration_ns) FROM calls GROUP BY 1' run.sqlite\n"
     "gputally sql 'SELECT * FROM gpu_ops WHERE registers > 128' traces/ -o a.csv\n"},
    (const gtl_option[]){TEXT_OPTION("query", "SQL", "the query, if it is not the first word"),
                         {0}},
    ALL_SELECTORS,
    .prepare = prepare,
    .operands = "QUERY INPUT...",
};
