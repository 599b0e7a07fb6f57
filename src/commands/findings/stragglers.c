/* This file decides from the table of `ranks` whether some ranks hold up the others. */

#include "commands/findings/findings.h"

#define STRAGGLER_PERCENT 5     /* of its span */
#define STRAGGLER_OVER_OTHERS 2 /* times the mean delay that the other ranks cause */
#define LATE_WAITS_SHARE 4      /* a late rank waits at most 1/4 of the longest wait */
#define LATE_OVER_REGAINED 6    /* it falls behind by this many times what it ever makes up */
#define LATE_OVER_THE_REST 24   /* the same for all that it makes up beside one pause of a peer */
#define STEPS_FOR_A_PAUSE 8     /* in fewer, a peer's pause looks like ranks that take turns */

/* The rows of one window. */
struct peers {
    const gtl_table *ranks;
    size_t first, end;
    int64_t steps; /* of the first of them */
};

struct blame {
    size_t row;
    int64_t others; /* how many more ranks are as late */
    int64_t cost;   /* 0 if nobody is to blame */
    int64_t span;
};

static int64_t cell(struct peers peers, size_t row, const char *column)
{
    return table_cell(peers.ranks, row, column).integer;
}

/* These three leave out what a profiler's slow start explains. Each is -1 if nothing was judged. */
static int64_t delay(struct peers peers, size_t row)
{
    return cell(peers, row, "waited_ns") == UNKNOWN ? -1 : cell(peers, row, "exposed_delay_ns");
}

static int64_t any_wait(struct peers peers, size_t row)
{
    return max_i64(cell(peers, row, "waited_ns"), -1) - cell(peers, row, "skew_in_wait_ns");
}

static int64_t exposed_wait(struct peers peers, size_t row)
{
    return max_i64(cell(peers, row, "exposed_waited_ns"), -1) - cell(peers, row, "skew_in_wait_ns");
}

/* Waiting for a profiler to start or stop is no part of the job. */
static int64_t excused_wait(struct peers peers, size_t row)
{
    return cell(peers, row, "exposed_outside_ns") + cell(peers, row, "skew_in_wait_ns");
}

static int64_t span(struct peers peers, size_t row)
{
    return cell(peers, row, "span_ns") - excused_wait(peers, row);
}

static size_t row_with_most(struct peers peers, int64_t (*amount)(struct peers, size_t))
{
    size_t most = peers.first;
    for (size_t row = peers.first; row < peers.end; row++)
        most = amount(peers, row) > amount(peers, most) ? row : most;
    return most;
}

/*
 * In a few steps, one of several equal ranks comes out late by chance. But such a rank is also
 * early for stretches, and then makes up much of the time that it has lost. A slow rank does so
 * too when a peer pauses once, so one stretch of up to a step is excused.
 */
static bool stays_late(struct peers peers, size_t row)
{
    int64_t lateness = cell(peers, row, "lateness_ns");
    int64_t pause = cell(peers, row, "largest_fall_ns");
    bool is_pause =
        peers.steps >= STEPS_FOR_A_PAUSE &&
        cell(peers, row, "fall_collectives") <= cell(peers, row, "matched") / peers.steps;
    return lateness / LATE_OVER_REGAINED >= cell(peers, row, "most_regained_ns") ||
           (is_pause &&
            (lateness + pause) / LATE_OVER_THE_REST >= cell(peers, row, "regained_ns") - pause);
}

/* Ranks that take turns at being last are jitter, and no one of them is to blame. */
static struct blame blame_one_rank(struct peers peers)
{
    size_t worst = row_with_most(peers, delay);
    struct blame blame = {worst, 0, delay(peers, worst), span(peers, worst)};
    int64_t of_others = -delay(peers, worst);
    int64_t others = -1;
    for (size_t row = peers.first; row < peers.end; row++) {
        of_others += max_i64(delay(peers, row), 0);
        others += delay(peers, row) >= 0;
    }
    bool stands_out = others > 0 && stays_late(peers, worst) &&
                      percent_of(delay(peers, worst), blame.span) >= STRAGGLER_PERCENT &&
                      delay(peers, worst) / STRAGGLER_OVER_OTHERS >= of_others / others;
    return stands_out ? blame : (struct blame){0};
}

/* Equally slow ranks have no lead over each other, but they stand out by hardly waiting. */
static struct blame blame_several_ranks(struct peers peers, size_t most_waiting)
{
    int64_t longest = any_wait(peers, most_waiting);
    struct blame blame = {most_waiting, -1, exposed_wait(peers, most_waiting),
                          span(peers, most_waiting)};
    for (size_t row = peers.first; row < peers.end; row++) {
        int64_t waited = any_wait(peers, row);
        if (waited < 0 || waited > longest / LATE_WAITS_SHARE || !stays_late(peers, row))
            continue;
        blame.others++;
        blame.row = waited < any_wait(peers, blame.row) ? row : blame.row;
    }
    return blame.others > 0 ? blame : (struct blame){0};
}

