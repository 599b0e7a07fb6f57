/* This file tells which of the options for monitor logs would make a difference to a file. */
#pragma once

#include "read/format.h"

enum log_option { LOG_COLUMNS = 1, LOG_GPUS = 2, LOG_TIMEZONE = 4 };

/*
 * Returns a set of enum log_option, judged by the log's first row. If that cannot be read, it
 * returns all of them, and the error comes when the log itself is read.
 */
unsigned options_of_log(const struct input_file *file, const struct read_options *options);
