/* This file recognises each monitor's header, and maps its columns to metrics. */
#include "read/monitor/monitor.h"

#include "base/pattern.h"

/* In the order of enum power_field. A mean over the last second lags behind the work. */
#define POWER_FIELDS "power.draw.instant|power.draw|power.draw.average"

struct known_field {
    const char *names; /* the first one present is used; others become separate metrics */
    const char *metric;
    const char *unit;
    double scale;
    bool is_main;
};

static const struct known_field query_fields[] = {
    {"utilization.gpu", METRIC_UTIL, "%", 1, true},
    {"utilization.memory", METRIC_MEMORY_UTIL, "%", 1, true},
    {"memory.used", METRIC_MEMORY_USED, "MiB", MEBIBYTE, true},
    {POWER_FIELDS, METRIC_POWER, "W", 1, true},
    {"total_energy_consumption|energy.total", METRIC_ENERGY, "mJ", 0.001, true},
    {"temperature.gpu", METRIC_TEMPERATURE, "C", 1, true},
    {"memory.total", "mem_total_bytes", "MiB", MEBIBYTE, false},
    {"memory.free", "mem_free_bytes", "MiB", MEBIBYTE, false},
    {"memory.reserved", "mem_reserved_bytes", "MiB", MEBIBYTE, false},
    {"power.limit", "power_limit_w", "W", 1, false},
    {"temperature.memory", "mem_temperature_c", "C", 1, false},
    {"clocks.current.sm|clocks.sm", METRIC_SM_CLOCK, "MHz", 1, false},
    {"clocks.current.memory|clocks.mem", METRIC_MEMORY_CLOCK, "MHz", 1, false},
    {"clocks.current.graphics|clocks.gr", "graphics_clock_mhz", "MHz", 1, false},
    {"fan.speed", METRIC_FAN, "%", 1, false},
    {0},
};

/* dmon writes MB for mebibytes. */
static const struct known_field dmon_fields[] = {
    {"sm", METRIC_UTIL, "%", 1, true},
    {"mem", METRIC_MEMORY_UTIL, "%", 1, true},
    {"fb", METRIC_MEMORY_USED, "MB", MEBIBYTE, true},
    {"pwr", METRIC_POWER, "W", 1, true},
    {"gtemp|temp", METRIC_TEMPERATURE, "C", 1, true},
    {"mtemp", "mem_temperature_c", "C", 1, false},
    {"pclk", METRIC_SM_CLOCK, "MHz", 1, false},
    {"mclk", METRIC_MEMORY_CLOCK, "MHz", 1, false},
    {0},
};

/* dcgmi's profiling fields are fractions, which are scaled to percentages. */
static const struct known_field dcgmi_fields[] = {
    {"gputl", METRIC_UTIL, "%", 1, true},
    {"mcutl", METRIC_MEMORY_UTIL, "%", 1, true},
    {"fbusd", METRIC_MEMORY_USED, "MiB", MEBIBYTE, true},
    {"power", METRIC_POWER, "W", 1, true},
    {"totec", METRIC_ENERGY, "mJ", 0.001, true},
    {"tmptr", METRIC_TEMPERATURE, "C", 1, true},
    {"smact", METRIC_SM_ACTIVE, "", 100, true},
    {"gract", "gr_active_pct", "", 100, false},
    {"smocc", "sm_occupancy_pct", "", 100, false},
    {"tenso", "tensor_active_pct", "", 100, false},
    {"drama", "dram_active_pct", "", 100, false},
    {"fp64a", "fp64_active_pct", "", 100, false},
    {"fp32a", "fp32_active_pct", "", 100, false},
    {"fp16a", "fp16_active_pct", "", 100, false},
    {"fbttl", "mem_total_bytes", "MiB", MEBIBYTE, false},
    {"fbfre", "mem_free_bytes", "MiB", MEBIBYTE, false},
    {"mmtmp", "mem_temperature_c", "C", 1, false},
    {"smclk", METRIC_SM_CLOCK, "MHz", 1, false},
    {"mmclk", METRIC_MEMORY_CLOCK, "MHz", 1, false},
    {0},
};

static bool is_query_metric(struct slice name)
{
    for (size_t i = 0; i < name.length; i++)
        if (!is_word_char(name.start[i]) && name.start[i] != '.')
            return false;
    return any_pattern_matches(
        "utilization.*|memory.used|memory.free|memory.total|power.*|temperature.gpu*|"
        "temperature.memory|clocks.*|fan.speed|total_energy_consumption",
        name);
}

int recognise_monitor(const struct sheet *sheet)
{
    if (sheet->headings.count > 1 && slice_is(sheet->headings.items[0].name, "entity"))
        return slice_starts_with(slice_trim(sheet->line), "#") ? DCGMI_DMON : NO_MONITOR;
    if (sheet_has(sheet, "gpu") && sheet_column(sheet, "gpu") <= 2 &&
        sheet_has(sheet, "pwr|sm|fb|mclk|rxpci|pviol|sbecc"))
        return sheet_has(sheet, "pid") ? SMI_PMON : SMI_DMON;
    /* A command line that was echoed into the log names the same fields. */
    if (sheet->separator == BY_WORDS || slice_find(sheet->line, "--"))
        return NO_MONITOR;
    for (size_t i = 0; i < sheet->headings.count; i++)
        if (is_query_metric(sheet->headings.items[i].name))
            return SMI_QUERY;
    return NO_MONITOR;
}

