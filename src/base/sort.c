#include "base/sort.h"

#define DIGIT_BITS 11
#define DIGITS ((size_t)1 << DIGIT_BITS)
#define FEWEST_FOR_RADIX 256

bool grow_sort_room(struct sort_room *room, size_t size)
{
    size = max_size(size, min_size(2 * room->capacity + KIB, MIB));
    char *grown = block_grow(room->items, room->capacity, size);
    if (grown)
        *room = (struct sort_room){grown, size};
    return grown;
}

static void sort_by_digit(const int64_t *from, int64_t *to, size_t count, unsigned shift)
{
    uint32_t next[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        next[(uint64_t)from[i] >> shift & (DIGITS - 1)]++;
    uint32_t total = 0;
    for (size_t digit = 0; digit < DIGITS; digit++) {
        total += next[digit];
        next[digit] = total - next[digit];
    }
    for (size_t i = 0; i < count; i++)
        to[next[(uint64_t)from[i] >> shift & (DIGITS - 1)]++] = from[i];
}

bool sort_durations(int64_t *values, size_t count)
{
    if (count < FEWEST_FOR_RADIX)
        return sort_int64s(values, count);
    int64_t *spare = block_zeroed(count * sizeof *spare);
    if (!spare)
        return false;
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= (uint64_t)values[i];
    int64_t *sorted = values;
    for (unsigned shift = 0; shift < 64 && bits >> shift; shift += DIGIT_BITS) {
        int64_t *other = sorted == values ? spare : values;
        sort_by_digit(sorted, other, count, shift);
        sorted = other;
    }
    if (sorted != values)
        memcpy(values, sorted, count * sizeof *values);
    block_free(spare, count * sizeof *spare);
    return true;
}

size_t count_distinct(int64_t *values, size_t count)
{
    if (!sort_durations(values, count))
        return 0;
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        distinct += !i || values[i - 1] != values[i];
    return distinct;
}
