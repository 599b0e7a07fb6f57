/* The aggregates that SQLite lacks: median(X), percentile(X, P) and stddev(X). */
#pragma once

#include "query/sqlite/store.h"

gtl_error *add_sql_statistics(struct store *store);