double scale_of_unit(const struct metric_field *field, struct slice unit)
{
    if (!unit.length || slices_equal(unit, field->unit))
        return field->scale;
    if (field->scale == MEBIBYTE)
        return bytes_per_unit(unit, 1024);
    /* Converts between a unit and its thousandth, as for mW and W, or J and mJ. */
    bool is_milli = unit.length == 2 && unit.start[0] == 'm';
    if (unit.length - is_milli == 1 && field->unit.length &&
        to_lower(slice_end(unit)[-1]) == to_lower(slice_end(field->unit)[-1]))
        return is_milli ? 0.001 : 1;
    return !field->unit.length || slice_is_any_case(unit, field->unit.start) || slice_is(unit, "°C")
               ? field->scale
               : 0;
}

static bool is_listed(const struct fields *fields, size_t column, string_id metric)
{
    for (size_t i = 0; i < fields->metrics.count; i++)
        if (fields->metrics.items[i].column == column || fields->metrics.items[i].metric == metric)
            return true;
    return false;
}

/* Identifiers and versions look like numbers too. */
static bool is_label(struct slice name)
{
    return any_pattern_matches(
        "*id|*index|*version*|*serial*|count|pci.*|inforom.*|vbios*|*.number|*_number|compute_cap|"
        "timestamp|date|time|gpu|entity|pstate|*name|_|",
        name);
}

static gtl_error *add_other_fields(const struct sheet *sheet, struct profile *profile,
                                   struct fields *fields)
{
    for (size_t i = 0; i < sheet->headings.count; i++) {
        const struct heading *heading = &sheet->headings.items[i];
        char spelling[200];
        snprintf(spelling, sizeof spelling, "%.*s %.*s", SLICE_ARGS(heading->name),
                 SLICE_ARGS(heading->unit));
        struct text name = {0};
        add_plain_metric_name(&name, slice_of(spelling));
        struct metric_field field = {i, pool_add(&profile->strings, text_slice(&name)), 1,
                                     slice_of(""), false};
        text_free(&name);
        bool is_twin = false;
        for (size_t k = 0; k < i && !is_twin; k++)
            is_twin = slices_equal(sheet->headings.items[k].name, heading->name);
        if (!is_twin && !is_label(heading->name) && !is_listed(fields, i, field.metric))
            CHECK_ALLOC(vec_push(&fields->metrics, field));
    }
    return NULL;
}

static void find_limit_fields(const struct sheet *sheet, struct fields *fields)
{
    static const char *const names[COUNT_OF(fields->limits)] = {
        "memory.total|fbttl", "power.limit|pmlmt", "enforced.power.limit|eplmt", "power.max_limit"};
    fields->limit_count = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct metric_field field = {sheet_column(sheet, names[i]), .scale = i ? 1 : MEBIBYTE,
                                     .unit = slice_of(i ? "W" : "MiB")};
        if (field.column != NO_INDEX)
            fields->limits[fields->limit_count++] = (struct limit_field){field, .is_power = i};
    }
}

void choose_power_field(const struct sheet *sheet, const struct profile *profile,
                        struct fields *fields)
{
    struct slice name;
    enum power_field kind = POWER_INSTANT;
    for (struct slice rest = slice_of(POWER_FIELDS); slice_split(&rest, '|', &name); kind++) {
        for (size_t column = 0; column < sheet->headings.count; column++) {
            if (!slices_equal(sheet->headings.items[column].name, name) ||
                !starts_as_number(sheet_cell(sheet, column)))
                continue;
            for (size_t i = 0; i < fields->metrics.count; i++)
                if (slice_is(profile_slice(profile, fields->metrics.items[i].metric), METRIC_POWER))
                    fields->metrics.items[i].column = column;
            fields->power_field = kind;
            fields->has_chosen_power = true;
            return;
        }
    }
}

gtl_error *find_fields(const struct sheet *sheet, enum monitor monitor, unsigned parts,
                       struct profile *profile, struct fields *fields)
{
    fields->date = sheet_column(sheet, "date");
    fields->time = sheet_column(sheet, "timestamp|time");
    fields->index = sheet_column(sheet, "index|gpu|entity|gpu_index|gpu_id");
    fields->uuid = sheet_column(sheet, "uuid|gpu_uuid");
    fields->bus = sheet_column(sheet, "pci.bus_id|gpu_bus_id");
    fields->serial = sheet_column(sheet, "serial|gpu_serial");
    fields->host = sheet_column(sheet, "hostname|host|node");
    fields->name = sheet_column(sheet, "name|gpu_name");
    fields->metrics.count = 0;
    fields->power_field = POWER_BY_MODEL;
    fields->has_chosen_power = !sheet_has(sheet, POWER_FIELDS);
    find_limit_fields(sheet, fields);
    const struct known_field *known = monitor == SMI_QUERY  ? query_fields
                                      : monitor == SMI_DMON ? dmon_fields
                                                            : dcgmi_fields;
    for (; known->names; known++) {
        struct metric_field field = {sheet_column(sheet, known->names), 0, known->scale,
                                     slice_of(known->unit), known->is_main};
        if (field.column == NO_INDEX || !(field.is_main || parts & PART_ALL_METRICS))
            continue;
        field.metric = pool_add_string(&profile->strings, known->metric);
        CHECK_ALLOC(vec_push(&fields->metrics, field));
    }
    return parts & PART_ALL_METRICS ? add_other_fields(sheet, profile, fields) : NULL;
}
