/* This file rebuilds an executed query from the layouts and cells of its tables, for pickling. */
#include "analyse.h"

#include "run/restore.h"

/* Returns (name, omitted rows, is_tree, columns), with the members of each struct column. */
PyObject *table_layout(PyObject *object, PyObject *Py_UNUSED(ignored))
{
    const Table *self = (Table *)object;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < self->column_count; i++) {
        const struct column *column = column_at(self, i);
        list = appended(list, Py_BuildValue("siiiiiz", column->name, column->type, column->unit,
                                            column->prominence, column->is_sampled,
                                            column->is_change, column->null_text));
    }
    return Py_BuildValue("sniN", self->table->name, (Py_ssize_t)self->table->omitted,
                         self->table->is_tree, list);
}

static bool refuse(void)
{
    PyErr_SetString(PyExc_ValueError, "the pickled table is damaged");
    return false;
}

static const char *own_text(gtl_table *table, const char *text)
{
    return pool_string(&table->strings, pool_add_string(&table->strings, text));
}

static bool add_column(gtl_table *table, PyObject *layout)
{
    struct column column = {0};
    unsigned char type;
    unsigned char unit;
    unsigned char prominence;
    int is_sampled;
    int is_change;
    if (!PyArg_Parse(layout, "(sbbbppz)", &column.name, &type, &unit, &prominence, &is_sampled,
                     &is_change, &column.null_text))
        return false;
    table_add_column(table, (struct column){column.name, type, unit, prominence, is_sampled,
                                            is_change, own_text(table, column.null_text)});
    return (!table->failed || no_memory()) && (type <= GTL_BOOLEAN || refuse());
}

/* `texts` are the column's, in the table's pool. */
static bool fill_column(gtl_table *table, size_t column, const gtl_cell *cells,
                        const char *const *texts, size_t text_count)
{
    bool is_text = gtl_table_column_type(table, column) == GTL_TEXT;
    for (size_t i = column; i < table->cells.count; i += table->columns.count, cells++) {
        if (is_text && (uint64_t)cells->integer >= text_count)
            return refuse();
        table->cells.items[i] = is_text ? (gtl_cell){.text = texts[cells->integer]} : *cells;
    }
    return true;
}

/* The first column decides how many rows there are. */
static bool take_cells(gtl_table *table, size_t column, PyObject *pair)
{
    PyObject *array;
    PyObject *list;
    if (!PyArg_Parse(pair, "(O!O!)", &PyByteArray_Type, &array, &PyList_Type, &list))
        return false;
    size_t cell_count = (size_t)PyByteArray_Size(array) / sizeof(gtl_cell) * table->columns.count;
    if (column > 0 && cell_count != table->cells.count)
        return refuse();
    size_t text_count = (size_t)PyList_Size(list);
    const char **texts = calloc(text_count + 1, sizeof *texts);
    bool is_done = (texts && (column > 0 || vec_reserve(&table->cells, cell_count))) || no_memory();
    table->cells.count = is_done ? cell_count : 0;
    for (size_t i = 0; is_done && i < text_count; i++) {
        is_done = PyArg_Parse(PyList_GetItem(list, (Py_ssize_t)i), "z", &texts[i]);
        texts[i] = own_text(table, texts[i]);
    }
    is_done = is_done && fill_column(table, column, (gtl_cell *)PyByteArray_AsString(array), texts,
                                     text_count);
    free(texts);
    return is_done;
}

static bool take_table(gtl_table *table, PyObject *state)
{
    const char *name;
    Py_ssize_t omitted;
    int is_tree;
    PyObject *columns;
    PyObject *cells;
    if (!PyArg_Parse(state, "((snpO!)O!)", &name, &omitted, &is_tree, &PyList_Type, &columns,
                     &PyList_Type, &cells))
        return false;
    table->name = own_text(table, name);
    table->omitted = (size_t)omitted;
    table->is_tree = is_tree;
    bool is_done = PyList_Size(columns) == PyList_Size(cells) || refuse();
    for (Py_ssize_t i = 0; is_done && i < PyList_Size(columns); i++)
        is_done = add_column(table, PyList_GetItem(columns, i));
    for (Py_ssize_t i = 0; is_done && i < PyList_Size(cells); i++)
        is_done = take_cells(table, (size_t)i, PyList_GetItem(cells, i));
    return is_done && (!table->strings.failed || no_memory());
}

/* restore(analysis, settings, states, passed) takes (layout, cells) for each of `Query.tables`. */
PyObject *restore_query(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *analysis;
    PyObject *settings;
    PyObject *states;
    int passed;
    if (!PyArg_ParseTuple(arguments, "sO!O!p", &analysis, &PyList_Type, &settings, &PyList_Type,
                          &states, &passed))
        return NULL;
    size_t count = (size_t)PyList_Size(states);
    gtl_table *tables = calloc(count + 1, sizeof *tables);
    PyObject *query = tables ? new_query(analysis, settings) : no_memory();
    for (size_t i = 0; query && i < count; i++)
        query = completed(query, take_table(&tables[i], PyList_GetItem(states, (Py_ssize_t)i)));
    gtl_error *error = query ? run_restore(((Query *)query)->run, tables, count, passed) : NULL;
    for (size_t i = 0; tables && i < count; i++)
        table_free(&tables[i]);
    free(tables);
    return completed(query, !error || raise_error(error));
}
