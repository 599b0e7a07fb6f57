/* This file takes rows of NVTX events into the profile: ranges, domains and thread names. */
#include "read/nsys/nsys.h"

#include "read/common/emit_nvtx.h"

#define SHORTEST_UPTIME 60000000000 /* ns; a raw clock counts from when the machine started */

enum event_type {
    THREAD_NAME = 39,
    PUSH_POP = 59,
    START_END = 60,
    TEXT_PUSH_POP = 70,
    TEXT_START_END = 71,
    DOMAIN_CREATED = 75,
};

static gtl_error *find_domain(struct nsys_reader *nsys, uint32_t process, int64_t id,
                              uint32_t *index)
{
    int64_t key = (int64_t)((uint64_t)process << 40 ^ (uint64_t)id);
    *index = intmap_get(&nsys->domain_index, key);
    if (*index != NO_INDEX)
        return NULL;
    char name[32];
    snprintf(name, sizeof name, "domain %lld", (long long)id);
    *index = (uint32_t)nsys->domain_names.count;
    CHECK_ALLOC(intmap_set(&nsys->domain_index, key, *index) &&
                vec_push(&nsys->domain_names, pool_add_string(&nsys->profile->strings, name)));
    return NULL;
}

static string_id label_of(struct nsys_reader *nsys, const struct db_value *row)
{
    string_id label = nsys_string(nsys, row[NVTX_TEXT_ID]);
    if (!label)
        label = nsys_string(nsys, row[NVTX_TEXT]);
    return label ? label : pool_add_string(&nsys->profile->strings, "[unnamed range]");
}

gtl_error *take_nvtx_event(void *context, const struct db_value *row)
{
    struct nsys_reader *nsys = context;
    int64_t type = db_integer(row[NVTX_TYPE]);
    bool is_range =
        type == PUSH_POP || type == START_END || type == TEXT_PUSH_POP || type == TEXT_START_END;
    if (!is_range && type != THREAD_NAME && type != DOMAIN_CREATED)
        return NULL;
    struct range range = {.name = label_of(nsys, row),
                          .thread = nsys_thread(nsys, db_integer(row[NVTX_THREAD]))};
    CHECK_ALLOC(range.thread != NO_INDEX);
    struct thread *thread = &nsys->profile->threads.items[range.thread];
    if (type == THREAD_NAME) {
        thread->name = range.name;
        return NULL;
    }
    if (db_integer(row[NVTX_DOMAIN]) > 0) {
        uint32_t domain;
        TRY(find_domain(nsys, thread->process, db_integer(row[NVTX_DOMAIN]), &domain));
        range.domain = domain + 1;
        if (type == DOMAIN_CREATED)
            nsys->domain_names.items[domain] = range.name;
    }
    int64_t end_thread = db_integer(row[NVTX_END_THREAD]);
    range.start = db_integer(row[NVTX_START]);
    range.is_open = row[NVTX_END].type == DB_NULL;
    range.end = range.is_open ? range.start : db_integer(row[NVTX_END]);
    range.ended_on_other_thread = end_thread > 0 && end_thread != db_integer(row[NVTX_THREAD]);
    if (is_range && accept_span(nsys->profile, "NVTX_EVENTS", range.start, range.end))
        CHECK_ALLOC(vec_push(&nsys->profile->ranges, range));
    return NULL;
}

/* An export has moved the ranges of MPI elsewhere, so those of a report are dropped. */
static void name_domains(struct nsys_reader *nsys)
{
    struct profile *profile = nsys->profile;
    string_id mpi = nsys->database ? 0 : pool_find(&profile->strings, slice_of("MPI"));
    size_t kept = 0;
    for (size_t i = 0; i < profile->ranges.count; i++) {
        struct range range = profile->ranges.items[i];
        range.domain = range.domain ? nsys->domain_names.items[range.domain - 1] : 0;
        if (!range.domain || range.domain != mpi)
            profile->ranges.items[kept++] = range;
    }
    profile->ranges.count = kept;
}

/*
 * nsys 2026.1 stamps a range that is open at exit on its raw clock: its end, and if it was pushed
 * its start too. A capture that only began late has no events near zero, and is left alone.
 */
static void reopen_ranges(struct nsys_reader *nsys, int64_t raw_start, int64_t raw_stop)
{
    struct range *first = nsys->profile->ranges.items;
    /* The two clocks can be told apart only if the session is short beside its raw start. */
    bool is_clear = raw_start > SHORTEST_UPTIME && raw_stop >= raw_start &&
                    raw_stop - raw_start < raw_start / 2 && nsys->last_event < raw_start / 2;
    size_t count = is_clear ? nsys->profile->ranges.count : 0;
    bool has_two_clocks = nsys->last_event > -TIME_LIMIT;
    for (size_t i = 0; i < count && !has_two_clocks; i++)
        has_two_clocks = first[i].start < raw_start / 2;
    for (size_t i = 0; i < count && has_two_clocks; i++) {
        if (first[i].end < raw_start)
            continue;
        first[i].end = first[i].start -= first[i].start < raw_start / 2 ? 0 : raw_start;
        first[i].is_open = true;
    }
}

gtl_error *settle_ranges(struct nsys_reader *nsys, int64_t raw_start, int64_t raw_stop)
{
    if (nsys->domain_names.count)
        name_domains(nsys);
    reopen_ranges(nsys, raw_start, raw_stop);
    struct profile *profile = nsys->profile;
    int64_t last = nsys->last_event;
    int64_t last_start = INT64_MIN;
    bool has_open = false;
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (range->is_open || range->end > range->start)
            last = max_i64(last, range->end);
        last_start = max_i64(last_start, range->start);
        has_open |= range->is_open;
    }
    if (!has_open && last_start <= last)
        return name_nvtx_operators(profile);

    size_t kept = 0;
    for (size_t i = 0; i < profile->ranges.count; i++) {
        struct range *range = &profile->ranges.items[i];
        /* Without the start of the raw clock, a range that is stamped on it cannot be placed. */
        if (range->start > last && last > 0 && range->start - last > max_i64(last, 1000000000))
            continue;
        if (range->is_open) {
            notes_count(&profile->notes, NOTE_OPEN_RANGE, 1);
            range->end = last;
        }
        if (kept++ != i)
            profile->ranges.items[kept - 1] = *range;
    }
    notes_count(&profile->notes, NOTE_RANGE_OFF_CLOCK, (int64_t)(profile->ranges.count - kept));
    profile->ranges.count = kept;
    return name_nvtx_operators(profile);
}
