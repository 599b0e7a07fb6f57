/* This file takes what a capture says of its threads, its launcher and the profiler's troubles. */
#include "base/number.h"
#include "base/pattern.h"
#include "read/nsys/nsys.h"

gtl_error *take_thread_name(void *context, const struct db_value *row)
{
    struct nsys_reader *nsys = context;
    uint32_t thread = intmap_get(&nsys->threads, db_integer(row[0]));
    if (thread != NO_INDEX)
        nsys->profile->threads.items[thread].name = nsys_string(nsys, row[1]);
    return NULL;
}

gtl_error *add_thread_to_identity(void *context, const struct db_value *row)
{
    int64_t id = db_integer(row[0]);
    ((struct capture_identity *)context)->threads +=
        hash_bytes((struct slice){(const char *)&id, sizeof id}, 0);
    return NULL;
}

/* Only a hash of the name is kept, the same as for a trace that names this host. */
void set_host_name(struct profile *profile, struct slice name)
{
    if (name.length)
        profile->host.name_hash = hash_bytes(name, 0) | 1;
}

/* Launchers set these variables, listed most specific first. No other variable is read. */
static const char *const variable_names[][2] = {
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

struct launcher_variables no_launcher_variables(void)
{
    struct launcher_variables variables;
    _Static_assert(COUNT_OF(variables.values) == COUNT_OF(variable_names), "one for each launcher");
    memset(&variables, -1, sizeof variables);
    return variables;
}

void add_launcher_variable(struct launcher_variables *variables, struct slice name,
                           struct slice value)
{
    for (size_t i = 0; value.length && i < 2 * COUNT_OF(variable_names); i++)
        if (slice_is(name, variable_names[i / 2][i % 2]))
            variables->values[i / 2][i % 2] = parse_integer(value);
}

void apply_launcher_variables(struct launcher_variables variables, struct process *process)
{
    for (size_t i = 0; process->rank == UNKNOWN && i < COUNT_OF(variable_names); i++) {
        if (variables.values[i][0] < 0 || variables.values[i][1] < 2)
            continue;
        process->rank = variables.values[i][0];
        process->world_size = variables.values[i][1];
    }
}

/* Notes never quote the diagnostic, because it can hold paths and command lines. */
gtl_error *take_diagnostic(void *context, const struct db_value *row)
{
    enum { WARNING = 2, ERROR = 3 };
    struct notes *notes = &((struct nsys_reader *)context)->profile->notes;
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
