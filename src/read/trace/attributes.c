/* This file reads the optional arguments of an event, such as those of a collective. */
#include "model/element_type.h"
#include "read/trace/trace.h"

#define LARGEST_MESSAGE ((int64_t)1 << 44)

static int64_t product(int64_t a, int64_t b)
{
    return a < 0 || b < 0 || (int128)a * b > LARGEST_MESSAGE ? UNKNOWN : a * b;
}

/* Returns the text between the first `open` and the next `close`. */
static struct slice first_between(struct slice text, const char *open, char close)
{
    struct slice inside = slice_of("");
    const char *start = slice_find(text, open);
    struct slice rest = start ? slice_between(start + strlen(open), slice_end(text)) : inside;
    slice_split(&rest, close, &inside);
    return inside;
}

static int64_t first_input_bytes(const struct event *event)
{
    struct slice shapes = event_raw(event, ARG_SHAPES);
    if (!shapes.length)
        return UNKNOWN;
    struct slice sizes =
        slice_trim(first_between(slice_between(shapes.start + 1, slice_end(shapes)), "[", ']'));
    int64_t bytes =
        element_size(first_between(event_raw(event, ARG_ATTRIBUTES + ATTRIBUTE_TYPES), "\"", '"'));
    for (struct slice size; sizes.length && slice_split(&sizes, ',', &size);)
        bytes = product(bytes, parse_whole_number(slice_trim(size)));
    return bytes;
}

static int64_t read_attribute(struct batch *batch, const struct event *event,
                              enum attribute attribute)
{
    enum field field = ARG_ATTRIBUTES + attribute;
    if (!event_raw(event, field).length)
        return UNKNOWN;
    if (attribute_types[attribute].type == GTL_TEXT)
        return batch_string(batch, event, field);
    return attribute_types[attribute].type == GTL_REAL
               ? real_attribute(parse_real(event_raw(event, field)))
               : event_integer(event, field);
}

uint32_t batch_attributes(struct batch *batch, const struct event *event)
{
    /* Older releases describe a collective only by an annotation's name and shapes. */
    bool is_old_collective = slice_starts_with(event_raw(event, FIELD_NAME), "nccl:") &&
                             !event_has(event, ARG_ATTRIBUTES + ATTRIBUTE_COLLECTIVE);
    uint64_t wanted = event->present[1] & batch->wanted_attributes;
    if (!wanted && !is_old_collective)
        return 0;
    struct attributes set;
    int64_t *values = set.values;
    for (enum attribute i = 0; i < ATTRIBUTE_COUNT; i++)
        values[i] = wanted >> i & 1 ? read_attribute(batch, event, i) : UNKNOWN;
    if (is_old_collective) {
        values[ATTRIBUTE_COLLECTIVE] = batch_string(batch, event, FIELD_NAME);
        values[ATTRIBUTE_IN_BYTES] = first_input_bytes(event);
    } else if (values[ATTRIBUTE_IN_BYTES] != UNKNOWN || values[ATTRIBUTE_OUT_BYTES] != UNKNOWN) {
        int64_t size = element_size(event_raw(event, ARG_ELEMENT_TYPE));
        values[ATTRIBUTE_IN_BYTES] = product(values[ATTRIBUTE_IN_BYTES], size);
        values[ATTRIBUTE_OUT_BYTES] = product(values[ATTRIBUTE_OUT_BYTES], size);
    }
    return pool_add_value(&batch->records.attributes, &set);
}
