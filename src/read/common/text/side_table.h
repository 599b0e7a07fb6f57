/* This file reads a small CSV table that the user supplies, such as that of model families. */
#pragma once

#include "base/table.h"

/*
 * Fills `table` with text columns. Given `columns` (names separated by commas), it reads those of
 * every row; a file without a header must have exactly that many. Given NULL, it reads only the
 * header, and keeps its spelling.
 */
gtl_error *read_side_table(const char *path, const char *columns, gtl_table *table);
