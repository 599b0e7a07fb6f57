/* This file takes what a capture says of its threads and of the profiler's troubles. */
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
