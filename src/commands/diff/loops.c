/* This file guesses which range marks the steps of a program that has no ProfilerStep. */
#include "commands/diff/diff.h"

#define FEWEST_TURNS 3
#define LONGEST_NAME 60

gtl_error *tally_loops(struct view *view, struct tally *loops)
{
    const struct profile *profile = view->profile;
    struct {
        uint32_t thread;
        struct loop_row row;
    } *by_name = arena_alloc(&view->arena, pool_id_limit(&profile->strings) * sizeof *by_name);
    CHECK_ALLOC(by_name);
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (range_role(&view->roles, range) != ROLE_USER_RANGE || !range_is_selected(view, i))
            continue;
        string_id name = range_name(&view->roles, range);
        struct loop_row *row = &by_name[name].row;
        if (by_name[name].thread != range->thread)
            *row = (struct loop_row){0};
        by_name[name].thread = range->thread;
        *row = (struct loop_row){name, row->count + 1, row->total + range->end - range->start};
        CHECK_ALLOC(row->count < FEWEST_TURNS || tally_fold(loops, row));
    }
    return NULL;
}

static bool is_plain(const char *name)
{
    size_t length = 0;
    while (is_word_char(name[length]) || (name[length] && strchr(" .:/-", name[length])))
        length++;
    return !name[length] && length <= LONGEST_NAME;
}

struct loop find_loop(const struct query_results *results, const struct tally *loops)
{
    struct loop loop = {0};
    int64_t longest = 0;
    for (size_t i = 0; i < loops->count; i++) {
        const struct loop_row *row = tally_row(loops, i);
        const char *name = reduction_text(results->reduction, row->name);
        if (name && (!loop.name || row->total > longest ||
                     (row->total == longest && strcmp(name, loop.name) < 0))) {
            loop = (struct loop){name, row->count};
            longest = row->total;
        }
    }
    return loop.name && is_plain(loop.name) ? loop : (struct loop){0};
}
