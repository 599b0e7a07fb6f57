/* This file packs the GPU time of this process's ranges in the format of gtl_stats_merge. */
#include "analyse.h"

#include "record/timings.h"

/* Ranges with a domain are skipped: they came from NVTX, and the statistics do not cover them. */
static bool add_rows(struct timings *timings, const gtl_table *table, bool is_each)
{
    size_t name = table_column(table, "name");
    size_t domain = table_column(table, "domain");
    size_t busy = table_column(table, "gpu_busy_ns");
    size_t open = table_column(table, "open");
    for (size_t i = 0; i < gtl_table_row_count(table); i++) {
        const gtl_cell *row = gtl_table_row(table, i);
        if (row[domain].text || (is_each && row[open].integer))
            continue;
        struct gtl_timing *timing = timings_find(timings, name_of(row[name].text));
        if (!timing)
            return false;
        if (is_each)
            timing_add(timing, row[busy].integer);
        else
            timing->total += row[busy].integer;
    }
    return true;
}

/* device_time_pack(totals, each) takes the tables of `ranges` and of `ranges --each`. */
PyObject *device_time_pack(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    Table *totals;
    Table *each;
    struct timings timings;
    pack out = {0};
    if (!PyArg_ParseTuple(arguments, "O!O!", table_type, &totals, table_type, &each))
        return NULL;
    timings_init(&timings);
    bool is_done = add_rows(&timings, totals->table, false) &&
                   add_rows(&timings, each->table, true) &&
                   timings_pack(&timings, ENTRY_DEVICE, &out);
    PyObject *bytes =
        is_done ? PyBytes_FromStringAndSize(out.items, (Py_ssize_t)out.count) : no_memory();
    vec_free(&out);
    timings_free(&timings);
    return bytes;
}
