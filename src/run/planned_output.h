/* This file writes planned rows (query/planned_rows.h) without ever holding them all. */
#pragma once

#include "query/planned_rows.h"
#include "write/writer.h"

/* Like writer_finish. The query has one table, and no layout of its own. */
gtl_error *write_planned_rows(gtl_query *query, struct writer *writer, struct printout printout);
