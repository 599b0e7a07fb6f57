#include "view/backward.h"

#include "base/intmap.h"
#include "base/sort.h"

/* No more operators of one sequence number are looked at, so that the time stays linear. */
#define MOST_SHARING 1024

/* What backward work can refer to: a forward operator, or the call of a module. */
struct forward {
    int64_t key;
    int64_t start;
    uint32_t range;
};

enum forward_kind { FORWARD_OPERATOR, RECOMPUTED_OPERATOR, FORWARD_MODULE };

/*
 * Each thread counts its own sequence numbers. A backward operator names its forward thread, but by
 * a number of autograd's that appears nowhere else. A claim is the evidence that such a number
 * stands for a thread of the trace.
 */
struct claim {
    int64_t number; /* see number_of */
    uint32_t thread;
    int64_t votes;       /* backward operators whose namesake on the thread has their sequence */
    int64_t first_start; /* of those namesakes */
};

struct linker {
    struct view *view;
    const struct range *ranges;
    const uint8_t *passes;
    VEC(struct forward) forwards;
    VEC(struct claim) claims;
    struct intmap claim_of_pair; /* by number and thread */
    struct intmap thread_of_number;
    struct intmap number_of_thread;
    bool has_several_numbers;
};

static int64_t process_of(const struct linker *linker, const struct range *range)
{
    return linker->view->profile->threads.items[range->thread].process;
}

static int64_t number_of(const struct linker *linker, const struct range *backward)
{
    return process_of(linker, backward) << 8 | backward->forward_thread;
}

static int64_t forward_key(const struct linker *linker, const struct range *range,
                           enum forward_kind kind)
{
    return (int64_t)(((uint64_t)process_of(linker, range) << 34 | (uint64_t)kind << 32 |
                      (kind == FORWARD_MODULE ? range->name : range->sequence)) &
                     TIME_LIMIT);
}

static bool forward_before(const void *a, const void *b, const void *context)
{
    const struct forward *left = a;
    const struct forward *right = b;
    (void)context;
    return left->key != right->key ? left->key < right->key : left->start < right->start;
}

static bool refers_to_first_run(const struct linker *linker, uint32_t index)
{
    const struct range *range = &linker->ranges[index];
    return range->is_backward && range->sequence && linker->passes[index] == IN_FORWARD;
}

static gtl_error *list_forwards(struct linker *linker)
{
    const struct range *last_backward = NULL;
    for (uint32_t i = 0; i < linker->view->profile->ranges.count; i++) {
        const struct range *range = &linker->ranges[i];
        bool is_first_run = linker->passes[i] == IN_FORWARD;
        enum forward_kind kind = has_role(&linker->view->roles, range, ROLE_MODULE) ? FORWARD_MODULE
                                 : is_first_run ? FORWARD_OPERATOR
                                                : RECOMPUTED_OPERATOR;
        if (kind == FORWARD_MODULE ? is_first_run : range->sequence && !range->is_backward)
            CHECK_ALLOC(
                vec_push(&linker->forwards,
                         (struct forward){forward_key(linker, range, kind), range->start, i}));
        if (!refers_to_first_run(linker, i))
            continue;
        linker->has_several_numbers |=
            last_backward && last_backward->forward_thread != range->forward_thread;
        last_backward = range;
    }
    CHECK_ALLOC(sort_vec(&linker->forwards, forward_before, NULL));
    return NULL;
}

/* The forwards that `range` can refer to end at the result, and start at `*first`. */
static const struct forward *earlier_forwards(const struct linker *linker,
                                              const struct range *range, enum forward_kind kind,
                                              const struct forward **first)
{
    const struct forward *all = linker->forwards.items;
    int64_t wanted = forward_key(linker, range, kind);
    size_t start = items_below(all, linker->forwards.count, key, wanted);
    size_t count = items_below(all, linker->forwards.count, key, wanted + 1) - start;
    size_t earlier = items_below(all + start, count, start, range->start);
    *first = all + start + earlier - min_size(earlier, MOST_SHARING);
    return all + start + earlier;
}

/* The letters after the last colon, in lower case and without "Backward": "addmm", "softmax". */
static void spell_plainly(struct slice name, char plain[static 64])
{
    const char *end = slice_find(name, "Backward");
    size_t length = 0;
    for (const char *at = name.start; at < (end ? end : slice_end(name)); at++)
        if (*at == ':')
            length = 0;
        else if (is_letter(*at) && length < 63)
            plain[length++] = to_lower(*at);
    plain[length] = 0;
}

