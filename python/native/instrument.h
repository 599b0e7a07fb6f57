/* The module gputally._instrument gives Python code ranges, using only the recorder's library. */
#pragma once

#include "common.h"

#include <gputally/record.h>

extern PyType_Spec range_spec, timed_spec;
extern PyTypeObject *range_type;

/* new_range(name, level) returns a Range, and costs less than calling a type would. */
PyObject *new_range(PyObject *module, PyObject *const *arguments, Py_ssize_t count);

/* Returns the level of that name, or -1 with an exception. */
int level_of(PyObject *name);

bool torch_set_up(void);
/* Begins a record_function if torch.profiler is active. Returns it, or NULL. Never raises. */
PyObject *torch_begin(PyObject *name);
/* Ends and releases what torch_begin returned, even NULL. It keeps a pending exception. */
void torch_end(PyObject *block);

bool tasks_set_up(void);
/* Returns the flags of gtl_range_open that say how a range in this frame may overlap others. */
unsigned flags_of_frame(PyObject *frame);
/*
 * Adds a range to the open ranges of the current asyncio task, and sets GTL_RECURSIVE if one of
 * those has the same name. Returns a new reference for task_end, or NULL. Never raises.
 */
PyObject *task_begin(PyObject *name, unsigned *flags);
/* Marks the entry as ended and releases it. It accepts NULL. */
void task_end(PyObject *entry);
