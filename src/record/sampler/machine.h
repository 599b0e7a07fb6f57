/* This module describes and samples the machine as a whole. */
#pragma once

#include "record/layout.h"

/* Fills in everything except the driver's version and the interval. */
struct machine_record describe_machine(void);
/* Fills in the machine's CPU time, its available memory and the use of the working disk. */
void sample_machine(struct host_sample *sample);
