#include "read/common/xla/xla.h"

#include "base/pattern.h"
#include "read/common/copies.h"

#define MOST_REGISTERS 1024 /* of one thread, on any GPU */

static int64_t labelled(struct slice text, const char *label)
{
    return parse_integer(take_digits_after(&text, label));
}

int64_t xla_device(struct slice name)
{
    return labelled(name, "/device:GPU:");
}

int64_t xla_stream(struct slice name)
{
    return labelled(name, "Stream #");
}

static void read_triple(struct slice text, const char *label, int64_t values[3])
{
    for (int i = 0; i < 3 && (!i || values[0] != UNKNOWN); i++)
        values[i] = parse_integer(take_digits_after(&text, i ? "," : label));
}

/* Parses text such as "regs:16 static_shared:0 dynamic_shared:0 grid:1,1,1 block:32,1,1". */
static uint32_t config_of(struct profile *profile, struct slice details)
{
    struct launch_config config = unknown_config;
    read_triple(details, "grid:", config.grid);
    read_triple(details, "block:", config.block);
    /* Some releases for ROCm never set the first two, and print whatever was in memory. */
    if (labelled(details, "regs:") <= MOST_REGISTERS) {
        config.registers = labelled(details, "regs:");
        config.static_shared_bytes = labelled(details, "static_shared:");
    }
    config.dynamic_shared_bytes = labelled(details, "dynamic_shared:");
    add_up_shared_memory(&config);
    if (config.shared_bytes == UNKNOWN)
        config.shared_bytes = max_i64(labelled(details, "shm:"), labelled(details, "group_mem:"));
    return pool_add_value(&profile->configs, &config);
}

struct gpu_op xla_op(struct profile *profile, string_id id, struct slice details)
{
    struct slice name = profile_slice(profile, id);
    struct gpu_op op = new_gpu_op(OP_KERNEL, id);
    bool has_grid = slice_find(details, "grid:");
    if (slice_starts_with(name, "Memset") || (!has_grid && slice_find(details, "num_bytes:"))) {
        op.kind = OP_FILL;
        op.bytes = labelled(details, "num_bytes:");
    } else if (slice_starts_with(name, "Memcpy") || (!has_grid && slice_find(details, "size:"))) {
        op.kind = OP_COPY;
        op.bytes = labelled(details, "size:");
        describe_copy(&op, name);
        op.is_pageable = slice_find(details, ":pageable");
    } else {
        op.config = config_of(profile, details);
        struct slice kernel = without_descriptor_suffix(name);
        op.name = kernel.length < name.length ? profile_add_text(profile, kernel) : id;
    }
    return op;
}

gtl_error *xla_set_owner(struct xla *xla, int64_t correlation, string_id hlo_op)
{
    if (!hlo_op || correlation == UNKNOWN || !(xla->parts & (PART_CALLS | PART_RANGES)))
        return NULL;
    uint32_t known = intmap_get(&xla->owners, correlation);
    CHECK_ALLOC(known == hlo_op ||
                intmap_set(&xla->owners, correlation, known == NO_INDEX ? hlo_op : 0));
    return NULL;
}

enum range_kind xla_range_kind(struct slice name)
{
    if (slice_starts_with(name, "$"))
        return any_pattern_matches(JAX_WAITS, name) ? RANGE_OPERATOR : RANGE_FRAME;
    return any_pattern_matches("*::*|*Backward|*Backward0|*Backward1", name) ? RANGE_OPERATOR
                                                                             : RANGE_ANNOTATION;
}

gtl_error *xla_add_host_event(struct xla *xla, const struct xla_event *event)
{
    struct profile *profile = xla->profile;
    profile->first_event = min_i64(profile->first_event, event->start);
    if (event->correlation != UNKNOWN) {
        CHECK_ALLOC(vec_push(&profile->calls,
                             (struct api_call){event->start, event->end, event->correlation,
                                               event->name, event->thread}));
        return NULL;
    }
    struct range range = {event->start, event->end, event->name, .thread = event->thread,
                          .kind = (uint8_t)event->kind};
    if (event->step != UNKNOWN) {
        range.kind = RANGE_ANNOTATION;
        set_attribute(profile, &range.attributes, ATTRIBUTE_STEP, event->step);
    } else if (event->hlo_op && range.kind != RANGE_FRAME) {
        range.kind = RANGE_OPERATOR;
        xla->has_hlo_ranges = true;
    }
    CHECK_ALLOC(vec_push(&profile->ranges, range));
    return NULL;
}

/* With several GPUs, XLA launches from a thread for each, while the user's thread waits. */
static void find_launching_threads(struct profile *profile)
{
    for (size_t i = 0; i < profile->threads.count; i++)
        profile->threads.items[i].is_autograd |= slice_starts_with(
            profile_slice(profile, profile->threads.items[i].name), "py_xla_execute/");
}

/* Where only the GPU's work names its hlo_op, an operator of that name is put around the launch. */
static gtl_error *add_hlo_ranges(struct xla *xla)
{
    struct profile *profile = xla->profile;
    for (size_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        uint32_t owner = intmap_get(&xla->owners, call->correlation);
        struct range range = {call->start, call->end, owner, .thread = call->thread,
                              .kind = RANGE_OPERATOR};
        CHECK_ALLOC(!owner || owner == NO_INDEX || vec_push(&profile->ranges, range));
    }
    return NULL;
}

/* All ranges help to find the threads of calls, even those that nobody asked for. */
static void drop_unwanted_ranges(struct profile *profile, unsigned parts)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->ranges.count; i++)
        if (parts & (profile->ranges.items[i].kind == RANGE_FRAME ? PART_FRAMES : PART_RANGES))
            profile->ranges.items[kept++] = profile->ranges.items[i];
    profile->ranges.count = kept;
}

gtl_error *xla_finish(struct xla *xla, gtl_error *error)
{
    find_launching_threads(xla->profile);
    if (!error)
        error = join_call_rows(xla->profile, &xla->owners);
    if (!error && !xla->has_hlo_ranges && xla->parts & PART_RANGES)
        error = add_hlo_ranges(xla);
    drop_unwanted_ranges(xla->profile, xla->parts);
    intmap_free(&xla->owners);
    return error;
}
