/*
 * This file joins the outlines of all ranks and replays them. A matched collective ends everywhere
 * when its last rank has arrived and the transfer is done. Only shifts pass between ranks, so their
 * clocks are never compared.
 */
#include "query/predictions/predictions.h"

struct job_node {
    uint32_t first_link, link_count; /* rows of LINKS */
    uint32_t last_arrival; /* at the end of a matched collective: that call; else NO_INDEX */
};

static const struct link_row *link_at(const struct job *job, size_t row)
{
    return tally_row(&job->results->tallies[LINKS], row);
}

static const struct collective_call *call_at(const struct job *job, uint32_t call)
{
    return tally_row(&job->results->tallies[COLLECTIVE_CALLS], call);
}

static gtl_error *list_nodes(gtl_query *query, struct job *job)
{
    const struct tally *links = &job->results->tallies[LINKS];
    struct call_index calls;
    TRY(index_calls(query, job->results, &calls));
    for (uint32_t i = 0; i < links->count; i++) {
        const struct link_row *link = link_at(job, i);
        if (!i || link->file != link_at(job, i - 1)->file) {
            job->first_node[link->file] = (uint32_t)job->count;
            job->nodes[job->count++] = (struct job_node){.last_arrival = NO_INDEX};
        }
        if (job->first_node[link->file] + link->to == (int64_t)job->count)
            job->nodes[job->count++] = (struct job_node){i, 0, NO_INDEX};
        job->nodes[job->count - 1].link_count++;
        job->link_count[link->file]++;
        uint32_t call = link->collective == NO_INDEX
                            ? NO_INDEX
                            : find_call(&calls, link->file, link->collective);
        if (call == NO_INDEX)
            continue;
        uint32_t last = job->nodes[job->count - 1].last_arrival = job->matching.last_arrival[call];
        job->end_of_call[call] = (uint32_t)job->count - 1;
        if (last != NO_INDEX && last != call)
            job->next_call[call] = job->next_call[last], job->next_call[last] = call;
    }
    return NULL;
}

/* The last arrival's end depends on every rank's start, and the other ranks' ends on that end. */
static bool is_meeting(const struct job *job, uint32_t node)
{
    return job->nodes[node].last_arrival != NO_INDEX &&
           job->end_of_call[job->nodes[node].last_arrival] == node;
}

/* A node whose sources are being put in order. */
struct descent {
    uint32_t node;
    uint32_t next; /* of a meeting, a call; otherwise how many sources were taken */
};

static uint32_t next_source(const struct job *job, struct descent *descent)
{
    const struct job_node *node = &job->nodes[descent->node];
    uint32_t next = descent->next;
    if (is_meeting(job, descent->node)) {
        if (next == NO_INDEX)
            return NO_INDEX;
        descent->next = job->next_call[next];
        return job->end_of_call[next] - 1;
    }
    if (descent->next++ >= node->link_count)
        return NO_INDEX;
    const struct link_row *link = link_at(job, node->first_link + next);
    return node->last_arrival != NO_INDEX ? job->end_of_call[node->last_arrival]
                                          : job->first_node[link->file] + (uint32_t)link->from;
}

/* If inferred waits should form a circle, one of its nodes reads a shift of 0. */
static gtl_error *order_nodes(gtl_query *query, struct job *job)
{
    struct descent *stack = arena_array(&query->arena, struct descent, job->count);
    bool *is_seen = arena_array(&query->arena, bool, job->count);
    CHECK_ALLOC(stack && is_seen);
    size_t ordered = 0;
    for (uint32_t first = 0; first < job->count; first++) {
        size_t depth = 0;
        for (uint32_t node = first; depth || !is_seen[first];
             node = depth ? next_source(job, &stack[depth - 1]) : NO_INDEX) {
            if (node == NO_INDEX) {
                job->order[ordered++] = stack[--depth].node;
            } else if (!is_seen[node]) {
                is_seen[node] = true;
                stack[depth++] = (struct descent){
                    node, is_meeting(job, node) ? job->nodes[node].last_arrival : 0};
            }
        }
    }
    return NULL;
}

