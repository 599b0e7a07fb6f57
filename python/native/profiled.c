/* Profiled(function, name, level) is a callable that times another. */
#include "instrument.h"

typedef struct {
    PyObject ob_base;
    vectorcallfunc call;
    PyObject *function;
    PyObject *name;
    const char *text; /* UTF-8, owned by `name` */
    int level;
    PyObject *attributes;
    PyObject *weak_references;
} Profiled;

static PyObject *profiled_call(PyObject *object, PyObject *const *arguments, size_t count,
                               PyObject *keywords)
{
    Profiled *self = (Profiled *)object;
    if (!gtl_is_on((enum gtl_level)self->level))
        return PyObject_Vectorcall(self->function, arguments, count, keywords);
    PyObject *torch_block = torch_begin(self->name);
    gtl_range range = gtl_range_open(self->text, 0);
    PyObject *result = PyObject_Vectorcall(self->function, arguments, count, keywords);
    gtl_range_close(range);
    torch_end(torch_block);
    return result;
}

static PyObject *profiled_new(PyTypeObject *type, PyObject *arguments,
                              PyObject *Py_UNUSED(keywords))
{
    PyObject *function;
    PyObject *name;
    PyObject *level;
    Profiled *self = PyArg_ParseTuple(arguments, "OUO", &function, &name, &level)
                         ? (Profiled *)type->tp_alloc(type, 0)
                         : NULL;
    if (!self)
        return NULL;
    Py_INCREF(function);
    Py_INCREF(name);
    self->call = profiled_call;
    self->function = function;
    self->name = name;
    return completed((PyObject *)self,
                     (self->text = PyUnicode_AsUTF8(name)) && (self->level = level_of(level)) >= 0);
}

/* Py_VISIT requires the parameters to be called `visit` and `arg`. */
static int profiled_traverse(PyObject *object, visitproc visit, void *arg)
{
    Py_VISIT(((Profiled *)object)->function);
    Py_VISIT(((Profiled *)object)->attributes);
    return 0;
}

static void profiled_dealloc(PyObject *object)
{
    Profiled *self = (Profiled *)object;
    PyObject_GC_UnTrack(self);
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    Py_XDECREF(self->function);
    Py_XDECREF(self->name);
    Py_XDECREF(self->attributes);
    Py_TYPE(self)->tp_free(self);
}

/* The wrapper binds to an instance as a method only if the wrapped callable would. */
static PyObject *profiled_get(PyObject *object, PyObject *instance, PyObject *Py_UNUSED(owner))
{
    if (instance && instance != Py_None && Py_TYPE(((Profiled *)object)->function)->tp_descr_get &&
        !PyMethod_Check(((Profiled *)object)->function))
        return PyMethod_New(object, instance);
    Py_INCREF(object);
    return object;
}

/* Other attributes come from the function, so that cache_clear and __code__ still work. */
static PyObject *profiled_attribute(PyObject *object, PyObject *name)
{
    PyObject *value = PyObject_GenericGetAttr(object, name);
    if (value || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return value;
    PyErr_Clear();
    return PyObject_GetAttr(((Profiled *)object)->function, name);
}

static PyObject *profiled_repr(PyObject *object)
{
    return PyUnicode_FromFormat("<profiled %R>", ((Profiled *)object)->function);
}

static PyObject *profiled_reduce(PyObject *object, PyObject *Py_UNUSED(ignored))
{
    Profiled *self = (Profiled *)object;
    PyObject *module = PyImport_ImportModule("gputally._decorator");
    PyObject *recipe = module ? PyObject_CallMethod(module, "reduce", "OOOi", self, self->function,
                                                    self->name, self->level)
                              : NULL;
    Py_XDECREF(module);
    return recipe;
}

PyTypeObject profiled_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "gputally._instrument.Profiled",
    .tp_basicsize = sizeof(Profiled),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = profiled_new,
    .tp_dealloc = profiled_dealloc,
    .tp_traverse = profiled_traverse,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(Profiled, call),
    .tp_dictoffset = offsetof(Profiled, attributes),
    .tp_weaklistoffset = offsetof(Profiled, weak_references),
    .tp_descr_get = profiled_get,
    .tp_getattro = profiled_attribute,
    .tp_repr = profiled_repr,
    .tp_methods = (PyMethodDef[]){{"__reduce__", profiled_reduce, METH_NOARGS, NULL}, {0}},
    .tp_getset =
        (PyGetSetDef[]){{"__dict__", PyObject_GenericGetDict, .set = PyObject_GenericSetDict}, {0}},
};
