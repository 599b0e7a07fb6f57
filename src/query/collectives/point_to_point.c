/*
 * This file matches sends with receives, and adds up each rank's bubble. Messages on one route
 * arrive in the order sent. Without routes, only ends that coincide show that two kernels belong
 * together. Kernels that are matched and end together make a meeting, in which, as in a collective,
 * the shortest came last. A small send may instead end before its receive starts.
 */
#include "query/collectives/point_to_point.h"

#include <stdlib.h>

#include "base/sort.h"
#include "query/collectives/matching.h"

#define MOST_NEIGHBOURS 64    /* ends that are compared with one, on each side */
#define PERCENT_FOR_BUBBLE 75 /* of a rank's sends and receives must have a known transfer time */

struct kernel {
    const struct collective_call *call;
    int64_t window, end;
    int64_t transfer;   /* UNKNOWN unless a peer's kernel shows it */
    int64_t peer_began; /* when the last of its peers' traces began, on its own clock */
    uint32_t participant;
    uint32_t meeting;   /* disjoint sets, each with its shortest kernel as the root */
    uint32_t candidate; /* a kernel that ends with it */
    uint32_t candidates;
    bool is_routed; /* its routes have decided, for or against */
    bool is_matched;
    bool meets;
};

/* One end of a message. The first five are its sort key. */
struct stop {
    int64_t window, group, route, direction, participant;
    struct kernel *kernel;
};

/* What is counted for a participant. */
struct counts {
    int64_t kernels, timed;
    int64_t unrouted, coinciding;
};

struct pairer {
    struct tally *tallies;
    struct arena arena;
    struct kernel *kernels;
    size_t count;
    struct counts *counts;
    struct turn *turns; /* these two have room for one route */
    int64_t *scratch;
};

static struct kernel *meeting_of(const struct pairer *pairer, struct kernel *kernel)
{
    while (&pairer->kernels[kernel->meeting] != kernel) {
        kernel->meeting = pairer->kernels[kernel->meeting].meeting;
        kernel = &pairer->kernels[kernel->meeting];
    }
    return kernel;
}

/* `offset` takes the other's times to this kernel's clock. */
static void learn_of_peer(const struct pairer *pairer, struct kernel *kernel,
                          const struct kernel *other, int64_t offset)
{
    const struct participant *peer = tally_row(&pairer->tallies[PARTICIPANTS], other->participant);
    int64_t began;
    if (!__builtin_add_overflow(peer->began, offset, &began))
        fold_cell(FOLD_MAX, &kernel->peer_began, began);
    fold_cell(FOLD_MIN, &kernel->transfer, min_i64(kernel->call->duration, other->call->duration));
}

static void meet(const struct pairer *pairer, struct kernel *a, struct kernel *b)
{
    a->meets = b->meets = true;
    a = meeting_of(pairer, a);
    b = meeting_of(pairer, b);
    a->meeting = b->meeting = (b->call->duration < a->call->duration ? b : a)->meeting;
}

static bool end_together(const struct turn *ours, const struct turn *theirs,
                         struct clock_error error)
{
    /* A long transfer is still on its way for a while after the send has ended. */
    int64_t slack = clock_slack(error, ours->end) + min_i64(ours->duration, theirs->duration) / 8;
    int128 distance = (int128)ours->end - theirs->end - error.offset;
    return distance <= slack && -distance <= slack;
}

static bool has_one_peer(const struct collective_call *call)
{
    int64_t sent = call->routes[SENDS][0];
    int64_t received = call->routes[RECEIVES][0];
    return !call->routes[SENDS][1] && !call->routes[RECEIVES][1] &&
           (!sent || !received || received >> 32 == (sent & INT32_MAX));
}

/* Whether one of the two waited, and can only have waited for the other. */
static bool shows_waiting(const struct turn *ours, const struct turn *theirs)
{
    return llabs(ours->duration - theirs->duration) > CLOCK_TOLERANCE &&
           has_one_peer((ours->duration > theirs->duration ? ours : theirs)->call);
}

/*
 * Only pairs in which one waited must end together, so they alone measure the clocks. False if no
 * offset satisfies half of them.
 */
static bool find_offset(const struct pairer *pairer, const struct turn *sends,
                        const struct turn *receives, size_t count, struct clock_error *error)
{
    size_t waits = 0;
    for (size_t i = 0; i < count; i++)
        if (shows_waiting(&sends[i], &receives[i]))
            pairer->scratch[waits++] = sends[i].end - receives[i].end;
    if (!sort_int64s(pairer->scratch, waits))
        return false;
    for (int is_shifted = 0; is_shifted < 2; is_shifted++) {
        *error =
            (struct clock_error){is_shifted ? pairer->scratch[waits / 2] : 0, sends[count / 2].end};
        size_t together = 0;
        for (size_t i = 0; i < count; i++)
            together += shows_waiting(&sends[i], &receives[i]) &&
                        end_together(&sends[i], &receives[i], *error);
        if (2 * together >= waits)
            return true;
    }
    return false;
}

