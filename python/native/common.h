/* Building Python objects, where any step may fail with an exception. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>

/* Returns `object` if it was completed, and otherwise drops it. */
static inline PyObject *completed(PyObject *object, bool is_complete)
{
    if (!is_complete)
        Py_XDECREF(object);
    return is_complete ? object : NULL;
}

/*
 * Appends `value` and returns `list`, or releases the list and returns NULL. It steals the
 * reference to `value`, which may be NULL with an exception set.
 */
static inline PyObject *appended(PyObject *list, PyObject *value)
{
    list = completed(list, value && PyList_Append(list, value) == 0);
    Py_XDECREF(value);
    return list;
}

/* A module that the program may import at any time, and that we never do. */
struct awaited_module {
    const char *name;
    PyObject *names; /* its namespace once it is there; borrowed for good */
    Py_ssize_t modules_seen;
};

static inline PyObject *imported_names(struct awaited_module *awaited)
{
    PyObject *modules = awaited->names ? NULL : PyImport_GetModuleDict();
    if (modules && PyDict_GET_SIZE(modules) != awaited->modules_seen) {
        PyObject *module = PyDict_GetItemString(modules, awaited->name);
        awaited->modules_seen = PyDict_GET_SIZE(modules);
        awaited->names = module && PyModule_Check(module) ? PyModule_GetDict(module) : NULL;
        Py_XINCREF(awaited->names);
    }
    return awaited->names;
}
