/* The summary keys that `publish` sends, from the tables of `devices` and `summary`. */
#include "analyse.h"

enum pooling { MEAN, LARGEST, SUM };

static const struct figure {
    const char *key;
    const char *column;
    enum pooling pooling;
    double divisor; /* 0 for a count */
} figures[] = {
    {"gpu_util_mean", "util_mean_pct", MEAN, 1},
    {"gpu_util_max", "util_max_pct", LARGEST, 1},
    {"mem_util_mean", "mem_util_mean_pct", MEAN, 1},
    {"gpu_mem_used_mib_mean", "mem_used_mean_bytes", MEAN, MIB},
    {"gpu_mem_used_mib_max", "mem_used_max_bytes", LARGEST, MIB},
    {"power_draw_w_mean", "power_mean_w", MEAN, 1},
    {"power_draw_w_max", "power_max_w", LARGEST, 1},
    {"nvidia_smi_samples", "samples", LARGEST, 0},
    {"duration_s", "duration_ns", LARGEST, 1e9},
    {"energy_j", "energy_j", SUM, 1},
};

#define SAMPLED_FIGURES 7 /* the first so many */

static double number_at(const gtl_table *table, size_t row, const char *name)
{
    gtl_cell cell = table_cell(table, row, name);
    if (gtl_table_column_type(table, table_column(table, name)) == GTL_REAL)
        return cell.real;
    return cell.integer == UNKNOWN ? NAN : (double)cell.integer;
}

/* An unknown figure has no key. */
static bool set_figure(PyObject *dict, const char *prefix, const char *name, double value,
                       bool is_count)
{
    char key[128];
    snprintf(key, sizeof key, "profiling/%s%s", prefix, name);
    return !isfinite(value) ||
           set_item(dict, key, is_count ? PyLong_FromDouble(value) : PyFloat_FromDouble(value));
}

static double pool_figure(const struct figure *figure, const gtl_table *devices, const size_t *rows,
                          size_t count)
{
    bool are_timed = true;
    for (size_t i = 0; i < count; i++)
        are_timed &= number_at(devices, rows[i], "duration_ns") > 0;
    double sum = 0;
    double weights = 0;
    double largest = NAN;
    for (size_t i = 0; i < count; i++) {
        double value = number_at(devices, rows[i], figure->column);
        bool is_weighted = figure->pooling == MEAN && count > 1;
        double weight =
            is_weighted ? number_at(devices, rows[i], are_timed ? "duration_ns" : "samples") : 1;
        sum += isnan(value) ? 0 : value * weight;
        weights += isnan(value) ? 0 : weight;
        largest = fmax(largest, value);
    }
    if (figure->pooling == LARGEST || isnan(largest))
        return largest;
    return figure->pooling == MEAN ? fmin(sum / weights, largest) : sum;
}

static bool add_pooled(PyObject *dict, const char *prefix, const gtl_table *devices,
                       const size_t *rows, size_t count)
{
    bool is_done = true;
    for (const struct figure *figure = figures; is_done && figure < figures + COUNT_OF(figures);
         figure++)
        is_done = set_figure(dict, prefix, figure->key,
                             pool_figure(figure, devices, rows, count) /
                                 (figure->divisor ? figure->divisor : 1),
                             !figure->divisor);
    return is_done;
}

/* The job's own GPUs if any are known, and of those the ones that a monitor sampled. */
static size_t choose_gpus(const gtl_table *devices, size_t *rows)
{
    bool knows_own = false;
    size_t count = 0;
    for (size_t row = 0; row < gtl_table_row_count(devices); row++)
        knows_own |= table_cell(devices, row, "own").integer == true;
    for (size_t row = 0; row < gtl_table_row_count(devices); row++) {
        bool is_sampled = false;
        for (size_t i = 0; i < SAMPLED_FIGURES; i++)
            is_sampled |= !isnan(number_at(devices, row, figures[i].column));
        if (is_sampled && (!knows_own || table_cell(devices, row, "own").integer == true))
            rows[count++] = row;
    }
    return count;
}

static bool add_gpus(PyObject *dict, const gtl_table *devices, size_t *rows)
{
    size_t count = choose_gpus(devices, rows);
    bool is_done = add_pooled(dict, "", devices, rows, count);
    /* The rows are in order of file and device, and a table holds each text once. */
    for (size_t i = 0, log = 0, twin = 1; is_done && i < count; i++) {
        char prefix[96] = "";
        bool is_same_log = i && table_cell(devices, rows[i], "file").text ==
                                    table_cell(devices, rows[i - 1], "file").text;
        int64_t device = table_cell(devices, rows[i], "device").integer;
        log += i && !is_same_log;
        twin = is_same_log && device == table_cell(devices, rows[i - 1], "device").integer
                   ? twin + 1
                   : 1;
        if (table_cell(devices, rows[0], "file").text !=
            table_cell(devices, rows[count - 1], "file").text)
            snprintf(prefix, sizeof prefix, "log%zu/", log);
        /* A log of several hosts has a GPU 0 for each. */
        snprintf(prefix + strlen(prefix), 64, twin > 1 ? "gpu%lld_%zu/" : "gpu%lld/",
                 device == UNKNOWN ? 0 : (long long)device, twin);
        is_done = add_pooled(dict, prefix, devices, &rows[i], 1);
    }
    return is_done;
}

static bool add_shares(PyObject *dict, const gtl_table *summary)
{
    static const char *const shares[][2] = {
        {"gpu_busy_pct", "busy_ns"}, {"gpu_idle_pct", "idle_ns"}, {"gpu_comm_pct", "comm_ns"}};
    bool is_done = true;
    double longest = NAN;
    for (size_t i = 0; is_done && i < COUNT_OF(shares); i++) {
        double part = 0;
        double whole = 0;
        for (size_t row = 0; row < gtl_table_row_count(summary); row++) {
            double span = number_at(summary, row, "span_ns");
            part += isnan(span) ? 0 : number_at(summary, row, shares[i][1]);
            whole += isnan(span) ? 0 : span;
            longest = fmax(longest, span);
        }
        is_done = set_figure(dict, "", shares[i][0], 100 * part / whole, false);
    }
    return is_done && set_figure(dict, "", "gpu_span_s", longest / 1e9, false) &&
           set_figure(dict, "", "duration_s", longest / 1e9, false);
}

/* A recording without GPUs still has a length. */
static bool add_host_duration(PyObject *dict, const gtl_table *hosts)
{
    double longest = NAN;
    for (size_t row = 0; row < gtl_table_row_count(hosts); row++)
        longest = fmax(longest, number_at(hosts, row, "duration_ns"));
    return set_figure(dict, "", "duration_s", longest / 1e9, false);
}

/* tracker_figures(summary, devices, hosts). Each later source of the duration is the better one. */
PyObject *tracker_figures(PyObject *module, PyObject *arguments)
{
    const gtl_table *summary;
    const gtl_table *devices;
    const gtl_table *hosts;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", take_table, &summary, take_table, &devices,
                          take_table, &hosts))
        return NULL;
    size_t *rows = PyMem_Calloc(gtl_table_row_count(devices) + 1, sizeof *rows);
    if (!rows)
        return PyErr_NoMemory();
    PyObject *dict = PyDict_New();
    bool is_done = dict && add_shares(dict, summary) && add_host_duration(dict, hosts) &&
                   add_gpus(dict, devices, rows);
    PyMem_Free(rows);
    return completed(dict, is_done);
}
