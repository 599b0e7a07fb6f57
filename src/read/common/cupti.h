/* This file holds what the readers of nvprof's and Nsight Systems' databases share. */
#pragma once

#include "read/common/sqlite/database.h"
#include "read/format.h"

#define CUPTI_TABLE(kind) "CUPTI_ACTIVITY_KIND_" kind

#define CUPTI_CONFIG_COLUMNS                                                       \
    "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ", "registersPerThread", \
        "staticSharedMemory", "dynamicSharedMemory"

/* Takes the values of CUPTI_CONFIG_COLUMNS, and returns an id in the profile's `configs`. */
uint32_t add_cupti_config(struct profile *profile, const struct db_value *values);

/* Opens a database to be scanned as `request` says. */
gtl_error *open_for_request(const struct read_request *request, struct database **database);
void note_database_damage(struct notes *notes, const struct database *database);

/* Whether a row with these times may enter the profile. If not, it is noted as damaged. */
static inline bool accept_span(struct profile *profile, const char *table, int64_t start,
                               int64_t end)
{
    if (is_valid_span(start, end))
        return true;
    notes_add(&profile->notes, NOTE_DAMAGED_EVENT, 1, "a row of %s has no valid start and end",
              table);
    return false;
}
