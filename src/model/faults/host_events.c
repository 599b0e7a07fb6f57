/* This file repairs calls and ranges whose times cannot be true. */
#include "base/sort.h"
#include "base/units.h"
#include "model/faults/faults.h"

#define SAMPLES 9
#define MOST_EARLY_LEVELS 16

/* Operations stand in where no host event is loaded. Gives 0 if there is no event at all. */
static int64_t sampled_start(const struct profile *profile, size_t of_host, size_t sample)
{
    size_t index = (2 * sample + 1) * (of_host ? of_host : profile->ops.count) / SAMPLES / 2;
    if (!of_host)
        return profile->ops.count ? profile->ops.items[index].start : 0;
    return index < profile->calls.count ? profile->calls.items[index].start
                                        : profile->ranges.items[index - profile->calls.count].start;
}

/*
 * Events spread evenly through the file stand for the whole. If the middle half of them lie within
 * hours of each other, nothing is a month away, or at the zero of a clock that has run for days.
 * Our own recordings may be so, and have one clock.
 */
struct interval plausible_times(const struct profile *profile, unsigned parts)
{
    size_t of_host = profile->calls.count + (parts & PART_RANGES ? profile->ranges.count : 0);
    int64_t starts[SAMPLES];
    size_t timed = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        starts[timed] = sampled_start(profile, of_host, i);
        timed += starts[timed] != 0;
    }
    if (!timed || is_recorded(&profile->host) || !sort_int64s(starts, timed))
        return ANY_TIME;
    struct interval middle = {starts[timed / 4], starts[timed - 1 - timed / 4]};
    if (middle.end - middle.start > DAY_NS / 10)
        return ANY_TIME;
    int64_t earliest = middle.start - OFF_CLOCK_NS;
    return (struct interval){middle.start > DAY_NS ? max_i64(earliest, 1) : earliest,
                             middle.end + OFF_CLOCK_NS};
}

static bool is_on_clock(const struct profile *profile, struct interval plausible,
                        struct interval event, string_id name, struct notes *notes)
{
    bool has_times = !is_untimed(event.start, event.end);
    if (has_times && event.start >= plausible.start && event.end <= plausible.end)
        return true;
    notes_add(notes, NOTE_RANGE_OFF_CLOCK, 1, "'%.60s' %s", profile_slice(profile, name).start,
              has_times ? "reaches over a day from the rest" : "has no times");
    return false;
}

void drop_off_clock_calls(struct profile *profile, struct interval plausible, struct notes *notes)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->calls.count; i++) {
        struct api_call call = profile->calls.items[i];
        if (is_on_clock(profile, plausible, (struct interval){call.start, call.end}, call.name,
                        notes))
            profile->calls.items[kept++] = call;
    }
    profile->calls.count = kept;
}

void drop_off_clock_ranges(struct profile *profile, struct interval plausible, struct notes *notes)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->ranges.count; i++) {
        struct range range = profile->ranges.items[i];
        if (is_on_clock(profile, plausible, (struct interval){range.start, range.end}, range.name,
                        notes))
            profile->ranges.items[kept++] = range;
    }
    profile->ranges.count = kept;
}

static bool step_before(const void *a, const void *b, const void *context)
{
    const struct range *left = (const struct range *)context + *(const uint32_t *)a;
    const struct range *right = (const struct range *)context + *(const uint32_t *)b;
    return left->thread != right->thread ? left->thread < right->thread
                                         : left->start < right->start;
}

gtl_error *end_overlong_steps(struct profile *profile, uint32_t *steps, size_t count,
                              struct notes *notes)
{
    CHECK_ALLOC(sort_items(steps, count, sizeof *steps, step_before, profile->ranges.items));
    for (size_t i = 0; i + 1 < count; i++) {
        struct range *step = &profile->ranges.items[steps[i]];
        const struct range *next = &profile->ranges.items[steps[i + 1]];
        /* Two profilers can nest their steps, but each counts its own. */
        if (step->thread != next->thread || step->end - next->end <= CLOCK_SLACK_NS ||
            step->start == next->start ||
            (int128)profiler_step_number(profile, step) + 1 != profiler_step_number(profile, next))
            continue;
        notes_add(notes, NOTE_OVERLONG, 1, "'%.60s' claimed %s and now ends at the next step",
                  profile_string(profile, step->detail),
                  readable_ns((double)(step->end - step->start)).text);
        step->end = next->start;
    }
    return NULL;
}

/* Only operators must nest. The user's ranges may truly overlap, and often start together. */
int64_t align_early_operators(struct profile *profile)
{
    struct range *ranges = profile->ranges.items;
    int64_t aligned = 0;
    for (size_t i = 1; i < profile->ranges.count; i++) {
        const struct range *parent = &ranges[i];
        for (size_t k = i; k-- > 0 && i - k <= MOST_EARLY_LEVELS;) {
            struct range *child = &ranges[k];
            int64_t lead = parent->start - child->start;
            if (lead > OVERHANG_NS || child->thread != parent->thread)
                break;
            if (parent->end - child->end > OVERHANG_NS && child->end - parent->start > lead &&
                lead > 0 && child->kind == RANGE_OPERATOR && parent->kind != RANGE_FRAME &&
                !parent->is_task) {
                child->start = parent->start;
                aligned++;
            }
        }
    }
    return aligned;
}