gtl_error *join_outlines(gtl_query *query, const struct query_results *results, struct job *job)
{
    struct arena *arena = &query->arena;
    size_t calls = results->tallies[COLLECTIVE_CALLS].count;
    size_t names = pool_id_limit(&results->reduction->strings);
    size_t most = results->tallies[LINKS].count + results->file_count;
    *job = (struct job){results,
                        .first_node = arena_array(arena, uint32_t, names),
                        .link_count = arena_array(arena, size_t, names),
                        .trial_shifts = arena_array(arena, const int64_t *, names),
                        .nodes = arena_array(arena, struct job_node, most),
                        .order = arena_array(arena, uint32_t, most),
                        .next_call = arena_array(arena, uint32_t, calls),
                        .end_of_call = arena_array(arena, uint32_t, calls),
                        .shifts = arena_array(arena, double, most)};
    CHECK_ALLOC(job->first_node && job->nodes && job->order && job->next_call && job->end_of_call &&
                job->shifts && job->link_count && job->trial_shifts);
    memset(job->next_call, 0xff, calls * sizeof *job->next_call);
    TRY(match_collectives(query, results, &job->matching));
    TRY(list_nodes(query, job));
    return order_nodes(query, job);
}

static void choose_trial(struct job *job, const struct experiment *experiment)
{
    const struct tally *tallies = job->results->tallies;
    const struct trial_row *trials = (const struct trial_row *)tallies[TRIALS].cells.items;
    for (size_t i = 0; i < tallies[TRIALS].count; i++)
        job->trial_shifts[trials[i].file] = NULL;
    for (size_t i = 0, row = 0; i < tallies[TRIALS].count; row += job->link_count[trials[i++].file])
        if (job->link_count[trials[i].file] && trials[i].number == experiment->number &&
            trials[i].name == experiment->name)
            job->trial_shifts[trials[i].file] = tally_row(&tallies[SHIFTS], row);
}

static double link_shift(const struct job *job, uint32_t row)
{
    const struct link_row *link = link_at(job, row);
    const int64_t *shifts = job->trial_shifts[link->file];
    uint32_t first = job->nodes[job->first_node[link->file] + 1].first_link;
    return cell_to_real(shifts ? shifts[row - first] : link->shift);
}

static double shift_meeting(const struct job *job, const struct job_node *node,
                            const struct experiment *experiment)
{
    int64_t transfer = call_at(job, node->last_arrival)->duration;
    double latest[2] = {-INFINITY, -INFINITY}; /* of the others, and of the late rank */
    for (uint32_t i = node->last_arrival; i != NO_INDEX; i = job->next_call[i]) {
        const struct collective_call *call = call_at(job, i);
        double *arrival = &latest[is_late(
            experiment, find_member(job->results->runs, call->file, call->process))];
        *arrival = fmax(*arrival,
                        job->shifts[job->end_of_call[i] - 1] - (double)(call->duration - transfer));
    }
    if (isinf(latest[0]))
        return latest[1] + link_shift(job, node->first_link);
    /* No fix to the job ends the wait for a profiler that started late. */
    double lead = fmax(latest[1] - latest[0], 0);
    double skew = fmin(lead, (double)job->matching.skew_in_lead[node->last_arrival]);
    return latest[0] + skew + experiment->late_factor * (lead - skew) +
           link_shift(job, node->first_link);
}

void replay_job(struct job *job, const struct experiment *experiment)
{
    choose_trial(job, experiment);
    memset(job->shifts, 0, job->count * sizeof *job->shifts);
    for (const uint32_t *index = job->order; index < job->order + job->count; index++) {
        const struct job_node *node = &job->nodes[*index];
        double shift = node->link_count ? -INFINITY : 0;
        for (uint32_t i = 0; node->last_arrival == NO_INDEX && i < node->link_count; i++) {
            const struct link_row *link = link_at(job, node->first_link + i);
            shift = fmax(shift, job->shifts[job->first_node[link->file] + link->from] +
                                    link_shift(job, node->first_link + i));
        }
        if (node->last_arrival != NO_INDEX)
            shift = is_meeting(job, *index) ? shift_meeting(job, node, experiment)
                                            : job->shifts[job->end_of_call[node->last_arrival]];
        job->shifts[*index] = shift;
    }
}

double replayed_time(const struct job *job, const struct step_row *step)
{
    const struct tally *tallies = job->results->tallies;
    const struct step_nodes *nodes =
        tally_row(&tallies[STEP_NODES], tally_index(&tallies[PATH_STEPS], step));
    const double *shifts = job->shifts + job->first_node[step->file];
    return fmax((double)(step->end - step->start) + shifts[nodes->end] - shifts[nodes->start], 0);
}
