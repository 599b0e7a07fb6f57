/*
 * This folder records kernels, copies and API calls through CUPTI.
 *
 * activity.c starts and stops CUPTI, and flushes it from a worker thread. CUPTI fills buffers that
 * buffers.c lends it; records.c turns their records into ours, with times from timebase.c.
 * libraries.c and cupti_search.c load the driver's and CUPTI's functions. handover.c notices a
 * profiler in the program, which then gets CUPTI.
 *
 * The outcome is left in the file's header. Callers start, flush and stop one at a time.
 */
#pragma once

#include "record/file.h"

/* `is_inside_init` says that the driver is calling from cuInit. Returns whether it is recording. */
bool gpu_activity_start(struct record_file *file, const struct folder *folder, bool is_inside_init);
/* Waits for the work of this thread's CUDA context, and writes it. */
void gpu_activity_flush(void);
void gpu_activity_stop(void);

/*
 * Writes all that CUPTI holds and marks the GPU work as complete, because the process is about to
 * end. A signal handler may call it at any time. If the process lives on, call gpu_activity_resume.
 */
void gpu_activity_drain(void);
void gpu_activity_resume(void);

/* Call this in a forked child, which cannot use its parent's CUDA. */
void gpu_activity_forget(void);
