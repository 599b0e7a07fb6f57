/* gputally._instrument: ranges for Python code. It needs only the recorder's library. */
#pragma once

#include "common.h"

#include <gputally/record.h>

extern PyTypeObject range_type, profiled_type;

/* Returns -1 with an exception. */
int level_of(PyObject *name);

bool torch_set_up(void);
/* Begins a record_function if torch.profiler is active. Returns it, or NULL. Never raises. */
PyObject *torch_begin(PyObject *name);
/* Takes NULL, and leaves a pending exception as it is. */
void torch_end(PyObject *block);

bool tasks_set_up(void);
/* How a range that begins in the calling frame may overlap others: as flags of gtl_range_open. */
unsigned flags_of_frame(PyFrameObject *frame);
/* Notes the task's range in its context, and adds GTL_RECURSIVE if it is inside one of its name. */
PyObject *task_begin(PyObject *name, unsigned *flags);
/* Takes NULL. */
void task_end(PyObject *entry);
