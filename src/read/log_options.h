/* This file tells which of the options for monitor logs would make a difference to a file. */
#pragma once

#include "read/format.h"

enum log_option { LOG_COLUMNS = 1, LOG_GPUS = 2, LOG_TIMEZONE = 4 };

/* Judges by the first row. A log that cannot be read so far takes all, and fails when it is read.
 */
unsigned options_of_log(const struct input_file *file, const struct read_options *options);
