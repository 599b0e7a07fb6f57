/*
 * Our own exports. A viewer's processes and threads stand for those of many profiles there, and the
 * facts that come with their names tell what they were.
 */
#pragma once

#include "read/duplicates.h"
#include "read/trace/assembler.h"

/* In place of what is settled for other traces. */
gtl_error *restore_export(struct assembler *assembler);

/* Marks the exports among the files, and makes one that lies beside its source a duplicate of that.
 */
gtl_error *pass_over_exports(struct file_set *files);

extern const struct format trace_format;
