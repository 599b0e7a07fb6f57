/*
 * This folder holds the Python package's two extension modules. This header belongs to
 * gputally._analyse, which wraps gputally.h. A Query owns a run, and a Table borrows one of that
 * run's tables.
 */
#pragma once

#include "common.h"

#include "base/table.h"

/* A Query holds one run with at most one gtl_query. Each Table keeps its Query alive. */
typedef struct {
    PyObject ob_base;
    gtl_run *run;
    gtl_query *query;
    PyObject *cache; /* a reference to the run's cache capsule, or NULL */
    bool is_busy;
    bool is_cancelled;
} Query;

typedef struct {
    PyObject ob_base;
    Query *owner;
    const gtl_table *table;
    size_t *columns; /* indexes of the columns that --show chose, or of all columns */
    size_t column_count;
    bool has_chosen_columns;
} Table;

static inline const struct column *column_at(const Table *table, size_t position)
{
    return &table->table->columns.items[table->columns[position]];
}

extern PyType_Spec query_spec, table_spec;
extern PyTypeObject *query_type, *table_type;

#define CACHE_CAPSULE "gputally.cache"

/* Raises the error as its class in gputally._errors, destroys it, and returns NULL. */
PyObject *raise_error(gtl_error *error);

/*
 * Calls `work` without the GIL. If a Python signal handler raises meanwhile, the run is cancelled.
 * On failure it returns false with an exception set.
 */
bool run_interruptibly(Query *query, gtl_error *(*work)(Query *query, void *context),
                       void *context);

/* Unless `is_whole`, the Table has only the columns that --show chose. */
PyObject *new_table(Query *owner, const gtl_table *table, bool is_whole);

/* Returns a Query that has the options and neither inputs nor results. */
PyObject *new_query(const char *analysis, PyObject *settings);

/* A table's `layout` method and the module's `restore` serve pickling. */
PyObject *table_layout(PyObject *self, PyObject *unused);
PyObject *restore_query(PyObject *module, PyObject *arguments);

/* These methods of Table give its cells as Python objects. */
PyObject *table_values(PyObject *self, PyObject *column);
PyObject *table_cells(PyObject *self, PyObject *unused);
PyObject *table_rows(PyObject *self, PyObject *slice);

/* These methods of Table return the capsules of Arrow's PyCapsule interface. */
PyObject *arrow_schema(PyObject *self, PyObject *unused);
PyObject *arrow_array(PyObject *self, PyObject *unused);
PyObject *arrow_stream(PyObject *self, PyObject *uses_views);

PyObject *device_time_pack(PyObject *module, PyObject *arguments);
