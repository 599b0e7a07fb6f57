/*
 * usage: spread_run ANALYSIS INPUT
 *
 * Answers a query twice, through the public interface alone: directly, and as a cluster would, with
 * each unit reduced by a run of its own and merged last first. Fails if the answers differ.
 */
#include <gputally/gputally.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "%s\n", what);
    exit(1);
}

static void succeed(gtl_error *error)
{
    require(!error, error ? gtl_error_message(error) : "");
}

static void refuse(gtl_error *error, const char *what)
{
    require(error, what);
    gtl_error_destroy(error);
}

static gtl_run *set_up(char **arguments, const char *tag, gtl_query **query)
{
    gtl_run *run;
    succeed(gtl_run_create(&run));
    succeed(gtl_run_add_input(run, arguments[2]));
    succeed(gtl_run_ask(run, arguments[1], query));
    if (tag)
        succeed(gtl_run_set(run, "tag", tag));
    succeed(gtl_run_prepare(run));
    return run;
}

static bool same_cell(gtl_cell a, gtl_cell b, enum gtl_type type)
{
    if (type == GTL_TEXT)
        return a.text && b.text ? strcmp(a.text, b.text) == 0 : a.text == b.text;
    return type == GTL_REAL ? a.real == b.real || (isnan(a.real) && isnan(b.real))
                            : a.integer == b.integer;
}

static void compare(const gtl_table *a, const gtl_table *b)
{
    require(gtl_table_row_count(a) == gtl_table_row_count(b), "the numbers of rows differ");
    for (size_t row = 0; row < gtl_table_row_count(a); row++)
        for (size_t i = 0; i < gtl_table_column_count(a); i++)
            require(same_cell(gtl_table_row(a, row)[i], gtl_table_row(b, row)[i],
                              gtl_table_column_type(a, i)),
                    gtl_table_column_name(a, i));
}

static void merge_unit(gtl_run *merger, char **arguments, size_t unit)
{
    gtl_query *query;
    void *bytes;
    size_t size;
    gtl_run *worker = set_up(arguments, NULL, &query);
    succeed(gtl_run_reduce(worker, unit, &bytes, &size));
    gtl_run_destroy(worker);

    gtl_run *other = set_up(arguments, "[other]", &query);
    refuse(gtl_run_merge(other, bytes, size), "a run with other options took the reduction");
    gtl_run_destroy(other);
    refuse(gtl_run_merge(merger, bytes, size - 1), "a cut reduction was taken");
    refuse(gtl_run_merge(merger, bytes, 3), "a stub of a reduction was taken");
    succeed(gtl_run_merge(merger, bytes, size));
    free(bytes);
}

int main(int count, char **arguments)
{
    require(count == 3, "usage: spread_run ANALYSIS INPUT");
    gtl_query *direct_query;
    gtl_query *merged_query;
    gtl_run *direct = set_up(arguments, NULL, &direct_query);
    gtl_run *merged = set_up(arguments, NULL, &merged_query);
    succeed(gtl_run_execute(direct));
    refuse(gtl_run_execute(direct), "a run executed twice");
    for (size_t unit = gtl_run_unit_count(merged); unit--;)
        merge_unit(merged, arguments, unit);
    succeed(gtl_run_finish(merged));

    for (size_t i = 0; gtl_query_table(direct_query, i); i++)
        compare(gtl_query_table(direct_query, i), gtl_query_table(merged_query, i));
    compare(gtl_run_notes(direct), gtl_run_notes(merged));

    gtl_query *written_query;
    gtl_run *written = set_up(arguments, NULL, &written_query);
    gtl_output output = {sizeof output, .format = GTL_FORMAT_CSV, .file = tmpfile()};
    succeed(gtl_run_write(written, written_query, &output));
    compare(gtl_query_table(direct_query, 0), gtl_query_table(written_query, 0));
    fclose(output.file);
    gtl_run_destroy(written);

    printf("%zu rows\n", gtl_table_row_count(gtl_query_table(direct_query, 0)));
    gtl_run_destroy(direct);
    gtl_run_destroy(merged);
    return 0;
}
