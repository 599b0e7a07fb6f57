/* Both extension modules use these helpers to build objects and to find optional modules. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>

/* Returns `object` if `is_complete`. Otherwise it releases the object and returns NULL. */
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

/* This tracks a module that we use only if the program has imported it. */
struct awaited_module {
    const char *name;
    PyObject *names; /* its __dict__ once it is imported; this reference is never released */
    Py_ssize_t modules_seen; /* the size of sys.modules at the last search */
};

/* Returns the module's __dict__, borrowed, or NULL if the module has not been imported. */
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
