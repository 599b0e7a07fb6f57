#include "query/runs.h"

#include "base/sort.h"
#include "query/grouping.h"

static void add_to_capture(struct capture *capture, const struct run_member *member)
{
    if (!capture->lead || (uint64_t)member->rank < (uint64_t)capture->lead->rank ||
        (member->rank == capture->lead->rank && member->events > capture->lead->events))
        capture->lead = member;
    capture->processes++;
    capture->gpus += member->gpus;
    if (member->summed_to) {
        fold_cell(FOLD_MIN, &capture->first, member->origin + member->summed_from);
        fold_cell(FOLD_MAX, &capture->last, member->origin + member->summed_to);
    }
    if (member->first == UNKNOWN)
        return;
    fold_cell(FOLD_MIN, &capture->first, member->origin + member->first);
    fold_cell(FOLD_MAX, &capture->last, member->origin + member->last);
    /* An export's events may span several windows. */
    bool is_whole_file = !member->stated_window;
    fold_cell(FOLD_MIN, &capture->began,
              member->origin + (is_whole_file ? member->file_start : member->first));
    fold_cell(FOLD_MAX, &capture->ended,
              member->origin + (is_whole_file ? member->file_end : member->last));
}

/* 2 for GPU work, 1 for other events, else 0. Only members with the highest value form windows. */
static int64_t content_of(const struct run_member *member)
{
    return (member->gpus > 0) + (member->events > 0);
}

static gtl_error *list_captures(struct grouping *grouping, const bool *is_left_out)
{
    int64_t best = 0;
    for (uint32_t i = 0; i < grouping->members->count; i++)
        if (!is_left_out[member_at(grouping, i)->file])
            best = max_i64(best, content_of(member_at(grouping, i)));
    for (uint32_t i = 0; i < grouping->members->count; i++) {
        const struct run_member *member = member_at(grouping, i);
        if (is_left_out[member->file])
            continue;
        struct key key = {KEY_CAPTURE, member->recording, member->recording ? 0 : member->file,
                          member->stated_window};
        size_t id = pool_add_value(&grouping->keys, &key);
        CHECK_ALLOC(id);
        struct capture *capture = &grouping->captures[id - 1];
        if (id > grouping->count)
            *capture = (struct capture){NULL,    UNKNOWN, UNKNOWN,
                                        UNKNOWN, UNKNOWN, .first_member = NO_INDEX};
        grouping->count = grouping->keys.entries.count;
        grouping->next_member[i] = capture->first_member;
        capture->first_member = i;
        if (content_of(member) == best)
            add_to_capture(capture, member);
    }
    size_t kept = 0;
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->captures[i].lead)
            grouping->captures[kept++] = grouping->captures[i];
    grouping->count = kept;
    return NULL;
}

/*
 * Whether `later` is the same process, profiled again. Containers give every run the same pid, so
 * its step numbers or correlation ids must have gone on from where they were. Without ids, the name
 * of its host must do.
 */
static bool continues(const struct run_member *earlier, const struct run_member *later)
{
    if (earlier->stated_run || later->stated_run)
        return earlier->file == later->file && earlier->stated_run == later->stated_run;
    if (earlier->pid == UNKNOWN || !may_share_host(earlier, later) || later->recording)
        return false;
    if (earlier->recording ||
        (earlier->last_step != UNKNOWN && later->first_step > earlier->last_step))
        return true;
    return earlier->last_id != UNKNOWN ? later->first_id > earlier->last_id
                                       : earlier->host && later->host;
}

/* What is known of the last window in which a process was seen. */
struct sighting {
    const struct run_member *member;
    struct window *window;
};

static gtl_error *number_windows(struct grouping *grouping, const uint32_t *by_time,
                                 struct runs *runs)
{
    struct sighting *sightings = arena_array(grouping->arena, struct sighting, grouping->count);
    int64_t *windows_of_run = arena_array(grouping->arena, int64_t, grouping->count + 1);
    CHECK_ALLOC(sightings && windows_of_run);
    pool_free(&grouping->keys);
    for (size_t i = 0; i < grouping->count; i++) {
        const struct capture *capture = &grouping->captures[by_time[i]];
        const struct run_member *lead = capture->lead;
        struct window *window = &runs->windows[runs->window_of_member[capture->first_member]];
        int64_t key[] = {lead->stated_run ? lead->file : lead->pid,
                         lead->stated_run ? -lead->stated_run : lead->rank};
        size_t id = pool_add_value(&grouping->keys, &key);
        CHECK_ALLOC(id);
        struct sighting *earlier = &sightings[id - 1];
        if (!window->run) {
            bool goes_on = earlier->member && continues(earlier->member, lead);
            window->run = goes_on ? earlier->window->run : (int64_t)++runs->run_count;
            window->number = ++windows_of_run[window->run];
        }
        *earlier = (struct sighting){lead, window};
    }
    return NULL;
}

