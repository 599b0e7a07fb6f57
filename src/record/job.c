#include "record/job.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/slice.h"
#include "base/system.h"
#include "record/name.h"

/* This step is the shell of `salloc`, which is no rank of anything. */
#define SLURM_INTERACTIVE_STEP 4294967290

static const struct launcher {
    const char *rank;
    const char *world_size;
    const char *sign;          /* if this is unset, the rank means nothing */
    const char *sign_of_inner; /* if this is set, it is taken to be inside any batch system */
    const char *keys[6];
} launchers[] = {
    {"RANK", "WORLD_SIZE", "WORLD_SIZE", "TORCHELASTIC_RUN_ID",
     .keys = {"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "SLURM_JOB_ID"}},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_SIZE",
     .keys = {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"PMI_RANK", "PMI_SIZE", "PMI_RANK",
     .keys = {"PMI_JOBID", "PMI_KVSNAME", "PALS_APID", "SLURM_JOB_ID", "PBS_JOBID"}},
    /* A batch script has SLURM_PROCID too, but is no step. */
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_STEP_ID",
     .keys = {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}},
    {"PMIX_RANK", "PMIX_SIZE", "PMIX_NAMESPACE", .keys = {"PMIX_NAMESPACE"}},
};

static uint64_t add_to_key(uint64_t key, const char *text)
{
    return mix_words(name_of(text).hash, key);
}

int64_t number_in_variable(const char *name, int64_t least, int64_t otherwise)
{
    const char *value = variable(name);
    char *end = NULL;
    int64_t number = value ? strtoll(value, &end, 10) : 0;
    return value && !*end && number >= least ? number : otherwise;
}

/* In a shell from `salloc` or `srun --pty`, Slurm's variables describe the shell as rank 0. */
static bool describes_slurm_shell(struct job job)
{
    bool is_interactive = number_in_variable("SLURM_STEP_ID", 0, 0) == SLURM_INTERACTIVE_STEP;
    return (is_interactive || variable("SLURM_PTY_PORT")) && job.rank == 0 &&
           (job.world_size == UNKNOWN ||
            job.world_size == number_in_variable("SLURM_NTASKS", 1, job.world_size));
}

/*
 * One launcher may start another, whose processes then have the variables of both. Those with the
 * highest score count, or the first in the table. Usually the inner launcher has the most ranks.
 */
static int64_t score_of(const struct launcher *launcher, struct job job)
{
    enum { SHELL = 1, UNSIZED };
    if (launcher->sign_of_inner && variable(launcher->sign_of_inner) && job.world_size > 1)
        return INT64_MAX;
    /* PMIx gives no size, but the namespace tells whether Slurm made it. */
    bool is_other_pmix = same_string(launcher->sign, "PMIX_NAMESPACE") &&
                         !starts_with(variable(launcher->sign), "slurm");
    return describes_slurm_shell(job) && !is_other_pmix
               ? SHELL
               : UNSIZED + min_i64(max_i64(job.world_size, 0), INT_MAX);
}

struct job this_job(void)
{
    struct job found = {UNKNOWN, UNKNOWN, 0};
    int64_t best = 0;
    for (const struct launcher *launcher = launchers; launcher < launchers + COUNT_OF(launchers);
         launcher++) {
        struct job job = {number_in_variable(launcher->rank, 0, UNKNOWN),
                          number_in_variable(launcher->world_size, 1, UNKNOWN), 0};
        if (job.rank == UNKNOWN || !variable(launcher->sign) ||
            number_in_variable(launcher->sign, 0, 0) == SLURM_INTERACTIVE_STEP ||
            score_of(launcher, job) <= best)
            continue;
        best = score_of(launcher, job);
        job.key = (uint64_t)job.world_size;
        for (const char *const *key = launcher->keys; *key; key++)
            job.key = add_to_key(job.key, variable(*key));
        found = job;
    }
    return found;
}

uint64_t this_host(void)
{
    struct utsname names = {0};
    char boot[64];
    uname(&names);
    read_small_file("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    return add_to_key(name_of(boot).hash, names.nodename);
}

bool is_injected_by_other(const char *name)
{
    return variable(name) && !strstr(variable(name), RECORD_LIBRARY_STEM);
}

bool is_worker_process(void)
{
    char command[512] = {0};
    struct process_status status = {0};
    if (read_process_status(getpid(), &status) && status.has_not_execed)
        return true;
    /* Python's pools start an interpreter whose arguments name their module. */
    read_small_file("/proc/self/cmdline", command, sizeof command);
    struct slice arguments = {command, sizeof command};
    return slice_find(arguments, "from multiprocessing.") || slice_find(arguments, "popen_loky");
}