/* The first `sent` stops are one rank's sends, and the rest another's receives. */
static bool match_route(const struct pairer *pairer, const struct stop *stops, size_t sent,
                        size_t count)
{
    struct turn *turns = pairer->turns;
    for (size_t i = 0; i < count; i++) {
        const struct collective_call *call = stops[i].kernel->call;
        turns[i] = (struct turn){call->start, stops[i].kernel->end, call->duration,
                                 .step = call->step, .call = call};
    }
    int64_t shift = choose_shift(&(struct turns){turns, .count = sent},
                                 &(struct turns){turns + sent, .count = count - sent});
    if (shift == UNKNOWN)
        return false;
    size_t send = (size_t)max_i64(shift, 0);
    size_t receive = sent + (size_t)max_i64(-shift, 0);
    struct clock_error error;
    if (send >= sent || receive >= count ||
        !find_offset(pairer, turns + send, turns + receive, min_size(sent - send, count - receive),
                     &error))
        return false;
    for (; send < sent && receive < count; send++, receive++) {
        struct kernel *ours = stops[send].kernel;
        struct kernel *theirs = stops[receive].kernel;
        ours->is_matched = theirs->is_matched = true;
        learn_of_peer(pairer, ours, theirs, error.offset);
        learn_of_peer(pairer, theirs, ours, -error.offset);
        if (end_together(&turns[send], &turns[receive], error))
            meet(pairer, ours, theirs);
    }
    return true;
}

static bool is_same_route(const struct stop *a, const struct stop *b)
{
    return a->window == b->window && a->group == b->group && a->route == b->route;
}

static bool stop_before(const void *a, const void *b, const void *context)
{
    const int64_t *left = a;
    const int64_t *right = b;
    (void)context;
    size_t i = 0;
    while (i < offsetof(struct stop, participant) / sizeof(int64_t) && left[i] == right[i])
        i++;
    return left[i] < right[i];
}

/* Groups without names may share a route. Their kernels are left to be matched by their ends. */
static void decide_route(const struct pairer *pairer, const struct stop *stops, size_t count)
{
    size_t sent = 0;
    while (sent < count && stops[sent].direction == SENDS)
        sent++;
    bool lacks_peer = !sent || sent == count;
    if (lacks_peer || (stops->participant == stops[sent - 1].participant &&
                       stops[sent].participant == stops[count - 1].participant &&
                       match_route(pairer, stops, sent, count)))
        for (size_t i = 0; i < count; i++)
            stops[i].kernel->is_routed = true;
}

static gtl_error *match_by_routes(struct pairer *pairer)
{
    VEC(struct stop) stops = {0};
    bool has_room = true;
    for (struct kernel *kernel = pairer->kernels; kernel < pairer->kernels + pairer->count;
         kernel++)
        for (enum direction way = SENDS; way <= RECEIVES; way++)
            for (size_t i = 0; i < MOST_PEERS && kernel->call->routes[way][i]; i++)
                has_room &= vec_push(&stops, (struct stop){kernel->window, kernel->call->group,
                                                           kernel->call->routes[way][i], way,
                                                           kernel->participant, kernel});
    pairer->turns = arena_array(&pairer->arena, struct turn, stops.count);
    pairer->scratch = arena_array(&pairer->arena, int64_t, stops.count);
    has_room = has_room && pairer->turns && pairer->scratch && sort_vec(&stops, stop_before, NULL);
    for (size_t i = 0, end = 0; has_room && i < stops.count; i = end) {
        while (end < stops.count && is_same_route(&stops.items[i], &stops.items[end]))
            end++;
        decide_route(pairer, stops.items + i, end - i);
    }
    vec_free(&stops);
    CHECK_ALLOC(has_room);
    return NULL;
}

static bool ends_before(const void *a, const void *b, const void *context)
{
    const struct kernel *left = (const struct kernel *)context + *(const uint32_t *)a;
    const struct kernel *right = (const struct kernel *)context + *(const uint32_t *)b;
    if (left->window != right->window)
        return left->window < right->window;
    return left->call->group != right->call->group ? left->call->group < right->call->group
                                                   : left->end < right->end;
}

/* `order` has indexes of kernels, by their ends. This compares the first with those after it. */
static void find_candidates(const struct pairer *pairer, const uint32_t *order, size_t count)
{
    struct kernel *first = &pairer->kernels[*order];
    for (size_t i = 1; i < count && i <= MOST_NEIGHBOURS; i++) {
        struct kernel *other = &pairer->kernels[order[i]];
        if (other->window != first->window || other->call->group != first->call->group ||
            (int128)other->end - first->end > CLOCK_TOLERANCE)
            return;
        if (other->participant == first->participant ||
            other->end - first->end >= min_i64(first->call->duration, other->call->duration))
            continue;
        first->candidate = order[i], first->candidates++;
        other->candidate = *order, other->candidates++;
        learn_of_peer(pairer, first, other, 0);
        learn_of_peer(pairer, other, first, 0);
    }
}

