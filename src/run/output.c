/* This file chooses the output format, and writes results in it, streaming listings if it can. */
#include <stdlib.h>

#include "base/files.h"
#include "base/whole_file.h"
#include "run/planned_output.h"
#include "run/run.h"
#include "write/writer.h"

static const struct output_formats *formats_of(const gtl_analysis *about)
{
    static const struct named_format list[] = {{"text", GTL_FORMAT_TEXT},
                                               {"txt", GTL_FORMAT_TEXT},
                                               {"csv", GTL_FORMAT_CSV},
                                               {"json", GTL_FORMAT_JSON},
                                               {"md", GTL_FORMAT_MARKDOWN},
                                               {"markdown", GTL_FORMAT_MARKDOWN},
                                               {0}};
    static const struct output_formats of_tables = {"text, csv, json, md", list, false};
    const struct output_formats *own = ((const struct analysis *)about)->output_formats;
    return own ? own : &of_tables;
}

const char *gtl_analysis_formats(const gtl_analysis *analysis)
{
    return formats_of(analysis)->names;
}

static bool find_format(const gtl_analysis *analysis, const char *name, enum gtl_format *format)
{
    for (const struct named_format *known = formats_of(analysis)->list; known->name; known++) {
        if (!name || slice_is_any_case(slice_of(name), known->name)) {
            *format = known->format;
            return true;
        }
    }
    return false;
}

gtl_error *gtl_format_named(const gtl_analysis *analysis, const char *name, enum gtl_format *format)
{
    if (find_format(analysis, name, format))
        return NULL;
    return error_usage("--format takes %s, not '%s'",
                       spell_choices(formats_of(analysis)->names, "").text, name);
}

gtl_error *gtl_format_of_path(const gtl_analysis *analysis, const char *path,
                              enum gtl_format *format)
{
    const char *dot = strrchr(base_name(path), '.');
    if (find_format(analysis, dot ? dot + 1 : NULL, format))
        return NULL;
    return error_usage("'%s' is not %s; choose with --format", path,
                       spell_choices(formats_of(analysis)->names, ".").text);
}

/* Fails unless the analysis can be written in that format. */
static gtl_error *check_format(const gtl_analysis *analysis, enum gtl_format format)
{
    for (const struct named_format *known = formats_of(analysis)->list; known->name; known++)
        if (known->format == format)
            return NULL;
    return error_usage("%s is written as %s", analysis->name,
                       spell_choices(formats_of(analysis)->names, "").text);
}

/* Whether the output is laid out for people, and so shows only the first rows by default. */
static bool is_for_people(const gtl_query *query, const struct writer *writer)
{
    return writer->output.format == GTL_FORMAT_TEXT ||
           (writer->output.format == GTL_FORMAT_MARKDOWN && query->render_markdown);
}

static struct printout printout_of(const gtl_run *run, const gtl_query *query,
                                   const struct writer *writer)
{
    bool is_text = writer->output.format == GTL_FORMAT_TEXT;
    return (struct printout){query->tables.items,
                             query->tables.count,
                             &run->notes,
                             query->shown.items,
                             query->shown.count,
                             query->shown.count ? 1 : query->text_tables,
                             is_text                        ? query->render_text
                             : is_for_people(query, writer) ? query->render_markdown
                                                            : NULL,
                             NULL};
}

struct stream {
    struct writer *writer;
    struct printout printout;
};

static gtl_error *stream_rows(void *context, gtl_table *table)
{
    struct stream *stream = context;
    TRY(writer_add_rows(stream->writer, &stream->printout));
    table->cells.count = 0;
    return NULL;
}

static gtl_error *execute_into(gtl_run *run, struct asked *asked, struct writer *writer)
{
    gtl_query *query = asked->query;
    gtl_table *table = query_rows(query);
    struct stream stream = {writer, printout_of(run, query, writer)};
    if (is_for_people(query, writer)) {
        if (!asked->has_top && !writer->output.all_rows)
            set_top(asked, query->text_rows);
    } else if (query->list && !query->has_late_columns && asked->sort_column == NO_INDEX &&
               asked->top == SIZE_MAX) {
        table->drain = stream_rows;
        table->drain_context = &stream;
    }
    query->is_written = true;
    gtl_error *error = gtl_run_execute(run);
    table->drain = NULL;
    TRY(error);
    stream.printout = printout_of(run, query, writer);
    return query->planned ? write_planned_rows(query, writer, stream.printout)
                          : writer_finish(writer, &stream.printout);
}

/* Rows are cut from a shallow copy of the table, so that the caller's table keeps them all. */
static gtl_error *print_table(gtl_run *run, const gtl_table *table, struct writer *writer)
{
    gtl_table no_notes = {.name = run->notes.name,
                          .columns = {run->notes.columns.items, run->notes.columns.count, 0}};
    struct printout printout = {table, 1, &no_notes, .text_tables = 1};
    size_t most = writer->output.format == GTL_FORMAT_TEXT ? DEFAULT_TEXT_ROWS : SIZE_MAX;
    for (const struct asked *asked = run->asked.items; asked < run->asked.items + run->asked.count;
         asked++) {
        if (table != asked->query->tables.items)
            continue;
        printout = printout_of(run, asked->query, writer);
        most = is_for_people(asked->query, writer) && !asked->has_top ? asked->query->text_rows
                                                                      : SIZE_MAX;
    }
    gtl_table *copies = malloc(printout.count * sizeof *copies);
    CHECK_ALLOC(copies);
    printout.tables = memcpy(copies, table, printout.count * sizeof *copies);
    table_keep_first(copies, writer->output.all_rows ? SIZE_MAX : most);
    gtl_error *error = writer_finish(writer, &printout);
    free(copies);
    return error;
}

gtl_error *gtl_run_print(gtl_run *run, const gtl_table *table, const gtl_output *output)
{
    struct writer writer;
    gtl_error *error = writer_init(&writer, output);
    if (!error)
        error = writer.output.format > GTL_FORMAT_MARKDOWN
                    ? error_usage("a table is written as text, csv, json or md")
                    : WITHIN_LIMIT(run, print_table(run, table, &writer));
    writer_free(&writer);
    return error;
}

static gtl_error *write_document(gtl_run *run, gtl_query *query, struct writer *writer)
{
    query->writer = writer;
    if (query->start_document)
        query->start_document(query);
    gtl_error *error = gtl_run_execute(run);
    query->writer = NULL;
    return error ? error : writer_add_notes(writer, &run->notes);
}

static gtl_error *write_answer(gtl_run *run, gtl_query *query, const gtl_output *output)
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
        writer_free(&writer);
        return error;
    }
    return error_usage("the query belongs to another run");
}

gtl_error *gtl_run_write(gtl_run *run, gtl_query *query, const gtl_output *output)
{
    return WITHIN_LIMIT(run, write_answer(run, query, output));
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
