#include "columns.h"

#include "base/pipeline.h"
#include "base/quota.h"

/* A tile stays in the CPU's cache while each of its columns is copied. */
#define ROWS_PER_TILE 256
/* A thread takes this many rows at a time, which fill a huge page of each column. */
#define ROWS_PER_PART (2 * MIB / sizeof(gtl_cell))

struct copying {
    const Table *table;
    size_t rows;
    struct column_copy *copies;
    column_fn *finish;
    void *context;
};

static gtl_error *copy_part(void *context, size_t part)
{
    const struct copying *copying = context;
    const Table *table = copying->table;
    size_t width = table->table->columns.count;
    size_t end = min_size((part + 1) * ROWS_PER_PART, copying->rows);
    for (size_t first = part * ROWS_PER_PART; first < end; first += ROWS_PER_TILE) {
        size_t count = min_size(ROWS_PER_TILE, end - first);
        const gtl_cell *tile = gtl_table_row(table->table, first);
        for (size_t i = 0; i < table->column_count; i++) {
            const gtl_cell *from = tile + table->columns[i];
            gtl_cell *to = copying->copies[i].cells + first;
            for (size_t row = 0; row < count; row++)
                to[row] = from[row * width];
        }
    }
    return NULL;
}

/* Equal texts in a table share an address, so most are known without being read. */
static void number_texts(struct column_copy *copy, size_t rows)
{
    struct {
        const char *text;
        string_id id;
    } recent[1021] = {0};
    for (gtl_cell *cell = copy->cells; cell < copy->cells + rows; cell++) {
        __typeof__(*recent) *known = &recent[(uintptr_t)cell->text % COUNT_OF(recent)];
        if (known->text != cell->text) {
            known->text = cell->text;
            known->id = pool_add_string(&copy->texts, cell->text);
        }
        cell->integer = known->id;
    }
}

static gtl_error *finish_column(void *context, size_t position)
{
    const struct copying *copying = context;
    struct column_copy *copy = &copying->copies[position];
    if (column_at(copying->table, position)->type == GTL_TEXT)
        number_texts(copy, copying->rows);
    CHECK_ALLOC(!copy->texts.failed &&
                (!copying->finish || copying->finish(copying->context, position, copy)));
    return NULL;
}

static gtl_error *for_each(struct copying *copying, size_t count,
                           gtl_error *(*work)(void *, size_t))
{
    size_t threads = copying->rows > ROWS_PER_PART / 8 ? usable_cpus() : 1;
    return pipeline_run(
        &(struct pipeline){copying, count, threads, .window = count + 1, .produce = work});
}

bool copy_columns(const Table *table, struct column_copy *copies, column_fn *finish, void *context)
{
    struct copying copying = {table, gtl_table_row_count(table->table), copies, finish, context};
    PyThreadState *state = PyEval_SaveThread();
    gtl_error *error =
        for_each(&copying, (copying.rows + ROWS_PER_PART - 1) / ROWS_PER_PART, copy_part);
    if (!error)
        error = for_each(&copying, table->column_count, finish_column);
    PyEval_RestoreThread(state);
    return !error || raise_error(error);
}
