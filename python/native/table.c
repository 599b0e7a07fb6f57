/* A result table, as Python objects and as text. */
#include "analyse.h"

#include "write/text_output.h"

static bool is_first_table(const Table *self)
{
    return self->owner->query && self->table == self->owner->query->tables;
}

static const struct shaping *shaping_of(const Table *self)
{
    return is_first_table(self) ? &self->owner->run->asked.items[0].shaping : NULL;
}

PyObject *new_table(Query *owner, const gtl_table *table)
{
    Table *self = (Table *)table_type.tp_alloc(&table_type, 0);
    if (!self)
        return NULL;
    Py_INCREF(owner);
    self->owner = owner;
    self->table = table;
    const struct shaping *shaping = shaping_of(self);
    bool is_chosen = shaping && shaping->shown.count;
    self->column_count = is_chosen ? shaping->shown.count : table->columns.count;
    self->columns = PyMem_Calloc(self->column_count + 1, sizeof *self->columns);
    for (size_t i = 0; self->columns && i < self->column_count; i++)
        self->columns[i] = is_chosen ? shaping->shown.items[i] : i;
    return completed((PyObject *)self, self->columns || PyErr_NoMemory());
}

static void table_dealloc(PyObject *object)
{
    Table *self = (Table *)object;
    PyMem_Free(self->columns);
    Py_DECREF(self->owner);
    Py_TYPE(self)->tp_free(self);
}

int take_table(PyObject *object, void *table)
{
    if (Py_TYPE(object) != &table_type)
        return PyErr_BadArgument();
    *(const gtl_table **)table = ((Table *)object)->table;
    return 1;
}

PyObject *cell_object(gtl_cell cell, enum gtl_type type)
{
    if (cell_is_null(cell, type))
        Py_RETURN_NONE;
    if (type == GTL_TEXT)
        return PyUnicode_FromString(cell.text);
    if (type == GTL_REAL)
        return PyFloat_FromDouble(cell.real);
    return type == GTL_BOOLEAN ? PyBool_FromLong(cell.integer) : PyLong_FromLongLong(cell.integer);
}

/* (name, type) of each column. */
static PyObject *table_columns(PyObject *object, PyObject *unused)
{
    static const char *const types[] = {[GTL_TEXT] = "text",
                                        [GTL_INTEGER] = "integer",
                                        [GTL_REAL] = "real",
                                        [GTL_BOOLEAN] = "boolean"};
    const Table *self = (Table *)object;
    PyObject *list = PyList_New(0);
    bool is_done = list;
    (void)unused;
    for (size_t i = 0; is_done && i < self->column_count; i++) {
        const struct column *column = &self->table->columns.items[self->columns[i]];
        is_done = append_item(list, Py_BuildValue("ss", column->name, types[column->type]));
    }
    return completed(list, is_done);
}

static bool take_column(const Table *self, PyObject *number, size_t *column)
{
    size_t position = PyLong_AsSize_t(number);
    if (position >= self->column_count)
        return PyErr_Format(PyExc_IndexError, "there is no such column");
    *column = self->columns[position];
    return true;
}

/* A table holds each text once, so rows with the same cell can share an object. */
static PyObject *table_values(PyObject *object, PyObject *number)
{
    const gtl_table *table = ((Table *)object)->table;
    size_t count = gtl_table_row_count(table);
    size_t column = 0;
    PyObject *list =
        take_column((Table *)object, number, &column) ? PyList_New((Py_ssize_t)count) : NULL;
    struct {
        int64_t cell;
        PyObject *value;
    } recent[251] = {0};
    for (size_t row = 0; list && row < count; row++) {
        gtl_cell cell = gtl_table_row(table, row)[column];
        __typeof__(*recent) *known = &recent[(uint64_t)cell.integer % COUNT_OF(recent)];
        if (known->value && known->cell == cell.integer)
            Py_INCREF(known->value);
        else if (!(known->value = cell_object(cell, table->columns.items[column].type)))
            return completed(list, false);
        known->cell = cell.integer;
        PyList_SET_ITEM(list, (Py_ssize_t)row, known->value);
    }
    return list;
}

/* The 64-bit cells of a column that holds no text. */
static PyObject *table_cells(PyObject *object, PyObject *number)
{
    const gtl_table *table = ((Table *)object)->table;
    size_t count = gtl_table_row_count(table);
    size_t column = 0;
    PyObject *bytes =
        take_column((Table *)object, number, &column)
            ? PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)(count * sizeof(gtl_cell)))
            : NULL;
    for (size_t row = 0; bytes && row < count; row++)
        ((gtl_cell *)PyByteArray_AS_STRING(bytes))[row] = gtl_table_row(table, row)[column];
    return bytes;
}

