/* This file finds when a report's session began, from the conversions between its clocks. */
#include <stdlib.h>

#include "read/nsys/report.h"

/* Up to 2026.1.0, three offsets lead from the wall clock to the session's. They add modulo 2^64. */
static bool add_up_offsets(struct message session, uint64_t *start)
{
    static const int64_t path[] = {7, 1, 3, 9};
    unsigned found = 0;
    *start = 0;
    for (struct message list = child_at(session, 16), entry; next_child(&list, 1, &entry);)
        for (unsigned i = 0; i + 1 < COUNT_OF(path); i++) {
            char digits[24];
            if (integer_at(entry, 1, 0) != path[i] || integer_at(entry, 2, 0) != path[i + 1] ||
                !slice_is(text_at(entry, 6), "Offset") || found >> i & 1)
                continue;
            snprintf(digits, sizeof digits, "%.*s", SLICE_ARGS(text_at(entry, 5)));
            *start -= strtoull(digits, NULL, 10);
            found |= 1U << i;
        }
    return found == 7;
}

static struct slice id_of_clock(struct message conversion, int64_t kind)
{
    for (struct message list = child_at(conversion, 1), clock; next_child(&list, 1, &clock);)
        if (integer_at(clock, 2, 0) == kind)
            return text_at(clock, 1);
    return slice_of("");
}

/* Later releases link the wall clock to the one on which the session states its start. */
static uint64_t follow_link(const struct report_file *file)
{
    struct slice wall = id_of_clock(file->time_conversion, 11);
    struct slice raw = id_of_clock(file->time_conversion, 7);
    for (struct message list = child_at(file->time_conversion, 2), link;
         wall.length && next_child(&list, 1, &link);) {
        struct message pair = child_at(child_at(link, 3), 1);
        if (slices_equal(text_at(link, 1), wall) && slices_equal(text_at(link, 2), raw) &&
            pair.at < pair.end)
            return (uint64_t)integer_at(pair, 1, 0) - (uint64_t)integer_at(pair, 2, 0) +
                   (uint64_t)integer_at(file->session, 17, 0);
    }
    return 0;
}

int64_t session_start_of(const struct report_file *file)
{
    uint64_t start;
    if (!add_up_offsets(file->session, &start))
        start = follow_link(file);
    return max_i64((int64_t)start, 0);
}
