#include "record/clock.h"

#include "base/slice.h"
#include "base/system.h"

#define LONGEST_READING 1000 /* ticks; a longer one was interrupted */

static bool is_counter_sound;

void fast_clock_set_up(void)
{
    /* The kernel chooses the counter as its own clock only if it runs evenly on all cores. */
    char source[32];
    read_small_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                    sizeof source);
    is_counter_sound = same_string(source, "tsc\n") && read_ticks();
}

int64_t fast_clock_anchor(struct fast_clock *clock)
{
    if (!is_counter_sound)
        return monotonic_now();
    /* The first reading after a pause is slow, which would put the fit off by some 100 ns. */
    if (clock->reach)
        monotonic_now();
    uint64_t before = read_ticks();
    int64_t now = monotonic_now();
    uint64_t reading = read_ticks() - before;
    uint64_t ticks = before + reading / 2;
    int64_t elapsed = now - clock->anchor_time;
    clock->reach = 0;
    if (reading > LONGEST_READING || elapsed < NS_PER_MS / 2)
        return now;
    /* Over a long pause the machine may have slept, which the two clocks count differently. */
    if (clock->anchor_time && ticks > clock->anchor_ticks && elapsed < NS_PER_S) {
        clock->rate = ((uint64_t)elapsed << 32) / (ticks - clock->anchor_ticks);
        clock->reach = clock->rate ? ((uint64_t)NS_PER_MS << 32) / clock->rate : 0;
    }
    clock->anchor_ticks = ticks;
    clock->anchor_time = now;
    return now;
}
