/* Telling when several files hold one capture, so that it is read once. */
#pragma once

#include "read/format.h"

/* Sets `duplicate_of` and the companions where needed. `files` is sorted by path, with strverscmp.
 */
gtl_error *find_duplicates(struct input_file *files, size_t count);

/* The path of an export that can stand in for a report which is named alone; else NULL. */
const char *export_beside(struct arena *arena, const struct input_file *report);
