/* What the columns of each monitor's log mean. */
#pragma once

#include "read/common/text/quantity.h"

enum monitor { NO_MONITOR, SMI_QUERY, SMI_DMON, SMI_PMON, DCGMI_DMON };

#define MONITOR_SEPARATORS ",;\t| "

/* For sheet_try_header. */
int recognise_monitor(const struct sheet *sheet);

/* A column that holds a metric. */
struct metric_field {
    size_t column;
    string_id metric;
    double scale; /* from the column's unit to the metric's */
    struct slice unit;
    bool is_main; /* one that `devices` shows by default */
};

/* NO_INDEX for those that the log lacks. */
struct fields {
    size_t date, time, index, uuid, bus, serial, host, name;
    VEC(struct metric_field) metrics;
};

/* Without PART_ALL_METRICS, only the main metrics are listed. */
gtl_error *find_fields(const struct sheet *sheet, enum monitor monitor, unsigned parts,
                       struct profile *profile, struct fields *fields);

/* From a cell's own unit to the metric's; 0 if that is not a unit of the field's kind. */
double scale_of_unit(const struct metric_field *field, struct slice unit);
