/* This file implements Range, the context manager that gputally.range returns. */
#include "instrument.h"

/* A visit is one `with` on a range object. Recursion, threads and tasks can open several. */
struct visit {
    gtl_range range;
    PyObject *torch_block;
    PyObject *task_entry;
    const void *frame;           /* only compared, so no reference is held */
    const PyThreadState *thread; /* NULL while the visit is not in use */
    struct visit *earlier;
};

typedef struct {
    PyObject ob_base;
    PyObject *name;
    PyObject *utf8; /* the name as bytes */
    int level;
    /* If set, all visits count as one call. It ends on an exception, or once `is_ending` is set. */
    bool is_in_parts;
    bool is_async;
    bool is_ending;
    int64_t elapsed; /* nanoseconds in the visits of that call so far */
    struct visit *latest;
    struct visit own; /* the first open visit is stored here, to avoid an allocation */
} Range;

PyObject *new_range(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    if (count != 2 || !PyUnicode_Check(arguments[0]))
        return PyErr_Format(PyExc_TypeError, "range() needs a name, which is a str");
    int level = level_of(arguments[1]);
    Range *self = level < 0 ? NULL : (Range *)PyType_GenericAlloc(range_type, 0);
    if (!self)
        return NULL;
    self->level = level;
    self->name = PyUnicode_FromObject(arguments[0]);
    self->utf8 = self->name ? PyUnicode_AsUTF8String(self->name) : NULL;
    return completed((PyObject *)self, self->utf8);
}

static PyObject *range_new(PyTypeObject *Py_UNUSED(type), PyObject *arguments,
                           PyObject *Py_UNUSED(keywords))
{
    PyObject *given[2];
    return PyArg_ParseTuple(arguments, "OO", &given[0], &given[1]) ? new_range(NULL, given, 2)
                                                                   : NULL;
}

static PyObject *range_enter(PyObject *object, PyObject *Py_UNUSED(ignored))
{
    Range *self = (Range *)object;
    struct visit *visit = self->own.thread ? PyMem_Malloc(sizeof *visit) : &self->own;
    if (!visit)
        return no_memory();
    PyObject *frame = (PyObject *)PyEval_GetFrame();
    *visit = (struct visit){.frame = frame, .thread = PyThreadState_Get()};
    if (gtl_is_on((enum gtl_level)self->level)) {
        unsigned flags = !self->is_in_parts ? flags_of_frame(frame)
                         : self->is_async   ? GTL_CONCURRENT
                                            : 0;
        visit->task_entry = flags & GTL_CONCURRENT ? task_begin(self->name, &flags) : NULL;
        visit->torch_block = torch_begin(self->name);
        visit->range = gtl_range_open(PyBytes_AsString(self->utf8), flags);
    }
    visit->earlier = self->latest;
    self->latest = visit;
    return new_reference(object);
}

/* Finds the calling frame's visit, or else this thread's latest, or else the latest of all. */
static struct visit **find_visit(Range *self)
{
    struct visit **found = NULL;
    const void *frame = self->latest->earlier ? PyEval_GetFrame() : self->latest->frame;
    for (struct visit **link = &self->latest; *link; link = &(*link)->earlier) {
        if ((*link)->frame == frame)
            return link;
        if (!found && (*link)->thread == PyThreadState_Get())
            found = link;
    }
    return found ? found : &self->latest;
}

static void end_visit(Range *self, struct visit **link, bool is_last)
{
    struct visit *visit = *link;
    *link = visit->earlier;
    gtl_range_close_part(visit->range, self->is_in_parts ? &self->elapsed : &(int64_t){0}, is_last);
    torch_end(visit->torch_block);
    task_end(visit->task_entry);
    visit->thread = NULL;
    if (visit != &self->own)
        PyMem_Free(visit);
}

static PyObject *range_exit(PyObject *object, PyObject *const *arguments, Py_ssize_t count)
{
    Range *self = (Range *)object;
    if (self->latest)
        end_visit(self, find_visit(self),
                  !self->is_in_parts || self->is_ending || (count && arguments[0] != Py_None));
    return new_reference(Py_None);
}

static PyObject *range_in_parts(PyObject *object, PyObject *is_async)
{
    ((Range *)object)->is_in_parts = true;
    ((Range *)object)->is_async = is_async == Py_True;
    return new_reference(object);
}

static PyObject *range_ending(PyObject *object, PyObject *Py_UNUSED(ignored))
{
    ((Range *)object)->is_ending = true;
    return new_reference(object);
}

static void range_dealloc(PyObject *object)
{
    Range *self = (Range *)object;
    while (self->latest)
        end_visit(self, &self->latest, true);
    Py_XDECREF(self->name);
    Py_XDECREF(self->utf8);
    free_object(object);
}

static PyObject *range_reduce(PyObject *object, PyObject *Py_UNUSED(ignored))
{
    static const char *const levels[] = {"off", "basic", "api", "debug", "full"};
    return Py_BuildValue("O(Os)", range_type, ((Range *)object)->name,
                         levels[((Range *)object)->level]);
}

static PyMethodDef methods[] = {
    {"__enter__", range_enter, METH_NOARGS, NULL},   {"__exit__", FAST_FUNCTION(range_exit), NULL},
    {"__reduce__", range_reduce, METH_NOARGS, NULL}, {"_ending", range_ending, METH_NOARGS, NULL},
    {"_in_parts", range_in_parts, METH_O, NULL},     {0},
};

PyType_Spec range_spec = {
    .name = "gputally._instrument.Range",
    .basicsize = sizeof(Range),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots =
        (PyType_Slot[]){
            {Py_tp_new, range_new}, {Py_tp_dealloc, range_dealloc}, {Py_tp_methods, methods}, {0}},
};
