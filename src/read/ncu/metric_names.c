/* This file knows the names and units of Nsight Compute's metrics, so that all its pages agree. */
#include "base/pattern.h"
#include "read/ncu/ncu.h"

#define OF_ELAPSED ".avg.pct_of_peak_sustained_elapsed"
#define OF_ACTIVE ".avg.pct_of_peak_sustained_active"

/* These are the labels of NVIDIA's own sections, with those of 2020 after today's. */
static const struct {
    const char *labels;
    const char *metric;
} labelled[] = {
    {"Duration", "gpu__time_duration.sum"},
    {"Compute (SM) Throughput|Compute (SM) [%]|SM [%]|SOL SM", COUNTER_COMPUTE},
    {"Memory Throughput|Memory [%]|SOL Memory", COUNTER_MEMORY},
    {"Achieved Occupancy", COUNTER_ACHIEVED_OCCUPANCY},
    {"Theoretical Occupancy", COUNTER_OCCUPANCY},
    {"Waves Per SM", COUNTER_WAVES},
    {"Grid Size", COUNTER_BLOCKS},
    {"Block Size", COUNTER_THREADS},
    {"Threads", "launch__thread_count"},
    {"Registers Per Thread", "launch__registers_per_thread"},
    {"Static Shared Memory Per Block", "launch__shared_mem_per_block_static"},
    {"Dynamic Shared Memory Per Block", "launch__shared_mem_per_block_dynamic"},
    {"Driver Shared Memory Per Block", "launch__shared_mem_per_block_driver"},
    {"Shared Memory Configuration Size", "launch__shared_mem_config_size"},
    {"# SMs", "launch__sm_count"},
    {"DRAM Frequency|Memory Frequency", "dram__cycles_elapsed.avg.per_second"},
    {"SM Frequency", "gpc__cycles_elapsed.avg.per_second"},
    {"Elapsed Cycles", "gpc__cycles_elapsed.max"},
    {"SM Active Cycles", "sm__cycles_active.avg"},
    {"DRAM Throughput|SOL DRAM", "gpu__dram_throughput" OF_ELAPSED},
    {"L1/TEX Cache Throughput|SOL L1/TEX Cache", "l1tex__throughput" OF_ACTIVE},
    {"L2 Cache Throughput|SOL L2 Cache", "lts__throughput" OF_ELAPSED},
    {"L1/TEX Hit Rate", "l1tex__t_sector_hit_rate.pct"},
    {"L2 Hit Rate", "lts__t_sector_hit_rate.pct"},
    {"Executed Ipc Active", "sm__inst_executed.avg.per_cycle_active"},
    {"Executed Ipc Elapsed", "sm__inst_executed.avg.per_cycle_elapsed"},
    {"Executed Instructions", "smsp__inst_executed.sum"},
    {"Issued Instructions", "smsp__inst_issued.sum"},
    {"Block Limit SM", "launch__occupancy_limit_blocks"},
    {"Block Limit Registers", "launch__occupancy_limit_registers"},
    {"Block Limit Shared Mem", "launch__occupancy_limit_shared_mem"},
    {"Block Limit Warps", "launch__occupancy_limit_warps"},
    {"Theoretical Active Warps per SM", "sm__maximum_warps_avg_per_active_cycle"},
    {"Achieved Active Warps Per SM", "sm__warps_active.avg.per_cycle_active"},
};

bool is_metric_name(struct slice text)
{
    return memchr(text.start, '_', text.length) && !memchr(text.start, ' ', text.length);
}

const char *metric_of_label(struct slice label, struct slice unit)
{
    /* One section gives this label to a percentage, and another to bytes per second. */
    if (slice_is_any_case(label, "Memory Throughput") && slice_find(unit, "byte"))
        return "dram__bytes.sum.per_second";
    struct slice known;
    for (size_t i = 0; i < COUNT_OF(labelled); i++)
        for (struct slice rest = slice_of(labelled[i].labels); slice_split(&rest, '|', &known);)
            if (slices_equal(known, label))
                return labelled[i].metric;
    return NULL;
}

struct slice current_name(struct slice name)
{
    /* Pascal's metrics have names of their own. */
    static const char *const renamed[][2] = {
        {"gpu__time_duration", "gpu__time_duration.sum"},
        {"sm__sol_pct", COUNTER_COMPUTE},
        {"gpu__compute_memory_sol_pct", COUNTER_MEMORY},
        {"sm__active_warps_avg_per_active_cycle_pct", COUNTER_ACHIEVED_OCCUPANCY},
    };
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (slice_is(name, renamed[i][0]))
            return slice_of(renamed[i][1]);
    return name;
}

const char *unit_of_metric(struct slice name)
{
    /* The first row that matches wins. */
    static const char *const units[][2] = {
        {"*.pct|*.pct_of_peak_*|*_pct", "%"},
        {"device__*|*.ratio|*.per_cycle_*|*.peak_*", NULL},
        {"*__cycles_*.per_second", "hz"},
        {"*_bytes*.per_second", "byte/s"},
        {"*_sectors*.per_second", "sector/s"},
        {"*.per_second", NULL},
        {"gpu__time_duration*", "ns"},
        {"*__cycles_*", "cycle"},
        {"launch__shared_mem_per_block*", "byte/block"},
        {"launch__registers_per_thread*", "register/thread"},
        {"launch__occupancy_limit_*", "block"},
        {"launch__thread_count", "thread"},
        {"launch__shared_mem_config_size|*_bytes*", "byte"},
        {"*_sectors*.sum", "sector"},
        {"*__inst_executed*.sum|*__inst_issued*.sum", "inst"},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (any_pattern_matches(units[i][0], name))
            return units[i][1];
    return NULL;
}

/* Nanoseconds in one of the unit; 0 if it is not a time. */
static double nanoseconds_in(struct slice unit)
{
    static const char *const times[] = {"ns|nsecond", "us|usecond|µs|μs", "ms|msecond", "s|second"};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (any_pattern_matches(times[i], unit))
            return pow(1000, (double)i);
    return 0;
}

/* Prefixes are decimal, as in "Kbyte" and "Ghz". */
static double add_unprefixed(struct text *base, struct slice unit)
{
    static const char prefixes[] = "KMGTP";
    const char *prefix = unit.length > 2 && unit.start[0] && unit.start[1] >= 'a'
                             ? strchr(prefixes, unit.start[0])
                             : NULL;
    text_add_slice(base, slice_between(unit.start + (prefix != NULL), slice_end(unit)));
    return prefix ? pow(1000, (double)(prefix - prefixes + 1)) : 1;
}

double add_base_unit(struct text *base, struct slice unit)
{
    struct slice per = unit;
    slice_split(&per, '/', &unit);
    if (!per.start && nanoseconds_in(unit)) {
        text_add(base, "ns");
        return nanoseconds_in(unit);
    }
    double period = per.start ? nanoseconds_in(per) : 0;
    double scale = add_unprefixed(base, period && slice_is(unit, "cycle") ? slice_of("hz") : unit);
    if (period && !slice_is(unit, "cycle"))
        text_add(base, "/s");
    if (period || !per.start)
        return period ? scale * 1e9 / period : scale;
    text_add_char(base, '/');
    return scale / add_unprefixed(base, per);
}