/* A pipeline's first stage comes last to collectives because it waited for the others before. */
static bool waited_as_much(struct peers peers, size_t row, size_t other)
{
    int64_t bubble = cell(peers, row, "bubble_ns");
    int64_t other_bubble = cell(peers, other, "bubble_ns");
    if (bubble == UNKNOWN || other_bubble == UNKNOWN)
        return false;
    int64_t lead = exposed_wait(peers, other) + other_bubble - exposed_wait(peers, row) - bubble;
    return percent_of(lead, span(peers, other)) < STRAGGLER_PERCENT;
}

/* Only exposed waiting counts: a late rank costs nothing while the others still compute. */
static struct blame assign_blame(struct peers peers)
{
    size_t most_waiting = row_with_most(peers, exposed_wait);
    if (!(percent_of(exposed_wait(peers, most_waiting), span(peers, most_waiting)) >=
          STRAGGLER_PERCENT))
        return (struct blame){0};
    struct blame blame = blame_one_rank(peers);
    blame = blame.cost ? blame : blame_several_ranks(peers, most_waiting);
    if (blame.cost && waited_as_much(peers, blame.row, most_waiting))
        return (struct blame){0};
    /* If its own collectives are long too, all may have waited for a rank that we do not see. */
    if (blame.cost && cell(peers, blame.row, "lacks_peers") &&
        cell(peers, blame.row, "comm_ns") - cell(peers, blame.row, "waited_ns") > blame.cost)
        return (struct blame){0};
    return blame;
}

static struct subject_of_finding subject_of_rank(const struct query_results *results,
                                                 const gtl_table *ranks, size_t row)
{
    return (struct subject_of_finding){
        .file =
            pool_find(&results->reduction->strings, slice_of(table_cell(ranks, row, "file").text)),
        .process = table_cell(ranks, row, "process").integer,
        .device = table_cell(ranks, row, "device").integer};
}

static gtl_error *add_straggler(struct verdicts *verdicts, const gtl_table *ranks,
                                struct blame blame)
{
    const struct query_results *results = verdicts->results;
    struct finding finding = {
        "straggler",
        blame.cost,
        blame.span,
        subject_of_rank(results, ranks, blame.row),
        .suggestion = {&ranks_analysis,
                       .options = blame.others ? "--sort waited:asc" : "--sort delay_caused"},
        .needs_all_ranks = true};
    TRY(find_straggler_gain(
        verdicts, blame.others ? UNKNOWN : table_cell(ranks, blame.row, "delay_caused_ns").integer,
        &finding));
    add_subject(&finding, results);
    char *culprit = arena_copy(&verdicts->query->arena, text_slice(&finding.message));
    /* In a message the subject starts the sentence. */
    if (culprit && !starts_with(culprit, "GPU"))
        *culprit = to_lower(*culprit);
    finding.culprit = culprit;
    finding.message.failed |= !culprit;
    if (blame.others)
        text_printf(&finding.message,
                    " and %s more came late to collectives and held up the others by up to %s. "
                    "Compare their work with the rest.",
                    readable_count(blame.others).text, readable_ns((double)blame.cost).text);
    else
        text_printf(&finding.message,
                    " came last to %s of %s collectives and held up the others by %s. Compare its "
                    "work with theirs.",
                    readable_count(table_cell(ranks, blame.row, "last_arrivals").integer).text,
                    readable_count(table_cell(ranks, blame.row, "matched").integer).text,
                    readable_ns((double)blame.cost).text);
    return add_finding(query_rows(verdicts->query), results, &finding);
}

/* NULL if the row's GPU was not judged. */
static struct evidence *evidence_of_row(const struct query_results *results,
                                        const struct pool *gpus, const uint32_t *evidence_of_gpu,
                                        const gtl_table *ranks, size_t row)
{
    struct subject_of_finding subject = subject_of_rank(results, ranks, row);
    int64_t key[] = {subject.file, subject.process, subject.device};
    size_t id = pool_find_value(gpus, &key);
    return id ? tally_row(&results->tallies[EVIDENCE], evidence_of_gpu[id]) : NULL;
}

