/*
 * This file handles ranges in coroutines. Ranges of the same name in different tasks can overlap on
 * one thread without being nested. To tell that from recursion, a context variable holds each
 * task's open ranges as a chain of [name, outer entry] lists. An ended entry's name is None.
 */
#include "instrument.h"

enum { NAME, OUTER };

static PyObject *innermost;

bool tasks_set_up(void)
{
    innermost = PyContextVar_New("gputally.range", Py_None);
    return innermost;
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
    PyObject *loop = get_running_loop ? PyObject_CallNoArgs(get_running_loop) : NULL;
    if (!loop && get_running_loop)
        PyErr_Clear();
    Py_XDECREF(loop);
    return loop && loop != Py_None;
}

unsigned flags_of_frame(PyFrameObject *frame)
{
    PyCodeObject *code = frame ? PyFrame_GetCode(frame) : NULL;
    int kind = code ? code->co_flags : 0;
    Py_XDECREF(code);
    if (kind & (CO_COROUTINE | CO_ASYNC_GENERATOR) || is_loop_running())
        return GTL_CONCURRENT;
    return kind & CO_GENERATOR ? GTL_UNNESTED : 0;
}

/* Skips ended entries, which occur when a task outlives the range in which it was created. */
static PyObject *first_open(PyObject *entry)
{
    while (entry != Py_None && PyList_GET_ITEM(entry, NAME) == Py_None)
        entry = PyList_GET_ITEM(entry, OUTER);
    return entry;
}

static void replace(PyObject *entry, int index, PyObject *value)
{
    Py_INCREF(value);
    PyList_SetItem(entry, index, value);
}

PyObject *task_begin(PyObject *name, unsigned *flags)
{
    PyObject *head = NULL;
    PyObject *entry =
        PyContextVar_Get(innermost, NULL, &head) == 0 ? Py_BuildValue("[OO]", name, head) : NULL;
    Py_XDECREF(head);
    for (PyObject *inner = entry; inner && !(*flags & GTL_RECURSIVE);) {
        PyObject *outer = first_open(PyList_GET_ITEM(inner, OUTER));
        replace(inner, OUTER, outer);
        inner = outer == Py_None ? NULL : outer;
        *flags |=
            inner && PyUnicode_Compare(PyList_GET_ITEM(inner, NAME), name) == 0 ? GTL_RECURSIVE : 0;
    }
    PyObject *token = entry ? PyContextVar_Set(innermost, entry) : NULL;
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
