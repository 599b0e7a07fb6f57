#include "read/nsys/export.h"

static gtl_error *read_tables(struct export *export)
{
    unsigned parts = export->parts;
    TRY(read_capture_setup(export));
    /* Where a range left open ends depends on all other events. */
    if (parts & (PART_RANGES | PART_FIRST_EVENT))
        parts |= PART_OPS | PART_CALLS | PART_RANGES;
    if (parts & PART_OPS)
        TRY(read_gpu_ops(export));
    if (parts & PART_CALLS)
        TRY(read_api_calls(export));
    if (parts & PART_RANGES)
        TRY(read_nvtx_ranges(export));
    if (parts & PART_SAMPLES)
        TRY(read_gpu_metrics(export));
    TRY(read_capture_facts(export));
    note_database_damage(&export->profile->notes, export->database);
    return NULL;
}

gtl_error *read_nsys_export(const struct read_request *request, struct profile *profile)
{
    struct export export = {.profile = profile, .parts = request->parts, .last_event = -TIME_LIMIT};
    TRY(open_for_request(request, &export.database));
    gtl_error *error = read_tables(&export);
    database_close(export.database);
    vec_free(&export.strings);
    vec_free(&export.gpus);
    intmap_free(&export.string_index);
    intmap_free(&export.gpu_of_cuda_device);
    intmap_free(&export.devices);
    intmap_free(&export.threads);
    arena_free(&export.arena);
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

const struct format nsys_export_format = {"nsys_export", is_export, .read = read_nsys_export};