static bool began_before(const void *a, const void *b, const void *context)
{
    const struct capture *captures = context;
    return captures[*(const uint32_t *)a].first < captures[*(const uint32_t *)b].first;
}

static gtl_error *make_windows(struct grouping *grouping, struct runs *runs)
{
    uint32_t *by_time = arena_array(grouping->arena, uint32_t, grouping->count);
    uint32_t *of_group = arena_array(grouping->arena, uint32_t, grouping->count); /* plus one */
    runs->windows = arena_array(grouping->arena, struct window, grouping->count);
    CHECK_ALLOC(by_time && of_group && runs->windows);
    for (uint32_t i = 0; i < grouping->count; i++)
        by_time[i] = i;
    CHECK_ALLOC(
        sort_items(by_time, grouping->count, sizeof *by_time, began_before, grouping->captures));
    for (size_t i = 0; i < grouping->count; i++) {
        const struct capture *capture = &grouping->captures[by_time[i]];
        if (!of_group[capture->group]) {
            runs->windows[runs->window_count].world_size = UNKNOWN;
            of_group[capture->group] = (uint32_t)++runs->window_count;
        }
        struct window *window = &runs->windows[of_group[capture->group] - 1];
        window->gpus += capture->gpus;
        window->processes += capture->processes;
        /* Processes without a rank stand for some of those that list_ranks will not find. */
        window->missing_ranks -= capture->lead->rank == UNKNOWN ? capture->processes : 0;
        window->world_size = max_i64(window->world_size, capture->lead->world_size);
        for (uint32_t k = capture->first_member; k != NO_INDEX; k = grouping->next_member[k])
            runs->window_of_member[k] = of_group[capture->group] - 1;
    }
    return number_windows(grouping, by_time, runs);
}

struct rank_in_window {
    int64_t window, rank;
};

static gtl_error *list_ranks(struct runs *runs, struct arena *arena)
{
    size_t count = 0;
    struct rank_in_window *all = arena_array(arena, struct rank_in_window, runs->members->count);
    int64_t *ranks = arena_array(arena, int64_t, runs->members->count);
    CHECK_ALLOC(all && ranks);
    for (size_t i = 0; i < runs->members->count; i++) {
        const struct run_member *member = tally_row(runs->members, i);
        if (runs->window_of_member[i] != NO_INDEX && member->rank != UNKNOWN)
            all[count++] = (struct rank_in_window){runs->window_of_member[i], member->rank};
    }
    CHECK_ALLOC(sort_by_member(all, count, rank) && sort_by_member(all, count, window));
    for (size_t i = 0; i < count; i++) {
        struct window *window = &runs->windows[all[i].window];
        if (!window->ranks) {
            window->ranks = ranks;
            window->missing_ranks += max_i64(window->world_size, 0);
        } else if (all[i].rank == all[i - 1].rank) {
            continue;
        }
        *ranks++ = all[i].rank;
        window->rank_count++;
        window->missing_ranks -= all[i].rank < window->world_size;
    }
    for (size_t i = 0; i < runs->window_count; i++)
        runs->windows[i].missing_ranks = max_i64(runs->windows[i].missing_ranks, 0);
    return NULL;
}

static gtl_error *group(struct grouping *grouping, const bool *is_left_out, struct runs *runs)
{
    TRY(list_captures(grouping, is_left_out));
    TRY(group_captures(grouping));
    TRY(make_windows(grouping, runs));
    return list_ranks(runs, grouping->arena);
}

gtl_error *group_into_runs(const struct reduction *reduction, const struct tally *members,
                           const bool *is_left_out, struct arena *arena, struct runs *runs)
{
    struct grouping grouping = {members, arena, arena_array(arena, struct capture, members->count),
                                .next_member = arena_array(arena, uint32_t, members->count),
                                .groups = arena_array(arena, uint32_t, members->count)};
    *runs = (struct runs){.members = members,
                          .first_member =
                              arena_array(arena, uint32_t, pool_id_limit(&reduction->strings)),
                          .window_of_member = arena_array(arena, uint32_t, members->count)};
    CHECK_ALLOC(grouping.captures && grouping.next_member && grouping.groups &&
                runs->first_member && runs->window_of_member);
    for (uint32_t i = (uint32_t)members->count; i--;) {
        runs->first_member[member_at(&grouping, i)->file] = i + 1;
        runs->window_of_member[i] = NO_INDEX;
    }
    gtl_error *error = group(&grouping, is_left_out, runs);
    pool_free(&grouping.keys);
    return error;
}
