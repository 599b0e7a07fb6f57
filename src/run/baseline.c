/* This file runs the base of a comparison: a second run with the same options, over --base. */
#include "query/empty_selection.h"
#include "run/run.h"

/* Finds the query that compares, which may be a subquery of the one that was asked. */
static gtl_query *find_comparison(gtl_query *query)
{
    gtl_query *found = query->wants_base ? query : NULL;
    for (size_t i = 0; !found && i < query->subqueries.count; i++)
        found = find_comparison(query->subqueries.items[i]);
    return found;
}

gtl_error *prepare_base(const gtl_run *run, struct asked *asked)
{
    gtl_query *comparison = find_comparison(asked->query);
    if (!comparison)
        return NULL;
    TRY(gtl_run_create(&asked->base));
    asked->base->is_base = true;
    for (const struct setting *setting = comparison->settings.items;
         setting < comparison->settings.items + comparison->settings.count; setting++)
        if (same_string(setting->option, "base"))
            TRY(gtl_run_add_input(asked->base, setting->value));
    for (size_t i = 0; i < run->settings.count; i++) {
        struct setting setting = run->settings.items[i];
        TRY(setting.option ? gtl_run_set(asked->base, setting.option, setting.value)
                           : gtl_run_narrow(asked->base));
    }
    /* The options need have no effect on the base, if they have one on the new side. */
    TRY(gtl_run_narrow(asked->base));
    if (run->read_options.hides_hosts)
        gtl_run_hide_hosts(asked->base);
    gtl_query *twin;
    TRY(run_ask(asked->base, comparison->subqueries.items[0]->analysis, &twin));
    TRY(query_copy_settings(twin, comparison->subqueries.items[0], "*"));
    comparison->base = twin;
    return gtl_run_prepare(asked->base);
}

static gtl_error *take_note(gtl_run *run, const gtl_table *notes, size_t row)
{
    const char *file = table_cell(notes, row, "file").text;
    const char *marked = file ? arena_printf(&run->arena, "%s (base)", file) : "(base)";
    CHECK_ALLOC(marked);
    table_add_text(&run->notes, table_cell(notes, row, "kind").text);
    table_add_integer(&run->notes, table_cell(notes, row, "count").integer);
    table_add_text(&run->notes, marked);
    table_add_text(&run->notes, table_cell(notes, row, "message").text);
    return table_end_row(&run->notes);
}

gtl_error *execute_base(gtl_run *run, const struct asked *asked)
{
    if (!asked->base)
        return check_exclusions(&run->selection, (const struct reduction *[]){&run->merged},
                                &asked->census, 1);
    gtl_run_on_progress(asked->base, run->progress, run->progress_context);
    TRY(error_at("the base", gtl_run_execute(asked->base)));
    for (size_t row = 0; row < gtl_table_row_count(&asked->base->notes); row++)
        TRY(take_note(run, &asked->base->notes, row));
    return check_exclusions(&run->selection,
                            (const struct reduction *[]){&run->merged, &asked->base->merged},
                            (size_t[]){asked->census, asked->base->asked.items[0].census}, 2);
}
