/* This file reads what an export says about the capture as a whole. */
#include "base/number.h"
#include "base/pattern.h"
#include "read/nsys/nsys.h"

static gtl_error *take_thread_name(void *context, const struct db_value *row)
{
    struct nsys_reader *nsys = context;
    uint32_t thread = intmap_get(&nsys->threads, db_integer(row[0]));
    if (thread != NO_INDEX)
        nsys->profile->threads.items[thread].name = nsys_string(nsys, row[1]);
    return NULL;
}

static gtl_error *take_mpi_rank(void *context, const struct db_value *row)
{
    struct nsys_reader *nsys = context;
    uint32_t process = nsys_process(nsys, db_integer(row[0]));
    CHECK_ALLOC(process != NO_INDEX);
    nsys->profile->processes.items[process].rank = db_integer(row[1]);
    return NULL;
}

/* Launchers set these variables, listed most specific first. No other variable is read. */
static const char *const launcher_variables[][2] = {
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

struct launch {
    int64_t values[COUNT_OF(launcher_variables)][2];
};

static gtl_error *take_variable(void *context, const struct db_value *row)
{
    struct launch *launch = context;
    struct slice value = db_text(row[1]);
    struct slice name = {0};
    if (!slice_ends_with(db_text(row[0]), "ENVIRONMENT_VARIABLE"))
        return NULL;
    slice_split(&value, '=', &name);
    if (value.length > 2 && value.start[0] == '"')
        value = (struct slice){value.start + 1, value.length - 2};
    for (size_t i = 0; value.length && i < 2 * COUNT_OF(launcher_variables); i++)
        if (slice_is(name, launcher_variables[i / 2][i % 2]))
            launch->values[i / 2][i % 2] = parse_integer(value);
    return NULL;
}

/* The environment is that of the command under nsys, so it applies only to a single process. */
static gtl_error *read_launcher_rank(struct nsys_reader *nsys)
{
    struct profile *profile = nsys->profile;
    if (profile->processes.count != 1 || profile->processes.items[0].rank != UNKNOWN)
        return NULL;
    struct launch launch;
    memset(&launch, -1, sizeof launch);
    TRY(scan_table(nsys->database, "META_DATA_CAPTURE", take_variable, &launch, "name", "value"));
    for (size_t i = COUNT_OF(launcher_variables); i--;) {
        if (launch.values[i][0] < 0 || launch.values[i][1] < 2)
            continue;
        profile->processes.items[0].rank = launch.values[i][0];
        profile->processes.items[0].world_size = launch.values[i][1];
    }
    return NULL;
}

/* Notes never quote the diagnostic, because it can hold paths and command lines. */
static gtl_error *take_diagnostic(void *context, const struct db_value *row)
{
    enum { WARNING = 2, ERROR = 3 };
    struct notes *notes = context;
    struct slice text = db_text(row[1]);
    int64_t severity = db_integer(row[0]);
    if ((severity != WARNING && severity != ERROR) ||
        !any_pattern_matches("*CUDA*|*CUPTI*|*NVTX*", text))
        return NULL;
    if (any_pattern_matches("*dropped*|*were lost*", text))
        notes_count(notes, NOTE_DROPPED, 1);
    else if (slice_starts_with(text, "Not all"))
        notes_add(notes, NOTE_PROFILER_WARNING, 1, "some events may not have been collected");
    return NULL;
}

static gtl_error *take_export_parameter(void *context, const struct db_value *row)
{
    struct export_origin *origin = context;
    struct slice name = db_text(row[0]);
    struct slice value = db_text(row[1]);
    if (slice_is(name, "EXPORT_PARAM_INPUT_FILE"))
        snprintf(origin->report, sizeof origin->report, "%.*s", SLICE_ARGS(value));
    origin->lacks_tables |= value.length && slice_is(name, "EXPORT_PARAM_TABLES_TO_EXPORT");
    origin->lacks_times |= value.length && slice_is(name, "EXPORT_PARAM_TIMES_TO_EXPORT");
    return NULL;
}

static gtl_error *take_session_start(void *context, const struct db_value *row)
{
    ((struct export_origin *)context)->session_start = max_i64(db_integer(row[0]), 0);
    return NULL;
}

gtl_error *read_export_origin(struct database *database, struct export_origin *origin)
{
    /* --tables can omit the table that records it, but every full export has one of these. */
    *origin =
        (struct export_origin){.lacks_tables = !database_has_table(database, "META_DATA_EXPORT") &&
                                               !database_has_table(database, "EXPORT_META_DATA") &&
                                               !database_has_table(database, "ProcessStreams")};
    TRY(scan_table(database, "TARGET_INFO_SESSION_START_TIME", take_session_start, origin,
                   "utcEpochNs"));
    TRY(scan_table(database, "EXPORT_META_DATA", take_export_parameter, origin, "name", "value"));
    return scan_table(database, "META_DATA_EXPORT", take_export_parameter, origin, "name", "value");
}

gtl_error *read_capture_facts(struct nsys_reader *nsys)
{
    struct notes *notes = &nsys->profile->notes;
    struct export_origin origin;
    TRY(scan_table(nsys->database, "ThreadNames", take_thread_name, nsys, "globalTid", "nameId"));
    TRY(scan_table(nsys->database, "MPI_RANKS", take_mpi_rank, nsys, "globalTid", "rank"));
    TRY(read_launcher_rank(nsys));
    TRY(scan_table(nsys->database, "DIAGNOSTIC_EVENT", take_diagnostic, notes, "severity", "text"));
    TRY(read_export_origin(nsys->database, &origin));
    nsys->profile->origin = origin.session_start;
    notes_count(notes, NOTE_PARTIAL_EXPORT, origin.lacks_times);
    return NULL;
}
