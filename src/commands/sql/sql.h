/* x */
#pragma once

#include "query/sqlite/store.h"

/* Steps through the statement. The table has no columns yet. */
gtl_error *collect_result(const struct store *store, sqlite3_stmt *statement, gtl_table *table);

gtl_error *add_sql_statistics(struct store *store);
