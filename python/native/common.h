/*
 * Both extension modules use these helpers to build objects and to find optional modules.
 *
 * They keep to the stable ABI of Python 3.9, so that one wheel serves every version. They also do
 * without Py_RETURN_NONE and the "#" formats, which later headers compile for later Pythons only.
 */
#pragma once

#include <Python.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Python 3.9 has this calling convention too, but its stable headers do not name it yet. */
#ifndef METH_FASTCALL
#define METH_FASTCALL 0x0080
#endif
#define FAST_FUNCTION(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL

static inline PyObject *new_reference(PyObject *object)
{
    Py_INCREF(object);
    return object;
}

/* This is PyErr_NoMemory, in a form whose NULL the static analyser can see. */
static inline PyObject *no_memory(void)
{
    PyErr_NoMemory();
    return NULL;
}

/* Makes a type, and adds it to the module under the last part of its name. It is never freed. */
static inline PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyObject *type = PyType_FromSpec(spec);
    if (!type || PyObject_SetAttrString(module, strrchr(spec->name, '.') + 1, type) != 0)
        return NULL;
    return (PyTypeObject *)type;
}

/* The slot for Py_tp_new of a type whose objects only the C code makes. */
static inline PyObject *refuse_new(PyTypeObject *type, PyObject *Py_UNUSED(arguments),
                                   PyObject *Py_UNUSED(keywords))
{
    return PyErr_Format(PyExc_TypeError, "%R cannot be made directly", type);
}

/* Ends the deallocation of an object, which holds a reference to its type. */
static inline void free_object(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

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
    if (modules && PyDict_Size(modules) != awaited->modules_seen) {
        PyObject *module = PyDict_GetItemString(modules, awaited->name);
        awaited->modules_seen = PyDict_Size(modules);
        awaited->names = module && PyModule_Check(module) ? PyModule_GetDict(module) : NULL;
        Py_XINCREF(awaited->names);
    }
    return awaited->names;
}
