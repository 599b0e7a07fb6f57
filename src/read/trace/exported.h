/*
 * Our own exports. A viewer's processes and threads stand for those of many profiles there, and the
 * facts that come with their names tell what they were.
 */
#pragma once

#include "read/format.h"
#include "read/trace/assembler.h"

/* In place of what is settled for other traces. */
gtl_error *restore_export(struct assembler *assembler);

/* Gives an export that was made from another of the files that one as its stand-in. */
gtl_error *pass_over_exports(struct input_file *files, size_t count);

/* Whether it is a trace that `export` wrote. */
bool is_export(const struct input_file *file);