/* Time spent waiting for a straggler, or for a profiler, is not the network's fault. */
static void discount_waiting(const struct query_results *results, const struct pool *gpus,
                             const uint32_t *evidence_of_gpu, struct peers peers,
                             bool has_straggler)
{
    int64_t mean = 0;
    for (size_t row = peers.first; row < peers.end; row++) {
        struct evidence *gpu = evidence_of_row(results, gpus, evidence_of_gpu, peers.ranks, row);
        if (!gpu)
            continue;
        int64_t waited = max_i64(exposed_wait(peers, row), 0);
        int64_t excused = excused_wait(peers, row) + (has_straggler ? waited : 0);
        struct verdict *exposed = &gpu->verdicts[EXPOSED_COMMUNICATION];
        exposed->cost = exposed->worth =
            max_i64(exposed->cost - max_i64(excused - gpu->comm_left_out, 0), 0);
        exposed->fires = exposed->fires && percent_of(exposed->cost, gpu->span) >=
                                               finding_rules[EXPOSED_COMMUNICATION]->least_percent;
        gpu->comm_waited =
            has_straggler ? 0 : max_i64(waited - max_i64(gpu->comm_left_out - excused, 0), 0);
        gpu->comm_bubble = max_i64(cell(peers, row, "bubble_ns"), 0);
        mean += (gpu->comm_waited + gpu->comm_bubble) / (int64_t)(peers.end - peers.first);
    }
    for (size_t row = peers.first; row < peers.end; row++) {
        struct evidence *gpu = evidence_of_row(results, gpus, evidence_of_gpu, peers.ranks, row);
        if (gpu)
            gpu->mean_wait = mean;
    }
}

static bool is_same_rank(const gtl_table *ranks, size_t a, size_t b)
{
    static const char *const columns[] = {"rank", "pid", "device"};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (table_cell(ranks, a, columns[i]).integer != table_cell(ranks, b, columns[i]).integer)
            return false;
    return true;
}

/* A run has one finding for each rank that is to blame, from its worst window. */
static void keep_worst(const gtl_table *ranks, struct blame blame, struct blame *kept,
                       size_t *count)
{
    size_t i = 0;
    while (i < *count && !is_same_rank(ranks, kept[i].row, blame.row))
        i++;
    if (i == *count)
        kept[(*count)++] = blame;
    else if (blame.cost > kept[i].cost)
        kept[i] = blame;
}

static gtl_error *blame_each_run(struct verdicts *verdicts, const gtl_table *ranks,
                                 struct pool *gpus)
{
    gtl_query *query = verdicts->query;
    const struct query_results *results = verdicts->results;
    uint32_t *evidence_of_gpu = arena_array(&query->arena, uint32_t, verdicts->count + 1);
    CHECK_ALLOC(evidence_of_gpu);
    for (uint32_t i = 0; i < verdicts->count; i++) {
        const struct evidence *evidence = &verdicts->gpus[i];
        int64_t key[] = {evidence->file, evidence->process, evidence->device};
        evidence_of_gpu[pool_add_value(gpus, &key)] = i;
    }
    CHECK_ALLOC(!gpus->failed);
    size_t count = gtl_table_row_count(ranks);
    struct blame *blamed = arena_array(&query->arena, struct blame, count);
    size_t blamed_count = 0;
    double most = NAN;
    CHECK_ALLOC(blamed);
    for (struct peers peers = {.ranks = ranks}; peers.first < count; peers.first = peers.end) {
        int64_t run = cell(peers, peers.first, "run");
        while (peers.end < count && cell(peers, peers.end, "run") == run &&
               cell(peers, peers.end, "window") == cell(peers, peers.first, "window"))
            peers.end++;
        peers.steps = count_selected_steps(verdicts, subject_of_rank(results, ranks, peers.first));
        struct blame blame = assign_blame(peers);
        size_t latest = row_with_most(peers, delay);
        if (delay(peers, latest) >= 0)
            most = fmax(most, percent_of(delay(peers, latest), span(peers, latest)));
        discount_waiting(results, gpus, evidence_of_gpu, peers, blame.cost);
        if (blame.cost)
            keep_worst(ranks, blame, blamed, &blamed_count);
        if (peers.end < count && cell(peers, peers.end, "run") == run)
            continue;
        for (size_t i = 0; i < blamed_count; i++)
            TRY(add_straggler(verdicts, ranks, blamed[i]));
        blamed_count = 0;
    }
    return verdicts->count
               ? add_check(query, "straggler", most, STRAGGLER_PERCENT,
                           isnan(most) ? "no collectives of several ranks could be compared" : NULL)
               : NULL;
}

gtl_error *find_stragglers(struct verdicts *verdicts, const gtl_table *ranks)
{
    struct pool gpus = {0};
    gtl_error *error = blame_each_run(verdicts, ranks, &gpus);
    pool_free(&gpus);
    return error;
}
