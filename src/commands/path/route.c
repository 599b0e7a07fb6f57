/* This file chains pieces into paths, through the rank that arrived last at each collective. */
#include "base/sort.h"
#include "commands/path/path.h"

struct traveller start_travelling(const struct state *state, struct stepping steps, int64_t rank,
                                  int64_t pid)
{
    bool by_rank = state->wanted & KEY_BIT(KEY_RANK);
    /* The windows of one rank are one row, whichever processes they were. */
    bool by_pid = state->wanted & KEY_BIT(KEY_START) || (by_rank && rank == UNKNOWN);
    return (struct traveller){state,
                              steps,
                              by_rank ? rank : UNKNOWN,
                              by_pid ? pid : UNKNOWN,
                              steps.end[-1].end,
                              steps.end[-1].end};
}

bool next_visit(struct traveller *traveller, struct piece_row piece, struct visit *visit)
{
    unsigned wanted = traveller->state->wanted;
    int64_t end = traveller->piece_end;
    int64_t earliest = end - piece.covered;
    while (traveller->reached > earliest && traveller->steps.end > traveller->steps.first) {
        const struct step_row *step = traveller->steps.end - 1;
        int64_t from = min_i64(traveller->reached, step->end);
        traveller->reached = max_i64(step->start, earliest);
        traveller->steps.end -= traveller->reached == step->start;
        if (!step->is_selected || traveller->reached >= from)
            continue;
        *visit = (struct visit){0,
                                end - from,
                                end - traveller->reached,
                                traveller->rank,
                                traveller->pid,
                                wanted & KEY_BIT(KEY_STEP) ? step->label : UNKNOWN,
                                wanted & KEY_BIT(KEY_START) ? end : 0,
                                .paths = 1};
        return true;
    }
    traveller->piece_end -= piece.length;
    return false;
}

struct router {
    struct state *state;
    const struct query_results *results;
    struct matching matching;
    struct call_index calls;
    uint32_t *travelled; /* by call: the last owner that passed it, plus one */
};

/* The call whose piece the path takes from the end of a collective; NO_INDEX if it ends there. */
static uint32_t next_call(struct router *router, uint32_t owner, int64_t file, int64_t op)
{
    const struct tally *calls = router->calls.calls;
    uint32_t call = find_call(&router->calls, file, op);
    uint32_t last = call == NO_INDEX ? NO_INDEX : router->matching.last_arrival[call];
    /* In a tie the path stays on its rank. `travelled` stops a circle of contradictory times. */
    if (last != NO_INDEX && router->travelled[last] != owner + 1 &&
        ((const struct collective_call *)tally_row(calls, last))->duration <
            ((const struct collective_call *)tally_row(calls, call))->duration)
        call = last;
    if (call == NO_INDEX || router->travelled[call] == owner + 1)
        return NO_INDEX;
    router->travelled[call] = owner + 1;
    return call;
}

static gtl_error *follow_route(struct router *router, uint32_t index, const struct owner_row *owner,
                               struct stepping steps)
{
    const struct query_results *results = router->results;
    const struct run_member *member = find_member(results->runs, owner->file, owner->process);
    struct traveller traveller = start_travelling(router->state, steps, member->rank, member->pid);
    struct piece_row piece = owner->last;
    struct visit visit;
    while (next_visit(&traveller, piece, &visit))
        continue;
    for (int64_t file = owner->file; traveller.steps.end > traveller.steps.first;) {
        uint32_t next = next_call(router, index, file, piece.collective);
        if (next == NO_INDEX)
            break;
        const struct collective_call *call = tally_row(router->calls.calls, next);
        piece = *(const struct piece_row *)tally_row(&results->tallies[PIECES], next);
        file = call->file;
        while (next_visit(&traveller, piece, &visit)) {
            visit.op = call->op;
            visit.file =
                pool_add_string(&router->state->files, reduction_text(results->reduction, file));
            CHECK_ALLOC(visit.file && tally_fold(&router->state->visits, &visit));
        }
    }
    piece = (struct piece_row){.covered = traveller.piece_end - steps.first->start};
    while (next_visit(&traveller, piece, &visit))
        TRY(book_before_capture(router->state, &visit, steps.first->has_gpu_work,
                                &results->reduction->strings, results->tallies));
    return NULL;
}

/* Whether more than a tenth of the time in collectives has no match on other ranks. */
static bool has_unmatched_time(const struct router *router)
{
    int64_t all = 0;
    int64_t unmatched = 0;
    for (size_t i = 0; i < router->calls.calls->count; i++) {
        const struct collective_call *call = tally_row(router->calls.calls, i);
        all += call->duration;
        unmatched += router->matching.last_arrival[i] == NO_INDEX ? call->duration : 0;
    }
    return unmatched > all / 10;
}

gtl_error *follow_routes(gtl_query *query, const struct query_results *results,
                         const struct stepping *owners, size_t count, bool *lacks_peers)
{
    struct state *state = query->state;
    size_t calls = results->tallies[COLLECTIVE_CALLS].count;
    struct router router = {state, results,
                            .travelled = arena_array(&query->arena, uint32_t, calls)};
    CHECK_ALLOC(router.travelled);
    TRY(match_collectives(query, results, &router.matching));
    TRY(index_calls(query, results, &router.calls));
    const struct owner_row *owner = tally_row(&results->tallies[OWNERS], 0);
    bool is_much_unmatched = has_unmatched_time(&router);
    *lacks_peers = false;
    for (uint32_t i = 0; i < count; i++) {
        while (owner->file != owners[i].first->file || owner->process != owners[i].first->process)
            owner++;
        *lacks_peers |= owner->communicates && (!calls || is_much_unmatched);
        TRY(follow_route(&router, i, owner, owners[i]));
    }
    struct visit *visits = (struct visit *)state->visits.cells.items;
    CHECK_ALLOC(sort_by_member(visits, state->visits.count, from) &&
                sort_by_member(visits, state->visits.count, op) &&
                sort_by_member(visits, state->visits.count, file));
    return state->visits.count ? query->facts->revisit(query->facts->run, query, &state->files)
                               : NULL;
}
