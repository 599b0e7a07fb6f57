/* This file reads the gain of a fix off a replay of all ranks. */
#include "commands/findings/findings.h"

/* A replay covers the whole input, so further stragglers get their cost as a ceiling instead. */
#define MOST_LATE_RANKS 64

static struct stepping *steps_of(const struct verdicts *verdicts, int64_t file, int64_t process)
{
    return &verdicts->steps_of_member[member_index(verdicts->results->runs, file, process)];
}

gtl_error *index_steps(struct verdicts *verdicts)
{
    const struct query_results *results = verdicts->results;
    const struct tally *steps = &results->tallies[PATH_STEPS];
    CHECK_ALLOC(verdicts->steps_of_member = arena_array(&verdicts->query->arena, struct stepping,
                                                        results->runs->members->count));
    struct stepping stepping;
    for (size_t cursor = 0; next_stepping(steps, &cursor, &stepping);)
        *steps_of(verdicts, stepping.first->file, stepping.first->process) = stepping;
    return NULL;
}

int64_t count_selected_steps(const struct verdicts *verdicts, struct subject_of_finding subject)
{
    struct stepping steps = *steps_of(verdicts, subject.file, subject.process);
    int64_t count = 0;
    for (const struct step_row *step = steps.first; step < steps.end; step++)
        count += step->is_selected != 0;
    return count;
}

gtl_error *replay_all_ranks(struct verdicts *verdicts, struct experiment experiment)
{
    if (!verdicts->job.results)
        TRY(join_outlines(verdicts->query, verdicts->results, &verdicts->job));
    TRY(verdicts->query->facts->check_in(verdicts->query->facts->run));
    replay_job(&verdicts->job, &experiment);
    return NULL;
}

/* A fix may also shorten the step after the selected ones, which is no part of their gain. */
int64_t replayed_gain(const struct verdicts *verdicts, const struct evidence *gpu)
{
    struct stepping steps = *steps_of(verdicts, gpu->file, gpu->host);
    double gain = 0;
    for (const struct step_row *step = steps.first; step < steps.end; step++)
        if (step->is_selected)
            gain += (double)(step->end - step->start) - replayed_time(&verdicts->job, step);
    return min_i64(llround(fmax(gain, 0)), gpu->steps_time);
}

gtl_error *find_straggler_gain(struct verdicts *verdicts, int64_t delay, struct finding *finding)
{
    const struct query_results *results = verdicts->results;
    struct experiment experiment = {
        .late = find_member(results->runs, finding->subject.file, finding->subject.process)};
    uint32_t window = window_of_subject(results, finding->subject);
    double sum = 0, time = 0, count = 0;
    finding->gain = (struct gain){finding->cost, finding->span, true};
    if (delay == UNKNOWN || verdicts->late_ranks++ >= MOST_LATE_RANKS)
        return NULL;
    TRY(replay_all_ranks(verdicts, experiment));
    for (const struct evidence *gpu = verdicts->gpus; gpu < verdicts->gpus + verdicts->count; gpu++)
        if (gpu->is_replayed && window_of_subject(results, subject_of(gpu)) == window &&
            !is_late(&experiment, find_member(results->runs, gpu->file, gpu->process)))
            sum += (double)replayed_gain(verdicts, gpu), time += (double)gpu->steps_time, count++;
    /* The replay also drops waits in a warm-up step or on other GPUs than those selected. */
    if (count)
        finding->gain =
            (struct gain){min_i64(llround(sum / count), delay), llround(time / count), false};
    return NULL;
}
