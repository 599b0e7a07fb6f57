/* The ranges of gputally/record.h. */
#include <gputally/record.h>
#include <strings.h>

#include "record/job.h"
#include "record/nvtx.h"
#include "record/system.h"
#include "record/threads.h"

/* These continue enum gtl_range_flag. */
enum { IS_COUNTED_OPEN = 1 << 8 };

int gtl_current_level = GTL_BASIC;

/* Under our own injection they would come back, and count twice. */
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

void gtl_range_open(gtl_range *range, const char *text, unsigned flags)
{
    struct name name = name_of(text);
    struct thread_state *thread = this_thread();
    struct gtl_timing *timing = thread ? timings_find(&thread->timings, name) : NULL;
    range->timing = timing;
    if (!timing)
        return;
    if (!(flags & GTL_CONCURRENT))
        flags |=
            IS_COUNTED_OPEN | (timing->open++ > LOAD(timing->closed_elsewhere) ? GTL_RECURSIVE : 0);
    range->flags = flags;
    if (forwards_to_nvtx)
        range->nvtx_id = nvtx_forward_begin(name.text, !(flags & (GTL_UNNESTED | GTL_CONCURRENT)));
    struct stream *stream = &thread->stream;
    uint32_t slot = stream->file ? stream_name(stream, name, 0) : 0;
    bool is_task = (flags & (GTL_CONCURRENT | GTL_RECURSIVE)) == GTL_CONCURRENT;
    range->start = fast_clock_now(&thread->clock);
    range->id = stream->file ? stream_start_range(stream, is_task ? WORD_START_TASK : WORD_START,
                                                  slot, range->start)
                             : 0;
}

static ALWAYS_INLINE void close_range(gtl_range *range, int64_t *elapsed, bool is_last)
{
    struct gtl_timing *timing = range->timing;
    struct thread_state *thread = timing ? this_thread() : NULL;
    if (!thread)
        return;
    int64_t now = max_i64(fast_clock_now(&thread->clock), range->start);
    range->timing = NULL;
    if (thread->stream.file)
        stream_end_range(&thread->stream, range->id, now);
    if (forwards_to_nvtx)
        nvtx_forward_end(range->nvtx_id, !(range->flags & (GTL_UNNESTED | GTL_CONCURRENT)));
    bool was_counted = range->flags & IS_COUNTED_OPEN;
    if (timing->owner == &thread->timings) {
        timing->open -= was_counted && timing->open;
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

void gtl_range_close(gtl_range *range)
{
    close_range(range, &(int64_t){0}, true);
}

void gtl_range_close_part(gtl_range *range, int64_t *elapsed_ns, bool is_last)
{
    close_range(range, elapsed_ns, is_last);
}
