/* Recording kernels, copies and API calls through CUPTI. The caller does one of these at a time. */
#pragma once

#include "record/file.h"

/* How it went is left in the file's header. */
void gpu_activity_start(struct record_file *file, const struct folder *folder);
void gpu_activity_flush(void);
void gpu_activity_stop(void);
/* In a forked child, which cannot use its parent's CUDA. */
void gpu_activity_forget(void);
