/* This file recognises XPlane, the profile of JAX and TensorFlow. */
#include "read/format.h"

static bool is_xplane(const struct probe *probe)
{
    return slice_starts_with(probe->head, "\n") &&
           memchr(probe->head.start, 0, probe->head.length) && slice_find(probe->head, "/host:");
}

const struct format xplane_format = {
    "xplane", is_xplane, .refusal = "this is an XPlane file, which gputally does not read"};
