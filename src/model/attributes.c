#include "model/profile.h"

/* Traces count message sizes in elements. We keep bytes, so `export` states one-byte elements. */
const struct attribute_type attribute_types[ATTRIBUTE_COUNT] = {
    [ATTRIBUTE_COLLECTIVE] = {"Collective name", .type = GTL_TEXT},
    [ATTRIBUTE_GROUP] = {"Process Group Name", .type = GTL_TEXT},
    [ATTRIBUTE_GROUP_DESCRIPTION] = {"Process Group Description", .type = GTL_TEXT},
    [ATTRIBUTE_GROUP_SIZE] = {"Group size", .type = GTL_INTEGER},
    [ATTRIBUTE_SEQUENCE] = {"Seq", .type = GTL_INTEGER},
    [ATTRIBUTE_IN_BYTES] = {"In msg nelems", .type = GTL_INTEGER},
    [ATTRIBUTE_OUT_BYTES] = {"Out msg nelems", .type = GTL_INTEGER},
    [ATTRIBUTE_SOURCE_RANK] = {"Src Rank", .type = GTL_INTEGER},
    [ATTRIBUTE_DESTINATION_RANK] = {"Dst Rank", .type = GTL_INTEGER},
    [ATTRIBUTE_BLOCKS_PER_SM] = {"blocks per SM", GTL_REAL, "blocks_per_sm", GTL_UNIT_NONE,
                                 AGGREGATE_MEAN, NULL},
    [ATTRIBUTE_COMPUTE_THROUGHPUT] = {"compute throughput %", GTL_REAL, "compute_pct",
                                      GTL_UNIT_PERCENT, AGGREGATE_MEAN, COUNTER_COMPUTE},
    [ATTRIBUTE_MEMORY_THROUGHPUT] = {"memory throughput %", GTL_REAL, "memory_pct",
                                     GTL_UNIT_PERCENT, AGGREGATE_MEAN, COUNTER_MEMORY},
    [ATTRIBUTE_ACHIEVED_OCCUPANCY] = {"measured occupancy %", GTL_REAL, "achieved_occupancy_pct",
                                      GTL_UNIT_PERCENT, AGGREGATE_MEAN, COUNTER_ACHIEVED_OCCUPANCY},
    [ATTRIBUTE_OCCUPANCY] = {.type = GTL_REAL, .counter = COUNTER_OCCUPANCY},
    [ATTRIBUTE_WAVES] = {.type = GTL_REAL, .counter = COUNTER_WAVES},
    [ATTRIBUTE_STEP] = {"step_num", .type = GTL_INTEGER},
    [ATTRIBUTE_FIRST_METRIC] = {.type = GTL_INTEGER},
    [ATTRIBUTE_STACK] = {"Call stack", .type = GTL_TEXT},
    [ATTRIBUTE_TYPES] = {"Input type", .type = GTL_TEXT},
    [ATTRIBUTE_SCALARS] = {"Concrete Inputs", .type = GTL_TEXT},
    [ATTRIBUTE_STRIDES] = {"Input Strides", .type = GTL_TEXT},
    [ATTRIBUTE_BACKEND] = {"kernel_backend", .type = GTL_TEXT},
    [ATTRIBUTE_FLOPS] = {"kernel_flop", .type = GTL_REAL},
    [ATTRIBUTE_GIGABYTES] = {"kernel_num_gb", .type = GTL_REAL},
};

struct attributes get_attributes(const struct profile *profile, uint32_t id)
{
    struct attributes attributes;
    for (enum attribute i = 0; i < ATTRIBUTE_COUNT; i++)
        attributes.values[i] = get_attribute(profile, id, i);
    return attributes;
}

void set_attribute(struct profile *profile, uint32_t *id, enum attribute attribute, int64_t value)
{
    if (value == get_attribute(profile, *id, attribute))
        return;
    struct attributes attributes = get_attributes(profile, *id);
    attributes.values[attribute] = value;
    *id = pool_add_value(&profile->attributes, &attributes);
}
