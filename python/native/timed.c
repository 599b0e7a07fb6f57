/* Timed(function, name, level) is a callable that times another. _decorator.py subclasses it. */
#include "instrument.h"

typedef struct {
    PyObject ob_base;
    PyObject *function;
    PyObject *name;
    PyObject *utf8;   /* the name as bytes */
    const char *text; /* owned by `utf8` */
    int level;
} Timed;

static PyObject *timed_call(PyObject *object, PyObject *arguments, PyObject *keywords)
{
    Timed *self = (Timed *)object;
    if (!gtl_is_on((enum gtl_level)self->level))
        return PyObject_Call(self->function, arguments, keywords);
    PyObject *torch_block = torch_begin(self->name);
    gtl_range range = gtl_range_open(self->text, 0);
    PyObject *result = PyObject_Call(self->function, arguments, keywords);
    gtl_range_close(range);
    torch_end(torch_block);
    return result;
}

static PyObject *timed_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *function;
    PyObject *name;
    PyObject *level;
    Timed *self = PyArg_ParseTuple(arguments, "OUO", &function, &name, &level)
                      ? (Timed *)PyType_GenericAlloc(type, 0)
                      : NULL;
    if (!self)
        return NULL;
    self->function = new_reference(function);
    self->name = new_reference(name);
    self->utf8 = PyUnicode_AsUTF8String(name);
    self->text = self->utf8 ? PyBytes_AsString(self->utf8) : NULL;
    return completed((PyObject *)self, self->text && (self->level = level_of(level)) >= 0);
}

/* Py_VISIT requires the parameters to be called `visit` and `arg`. */
static int timed_traverse(PyObject *object, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(object));
    Py_VISIT(((Timed *)object)->function);
    return 0;
}

static void timed_dealloc(PyObject *object)
{
    Timed *self = (Timed *)object;
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->function);
    Py_XDECREF(self->name);
    Py_XDECREF(self->utf8);
    free_object(object);
}

PyType_Spec timed_spec = {
    .name = "gputally._instrument.Timed",
    .basicsize = sizeof(Timed),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_BASETYPE,
    .slots = (PyType_Slot[]){{Py_tp_new, timed_new},
                             {Py_tp_dealloc, timed_dealloc},
                             {Py_tp_traverse, timed_traverse},
                             {Py_tp_call, timed_call},
                             {0}},
};
