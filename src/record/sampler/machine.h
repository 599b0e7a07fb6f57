/* The machine as a whole. */
#pragma once

#include "record/layout.h"

/* All but the driver. */
struct machine_record describe_machine(void);
/* Its CPU time and available memory, and the use of the working folder's disk. */
void sample_machine(struct host_sample *sample);
