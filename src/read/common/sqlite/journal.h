/* Journals that a crashed writer has left beside a database. */
#pragma once

#include "base/arena.h"

/* Applying a journal writes to the database, so that is done to a private copy of both. */
struct journal_copy {
    const char *folder; /* for the caller to remove in any case; NULL if no journal is pending */
    const char *path;   /* of the database to open */
    uint64_t bytes;     /* of the database and its journal */
};

gtl_error *copy_if_journal_pending(struct arena *arena, const char *path,
                                   struct journal_copy *copy);
