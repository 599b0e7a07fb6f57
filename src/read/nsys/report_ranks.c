/* This file finds the rank of each process in a report: from MPI, or else from its launcher. */
#include "read/nsys/report.h"

/* Reads a little-endian member of a payload, at the offset that its schema gives; else UNKNOWN. */
static int64_t member_of(struct message schema, struct slice payload, const char *name, size_t size)
{
    for (struct message entry; next_child(&schema, 4, &entry);) {
        uint64_t offset = (uint64_t)integer_at(entry, 3, 0);
        int64_t value = 0;
        if (!slice_is(text_at(entry, 7), name) || offset > payload.length ||
            size > payload.length - offset)
            continue;
        memcpy(&value, payload.start + offset, size);
        return value;
    }
    return UNKNOWN;
}

/* MPI_COMM_WORLD is the team of type 1 that has no parent. */
static gtl_error *read_mpi_rank(struct nsys_reader *nsys, struct message process)
{
    struct message schema;
    struct message list = process;
    bool has_teams = false;
    while (!has_teams && next_child(&list, 2, &schema))
        has_teams = slice_is(text_at(schema, 5), "NsysMpiTeam");
    list = process;
    for (struct message record; has_teams && next_child(&list, 3, &record);) {
        struct slice team = text_at(record, 4);
        if (integer_at(record, 3, 0) != integer_at(schema, 1, 0) ||
            member_of(schema, team, "Type", 1) != 1 ||
            member_of(schema, team, "ParentComm", 8) != 0)
            continue;
        uint32_t index = nsys_process(nsys, integer_at(process, 1, 0));
        CHECK_ALLOC(index != NO_INDEX);
        nsys->profile->processes.items[index].rank = member_of(schema, team, "LocalRank", 4);
        nsys->profile->processes.items[index].world_size = member_of(schema, team, "Size", 4);
        break;
    }
    return NULL;
}

static struct launcher_variables variables_of(const struct report_reader *reader, int64_t pid)
{
    struct launcher_variables variables = no_launcher_variables();
    uint32_t id = intmap_get(&reader->environments, pid);
    if (id != NO_INDEX)
        add_environment(&variables, reader->nsys.strings.items[id].text, '\0');
    return variables;
}

static gtl_error *read_launcher_ranks(struct report_reader *reader, struct intmap *claims)
{
    struct profile *profile = reader->nsys.profile;
    for (size_t i = 0; i < reader->gpu_pids.count; i++) {
        struct process user = {.rank = UNKNOWN};
        apply_launcher_variables(variables_of(reader, reader->gpu_pids.items[i]), &user);
        CHECK_ALLOC(claim_rank(claims, user.rank));
    }
    for (size_t i = 0; i < profile->processes.count; i++) {
        struct process process = profile->processes.items[i];
        apply_launcher_variables(variables_of(reader, process.pid), &process);
        if (!is_shared_rank(claims, process.rank))
            profile->processes.items[i] = process;
    }
    return NULL;
}

gtl_error *read_ranks(struct report_reader *reader, struct message schemas)
{
    struct profile *profile = reader->nsys.profile;
    for (struct message process; next_child(&schemas, 3, &process);)
        TRY(read_mpi_rank(&reader->nsys, process));
    struct intmap claims = {0};
    gtl_error *error = read_launcher_ranks(reader, &claims);
    intmap_free(&claims);
    TRY(error);
    /* The command's own variables are all that an export has, and serve only for a lone process. */
    struct launcher_variables variables = no_launcher_variables();
    for (struct message list = reader->file.options, command; next_child(&list, 26, &command);)
        for (struct message variable; next_child(&command, 30, &variable);)
            add_launcher_variable(&variables, text_at(variable, 1), text_at(variable, 2));
    if (profile->processes.count == 1 && reader->gpu_pids.count <= 1)
        apply_launcher_variables(variables, profile->processes.items);
    return NULL;
}
