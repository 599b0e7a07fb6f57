/* This file checks the names given to --columns, because a misspelt field would just be lost. */
#include "read/monitor/monitor.h"

#include "base/pattern.h"

static const char *const field_names[] = {
    "clocks.current.graphics",
    "clocks.current.memory",
    "clocks.current.sm",
    "clocks.current.video",
    "clocks.gr",
    "clocks.mem",
    "clocks.sm",
    "clocks.video",
    "compute_cap",
    "compute_mode",
    "count",
    "date",
    "driver_version",
    "energy.total",
    "enforced.power.limit",
    "fan.speed",
    "gpu",
    "gpu_bus_id",
    "gpu_id",
    "gpu_index",
    "gpu_name",
    "gpu_serial",
    "gpu_uuid",
    "host",
    "hostname",
    "index",
    "memory.free",
    "memory.reserved",
    "memory.total",
    "memory.used",
    "name",
    "node",
    "pci.bus",
    "pci.bus_id",
    "pci.device",
    "pci.device_id",
    "pci.domain",
    "persistence_mode",
    "power.default_limit",
    "power.draw",
    "power.draw.average",
    "power.draw.instant",
    "power.limit",
    "power.management",
    "power.max_limit",
    "power.min_limit",
    "pstate",
    "serial",
    "temperature.gpu",
    "temperature.gpu.tlimit",
    "temperature.memory",
    "time",
    "timestamp",
    "total_energy_consumption",
    "utilization.decoder",
    "utilization.encoder",
    "utilization.gpu",
    "utilization.jpeg",
    "utilization.memory",
    "utilization.ofa",
    "uuid",
};

/* No figure depends on these, and each driver adds to them. */
#define OTHER_FIELDS                                                                             \
    "_|*_version|*_mode|accounting.*|c2c.*|clocks.applications.*|clocks.default_applications.*|" \
    "clocks.max.*|clocks_event_reasons*|clocks_throttle_reasons*|display_*|dramencryption.*|"    \
    "driver_model.*|ecc.*|edpp_*|encoder.*|fabric.*|gom.*|gpu_operation_mode.*|"                 \
    "gpu_recovery_action|gsp.*|inforom.*|mig.*|module.*|pci.*class|pci.sub_device_id|pcie.*|"    \
    "platform.*|power_smoothing.*|protected_memory.*|remapped_rows.*|reset_status.*|"            \
    "retired_pages.*|vgpu_*"

gtl_error *check_field_names(const struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->headings.count; i++) {
        struct slice name = sheet->headings.items[i].name;
        bool is_known = any_pattern_matches(OTHER_FIELDS, name);
        for (size_t k = 0; k < COUNT_OF(field_names); k++)
            is_known |= slice_is(name, field_names[k]);
        if (is_known)
            continue;
        char wanted[64];
        snprintf(wanted, sizeof wanted, "%.*s", SLICE_ARGS(name));
        struct near_names near = {.wanted = wanted};
        for (size_t k = 0; k < COUNT_OF(field_names); k++)
            near_names_offer(&near, field_names[k]);
        return error_usage(
            "--columns has '%s', which is no field of nvidia-smi; the nearest is %s. "
            "Write _ for a column to leave out",
            wanted, near.best[0].name);
    }
    return NULL;
}
