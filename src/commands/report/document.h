/* This file writes the report as one HTML file, with its tables embedded as JSON. */
#pragma once

#include "write/writer.h"

#define LARGEST_REPORT 4800000 /* bytes, to within a few rows */

/* From src/commands/report/page, each with a NUL after it. */
extern const unsigned char report_html[], report_css[], report_js[];

struct page_table {
    const char *name;
    const gtl_table *table; /* or NULL */
    size_t budget;          /* in bytes; later rows are left out, and counted */
};

gtl_error *write_report(struct writer *writer, const struct page_table *tables, size_t count);
