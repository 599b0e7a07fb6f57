/* This file implements the context manager gputally.range(name, level="basic", qualify=False). */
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
    const char *text; /* UTF-8, owned by `name` */
    int level;
    /* If set, all visits count as one call. It ends on an exception, or once `is_ending` is set. */
    bool is_in_parts;
    bool is_async;
    bool is_ending;
    int64_t elapsed; /* nanoseconds in the visits of that call so far */
    struct visit *latest;
    struct visit own; /* the first open visit is stored here, to avoid an allocation */
} Range;

static PyObject *qualified(PyObject *label)
{
    PyFrameObject *frame = PyEval_GetFrame();
    PyObject *module = frame ? PyDict_GetItemString(PyEval_GetGlobals(), "__name__") : NULL;
    if (!module)
        return PyUnicode_FromObject(label);
    PyCodeObject *code = PyFrame_GetCode(frame);
#if PY_VERSION_HEX >= 0x030b0000
    PyObject *name = PyUnicode_FromFormat("%S.%U.%U", module, code->co_qualname, label);
#else
    PyObject *name = PyUnicode_FromFormat("%S.%U.%U", module, code->co_name, label);
#endif
    Py_DECREF(code);
    return name;
}

/* This vectorcall constructor avoids building an argument tuple and dict for each range. */
static PyObject *range_call(PyObject *type, PyObject *const *arguments, size_t count_and_flag,
                            PyObject *keywords)
{
    enum { NAME, LEVEL, QUALIFY, PARAMETERS };
    static const char *const parameters[] = {"name", "level", "qualify"};
    PyObject *given[PARAMETERS] = {NULL};
    Py_ssize_t count = PyVectorcall_NARGS(count_and_flag);
    for (Py_ssize_t i = 0; i < count + (keywords ? PyTuple_GET_SIZE(keywords) : 0); i++) {
        Py_ssize_t place = i < count ? i : 0;
        while (i >= count && place < PARAMETERS &&
               PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, i - count),
                                                parameters[place]) != 0)
            place++;
        if (place >= PARAMETERS || given[place])
            return PyErr_Format(PyExc_TypeError,
                                "range() takes name, level and qualify, once each");
        given[place] = arguments[i];
    }
    if (!given[NAME] || !PyUnicode_Check(given[NAME]))
        return PyErr_Format(PyExc_TypeError, "range() needs a name, which is a str");
    int level = given[LEVEL] ? level_of(given[LEVEL]) : GTL_BASIC;
    int qualifies = level >= 0 && given[QUALIFY] ? PyObject_IsTrue(given[QUALIFY]) : 0;
    Range *self = level < 0 || qualifies < 0 ? NULL : PyObject_New(Range, (PyTypeObject *)type);
    if (!self)
        return NULL;
    self->level = level;
    self->is_in_parts = self->is_ending = false;
    self->elapsed = 0;
    self->latest = NULL;
    self->own.thread = NULL;
    self->name = qualifies && gtl_is_on((enum gtl_level)level) ? qualified(given[NAME])
                                                               : PyUnicode_FromObject(given[NAME]);
    self->text = self->name ? PyUnicode_AsUTF8(self->name) : NULL;
    return completed((PyObject *)self, self->text);
}

static PyObject *range_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    return PyVectorcall_Call((PyObject *)type, arguments, keywords);
}

static PyObject *range_enter(PyObject *object, PyObject *Py_UNUSED(ignored))
{
    Range *self = (Range *)object;
    struct visit *visit = self->own.thread ? PyMem_Malloc(sizeof *visit) : &self->own;
    if (!visit)
        return PyErr_NoMemory();
    PyFrameObject *frame = PyEval_GetFrame();
    *visit = (struct visit){.frame = frame, .thread = PyThreadState_Get()};
    if (gtl_is_on((enum gtl_level)self->level)) {
        unsigned flags = !self->is_in_parts ? flags_of_frame(frame)
                         : self->is_async   ? GTL_CONCURRENT
                                            : 0;
        visit->task_entry = flags & GTL_CONCURRENT ? task_begin(self->name, &flags) : NULL;
        visit->torch_block = torch_begin(self->name);
        visit->range = gtl_range_open(self->text, flags);
    }
    visit->earlier = self->latest;
    self->latest = visit;
    Py_INCREF(object);
    return object;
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
    Py_RETURN_NONE;
}

static PyObject *range_in_parts(PyObject *object, PyObject *is_async)
{
    ((Range *)object)->is_in_parts = true;
    ((Range *)object)->is_async = is_async == Py_True;
    Py_INCREF(object);
    return object;
}

static PyObject *range_ending(PyObject *object, PyObject *Py_UNUSED(ignored))
{
    ((Range *)object)->is_ending = true;
    Py_INCREF(object);
    return object;
}

static void range_dealloc(PyObject *object)
{
    Range *self = (Range *)object;
    while (self->latest)
        end_visit(self, &self->latest, true);
    Py_XDECREF(self->name);
    PyObject_Free(self);
}

static PyObject *range_reduce(PyObject *object, PyObject *Py_UNUSED(ignored))
{
    static const char *const levels[] = {"off", "basic", "api", "debug", "full"};
    return Py_BuildValue("O(Os)", &range_type, ((Range *)object)->name,
                         levels[((Range *)object)->level]);
}

static PyMethodDef methods[] = {
    {"__enter__", range_enter, METH_NOARGS, NULL},
    {"__exit__", (PyCFunction)(void (*)(void))range_exit, METH_FASTCALL, NULL},
    {"__reduce__", range_reduce, METH_NOARGS, NULL},
    {"_ending", range_ending, METH_NOARGS, NULL},
    {"_in_parts", range_in_parts, METH_O, NULL},
    {0},
};

PyTypeObject range_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "gputally.range",
    .tp_doc =
        "range(name, level='basic', qualify=False)\n--\n\n"
        "Times the body of a `with` statement. `qualify` puts the caller's name before `name`.",
    .tp_basicsize = sizeof(Range),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = range_new,
    .tp_vectorcall = range_call,
    .tp_dealloc = range_dealloc,
    .tp_methods = methods,
};
