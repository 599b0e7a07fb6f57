#pragma once

#include "read/format.h"

/* Makes companions of the processes that share a GPU, and of the samplers of one host. */
gtl_error *group_recordings(struct input_file *files, size_t count);
