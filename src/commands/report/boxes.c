/* This file merges the short events of a timeline's lane into boxes, to keep the page small. */

#include "base/intervals.h"
#include "commands/report/report.h"

#define PRECISION 1.15 /* the search stops within this factor of the best resolution */

size_t end_of_box(const lane_events *events, size_t first, int64_t resolution)
{
    const struct lane_event *items = events->items;
    size_t end = first + 1;
    while (items[first].end - items[first].start < resolution && end < events->count &&
           items[end].start - items[first].start < resolution &&
           items[end].end - items[end].start < resolution)
        end++;
    return end;
}

static bool fits(const lane_events *lanes, size_t count, int64_t resolution, size_t budget)
{
    size_t boxes = 0;
    for (const lane_events *lane = lanes; lane < lanes + count; lane++)
        for (size_t i = 0; i < lane->count && boxes <= budget; boxes++)
            i = end_of_box(lane, i, resolution);
    return boxes <= budget;
}

int64_t find_resolution(const lane_events *lanes, size_t count, size_t budget)
{
    if (fits(lanes, count, 0, budget))
        return 0;
    double too_fine = 1;
    double enough = 0x1p62;
    while (enough > PRECISION * too_fine) {
        double middle = sqrt(too_fine * enough);
        *(fits(lanes, count, (int64_t)middle, budget) ? &enough : &too_fine) = middle;
    }
    return (int64_t)enough;
}

struct box merge_events(const struct lane_event *events, size_t count, int64_t *time_of_name)
{
    struct coverage busy[CLASS_COUNT] = {NO_COVERAGE, NO_COVERAGE, NO_COVERAGE};
    string_id name = events->name;
    for (const struct lane_event *event = events; event < events + count; event++) {
        for (size_t k = event->op_class; k < CLASS_COUNT; k++)
            cover(&busy[k], event->start, event->end);
        time_of_name[event->name] += event->end - event->start;
        name = time_of_name[event->name] > time_of_name[name] ? event->name : name;
    }
    for (size_t i = 0; i < count; i++)
        time_of_name[events[i].name] = 0;
    return (struct box){events->start,
                        busy[CLASS_COUNT - 1].covered_to,
                        name,
                        {busy[0].total, busy[1].total, busy[2].total}};
}
