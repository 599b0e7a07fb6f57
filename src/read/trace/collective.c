/* The arguments of collectives, which different releases put on different events. */
#include "base/number.h"
#include "base/pattern.h"
#include "read/trace/batch.h"

#define LARGEST_MESSAGE ((int64_t)1 << 44)

/* Takes the spellings of both c10::ScalarType and C++. */
static int64_t element_size(struct slice type)
{
    static const struct {
        const char *patterns;
        int64_t bytes;
    } types[] = {
        {"ComplexDouble|*complex<double>", 16},
        {"Double|double|Long|long*|ComplexFloat|*complex<float>|UInt64|unsigned long*", 8},
        {"Half|*::Half|*BFloat16|Short|short*|UInt16", 2},
        {"*Float8*|Byte|Char|Bool|*char|bool", 1},
        {"Float|float|Int|int|UInt32|unsigned int", 4},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (any_pattern_matches(types[i].patterns, type))
            return types[i].bytes;
    return UNKNOWN;
}

static int64_t product(int64_t a, int64_t b)
{
    return a < 0 || b < 0 || (int128)a * b > LARGEST_MESSAGE ? UNKNOWN : a * b;
}

/* What stands between the first `open` in `text` and the next `close`. */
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
        first_between(slice_between(shapes.start + 1, slice_end(shapes)), "[", ']');
    int64_t bytes = element_size(first_between(event_raw(event, ARG_TYPES), "\"", '"'));
    for (struct slice size; sizes.length && slice_split(&sizes, ',', &size);)
        bytes = product(bytes, parse_integer(slice_trim(size)));
    return bytes;
}

gtl_error *batch_add_collective(struct batch *batch, const struct event *event, uint32_t *index)
{
    struct collective collective = {0, 0, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};
    struct slice name = event_raw(event, FIELD_NAME);
    *index = NO_INDEX;
    if (event_has(event, ARG_COLLECTIVE)) {
        int64_t size = element_size(event_raw(event, ARG_ELEMENT_TYPE));
        collective.kind = batch_string(batch, event, ARG_COLLECTIVE);
        if (event_raw(event, ARG_GROUP).length)
            collective.group = batch_string(batch, event, ARG_GROUP);
        collective.sequence = event_integer(event, ARG_SEQUENCE);
        collective.group_size = event_integer(event, ARG_GROUP_SIZE);
        collective.in_bytes = product(event_integer(event, ARG_IN_ELEMENTS), size);
        collective.out_bytes = product(event_integer(event, ARG_OUT_ELEMENTS), size);
    } else if (slice_starts_with(name, "nccl:")) {
        collective.kind = batch_string(batch, event, FIELD_NAME);
        collective.in_bytes = first_input_bytes(event);
    } else {
        return NULL;
    }
    *index = (uint32_t)batch->records.collectives.count;
    CHECK_ALLOC(vec_push(&batch->records.collectives, collective));
    return NULL;
}
