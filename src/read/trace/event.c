/* This file maps the keys of an event, and of its arguments, to fields. */
#include "read/trace/event.h"

#include "model/provenance.h"

struct key {
    const char *name;
    enum field field;
};

static const struct key event_keys[] = {
    {"ph", FIELD_PHASE}, {"cat", FIELD_CATEGORY}, {"name", FIELD_NAME},    {"pid", FIELD_PID},
    {"tid", FIELD_TID},  {"ts", FIELD_START},     {"dur", FIELD_DURATION}, {"args", FIELD_ARGS},
    {"id", FIELD_FLOW},  {"bp", FIELD_FLOW},      {"s", FIELD_FLOW},
};

/* Letter case varies between releases, and is ignored. */
static const struct key argument_keys[] = {
    {"name", ARG_NAME},
    {"correlation", ARG_CORRELATION},
    {"correlation_id", ARG_CORRELATION},
    {"device", ARG_DEVICE},
    {"Device Id", ARG_DEVICE},
    {"stream", ARG_STREAM},
    {"grid", ARG_GRID},
    {"block", ARG_BLOCK},
    {"registers per thread", ARG_REGISTERS},
    {"shared memory", ARG_SHARED_MEMORY},
    {"bytes", ARG_BYTES},
    {"Addr", ARG_ADDRESS},
    {"Device Type", ARG_DEVICE_TYPE},
    {"Total Allocated", ARG_ALLOCATED},
    {"Total Reserved", ARG_RESERVED},
    {"Input Dims", ARG_SHAPES},
    {"Input type", ARG_TYPES},
    {"Fwd thread id", ARG_FORWARD_THREAD},
    {"finished", ARG_FINISHED},
    {"dtype", ARG_ELEMENT_TYPE},
    {"copy kind", ARG_COPY_KIND},
    {"src kind", ARG_SOURCE_KIND},
    {"dst kind", ARG_DESTINATION_KIND},
    {"kernel_details", ARG_XLA_DETAILS},
    {"memcpy_details", ARG_XLA_DETAILS},
    {"memset_details", ARG_XLA_DETAILS},
    {"hlo_op", ARG_XLA_OP},
    {"step_num", ARG_XLA_STEP},
    {"gputally", ARG_ROW_FACTS},
    {EXPORT_HOST_PROCESS, ARG_HOST_PROCESS},
    {"static shared memory", ARG_STATIC_SHARED},
    {"dynamic shared memory", ARG_DYNAMIC_SHARED},
    {"direction", ARG_DIRECTION},
    {"pageable", ARG_PAGEABLE},
    {"NVTX domain", ARG_DOMAIN},
    {"ended on other thread", ARG_OTHER_THREAD},
    {EXPORT_IS_TASK, ARG_TASK},
    {"value", ARG_VALUE},
};

enum field field_named(struct slice key, bool in_args)
{
    const struct key *keys = in_args ? argument_keys : event_keys;
    size_t count = in_args ? COUNT_OF(argument_keys) : COUNT_OF(event_keys);
    for (size_t i = 0; i < count; i++)
        if (slice_is_any_case(key, keys[i].name))
            return keys[i].field;
    for (enum attribute i = 0; in_args && i < ATTRIBUTE_COUNT; i++)
        if (attribute_types[i].trace_key && slice_is_any_case(key, attribute_types[i].trace_key))
            return ARG_ATTRIBUTES + i;
    return FIELD_OTHER;
}
