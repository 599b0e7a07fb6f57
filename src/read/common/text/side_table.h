/* A small table of the user's own, such as model families, in CSV as anyone may have saved it. */
#pragma once

#include "base/table.h"

/*
 * Fills `table` with text columns. With `columns` (names with commas between them) it reads those,
 * and every row; a file without that header must have just so many columns. Without, it reads only
 * the header, and keeps its spelling.
 */
gtl_error *read_side_table(const char *path, const char *columns, gtl_table *table);
