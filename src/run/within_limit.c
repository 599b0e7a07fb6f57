/* This file puts a run's memory limit in force for the public calls, and words its refusal. */
#include "base/units.h"
#include "run/run.h"

gtl_error *check_memory(void)
{
    struct memory_limit *limit = current_memory_limit();
    if (!limit || !memory_limit_is_passed(limit))
        return NULL;
    return error_new(GTL_ERROR_NO_MEMORY,
                     "this needs more than the limit of %s of memory; --max-memory sets another, "
                     "and with several files --threads 1 needs less",
                     readable_bytes((double)limit->most).text);
}

bool enter_limit(gtl_run *run)
{
    bool is_outermost = !current_memory_limit();
    if (is_outermost)
        memory_limit_enter(&run->memory);
    return is_outermost;
}

gtl_error *leave_limit(gtl_run *run, bool is_outermost, gtl_error *error)
{
    gtl_error *refusal = check_memory();
    if (is_outermost)
        memory_limit_leave(&run->memory);
    if (refusal)
        gtl_error_destroy(error);
    return refusal ? refusal : error;
}
