/* Executing a run into a writer. */
#include "base/whole_file.h"
#include "run/run.h"
#include "write/writer.h"

#define TEXT_ROWS 20
#define TEXT_TREE_ROWS 50

static gtl_error *stream_rows(void *context, gtl_table *table)
{
    TRY(writer_add_rows(context, table));
    table->cells.count = 0;
    return NULL;
}

static gtl_error *execute_into(gtl_run *run, struct asked *asked, struct writer *writer)
{
    gtl_query *query = asked->query;
    gtl_table *table = &query->tables[0];
    struct shaping *shaping = &asked->shaping;
    bool is_sorted = shaping->sort_column != NO_INDEX;
    writer->shown = shaping->shown.items;
    writer->shown_count = shaping->shown.count;
    if (writer->output.format == GTL_FORMAT_TEXT) {
        /* Whoever shapes the summary wants its table, not the screen that picks its own rows. */
        if ((shaping->shown.count && table->layout != LAYOUT_COMPARISON) ||
            (table->layout == LAYOUT_SUMMARY && (is_sorted || shaping->has_top)))
            table->layout = LAYOUT_GRID;
        if (!shaping->has_top && table->layout != LAYOUT_SUMMARY)
            shaping_set_top(shaping, query,
                            table->layout == LAYOUT_TREE ? TEXT_TREE_ROWS : TEXT_ROWS);
        if (is_sorted)
            table->columns.items[shaping->sort_column].prominence = SHOW_ALWAYS;
    } else if (writer->output.format == GTL_FORMAT_MARKDOWN && table->layout == LAYOUT_COMPARISON) {
        if (!shaping->has_top)
            shaping_set_top(shaping, query, TEXT_ROWS);
    } else if (query->list && !query->has_late_columns && !is_sorted && shaping->top == SIZE_MAX) {
        table->drain = stream_rows;
        table->drain_context = writer;
    }
    TRY(gtl_run_execute(run));
    writer->shown = shaping->shown.items;
    writer->shown_count = shaping->shown.count;
    return writer_finish(writer, query->tables, query->table_count, &run->notes);
}

static gtl_error *write_document(gtl_run *run, gtl_query *query, struct writer *writer)
{
    query->writer = writer;
    gtl_error *error = gtl_run_execute(run);
    query->writer = NULL;
    return error ? error : writer_add_notes(writer, &run->notes);
}

gtl_error *gtl_run_write(gtl_run *run, gtl_query *query, const gtl_output *output)
{
    TRY(gtl_run_prepare(run));
    for (size_t i = 0; i < run->asked.count; i++) {
        if (run->asked.items[i].query != query)
            continue;
        struct writer writer;
        gtl_error *error = writer_init(&writer, output);
        if (!error)
            error = check_format(&query->analysis->about, writer.output.format);
        if (!error)
            error = gtl_analysis_makes_document(&query->analysis->about)
                        ? write_document(run, query, &writer)
                        : execute_into(run, &run->asked.items[i], &writer);
        query->tables[0].drain = NULL;
        writer_free(&writer);
        return error;
    }
    return error_usage("the query belongs to another run");
}

gtl_error *gtl_run_save(gtl_run *run, gtl_query *query, const char *path)
{
    gtl_output output = {.size = sizeof output};
    struct whole_file file;
    TRY(gtl_format_of_path(&query->analysis->about, path, &output.format));
    TRY(gtl_run_prepare(run));
    if (gtl_run_reads(run, path))
        return error_usage("%s is an input, and is never overwritten", path);
    TRY(whole_file_open(&file, path));
    output.file = file.file;
    return whole_file_close(&file, gtl_run_write(run, query, &output));
}
