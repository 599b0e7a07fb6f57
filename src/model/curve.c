#include "model/curve.h"

#include "base/pattern.h"
#include "base/sort.h"

#define LONGEST_HOLD 10 /* periods */

static gtl_error *find_period(struct curve *curve)
{
    VEC(int64_t) steps = {0};
    NEED(vec_reserve(&steps, curve->count));
    for (size_t i = 1; i < curve->count; i++)
        if (curve->samples[i].time > curve->samples[i - 1].time)
            steps.items[steps.count++] = curve->samples[i].time - curve->samples[i - 1].time;
    bool is_sorted = sort_durations(steps.items, steps.count);
    if (steps.count) {
        int64_t lower = steps.items[(steps.count - 1) / 2];
        curve->period = lower + (steps.items[steps.count / 2] - lower) / 2;
    }
    vec_free(&steps);
    NEED(is_sorted);
    return NULL;
}

/* From the first sample to `time`, given the last sample that is not later. */
static struct integral integral_to(const struct curve *curve, size_t index, int64_t time)
{
    const struct sample *sample = &curve->samples[index];
    int64_t step = index + 1 < curve->count ? sample[1].time - sample->time : INT64_MAX;
    int64_t hold = step > (int128)LONGEST_HOLD * curve->period ? curve->period : step;
    int64_t held = min_i64(time - sample->time, hold);
    return (struct integral){curve->before[index].sum + sample->value * (double)held,
                             curve->before[index].covered + held};
}

gtl_error *curve_init(struct curve *curve, const struct series *series, struct arena *arena)
{
    *curve = (struct curve){series->samples.items, series->samples.count, 0,
                            arena_array(arena, struct integral, series->samples.count)};
    NEED(curve->before);
    TRY(find_period(curve));
    for (size_t i = 1; i < curve->count; i++)
        curve->before[i] = integral_to(curve, i - 1, curve->samples[i].time);
    return NULL;
}

static struct integral integral_until(const struct curve *curve, int64_t time)
{
    size_t earlier = items_below(curve->samples, curve->count, time, time);
    return earlier ? integral_to(curve, earlier - 1, time) : (struct integral){0, 0};
}

struct integral curve_integral(const struct curve *curve, int64_t start, int64_t end)
{
    struct integral from = integral_until(curve, start);
    struct integral to = integral_until(curve, end);
    return (struct integral){to.sum - from.sum, to.covered - from.covered};
}

/* Older captures give no units, and some metrics were renamed. */
static const struct {
    const char *spellings;
    const char *name;
} known_metrics[] = {
    {"sm|sm_active|sms_active|sms_active_pct", "sm_active_pct"},
    {"issue|sm_issue", "sm_issue_pct"},
    {"tensor|tensor_pct|tensor_active", "tensor_active_pct"},
    {"gr_active", "gr_active_pct"},
    {"dram_read|dram_read_throughput*|dram_read_bandwidth*", "dram_read_pct"},
    {"dram_write|dram_write_throughput*|dram_write_bandwidth*", "dram_write_pct"},
    {"pcie_rx|pcie_rx_throughput*", "pcie_rx_pct"},
    {"pcie_tx|pcie_tx_throughput*", "pcie_tx_pct"},
    {"compute_warps_in_flight", "compute_warps_in_flight_pct"},
    {"gpc_clock|gpc_clock_frequency*", "gpc_clock_mhz"},
    {"sys_clock|sys_clock_frequency*", "sys_clock_mhz"},
};

void add_metric_name(struct text *name, struct slice spelling)
{
    static const char share[] = "[Throughput %]";
    bool is_share = slice_ends_with(spelling, share);
    size_t start = name->length;
    bool is_between_words = false;
    for (size_t i = 0; i < spelling.length - (is_share ? strlen(share) : 0); i++) {
        char c = spelling.start[i];
        if (is_word_char(c) || c == '%') {
            text_add(name, name->length > start && (is_between_words || c == '%') ? "_" : "");
            text_add(name, c == '%' ? "pct" : (char[]){to_lower(c), '\0'});
        }
        is_between_words = !is_word_char(c);
    }
    text_add(name, is_share ? "_pct" : "");
    for (size_t i = 0; i < COUNT_OF(known_metrics); i++) {
        struct slice words = {text_string(name) + start, name->length - start};
        if (any_pattern_matches(known_metrics[i].spellings, words)) {
            text_truncate(name, start);
            text_add(name, known_metrics[i].name);
            return;
        }
    }
}
