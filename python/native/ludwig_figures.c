/* Rows of `ranges --each` and `memory --each` in the keys and units of Ludwig's profiler. */
#include "analyse.h"

enum conversion { AS_IS, TO_MICROSECONDS, TO_MEBIBYTES, PER_CORE };

static const struct key {
    const char *source; /* which tables have it */
    const char *name;   /* %s is the device */
    const char *column;
    enum conversion conversion;
} keys[] = {
    {"ranges", "torch_cpu_time", "op_cpu_ns", TO_MICROSECONDS},
    {"ranges", "torch_cuda_time", "gpu_ns", TO_MICROSECONDS},
    {"ranges", "num_oom_events", "oom_count", AS_IS},
    {"ranges", "total_execution_time", "duration_ns", TO_MICROSECONDS},
    {"ranges", "disk_footprint", "disk_change_bytes", AS_IS},
    {"ranges", "max_cpu_utilization", "cpu_max_pct", PER_CORE},
    {"ranges", "average_cpu_utilization", "cpu_mean_pct", PER_CORE},
    {"ranges", "max_cpu_memory_usage", "uss_max_bytes", AS_IS},
    {"ranges", "average_cpu_memory_usage", "uss_mean_bytes", AS_IS},
    {"ranges", "max_global_cpu_utilization", "system_cpu_max_pct", AS_IS},
    {"ranges", "average_global_cpu_utilization", "system_cpu_mean_pct", AS_IS},
    {"ranges", "min_global_cpu_memory_available", "system_available_min_bytes", AS_IS},
    {"ranges", "average_global_cpu_memory_available", "system_available_mean_bytes", AS_IS},
    {"memory", "torch_%s_max_memory_used", "growth_max_bytes", AS_IS},
    {"memory", "torch_%s_average_memory_used", "growth_mean_bytes", AS_IS},
    {"gpu", "%s_max_memory_used", "mem_used_max_bytes", TO_MEBIBYTES},
    {"gpu", "%s_average_memory_used", "mem_used_mean_bytes", TO_MEBIBYTES},
};

static bool set_key(PyObject *dict, const struct key *key, const gtl_table *table, size_t row,
                    const char *device, double cores)
{
    size_t column = table_column(table, key->column);
    enum gtl_type type = gtl_table_column_type(table, column);
    gtl_cell cell = gtl_table_row(table, row)[column];
    const char *gap = strstr(key->name, "%s");
    char name[96];
    if (cell_is_null(cell, type))
        return true;
    snprintf(name, sizeof name, "%.*s%s%s", gap ? (int)(gap - key->name) : 0, key->name,
             gap ? device : "", gap ? gap + 2 : key->name);
    double divisors[] = {[TO_MICROSECONDS] = 1000, [TO_MEBIBYTES] = MIB, [PER_CORE] = cores};
    double value = type == GTL_REAL ? cell.real : (double)cell.integer;
    return set_item(dict, name,
                    key->conversion == AS_IS
                        ? cell_object(cell, type)
                        : PyFloat_FromDouble(value / divisors[key->conversion]));
}

/* ludwig_figures(table, source, cores, gpu): a dict for each row. */
PyObject *ludwig_figures(PyObject *module, PyObject *arguments)
{
    const gtl_table *table;
    const char *source;
    double cores;
    long long gpu = 0;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O&sd|L", take_table, &table, &source, &cores, &gpu))
        return NULL;
    PyObject *list = PyList_New(0);
    bool is_done = list;
    for (size_t row = 0; is_done && row < gtl_table_row_count(table); row++) {
        char device[32] = "cpu";
        if (same_string(source, "memory"))
            gpu = table_cell(table, row, "device").integer;
        if (gpu != UNKNOWN)
            snprintf(device, sizeof device, "cuda_%lld", gpu);
        PyObject *dict = PyDict_New();
        for (size_t i = 0; dict && i < COUNT_OF(keys); i++)
            if (same_string(keys[i].source, source))
                dict = completed(dict, set_key(dict, &keys[i], table, row, device, cores));
        is_done = append_item(list, dict);
    }
    return completed(list, is_done);
}