static gtl_error *vote(struct linker *linker, const struct range *backward)
{
    const struct profile *profile = linker->view->profile;
    char wanted[64], name[64];
    spell_plainly(profile_slice(profile, backward->name), wanted);
    const struct forward *at;
    for (const struct forward *end = earlier_forwards(linker, backward, FORWARD_OPERATOR, &at);
         at < end; at++) {
        const struct range *forward = &linker->ranges[at->range];
        spell_plainly(profile_slice(profile, forward->name), name);
        if (!same_string(name, wanted))
            continue;
        int64_t pair = (int64_t)backward->forward_thread << 32 | forward->thread;
        if (intmap_get(&linker->claim_of_pair, pair) == NO_INDEX)
            CHECK_ALLOC(intmap_set(&linker->claim_of_pair, pair, (uint32_t)linker->claims.count) &&
                        vec_push(&linker->claims, (struct claim){number_of(linker, backward),
                                                                 forward->thread, 0, TIME_LIMIT}));
        struct claim *claim = &linker->claims.items[intmap_get(&linker->claim_of_pair, pair)];
        claim->votes++;
        claim->first_start = min_i64(claim->first_start, forward->start);
    }
    return NULL;
}

/* Threads that run the same model tie. Autograd numbers threads in the order of their first use. */
static bool claim_before(const void *a, const void *b, const void *context)
{
    const struct claim *left = a;
    const struct claim *right = b;
    (void)context;
    return left->votes != right->votes     ? left->votes > right->votes
           : left->number != right->number ? left->number < right->number
                                           : left->first_start < right->first_start;
}

static gtl_error *identify_threads(struct linker *linker)
{
    for (uint32_t i = 0; i < linker->view->profile->ranges.count; i++)
        if (refers_to_first_run(linker, i))
            TRY(vote(linker, &linker->ranges[i]));
    CHECK_ALLOC(sort_vec(&linker->claims, claim_before, NULL));
    for (size_t i = 0; i < linker->claims.count; i++) {
        const struct claim *claim = &linker->claims.items[i];
        if (intmap_get(&linker->thread_of_number, claim->number) == NO_INDEX &&
            intmap_get(&linker->number_of_thread, claim->thread) == NO_INDEX)
            CHECK_ALLOC(
                intmap_set(&linker->thread_of_number, claim->number, claim->thread) &&
                intmap_set(&linker->number_of_thread, claim->thread, (uint32_t)claim->number));
    }
    return NULL;
}

/* Operators share a sequence number until one makes the backward node, so the last counts. */
static uint32_t last_forward(const struct linker *linker, const struct range *range,
                             enum forward_kind kind)
{
    const struct forward *first;
    const struct forward *end = earlier_forwards(linker, range, kind, &first);
    uint32_t thread = intmap_get(&linker->thread_of_number, number_of(linker, range));
    while (kind == FORWARD_OPERATOR && linker->has_several_numbers && end > first &&
           linker->ranges[end[-1].range].thread != thread)
        end--;
    bool is_found = end > first && (!(linker->view->selection->given & SELECTOR(SAME_THREAD)) ||
                                    linker->ranges[end[-1].range].thread == range->thread);
    return is_found ? end[-1].range : NO_INDEX;
}

/*
 * The sequence numbers of recomputed operators can equal those of the forward pass. They are meant
 * by a backward pass that runs inside a backward operator.
 */
static uint32_t forward_operator(const struct linker *linker, uint32_t index)
{
    const struct range *range = &linker->ranges[index];
    uint32_t around = linker->view->code.places[index].caller;
    if (around != NO_INDEX && linker->ranges[around].is_backward &&
        linker->ranges[around].sequence == range->sequence)
        return NO_INDEX; /* the engine's evaluate_function around it has the link */
    uint32_t found = refers_to_first_run(linker, index)
                         ? last_forward(linker, range, FORWARD_OPERATOR)
                         : NO_INDEX;
    return found != NO_INDEX ? found : last_forward(linker, range, RECOMPUTED_OPERATOR);
}

static gtl_error *link_all(struct linker *linker)
{
    struct code_place *places = linker->view->code.places;
    TRY(list_forwards(linker));
    if (linker->has_several_numbers)
        TRY(identify_threads(linker));
    for (uint32_t i = 0; i < linker->view->profile->ranges.count; i++) {
        const struct range *range = &linker->ranges[i];
        if (range->is_backward && range->sequence) {
            uint32_t forward = forward_operator(linker, i);
            places[i].caller = forward == NO_INDEX ? places[i].caller : forward;
        } else if (linker->passes[i] == IN_BACKWARD &&
                   has_role(&linker->view->roles, range, ROLE_MODULE)) {
            /* A recomputed module goes beside its earlier call, not under what needed it. */
            uint32_t earlier = last_forward(linker, range, FORWARD_MODULE);
            places[i].caller = earlier == NO_INDEX ? places[i].caller : places[earlier].caller;
        }
    }
    return NULL;
}

gtl_error *link_backward(struct view *view, const uint8_t *passes)
{
    struct linker linker = {view, view->profile->ranges.items, .passes = passes};
    gtl_error *error = link_all(&linker);
    vec_free(&linker.forwards);
    vec_free(&linker.claims);
    intmap_free(&linker.claim_of_pair);
    intmap_free(&linker.thread_of_number);
    intmap_free(&linker.number_of_thread);
    return error;
}
