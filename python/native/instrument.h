/* The module gputally._instrument gives Python code ranges, using only the recorder's library. */
#pragma once

#include "common.h"

#include <gputally/record.h>

extern PyTypeObject range_type, profiled_type;

/* Returns the level of that name, or -1 with an exception. */
int level_of(PyObject *name);

bool torch_set_up(void);
/* Begins a record_function if torch.profiler is active. Returns it, or NULL. Never raises. */
PyObject *torch_begin(PyObject *name);
/* It accepts NULL, and leaves a pending exception as it is. */
void torch_end(PyObject *block);

bool tasks_set_up(void);
/* Returns the flags of gtl_range_open that say how a range in this frame may overlap others. */
unsigned flags_of_frame(PyFrameObject *frame);
/* Notes the task's range in its context, and adds GTL_RECURSIVE if it is inside one of its name. */
PyObject *task_begin(PyObject *name, unsigned *flags);
/* It accepts NULL. */
void task_end(PyObject *entry);
