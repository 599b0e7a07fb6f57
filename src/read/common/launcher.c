#include "read/common/launcher.h"

#include "base/number.h"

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

void add_environment(struct launcher_variables *variables, struct slice environment, char separator)
{
    for (struct slice value, name; slice_split(&environment, separator, &value);)
        if (slice_split(&value, '=', &name))
            add_launcher_variable(variables, name, value);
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

bool claim_rank(struct intmap *claims, int64_t rank)
{
    return intmap_set(claims, rank, intmap_get(claims, rank) == NO_INDEX ? 1 : 2);
}

bool is_shared_rank(const struct intmap *claims, int64_t rank)
{
    return intmap_get(claims, rank) == 2;
}
