/*
 * Query(inputs, analysis, settings, cache) prepares a run. Paths and option values are bytes. The
 * settings after one whose name is None narrow those before it.
 */
#include "analyse.h"

static gtl_error *apply_setting(Query *self, const char *analysis, const char *name,
                                const char *value)
{
    enum gtl_option_group group;
    if (!name)
        return gtl_run_narrow(self->run);
    if (same_string(name, "hide-hosts")) {
        gtl_run_hide_hosts(self->run);
        return NULL;
    }
    bool is_of_run =
        !analysis || (gtl_analysis_option_named(gtl_analysis_named(analysis), name, &group) &&
                      group != GTL_OPTIONS_QUERY);
    return is_of_run ? gtl_run_set(self->run, name, value)
                     : gtl_query_set(self->query, name, value);
}

static bool add_inputs(Query *self, PyObject *inputs)
{
    gtl_error *error = NULL;
    for (Py_ssize_t i = 0; !error && i < PyList_Size(inputs); i++) {
        char *path;
        if (PyBytes_AsStringAndSize(PyList_GetItem(inputs, i), &path, NULL) != 0)
            return false;
        error = gtl_run_add_input(self->run, path);
    }
    return !error || raise_error(error);
}

static bool set_up(Query *self, const char *analysis, PyObject *settings)
{
    gtl_error *error = gtl_run_create(&self->run);
    if (!error && analysis)
        error = gtl_run_ask(self->run, analysis, &self->query);
    for (Py_ssize_t i = 0; !error && i < PyList_Size(settings); i++) {
        const char *name;
        PyObject *bytes;
        char *value = NULL;
        if (!PyArg_ParseTuple(PyList_GetItem(settings, i), "zO", &name, &bytes) ||
            (bytes != Py_None && PyBytes_AsStringAndSize(bytes, &value, NULL) != 0))
            return false;
        error = apply_setting(self, analysis, name, value);
    }
    return !error || raise_error(error);
}

PyObject *new_query(const char *analysis, PyObject *settings)
{
    PyObject *self = PyType_GenericAlloc(query_type, 0);
    return completed(self, self && set_up((Query *)self, analysis, settings));
}

static gtl_error *prepare(Query *self, void *Py_UNUSED(ignored))
{
    return gtl_run_prepare(self->run);
}

static PyObject *query_new(PyTypeObject *Py_UNUSED(type), PyObject *arguments,
                           PyObject *Py_UNUSED(keywords))
{
    PyObject *inputs;
    const char *analysis;
    PyObject *settings;
    PyObject *cache = Py_None;
    if (!PyArg_ParseTuple(arguments, "O!zO!|O", &PyList_Type, &inputs, &analysis, &PyList_Type,
                          &settings, &cache))
        return NULL;
    Query *self = (Query *)new_query(analysis, settings);
    bool is_done = self && add_inputs(self, inputs);
    if (is_done && cache != Py_None) {
        self->cache = new_reference(cache);
        gtl_run_use_cache(self->run, PyCapsule_GetPointer(cache, CACHE_CAPSULE));
        is_done = !PyErr_Occurred();
    }
    return completed((PyObject *)self, is_done && run_interruptibly(self, prepare, NULL));
}

static void query_dealloc(PyObject *object)
{
    Query *self = (Query *)object;
    gtl_run_destroy(self->run);
    Py_XDECREF(self->cache);
    free_object(object);
}

static PyObject *none_if(bool is_done)
{
    return is_done ? new_reference(Py_None) : NULL;
}

static gtl_error *execute(Query *self, void *path)
{
    return path ? gtl_run_save(self->run, self->query, path) : gtl_run_execute(self->run);
}

static PyObject *query_execute(PyObject *self, PyObject *arguments)
{
    char *path = NULL;
    return none_if(PyArg_ParseTuple(arguments, "|y", &path) &&
                   run_interruptibly((Query *)self, execute, path));
}

struct reducing {
    Py_ssize_t unit;
    void *bytes;
    size_t size;
};

static gtl_error *reduce(Query *self, void *context)
{
    struct reducing *reducing = context;
    return gtl_run_reduce(self->run, (size_t)reducing->unit, &reducing->bytes, &reducing->size);
}

static PyObject *query_reduce(PyObject *self, PyObject *arguments)
{
    struct reducing reducing = {0};
    bool is_done = PyArg_ParseTuple(arguments, "n", &reducing.unit) &&
                   run_interruptibly((Query *)self, reduce, &reducing);
    PyObject *bytes =
        is_done ? PyBytes_FromStringAndSize(reducing.bytes, (Py_ssize_t)reducing.size) : NULL;
    free(reducing.bytes);
    return bytes;
}

static gtl_error *merge(Query *self, void *context)
{
    const struct slice *reduction = context;
    return gtl_run_merge(self->run, reduction->start, reduction->length);
}

static PyObject *query_merge(PyObject *self, PyObject *arguments)
{
    PyObject *bytes;
    return none_if(
        PyArg_ParseTuple(arguments, "S", &bytes) &&
        run_interruptibly((Query *)self, merge,
                          &(struct slice){PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes)}));
}

static gtl_error *finish(Query *self, void *Py_UNUSED(ignored))
{
    return gtl_run_finish(self->run);
}

static PyObject *query_finish(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    return none_if(run_interruptibly((Query *)self, finish, NULL));
}

/* Returns (path, size in bytes, modification time in ns) for each profile or log of the run. */
static PyObject *query_files(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    gtl_file file;
    PyObject *list = PyList_New(0);
    for (size_t cursor = 0; list && gtl_run_next_file(((Query *)self)->run, &cursor, &file);)
        list = appended(list, Py_BuildValue("yLL", file.path, (long long)file.bytes,
                                            (long long)file.modified_ns));
    return list;
}

/* Returns how many units workers can reduce, or 0 if the query must run in one process. */
static PyObject *query_units(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    const gtl_run *run = ((Query *)self)->run;
    return PyLong_FromSize_t(gtl_run_is_divisible(run) ? gtl_run_unit_count(run) : 0);
}

/* tables(is_whole=False) returns the table of notes, followed by the query's result tables. */
static PyObject *query_tables(PyObject *object, PyObject *arguments)
{
    Query *self = (Query *)object;
    int is_whole = false;
    if (!PyArg_ParseTuple(arguments, "|p", &is_whole))
        return NULL;
    PyObject *list = Py_BuildValue("[N]", new_table(self, gtl_run_notes(self->run), true));
    for (size_t i = 0; list && self->query && gtl_query_table(self->query, i); i++)
        list = appended(list, new_table(self, gtl_query_table(self->query, i), is_whole));
    return list;
}

static PyObject *query_passed(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    return PyBool_FromLong(!((Query *)self)->query || gtl_query_passed(((Query *)self)->query));
}

static PyMethodDef methods[] = {
    {"execute", query_execute, METH_VARARGS, NULL},
    {"reduce", query_reduce, METH_VARARGS, NULL},
    {"merge", query_merge, METH_VARARGS, NULL},
    {"finish", query_finish, METH_NOARGS, NULL},
    {"files", query_files, METH_NOARGS, NULL},
    {"units", query_units, METH_NOARGS, NULL},
    {"tables", query_tables, METH_VARARGS, NULL},
    {"passed", query_passed, METH_NOARGS, NULL},
    {0},
};

PyType_Spec query_spec = {
    .name = "gputally._analyse.Query",
    .basicsize = sizeof(Query),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots =
        (PyType_Slot[]){
            {Py_tp_new, query_new}, {Py_tp_dealloc, query_dealloc}, {Py_tp_methods, methods}, {0}},
};
