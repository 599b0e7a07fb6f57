/* This file implements _analyse.Table, which describes a result table and gives it as text. */
#include "analyse.h"

static bool is_first_table(const Table *self)
{
    return self->owner->query && self->table == gtl_query_table(self->owner->query, 0);
}

PyObject *new_table(Query *owner, const gtl_table *table, bool is_whole)
{
    Table *self = (Table *)PyType_GenericAlloc(table_type, 0);
    if (!self)
        return NULL;
    Py_INCREF(owner);
    self->owner = owner;
    self->table = table;
    size_t chosen = 0;
    const size_t *shown =
        is_first_table(self) && !is_whole ? gtl_query_shown_columns(owner->query, &chosen) : NULL;
    self->has_chosen_columns = chosen;
    self->column_count = chosen ? chosen : gtl_table_column_count(table);
    self->columns = calloc(self->column_count + 1, sizeof *self->columns);
    for (size_t i = 0; self->columns && i < self->column_count; i++)
        self->columns[i] = chosen ? shown[i] : i;
    return completed((PyObject *)self, self->columns || no_memory());
}

static void table_dealloc(PyObject *object)
{
    Table *self = (Table *)object;
    free(self->columns);
    Py_DECREF(self->owner);
    free_object(object);
}

/* Returns (name, type) for each column. */
static PyObject *table_columns(PyObject *object, PyObject *Py_UNUSED(ignored))
{
    static const char *const types[] = {[GTL_TEXT] = "text",
                                        [GTL_INTEGER] = "integer",
                                        [GTL_REAL] = "real",
                                        [GTL_BOOLEAN] = "boolean"};
    const Table *self = (Table *)object;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < self->column_count; i++) {
        const struct column *column = column_at(self, i);
        list = appended(list, Py_BuildValue("ss", column->name, types[column->type]));
    }
    return list;
}

/* render(format, width, unicode, all_rows) returns the table as the command prints it. */
static PyObject *table_render(PyObject *object, PyObject *arguments)
{
    gtl_output output = {.size = sizeof output, .is_for_python = true};
    const char *format;
    int is_unicode;
    int has_all_rows;
    char *bytes = NULL;
    size_t size = 0;
    if (!PyArg_ParseTuple(arguments, "sIpp", &format, &output.width, &is_unicode, &has_all_rows))
        return NULL;
    output.unicode = is_unicode;
    output.all_rows = (uint64_t)has_all_rows;
    gtl_error *error = gtl_format_named(gtl_analysis_named("summary"), format, &output.format);
    if (!error) {
        output.file = open_memstream(&bytes, &size);
        error = output.file ? gtl_run_print(((Table *)object)->owner->run, ((Table *)object)->table,
                                            &output)
                            : out_of_memory();
    }
    if (output.file)
        fclose(output.file);
    PyObject *text =
        error ? raise_error(error) : PyUnicode_FromStringAndSize(bytes, (Py_ssize_t)size);
    free(bytes);
    return text;
}

static PyObject *readable_column(const gtl_table *table, size_t index, struct slice heading,
                                 size_t rows)
{
    const struct column *column = &table->columns.items[index];
    PyObject *list = PyList_New(0);
    for (size_t row = 0; list && row < rows; row++) {
        gtl_cell cell = gtl_table_row(table, row)[index];
        list = appended(list,
                        PyUnicode_FromString(column->type == GTL_TEXT
                                                 ? (cell.text ? cell.text : "-")
                                                 : readable_cell(table, row, column, cell).text));
    }
    return Py_BuildValue("NiN",
                         PyUnicode_FromStringAndSize(heading.start, (Py_ssize_t)heading.length),
                         column->type == GTL_TEXT, list);
}

/* Returns (heading, is_text, cells) for each column worth showing, with cells formatted as text. */
static PyObject *table_readable(PyObject *object, PyObject *most)
{
    const Table *self = (Table *)object;
    size_t rows = min_size(gtl_table_row_count(self->table), PyLong_AsSize_t(most));
    PyObject *list = PyErr_Occurred() ? NULL : PyList_New(0);
    size_t chosen = self->has_chosen_columns ? self->column_count : 0;
    for (size_t i = 0; list && i < self->column_count; i++) {
        struct slice heading = heading_among(self->table, self->columns[i], self->columns, chosen);
        enum prominence prominence = column_at(self, i)->prominence;
        if (self->has_chosen_columns || prominence == SHOW_BELOW ||
            (rows ? column_is_worth_showing(self->table, rows, self->columns[i])
                  : prominence == SHOW_ALWAYS))
            list = appended(list, readable_column(self->table, self->columns[i], heading, rows));
    }
    return list;
}

/* Returns whether the table prints with a layout of its own, as `summary` does, not as a grid. */
static PyObject *table_is_page(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    return PyBool_FromLong(is_first_table((Table *)self) &&
                           !gtl_query_is_grid(((Table *)self)->owner->query));
}

static PyObject *table_name(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    return PyUnicode_FromString(gtl_table_name(((Table *)self)->table));
}

static Py_ssize_t table_length(PyObject *self)
{
    return (Py_ssize_t)gtl_table_row_count(((Table *)self)->table);
}

static PyMethodDef methods[] = {
    {"name", table_name, METH_NOARGS, NULL},
    {"is_page", table_is_page, METH_NOARGS, NULL},
    {"columns", table_columns, METH_NOARGS, NULL},
    {"values", table_values, METH_O, NULL},
    {"cells", table_cells, METH_NOARGS, NULL},
    {"layout", table_layout, METH_NOARGS, NULL},
    {"rows", table_rows, METH_O, NULL},
    {"render", table_render, METH_VARARGS, NULL},
    {"readable", table_readable, METH_O, NULL},
    {"arrow_schema", arrow_schema, METH_NOARGS, NULL},
    {"arrow_array", arrow_array, METH_NOARGS, NULL},
    {"arrow_stream", arrow_stream, METH_O, NULL},
    {0},
};

PyType_Spec table_spec = {
    .name = "gputally._analyse.Table",
    .basicsize = sizeof(Table),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = (PyType_Slot[]){{Py_tp_new, refuse_new},
                             {Py_tp_dealloc, table_dealloc},
                             {Py_tp_methods, methods},
                             {Py_sq_length, table_length},
                             {0}},
};
