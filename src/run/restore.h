/* This gives a new run the results of an earlier one, so that it prints them as that one would. */
#pragma once

#include "base/table.h"

/*
 * The run must have one query, with the options of the earlier one, and needs no inputs. `tables`
 * are the notes and then the query's tables. Those that the run takes over are left zeroed.
 */
gtl_error *run_restore(gtl_run *run, gtl_table *tables, size_t count, bool passed);
