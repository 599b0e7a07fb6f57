/* This file writes the tables of `sql` as an SQLite database, one profile after another. */
#pragma once

#include "query/sqlite/store.h"
#include "write/writer.h"

struct database_file {
    struct store store; /* its database is opened for the first profile */
    int fd;             /* of the temporary file, while the database is open */
};

/* Adds what the tables need to the query's needs. */
gtl_error *database_file_prepare(struct database_file *file, gtl_query *query);
gtl_error *database_file_add(struct database_file *file, struct view *view);
/* Adds the table of notes, and copies the database to the output. */
gtl_error *database_file_finish(struct database_file *file, const gtl_table *notes,
                                struct writer *writer);
void database_file_free(struct database_file *file);
