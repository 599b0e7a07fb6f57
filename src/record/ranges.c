/* This file implements the ranges of gputally/record.h. */
#include <errno.h>
#include <gputally/record.h>
#include <stdlib.h>
#include <strings.h>

#include "base/system.h"
#include "record/job.h"
#include "record/nvtx.h"
#include "record/threads.h"
#include "record/warn.h"

#define MOST_SPARE_RANGES 256

struct gtl_open_range {
    struct gtl_timing *timing;
    int64_t start;
    uint64_t id;
    uint64_t nvtx_id;
    unsigned flags;
    struct gtl_open_range *next_spare;
};

int gtl_current_level = GTL_BASIC;

/* Ranges go to NVTX only for another tool. Our own handlers would record them a second time. */
static bool forwards_to_nvtx;

int gtl_level_named(const char *name)
{
    static const char *const names[] = {"off", "basic", "api", "debug", "full"};
    for (int level = GTL_OFF; level <= GTL_FULL; level++)
        if (strcasecmp(name, names[level]) == 0)
            return level;
    return -1;
}

void gtl_set_level(enum gtl_level level)
{
    STORE(gtl_current_level, (int)level);
}

__attribute__((constructor)) static void follow_variables(void)
{
    const char *level = variable("GPUTALLY_LEVEL");
    forwards_to_nvtx = is_injected_by_other(NVTX_VARIABLE);
    if (level && gtl_level_named(level) >= 0)
        gtl_set_level((enum gtl_level)gtl_level_named(level));
    else if (level)
        warn("GPUTALLY_LEVEL takes off, basic, api, debug or full, not '%s'; using basic", level);
}

static gtl_range take_range(struct thread_state *thread)
{
    gtl_range range = thread->spare_ranges;
    if (range) {
        thread->spare_ranges = range->next_spare;
        thread->spare_count--;
        return range;
    }
    int fault = errno;
    range = calloc(1, sizeof *range);
    errno = fault;
    return range;
}

static void give_back_range(struct thread_state *thread, gtl_range range)
{
    if (thread->spare_count == MOST_SPARE_RANGES) {
        free(range);
        return;
    }
    range->next_spare = thread->spare_ranges;
    thread->spare_ranges = range;
    thread->spare_count++;
}

static bool is_nested(unsigned flags)
{
    return !(flags & (GTL_UNNESTED | GTL_CONCURRENT));
}

static ALWAYS_INLINE gtl_range begin_on(struct thread_state *thread, const char *text,
                                        unsigned flags)
{
    /* The clock comes first, so that the CPU can overlap reading it with looking up the name. */
    int64_t now = fast_clock_now(&thread->clock);
    struct name name = name_of(text);
    struct gtl_timing *timing = timings_find(&thread->timings, name);
    gtl_range range = timing ? take_range(thread) : NULL;
    if (!range)
        return NULL;
    if (!(flags & GTL_CONCURRENT) && timing->open++ > LOAD(timing->closed_elsewhere))
        flags |= GTL_RECURSIVE;
    range->timing = timing;
    range->flags = flags;
    if (forwards_to_nvtx)
        range->nvtx_id = nvtx_forward_begin(name.text, is_nested(flags));
    struct stream *stream = &thread->stream;
    uint32_t slot = records_new_range(thread) ? stream_name(stream, name, 0) : 0;
    bool is_task = (flags & (GTL_CONCURRENT | GTL_RECURSIVE)) == GTL_CONCURRENT;
    range->start = now;
    range->id = stream->file
                    ? stream_start_range(stream, is_task ? WORD_START_TASK : WORD_START, slot, now)
                    : 0;
    return range;
}

gtl_range gtl_range_open(const char *name, unsigned flags)
{
    struct thread_state *thread = enter_thread();
    if (!thread)
        return NULL;
    gtl_range range = begin_on(thread, name, flags);
    leave_thread(thread);
    return range;
}

static ALWAYS_INLINE void end_on(struct thread_state *thread, gtl_range range, int64_t *elapsed,
                                 bool is_last)
{
    struct gtl_timing *timing = range->timing;
    int64_t now = max_i64(fast_clock_now(&thread->clock), range->start);
    if (thread->stream.file)
        stream_end_range(&thread->stream, range->id, now);
    if (forwards_to_nvtx)
        nvtx_forward_end(range->nvtx_id, is_nested(range->flags));
    bool was_counted = !(range->flags & GTL_CONCURRENT);
    if (timing->owner == &thread->timings) {
        timing->open -= was_counted && timing->open; /* a fork forgets what was open */
    } else {
        __atomic_add_fetch(&timing->closed_elsewhere, was_counted, __ATOMIC_RELAXED);
        if (!(timing = timings_find(&thread->timings, timing->name)))
            return;
    }
    if (!(range->flags & GTL_RECURSIVE))
        STORE(timing->total, timing->total + now - range->start);
    *elapsed += now - range->start;
    if (is_last)
        timing_add(timing, *elapsed);
}

static ALWAYS_INLINE void close_range(gtl_range range, int64_t *elapsed, bool is_last)
{
    struct thread_state *thread = range ? enter_thread() : NULL;
    if (!thread)
        return;
    end_on(thread, range, elapsed, is_last);
    give_back_range(thread, range);
    leave_thread(thread);
}

void gtl_range_close(gtl_range range)
{
    close_range(range, &(int64_t){0}, true);
}

void gtl_range_close_part(gtl_range range, int64_t *elapsed_ns, bool is_last)
{
    close_range(range, elapsed_ns, is_last);
}