/* On clocks that disagree, a few ends still coincide by chance. */
static bool mostly_coincides(const struct pairer *pairer, const struct kernel *kernel)
{
    const struct counts *counts = &pairer->counts[kernel->participant];
    return 2 * counts->coinciding >= counts->unrouted;
}

/* A kernel with several candidates stays unmatched, but their shortest shows its transfer time. */
static gtl_error *match_by_ends(struct pairer *pairer)
{
    struct kernel *kernels = pairer->kernels;
    uint32_t *order = arena_array(&pairer->arena, uint32_t, pairer->count);
    CHECK_ALLOC(order);
    size_t count = 0;
    for (uint32_t i = 0; i < pairer->count; i++)
        if (!kernels[i].is_routed)
            order[count++] = i;
    CHECK_ALLOC(sort_items(order, count, sizeof *order, ends_before, kernels));
    for (size_t i = 0; i < count; i++) {
        find_candidates(pairer, order + i, count - i);
        pairer->counts[kernels[order[i]].participant].unrouted++;
        pairer->counts[kernels[order[i]].participant].coinciding +=
            kernels[order[i]].candidates > 0;
    }
    for (size_t i = 0; i < count; i++) {
        struct kernel *kernel = &kernels[order[i]];
        struct kernel *other = &kernels[kernel->candidate];
        if (!mostly_coincides(pairer, kernel)) {
            kernel->transfer = UNKNOWN;
        } else if (kernel->candidates == 1 && other->candidates == 1 &&
                   mostly_coincides(pairer, other)) {
            kernel->is_matched = true;
            meet(pairer, kernel, other);
        }
    }
    return NULL;
}

static gtl_error *list_kernels(struct pairer *pairer, const struct query_results *results)
{
    struct tally *participants = &results->tallies[PARTICIPANTS];
    const struct tally *calls = &results->tallies[COLLECTIVE_CALLS];
    size_t count = 0;
    for (size_t i = 0; i < calls->count; i++)
        count += ((const struct collective_call *)tally_row(calls, i))->kind == KIND_POINT_TO_POINT;
    pairer->kernels = arena_array(&pairer->arena, struct kernel, count);
    pairer->counts = arena_array(&pairer->arena, struct counts, participants->count);
    CHECK_ALLOC(pairer->kernels && pairer->counts);
    for (size_t i = 0; i < calls->count; i++) {
        const struct collective_call *call = tally_row(calls, i);
        if (call->kind != KIND_POINT_TO_POINT)
            continue;
        const struct participant *participant = tally_find(participants, call);
        CHECK_ALLOC(participant);
        pairer->kernels[pairer->count] =
            (struct kernel){call,
                            window_index(results->runs, call->file, call->process),
                            call->start + call->duration,
                            .transfer = UNKNOWN,
                            .peer_began = UNKNOWN,
                            .participant = (uint32_t)tally_index(participants, participant),
                            .meeting = (uint32_t)pairer->count};
        pairer->count++;
    }
    return NULL;
}

/* A wait from before the peer's trace began is a profiler's slow start. */
static int64_t bubble_in(const struct kernel *kernel)
{
    int64_t from = max_i64(kernel->end - kernel->call->stall, kernel->peer_began);
    return from < kernel->end ? max_i64(kernel->end - from - kernel->transfer, 0) : 0;
}

static void conclude(const struct pairer *pairer, struct matching *matching)
{
    const struct tally *calls = &pairer->tallies[COLLECTIVE_CALLS];
    for (struct kernel *kernel = pairer->kernels; kernel < pairer->kernels + pairer->count;
         kernel++) {
        size_t index = tally_index(calls, kernel->call);
        matching->is_paired[index] = kernel->is_matched;
        matching->point_to_point.count += !kernel->is_matched;
        if (kernel->meets) {
            const struct collective_call *last = meeting_of(pairer, kernel)->call;
            matching->last_arrival[index] = (uint32_t)tally_index(calls, last);
            matching->transfer_times[index] = kernel->transfer = last->duration;
        }
        pairer->counts[kernel->participant].kernels++;
        if (kernel->transfer == UNKNOWN)
            continue;
        pairer->counts[kernel->participant].timed++;
        matching->arrivals[kernel->participant].bubble += bubble_in(kernel);
    }
    for (size_t i = 0; i < pairer->tallies[PARTICIPANTS].count; i++) {
        const struct counts *counts = &pairer->counts[i];
        if (!counts->timed || 100 * counts->timed < PERCENT_FOR_BUBBLE * counts->kernels)
            matching->arrivals[i].bubble = UNKNOWN;
    }
}

gtl_error *match_sends(gtl_query *query, const struct query_results *results,
                       struct matching *matching)
{
    CHECK_ALLOC(matching->is_paired =
                    arena_array(&query->arena, bool, results->tallies[COLLECTIVE_CALLS].count));
    struct pairer pairer = {.tallies = results->tallies};
    gtl_error *error = list_kernels(&pairer, results);
    if (!error)
        error = match_by_routes(&pairer);
    if (!error)
        error = match_by_ends(&pairer);
    if (!error)
        conclude(&pairer, matching);
    arena_free(&pairer.arena);
    return error;
}
