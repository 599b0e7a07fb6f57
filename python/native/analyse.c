/* This file defines the module gputally._analyse and its functions. */
#include "analyse.h"

PyTypeObject *query_type, *table_type;

PyObject *raise_error(gtl_error *error)
{
    static const char *const classes[] = {
        [GTL_ERROR_FAILED] = "ReadError",           [GTL_ERROR_USAGE] = "UsageError",
        [GTL_ERROR_FORMAT] = "FormatError",         [GTL_ERROR_NO_MATCH] = "NoMatchError",
        [GTL_ERROR_NO_MEMORY] = "OutOfMemoryError", [GTL_ERROR_CANCELLED] = "Error"};
    const char *name = classes[gtl_error_get_kind(error)];
    PyObject *module = PyImport_ImportModule("gputally._errors");
    PyObject *type = module ? PyObject_GetAttrString(module, name) : NULL;
    if (type)
        PyErr_SetString(type, gtl_error_message(error));
    Py_XDECREF(type);
    Py_XDECREF(module);
    gtl_error_destroy(error);
    return NULL;
}

static PyObject *list_options(const gtl_analysis *analysis)
{
    static const char *const kinds[] = {[GTL_OPTION_FLAG] = "flag",
                                        [GTL_OPTION_TEXT] = "text",
                                        [GTL_OPTION_LIST] = "list",
                                        [GTL_OPTION_PATH] = "path"};
    PyObject *options = PyList_New(0);
    const gtl_option *option;
    for (enum gtl_option_group group = 0; group <= GTL_OPTIONS_RUN; group++)
        for (size_t i = 0; options && (option = gtl_analysis_option(analysis, group, i)); i++)
            options =
                appended(options, Py_BuildValue("szssi", option->name, option->value, option->help,
                                                kinds[option->kind], option->is_repeatable));
    return options;
}

static PyObject *list_analyses(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    PyObject *list = PyList_New(0);
    const gtl_analysis *analysis;
    for (size_t i = 0; list && (analysis = gtl_analysis_at(i)); i++)
        list = appended(list, Py_BuildValue("ssN", analysis->name, analysis->description,
                                            list_options(analysis)));
    return list;
}

static void destroy_cache(PyObject *capsule)
{
    gtl_cache_destroy(PyCapsule_GetPointer(capsule, CACHE_CAPSULE));
}

static PyObject *new_cache(PyObject *Py_UNUSED(module), PyObject *budget)
{
    size_t bytes = PyLong_AsSize_t(budget);
    if (PyErr_Occurred())
        return NULL;
    gtl_cache *cache;
    gtl_error *error = gtl_cache_create(bytes, &cache);
    return error ? raise_error(error) : PyCapsule_New(cache, CACHE_CAPSULE, destroy_cache);
}

static PyObject *cached_bytes(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    struct gtl_cache *cache = PyCapsule_GetPointer(capsule, CACHE_CAPSULE);
    return cache ? PyLong_FromSize_t(gtl_cache_bytes(cache)) : NULL;
}

static PyObject *identify(PyObject *Py_UNUSED(module), PyObject *path)
{
    PyObject *bytes;
    if (!PyUnicode_FSConverter(path, &bytes))
        return NULL;
    gtl_file_kind kind = {0};
    gtl_error_destroy(gtl_identify(PyBytes_AsString(bytes), &kind));
    Py_DECREF(bytes);
    return Py_BuildValue("zii", kind.format, kind.is_log, kind.may_be_private);
}

static PyObject *note_means_loss(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *kind;
    return PyArg_ParseTuple(arguments, "s", &kind) ? PyBool_FromLong(gtl_note_means_loss(kind))
                                                   : NULL;
}

static PyObject *hide_paths(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    char *text = NULL;
    if (!PyArg_ParseTuple(arguments, "es", "utf-8", &text))
        return NULL;
    gtl_hide_paths(text);
    PyObject *hidden = PyUnicode_FromString(text);
    PyMem_Free(text);
    return hidden;
}

static PyMethodDef functions[] = {
    {"analyses", list_analyses, METH_NOARGS, NULL},
    {"new_cache", new_cache, METH_O, NULL},
    {"cached_bytes", cached_bytes, METH_O, NULL},
    {"restore", restore_query, METH_VARARGS, NULL},
    {"identify", identify, METH_O, NULL},
    {"note_means_loss", note_means_loss, METH_VARARGS, NULL},
    {"hide_paths", hide_paths, METH_VARARGS, NULL},
    {"device_time_pack", device_time_pack, METH_VARARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__analyse(void); /* NOLINT(*reserved-identifier): required name */

PyMODINIT_FUNC PyInit__analyse(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "gputally._analyse", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    return completed(module, module && (query_type = add_type(module, &query_spec)) &&
                                 (table_type = add_type(module, &table_spec)) &&
                                 PyModule_AddStringConstant(module, "version", gtl_version()) == 0);
}
