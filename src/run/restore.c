#include "run/restore.h"

#include "run/run.h"

static void move_table(gtl_table *to, gtl_table *from)
{
    table_free(to);
    *to = *from;
    *from = (gtl_table){0};
}

gtl_error *run_restore(gtl_run *run, gtl_table *tables, size_t count, bool passed)
{
    struct asked *asked = run->asked.items;
    gtl_query *query = asked->query;
    run->stage = RUN_ENDED;
    /* Preparing chooses the layout, and reads no file. */
    TRY(query_prepare(query));
    TRY(prepare_table_options(asked));
    while (query->tables.count)
        table_free(&query->tables.items[--query->tables.count]);
    for (size_t i = 0; i < count; i++) {
        CHECK_ALLOC(i == 0 || vec_push(&query->tables, (gtl_table){0}));
        move_table(i == 0 ? &run->notes : &query->tables.items[i - 1], &tables[i]);
    }
    query->has_failed = !passed;
    return query->has_late_columns ? apply_table_options(asked) : NULL;
}
