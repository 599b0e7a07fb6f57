/* This file tells which exports and CSV reports of Nsight Systems come from which capture. */
#pragma once

#include "read/duplicates.h"

extern const struct format nsys_export_format, nsys_report_format, nsys_stats_format;

gtl_error *pair_exports_with_reports(struct file_set *files);
/* Pairs the CSV reports of `nsys stats` with a capture beside them, or else with each other. */
gtl_error *pair_stats(struct file_set *files);
/* The path of an export that can be read in place of a report; else NULL. */
const char *export_beside(struct arena *arena, const struct input_file *report);
