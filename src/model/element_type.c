#include "model/element_type.h"

#include "base/pattern.h"

int64_t element_size(struct slice type)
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
