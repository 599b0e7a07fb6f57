/* This file gives a sampled metric one name, however a profiler or a user spells it. */
#include "base/pattern.h"
#include "model/samples.h"

/* These are other spellings of our metrics: older captures omit units, and some were renamed. */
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

void add_plain_metric_name(struct text *name, struct slice spelling)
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
}

void add_metric_name(struct text *name, struct slice spelling)
{
    size_t start = name->length;
    add_plain_metric_name(name, spelling);
    for (size_t i = 0; i < COUNT_OF(known_metrics); i++) {
        struct slice words = {text_string(name) + start, name->length - start};
        if (any_pattern_matches(known_metrics[i].spellings, words)) {
            text_truncate(name, start);
            text_add(name, known_metrics[i].name);
            return;
        }
    }
}
