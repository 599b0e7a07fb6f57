/*
 * This file handles ranges in coroutines. Ranges of the same name in different tasks can overlap on
 * one thread without being nested. To tell that from recursion, a context variable holds each
 * task's open ranges as a chain of [name, outer entry] lists. An ended entry's name is None.
 */
#include "instrument.h"

enum { NAME, OUTER };

/* These are the values of `co_flags` that the module `inspect` documents. */
enum { IS_GENERATOR = 0x20, IS_COROUTINE = 0x80, IS_ASYNC_GENERATOR = 0x200 };

static PyObject *get_innermost, *set_innermost; /* the context variable's methods */
static PyObject *code_name, *flags_name;

bool tasks_set_up(void)
{
    PyObject *module = PyImport_ImportModule("contextvars");
    PyObject *variable =
        module ? PyObject_CallMethod(module, "ContextVar", "s", "gputally.range") : NULL;
    bool is_done = variable && (get_innermost = PyObject_GetAttrString(variable, "get")) &&
                   (set_innermost = PyObject_GetAttrString(variable, "set")) &&
                   (code_name = PyUnicode_InternFromString("f_code")) &&
                   (flags_name = PyUnicode_InternFromString("co_flags"));
    Py_XDECREF(variable);
    Py_XDECREF(module);
    return is_done;
}

/* Helpers such as contextlib's enter a range from a plain frame, on behalf of a coroutine. */
static bool is_loop_running(void)
{
    static struct awaited_module asyncio = {.name = "_asyncio"};
    static PyObject *get_running_loop;
    if (!get_running_loop && imported_names(&asyncio)) {
        get_running_loop = PyDict_GetItemString(asyncio.names, "_get_running_loop");
        Py_XINCREF(get_running_loop);
    }
    PyObject *loop = get_running_loop ? PyObject_CallObject(get_running_loop, NULL) : NULL;
    if (!loop && get_running_loop)
        PyErr_Clear();
    Py_XDECREF(loop);
    return loop && loop != Py_None;
}

static long code_flags(PyObject *frame)
{
    PyObject *code = PyObject_GetAttr(frame, code_name);
    PyObject *number = code ? PyObject_GetAttr(code, flags_name) : NULL;
    long flags = number ? PyLong_AsLong(number) : 0;
    if (!number)
        PyErr_Clear();
    Py_XDECREF(number);
    Py_XDECREF(code);
    return flags;
}

unsigned flags_of_frame(PyObject *frame)
{
    long kind = frame ? code_flags(frame) : 0;
    if (kind & (IS_COROUTINE | IS_ASYNC_GENERATOR) || is_loop_running())
        return GTL_CONCURRENT;
    return kind & IS_GENERATOR ? GTL_UNNESTED : 0;
}

/* Skips ended entries, which occur when a task outlives the range in which it was created. */
static PyObject *first_open(PyObject *entry)
{
    while (entry != Py_None && PyList_GetItem(entry, NAME) == Py_None)
        entry = PyList_GetItem(entry, OUTER);
    return entry;
}

static void replace(PyObject *entry, int index, PyObject *value)
{
    PyList_SetItem(entry, index, new_reference(value));
}

PyObject *task_begin(PyObject *name, unsigned *flags)
{
    PyObject *head = PyObject_CallFunctionObjArgs(get_innermost, Py_None, NULL);
    PyObject *entry = head ? Py_BuildValue("[OO]", name, head) : NULL;
    Py_XDECREF(head);
    for (PyObject *inner = entry; inner && !(*flags & GTL_RECURSIVE);) {
        PyObject *outer = first_open(PyList_GetItem(inner, OUTER));
        replace(inner, OUTER, outer);
        inner = outer == Py_None ? NULL : outer;
        *flags |=
            inner && PyUnicode_Compare(PyList_GetItem(inner, NAME), name) == 0 ? GTL_RECURSIVE : 0;
    }
    PyObject *token = entry ? PyObject_CallFunctionObjArgs(set_innermost, entry, NULL) : NULL;
    if (!token)
        PyErr_Clear();
    Py_XDECREF(token);
    return entry;
}

void task_end(PyObject *entry)
{
    if (entry)
        replace(entry, NAME, Py_None);
    Py_XDECREF(entry);
}
