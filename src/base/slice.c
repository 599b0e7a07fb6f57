#include "base/slice.h"

typedef char bytes_16 __attribute__((vector_size(16)));

static ALWAYS_INLINE bytes_16 load_bytes(const char *at)
{
    bytes_16 bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* It looks at 16 places at once for the needle's first, middle and last byte. */
const char *find_common_slice(struct slice slice, struct slice needle)
{
    const size_t middle = needle.length / 2;
    const size_t last = needle.length - 1;
    const size_t places = slice.length - last;
    for (size_t done = 0; places >= sizeof(bytes_16) && done < places; done += sizeof(bytes_16)) {
        const char *at = slice.start + min_size(done, places - sizeof(bytes_16));
        bytes_16 fits = (bytes_16)((load_bytes(at) == needle.start[0]) &
                                   (load_bytes(at + middle) == needle.start[middle]) &
                                   (load_bytes(at + last) == needle.start[last]));
        uint64_t halves[2];
        memcpy(halves, &fits, sizeof halves);
        for (size_t half = 0; (halves[0] | halves[1]) && half < 2; half++) {
            for (uint64_t bits = le64toh(halves[half]) & 0x0101010101010101U; bits;
                 bits &= bits - 1) {
                const char *found = at + 8 * half + __builtin_ctzll(bits) / 8;
                if (memcmp(found, needle.start, needle.length) == 0)
                    return found;
            }
        }
    }
    for (const char *at = slice.start; places < sizeof(bytes_16) && at < slice.start + places; at++)
        if (at[0] == needle.start[0] && at[last] == needle.start[last] &&
            memcmp(at, needle.start, needle.length) == 0)
            return at;
    return NULL;
}
