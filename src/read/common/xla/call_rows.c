/*
 * On ROCm, JAX shows a thread's API calls on a row of their own, "Host Threads/TID", and nothing
 * names the row that has the same thread's ranges. This file finds that row from how the calls nest
 * in its ranges, and moves them there, so that the ranges own their work.
 */
#include "base/sort.h"
#include "read/common/xla/xla.h"

#define MOST_SAMPLES 64     /* calls of a row that are tried */
#define MOST_CALL_ROWS 1024 /* each is tried against every thread */
#define CLOCK_SLACK 2000    /* ns */
#define DEEPEST_WALK 64     /* ranges that may have ended between a call and the last to start */

struct entry {
    int64_t start;
    int64_t end;
    int64_t correlation; /* UNKNOWN for a range */
    string_id name;
    uint32_t thread;
    const struct entry *parent; /* the range around it */
};

/* A thread's calls or its ranges, by start, longer first. */
struct row {
    struct entry *entries;
    size_t count;
    bool has_calls;
    uint32_t target; /* the row that its events move to */
};

/* Fits are compared member by member. */
struct fit {
    size_t named; /* calls whose innermost range has the name of their kernel's hlo_op */
    size_t held;
    double delay; /* from the start of the innermost range to the call, in all; less is better */
};

static bool is_call_row(const struct profile *profile, uint32_t thread)
{
    return slice_starts_with(profile_slice(profile, profile->threads.items[thread].name),
                             "Host Threads/");
}

static bool entry_before(const void *a, const void *b, const void *context)
{
    const struct entry *left = a;
    const struct entry *right = b;
    (void)context;
    if (left->thread != right->thread)
        return left->thread < right->thread;
    return left->start != right->start ? left->start < right->start : left->end > right->end;
}

static gtl_error *fill_rows(const struct profile *profile, struct row *rows, struct arena *arena)
{
    struct entry *entries =
        arena_array(arena, struct entry, profile->calls.count + profile->ranges.count);
    size_t count = 0;
    CHECK_ALLOC(entries);
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        entries[count++] =
            (struct entry){range->start, range->end, UNKNOWN, range->name, range->thread, NULL};
    }
    for (size_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        entries[count++] = (struct entry){call->start, call->end,    call->correlation,
                                          call->name,  call->thread, NULL};
    }
    CHECK_ALLOC(sort_items(entries, count, sizeof *entries, entry_before, NULL));
    for (struct entry *entry = entries; entry < entries + count; entry++) {
        struct row *row = &rows[entry->thread];
        entry->parent = row->count++ ? entry - 1 : NULL;
        row->entries = entry + 1 - row->count;
        row->has_calls |= entry->correlation != UNKNOWN;
        while (entry->parent && entry->parent->end < entry->end)
            entry->parent = entry->parent->parent;
    }
    return NULL;
}

/* The innermost range around a call. NULL if a range starts or ends during it, as none could. */
static const struct entry *find_holder(const struct row *row, const struct entry *call)
{
    /* The two rows have different clocks, so the call's very edges are not trusted. */
    int64_t margin = min_i64((call->end - call->start) / 4, CLOCK_SLACK);
    size_t before = items_below(row->entries, row->count, start, call->start + margin + 1);
    if (!before || (before < row->count && row->entries[before].start < call->end - margin))
        return NULL;
    const struct entry *range = &row->entries[before - 1];
    for (int i = 0; range && range->end <= call->start + margin && i < DEEPEST_WALK; i++)
        range = range->parent;
    return range && range->end >= call->end - margin ? range : NULL;
}

/* Zeroed unless nine in ten of the calls nest. */
static struct fit measure_fit(const struct row *calls, const struct row *ranges,
                              const struct intmap *owners)
{
    struct fit fit = {0};
    size_t samples = min_size(calls->count, MOST_SAMPLES);
    for (size_t i = 0; i < samples; i++) {
        const struct entry *call = &calls->entries[i * calls->count / samples];
        const struct entry *holder = find_holder(ranges, call);
        if (!holder)
            continue;
        fit.named += intmap_get(owners, call->correlation) == holder->name;
        fit.held++;
        fit.delay += (double)(call->start - holder->start);
    }
    return fit.held >= samples - samples / 10 ? fit : (struct fit){0};
}

static bool fits_better(struct fit a, struct fit b)
{
    if (a.named != b.named)
        return a.named > b.named;
    return a.held != b.held ? a.held > b.held : a.delay < b.delay;
}

static void find_target(const struct profile *profile, struct row *rows, uint32_t index,
                        const struct intmap *owners)
{
    struct row *row = &rows[index];
    struct fit best = {0};
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        if (rows[i].has_calls || !rows[i].count ||
            profile->threads.items[i].process != profile->threads.items[index].process)
            continue;
        struct fit fit = measure_fit(row, &rows[i], owners);
        if (fits_better(fit, best)) {
            best = fit;
            row->target = i;
        }
    }
    rows[row->target].has_calls = true;
}

/* A row with few calls may fit another thread by chance, so those with many choose first. */
static bool has_more_calls(const void *a, const void *b, const void *context)
{
    const struct row *rows = context;
    return rows[*(const uint32_t *)a].count > rows[*(const uint32_t *)b].count;
}

static gtl_error *move_calls(struct profile *profile, const struct intmap *owners,
                             struct arena *arena)
{
    struct row *rows = arena_array(arena, struct row, profile->threads.count);
    CHECK_ALLOC(rows);
    TRY(fill_rows(profile, rows, arena));
    uint32_t order[MOST_CALL_ROWS];
    size_t count = 0;
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        rows[i].target = i;
        if (rows[i].has_calls && is_call_row(profile, i) && count < MOST_CALL_ROWS)
            order[count++] = i;
    }
    CHECK_ALLOC(sort_items(order, count, sizeof *order, has_more_calls, rows));
    for (size_t i = 0; i < count; i++)
        find_target(profile, rows, order[i], owners);
    for (size_t i = 0; i < profile->calls.count; i++)
        profile->calls.items[i].thread = rows[profile->calls.items[i].thread].target;
    for (size_t i = 0; i < profile->ranges.count; i++)
        profile->ranges.items[i].thread = rows[profile->ranges.items[i].thread].target;
    return NULL;
}

gtl_error *join_call_rows(struct profile *profile, const struct intmap *owners)
{
    bool has_call_rows = false;
    for (size_t i = 0; !has_call_rows && i < profile->calls.count; i++)
        has_call_rows = is_call_row(profile, profile->calls.items[i].thread);
    struct arena arena = {0};
    gtl_error *error = has_call_rows ? move_calls(profile, owners, &arena) : NULL;
    arena_free(&arena);
    return error;
}
