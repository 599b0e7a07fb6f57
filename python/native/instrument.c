/* This file defines gputally._instrument and its functions for recordings and statistics. */
#include "instrument.h"

PyTypeObject *range_type;

int level_of(PyObject *name)
{
    /* A loop passes the same object each time. Holding it keeps its address from being reused. */
    static PyObject *last_name;
    static int last_level;
    if (name == last_name)
        return last_level;
    const char *text;
    int level = PyArg_Parse(name, "s", &text) ? gtl_level_named(text) : -1;
    if (level < 0) {
        PyErr_Format(PyExc_ValueError,
                     "a level is 'off', 'basic', 'api', 'debug' or 'full', not %R", name);
        return level;
    }
    PyObject *earlier = last_name;
    last_name = new_reference(name);
    last_level = level;
    Py_XDECREF(earlier);
    return level;
}

static PyObject *is_on(PyObject *Py_UNUSED(module), PyObject *name)
{
    int level = level_of(name);
    return level < 0 ? NULL : PyBool_FromLong(gtl_is_on((enum gtl_level)level));
}

static PyObject *set_level(PyObject *Py_UNUSED(module), PyObject *name)
{
    int level = level_of(name);
    if (level < 0)
        return NULL;
    gtl_set_level((enum gtl_level)level);
    return new_reference(Py_None);
}

/* start(folder, samples, gpu) returns 0 or an errno value. */
static PyObject *start(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *folder;
    int samples;
    int gpu;
    if (!PyArg_ParseTuple(arguments, "ypp", &folder, &samples, &gpu))
        return NULL;
    PyThreadState *state = PyEval_SaveThread();
    int fault = gtl_record_start(folder, (samples ? 0 : GTL_NO_SAMPLES) | (gpu ? 0 : GTL_NO_CUPTI));
    PyEval_RestoreThread(state);
    return PyLong_FromLong(fault);
}

/* flush(stops) writes what has run so far, and ends the recording if `stops` is True. */
static PyObject *flush(PyObject *Py_UNUSED(module), PyObject *stops)
{
    PyThreadState *state = PyEval_SaveThread();
    gtl_record_flush();
    if (stops == Py_True)
        gtl_record_stop();
    PyEval_RestoreThread(state);
    return new_reference(Py_None);
}

static PyObject *path(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    char *own = gtl_record_path();
    PyObject *text = own ? PyUnicode_DecodeFSDefault(own) : new_reference(Py_None);
    free(own);
    return text;
}

static PyObject *pack(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    size_t size = 0;
    void *own = gtl_stats_pack(&size);
    PyObject *bytes = own ? PyBytes_FromStringAndSize(own, (Py_ssize_t)size) : no_memory();
    free(own);
    return bytes;
}

static bool add_times(PyObject *dict, const char *side, const gtl_times *times, int64_t ranks)
{
    const struct {
        const char *before;
        const char *after;
        double ns;
    } figures[] = {
        {"total", "", (double)times->total_ns},
        {"total", "_per_rank", (double)times->total_ns / (double)ranks},
        {"average", "", times->mean_ns},
        {"median", "", times->median_ns},
        {"std", "", times->stddev_ns},
        {"min", "", (double)times->min_ns},
        {"max", "", (double)times->max_ns},
    };
    bool is_done = true;
    for (size_t i = 0; is_done && times->count && i < sizeof figures / sizeof *figures; i++) {
        char key[48];
        snprintf(key, sizeof key, "%s_%s_time%s", figures[i].before, side, figures[i].after);
        PyObject *seconds = PyFloat_FromDouble(figures[i].ns / 1e9);
        is_done = seconds && PyDict_SetItemString(dict, key, seconds) == 0;
        Py_XDECREF(seconds);
    }
    return is_done;
}

static PyObject *describe_row(const gtl_stat *row)
{
    PyObject *dict = Py_BuildValue(
        "{sLsLsd}", "num_calls", (long long)row->host.count, "num_participating_ranks",
        (long long)row->ranks, "num_calls_per_rank", (double)row->host.count / (double)row->ranks);
    return completed(dict, dict && add_times(dict, "host", &row->host, row->ranks) &&
                               add_times(dict, "device", &row->device, row->ranks));
}

static PyObject *merge(PyObject *Py_UNUSED(module), PyObject *bytes)
{
    char *packs;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(bytes, &packs, &size) != 0)
        return NULL;
    gtl_stats *stats = gtl_stats_merge(packs, (size_t)size);
    if (!stats)
        return PyErr_Format(PyExc_ValueError, "the statistics of the ranks cannot be merged");
    PyObject *dict = PyDict_New();
    for (const gtl_stat *row = stats->rows; dict && row < stats->rows + stats->count; row++) {
        if (!row->host.count)
            continue;
        PyObject *name = PyUnicode_DecodeUTF8(row->name, (Py_ssize_t)strlen(row->name), "replace");
        PyObject *figures = name ? describe_row(row) : NULL;
        dict = completed(dict, figures && PyDict_SetItem(dict, name, figures) == 0);
        Py_XDECREF(name);
        Py_XDECREF(figures);
    }
    free(stats);
    return dict;
}

static PyMethodDef functions[] = {
    {"new_range", FAST_FUNCTION(new_range), NULL},
    {"is_on", is_on, METH_O, NULL},
    {"set_level", set_level, METH_O,
     "set_level(level): which ranges count from now on, as GPUTALLY_LEVEL does."},
    {"start", start, METH_VARARGS, NULL},
    {"flush", flush, METH_O, NULL},
    {"path", path, METH_NOARGS, NULL},
    {"pack", pack, METH_NOARGS, NULL},
    {"merge", merge, METH_O, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__instrument(void); /* NOLINT(*reserved-identifier): required name */

PyMODINIT_FUNC PyInit__instrument(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "gputally._instrument", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    return completed(module, module && torch_set_up() && tasks_set_up() &&
                                 (range_type = add_type(module, &range_spec)) &&
                                 add_type(module, &timed_spec));
}
