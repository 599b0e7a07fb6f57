/* This file recognises a SQLite export, and reads the tables that the requested parts need. */
#include "read/nsys/nsys.h"

static gtl_error *read_tables(struct nsys_reader *nsys, unsigned parts)
{
    TRY(read_capture_setup(nsys));
    /* Where a range left open ends depends on all other events. */
    if (parts & (PART_RANGES | PART_FIRST_EVENT))
        parts |= PART_OPS | PART_CALLS | PART_RANGES;
    if (parts & PART_OPS)
        TRY(read_gpu_ops(nsys));
    if (parts & PART_CALLS)
        TRY(read_api_calls(nsys));
    if (parts & PART_RANGES)
        TRY(read_nvtx_ranges(nsys));
    if (parts & PART_SAMPLES)
        TRY(read_gpu_metrics(nsys));
    TRY(read_capture_facts(nsys));
    note_database_damage(&nsys->profile->notes, nsys->database);
    return NULL;
}

gtl_error *read_nsys_export(const struct read_request *request, struct profile *profile)
{
    struct nsys_reader nsys = {.profile = profile, .last_event = -TIME_LIMIT};
    TRY(open_for_request(request, &nsys.database));
    gtl_error *error = read_tables(&nsys, request->parts);
    database_close(nsys.database);
    vec_free(&nsys.strings);
    vec_free(&nsys.gpus);
    intmap_free(&nsys.string_index);
    intmap_free(&nsys.gpu_of_cuda_device);
    intmap_free(&nsys.devices);
    intmap_free(&nsys.threads);
    arena_free(&nsys.arena);
    return error;
}

static bool is_export(const struct probe *probe)
{
    struct database *database = probe->database;
    /* nvprof's databases have tables of the same names, beside a StringTable. */
    return database && !database_has_table(database, "StringTable") &&
           (database_has_table(database, "StringIds") ||
            database_has_table(database, "NVTX_EVENTS") ||
            database_has_table(database, CUPTI_TABLE("*")));
}

const struct format nsys_export_format = {"nsys_export",
                                          is_export,
                                          .read = read_nsys_export,
                                          .title = "Nsight Systems",
                                          .extensions = ".sqlite",
                                          .group = pair_exports_with_reports};
