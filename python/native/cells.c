/* This file gives a table's cells as Python objects, by column or by row. */
#include "columns.h"

#include <sys/mman.h>
#include <unistd.h>

/* Equal cells share one object through this cache, which saves both time and memory. */
struct recent_objects {
    struct recent_object {
        int64_t bits;
        enum gtl_type type;
        PyObject *object; /* owned */
    } slots[1021];
};

static void forget_objects(struct recent_objects *recent)
{
    for (size_t i = 0; i < COUNT_OF(recent->slots); i++)
        Py_XDECREF(recent->slots[i].object);
}

static PyObject *new_object(gtl_cell cell, enum gtl_type type)
{
    if (cell_is_null(cell, type))
        return new_reference(Py_None);
    if (type == GTL_TEXT)
        return PyUnicode_FromString(cell.text);
    if (type == GTL_REAL)
        return PyFloat_FromDouble(cell.real);
    return type == GTL_BOOLEAN ? PyBool_FromLong(cell.integer) : PyLong_FromLongLong(cell.integer);
}

/* The result is borrowed until the next call. It is NULL with an exception set on failure. */
static PyObject *object_of(struct recent_objects *recent, gtl_cell cell, enum gtl_type type)
{
    struct recent_object *slot = &recent->slots[(uint64_t)cell.integer % COUNT_OF(recent->slots)];
    if (!slot->object || slot->bits != cell.integer || slot->type != type) {
        Py_XDECREF(slot->object);
        *slot = (struct recent_object){cell.integer, type, new_object(cell, type)};
    }
    return slot->object;
}

static bool take_column(const Table *self, PyObject *number, size_t *column)
{
    size_t position = PyLong_AsSize_t(number);
    if (position >= self->column_count)
        return PyErr_Format(PyExc_IndexError, "there is no such column");
    *column = self->columns[position];
    return true;
}

/* Returns a column as a list. */
PyObject *table_values(PyObject *self, PyObject *number)
{
    const gtl_table *table = ((Table *)self)->table;
    size_t count = gtl_table_row_count(table);
    size_t column = 0;
    PyObject *list =
        take_column((Table *)self, number, &column) ? PyList_New((Py_ssize_t)count) : NULL;
    struct recent_objects recent = {0};
    for (size_t row = 0; list && row < count; row++) {
        PyObject *value = object_of(&recent, gtl_table_row(table, row)[column],
                                    table->columns.items[column].type);
        list = completed(list,
                         value && PyList_SetItem(list, (Py_ssize_t)row, new_reference(value)) == 0);
    }
    forget_objects(&recent);
    return list;
}

/* With huge pages, filling a large array takes a third of the time. NumPy asks for them too. */
static PyObject *new_cell_array(size_t rows, gtl_cell **cells)
{
    size_t size = rows * sizeof **cells;
    PyObject *array = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)size);
    char *bytes = array ? PyByteArray_AsString(array) : NULL;
    size_t lead = -(uintptr_t)bytes % (size_t)getpagesize();
    if (bytes && size >= 4 * MIB)
        madvise(bytes + lead, size - lead, MADV_HUGEPAGE);
    *cells = (gtl_cell *)bytes;
    return array;
}

static PyObject *list_texts(const struct pool *texts)
{
    PyObject *list = Py_BuildValue("[O]", Py_None);
    for (string_id id = 1; list && id < pool_id_limit(texts); id++)
        list = appended(list, PyUnicode_FromString(pool_string(texts, id)));
    return list;
}

/*
 * Returns (cells, texts) for each column. `cells` is a bytearray of 64-bit values. Those of a text
 * column are indexes in `texts`, which starts with None.
 */
PyObject *table_cells(PyObject *object, PyObject *Py_UNUSED(ignored))
{
    const Table *self = (Table *)object;
    struct column_copy *copies = calloc(self->column_count + 1, sizeof *copies);
    PyObject *arrays = copies ? PyList_New(0) : no_memory();
    for (size_t i = 0; arrays && i < self->column_count; i++)
        arrays =
            appended(arrays, new_cell_array(gtl_table_row_count(self->table), &copies[i].cells));
    PyObject *list = arrays && copy_columns(self, copies, NULL, NULL) ? PyList_New(0) : NULL;
    for (size_t i = 0; copies && i < self->column_count; i++) {
        if (list)
            list = appended(list, Py_BuildValue("ON", PyList_GetItem(arrays, (Py_ssize_t)i),
                                                list_texts(&copies[i].texts)));
        pool_free(&copies[i].texts);
    }
    Py_XDECREF(arrays);
    free(copies);
    return list;
}

/* A row's dict is a copy of the one before it, in which only the cells that differ are set. */
struct row_maker {
    const gtl_table *table;
    PyObject *columns; /* a dict of each name's column; the last one if SQL gave a name twice */
    VEC(struct named_column {
        PyObject *name;
        size_t index;
    })
    named;               /* borrowed from `columns` */
    PyObject *last_dict; /* borrowed */
    const gtl_cell *last_cells;
    struct recent_objects recent;
};

static bool name_columns(struct row_maker *maker, const Table *self)
{
    maker->last_dict = maker->columns = PyDict_New();
    bool is_done = maker->columns;
    for (size_t i = 0; is_done && i < self->column_count; i++) {
        const char *name = gtl_table_column_name(self->table, self->columns[i]);
        PyObject *index = PyLong_FromSize_t(self->columns[i]);
        is_done = index && PyDict_SetItemString(maker->columns, name, index) == 0;
        Py_XDECREF(index);
    }
    PyObject *name;
    PyObject *index;
    for (Py_ssize_t cursor = 0; is_done && PyDict_Next(maker->columns, &cursor, &name, &index);)
        is_done = vec_push(&maker->named, ((struct named_column){name, PyLong_AsSize_t(index)})) ||
                  no_memory();
    return is_done;
}

static PyObject *make_row(struct row_maker *maker, size_t row)
{
    const gtl_cell *cells = gtl_table_row(maker->table, row);
    PyObject *dict = PyDict_Copy(maker->last_dict);
    for (size_t i = 0; dict && i < maker->named.count; i++) {
        size_t column = maker->named.items[i].index;
        if (maker->last_cells && maker->last_cells[column].integer == cells[column].integer)
            continue;
        PyObject *value =
            object_of(&maker->recent, cells[column], maker->table->columns.items[column].type);
        dict =
            completed(dict, value && PyDict_SetItem(dict, maker->named.items[i].name, value) == 0);
    }
    maker->last_dict = dict;
    maker->last_cells = cells;
    return dict;
}

/* Returns the rows of a slice as a list of dicts. */
PyObject *table_rows(PyObject *self, PyObject *slice)
{
    struct row_maker maker = {.table = ((Table *)self)->table};
    Py_ssize_t start;
    Py_ssize_t stop;
    Py_ssize_t step;
    if (!PySlice_Check(slice))
        return PyErr_Format(PyExc_TypeError, "rows() takes a slice");
    if (PySlice_Unpack(slice, &start, &stop, &step) != 0)
        return NULL;
    Py_ssize_t count =
        PySlice_AdjustIndices((Py_ssize_t)gtl_table_row_count(maker.table), &start, &stop, step);
    PyObject *list = name_columns(&maker, (Table *)self) ? PyList_New(count) : NULL;
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject *dict = make_row(&maker, (size_t)(start + i * step));
        list = completed(list, dict && PyList_SetItem(list, i, dict) == 0);
    }
    forget_objects(&maker.recent);
    vec_free(&maker.named);
    Py_XDECREF(maker.columns);
    return list;
}