/* Writes copies of the tables' headers, so that text can leave out rows that the table keeps. */
static gtl_error *write_table(const Table *self, const gtl_output *output, size_t most_rows)
{
    const struct shaping *shaping = shaping_of(self);
    size_t count = shaping ? self->owner->query->table_count : 1;
    gtl_table tables[MOST_TABLES];
    memcpy(tables, self->table, count * sizeof *tables);
    bool is_shaped =
        shaping && (shaping->shown.count || shaping->has_top || shaping->sort_column != NO_INDEX);
    if (is_shaped && tables->layout == LAYOUT_SUMMARY)
        tables->layout = LAYOUT_GRID;
    if (tables->layout != LAYOUT_SUMMARY && !(shaping && shaping->has_top))
        table_keep_first(tables, most_rows);
    gtl_table notes = *gtl_run_notes(self->owner->run);
    notes.cells.count = shaping ? notes.cells.count : 0;
    struct writer writer;
    gtl_error *error = writer_init(&writer, output);
    writer.shown = shaping ? shaping->shown.items : NULL;
    writer.shown_count = shaping ? shaping->shown.count : 0;
    if (!error)
        error = writer_finish(&writer, tables, count, &notes);
    writer_free(&writer);
    return error;
}

/* render(format, width, unicode, most_rows) */
static PyObject *table_render(PyObject *object, PyObject *arguments)
{
    gtl_output output = {.size = sizeof output};
    const char *format;
    int is_unicode;
    Py_ssize_t most_rows;
    char *bytes = NULL;
    size_t size = 0;
    if (!PyArg_ParseTuple(arguments, "sIpn", &format, &output.width, &is_unicode, &most_rows))
        return NULL;
    output.unicode = is_unicode;
    gtl_error *error = gtl_format_named(gtl_analysis_named("summary"), format, &output.format);
    if (!error) {
        output.file = open_memstream(&bytes, &size);
        error = output.file ? write_table((Table *)object, &output, (size_t)most_rows)
                            : out_of_memory();
    }
    if (output.file)
        fclose(output.file);
    PyObject *text =
        error ? raise_error(error) : PyUnicode_FromStringAndSize(bytes, (Py_ssize_t)size);
    free(bytes);
    return text;
}

static PyObject *readable_column(const gtl_table *table, size_t index, size_t rows)
{
    const struct column *column = &table->columns.items[index];
    struct slice heading = column_heading(column);
    PyObject *list = PyList_New(0);
    bool is_done = list;
    for (size_t row = 0; is_done && row < rows; row++) {
        gtl_cell cell = gtl_table_row(table, row)[index];
        is_done = append_item(
            list, PyUnicode_FromString(column->type == GTL_TEXT
                                           ? (cell.text ? cell.text : "-")
                                           : readable_cell(table, row, column, cell).text));
    }
    return Py_BuildValue("s#iN", heading.start, (Py_ssize_t)heading.length,
                         column->type == GTL_TEXT, completed(list, is_done));
}

/* (heading, is_text, cells) of each column that is worth showing, with units scaled. */
static PyObject *table_readable(PyObject *object, PyObject *most)
{
    const Table *self = (Table *)object;
    size_t rows = min_size(gtl_table_row_count(self->table), PyLong_AsSize_t(most));
    bool is_chosen = shaping_of(self) && shaping_of(self)->shown.count;
    PyObject *list = PyErr_Occurred() ? NULL : PyList_New(0);
    bool is_done = list;
    for (size_t i = 0; is_done && i < self->column_count; i++) {
        enum prominence prominence = self->table->columns.items[self->columns[i]].prominence;
        if (is_chosen || prominence == SHOW_BELOW ||
            column_is_worth_showing(self->table, rows, self->columns[i]))
            is_done = append_item(list, readable_column(self->table, self->columns[i], rows));
    }
    return completed(list, is_done);
}

/* Whether its text is more than a grid. */
static PyObject *table_is_page(PyObject *self, PyObject *unused)
{
    const struct shaping *shaping = shaping_of((Table *)self);
    enum layout layout = ((Table *)self)->table->layout;
    (void)unused;
    return PyBool_FromLong(shaping && !shaping->shown.count && layout != LAYOUT_GRID &&
                           layout != LAYOUT_WIDE);
}

static PyObject *table_name(PyObject *self, PyObject *unused)
{
    (void)unused;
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
    {"cells", table_cells, METH_O, NULL},
    {"render", table_render, METH_VARARGS, NULL},
    {"readable", table_readable, METH_O, NULL},
    {"arrow_schema", arrow_schema, METH_NOARGS, NULL},
    {"arrow_array", arrow_array, METH_NOARGS, NULL},
    {"arrow_stream", arrow_stream, METH_NOARGS, NULL},
    {0},
};

PyTypeObject table_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "gputally._analyse.Table",
    .tp_basicsize = sizeof(Table),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = table_dealloc,
    .tp_methods = methods,
    .tp_as_sequence = &(PySequenceMethods){.sq_length = table_length},
};
