/* This file shows our ranges in an active torch.profiler. Otherwise it costs a dict look-up. */
#include "instrument.h"

static PyObject *flag_name;

bool torch_set_up(void)
{
    return (flag_name = PyUnicode_InternFromString("_is_profiler_enabled"));
}

PyObject *torch_begin(PyObject *name)
{
    static struct awaited_module profiler = {.name = "torch.autograd.profiler"};
    if (!imported_names(&profiler) || PyDict_GetItemWithError(profiler.names, flag_name) != Py_True)
        return NULL;
    PyObject *module = PyImport_ImportModule("gputally._torch_blocks");
    PyObject *block = module ? PyObject_CallMethod(module, "begin", "O", name) : NULL;
    Py_XDECREF(module);
    if (!block)
        PyErr_WriteUnraisable(name);
    return completed(block, block != Py_None);
}

void torch_end(PyObject *block)
{
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    if (!block)
        return;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *result = PyObject_CallMethod(block, "__exit__", "OOO", Py_None, Py_None, Py_None);
    if (!result)
        PyErr_WriteUnraisable(block);
    Py_XDECREF(result);
    Py_DECREF(block);
    PyErr_Restore(type, value, traceback);
}
