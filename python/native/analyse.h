/*
 * This folder holds the Python package's two extension modules. This header is of
 * gputally._analyse, which wraps the public interface: a Query owns a run, and a Table borrows one
 * of its tables.
 */
#pragma once

#include "common.h"

#include "base/table.h"

/* One run with at most one query. Its tables live as long as it does. */
typedef struct {
    PyObject ob_base;
    gtl_run *run;
    gtl_query *query;
    PyObject *cache; /* the capsule, or NULL */
    bool is_busy;
    bool is_cancelled;
} Query;

typedef struct {
    PyObject ob_base;
    Query *owner;
    const gtl_table *table;
    size_t *columns; /* those that --show chose, or all */
    size_t column_count;
    bool has_chosen_columns;
} Table;

extern PyTypeObject query_type, table_type;

#define CACHE_CAPSULE "gputally.cache"

/* Raises the error as its class in gputally._errors, destroys it, and returns NULL. */
PyObject *raise_error(gtl_error *error);

/* Calls `work` without the GIL. A signal handler that raises cancels the run. False with an
 * exception. */
bool run_interruptibly(Query *query, gtl_error *(*work)(Query *query, void *context),
                       void *context);

PyObject *new_table(Query *owner, const gtl_table *table);

PyObject *arrow_schema(PyObject *self, PyObject *unused);
PyObject *arrow_array(PyObject *self, PyObject *unused);
PyObject *arrow_stream(PyObject *self, PyObject *unused);

PyObject *device_time_pack(PyObject *module, PyObject *arguments);
