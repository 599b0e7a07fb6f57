/* The command `findings` lists what is worth fixing, with its cost and a command to show it. */
#include "base/intmap.h"
#include "commands/commands.h"
#include "commands/findings/lost_time.h"
#include "query/suggest_command.h"
#include "write/text_output.h"

#define FEWEST_TINY_KERNELS 50
#define STRAGGLER_PERCENT 5     /* of its span */
#define STRAGGLER_OVER_OTHERS 2 /* times the mean delay that the other ranks cause */
#define LATE_WAITS_SHARE 4      /* a late rank waits at most 1/4 of the longest wait */
#define NEAR_CAPACITY_PERCENT 90

enum { RANKS, MEMORY };

/* A kind of finding, whose cost is one member of struct evidence. */
struct fault {
    const char *kind;
    size_t amount;      /* the offset of that member */
    size_t count;       /* the offset of the member that counts cases, or 0 */
    int least_percent;  /* of the span */
    const char *what;   /* follows the amount */
    const char *things; /* follows the count */
    const char *advice;
    const struct analysis *analysis;
    const char *options;
};

#define AT(member) offsetof(struct evidence, member)

static const struct fault faults[] = {
    {"data_loading", AT(loading), 0, 5, "idle, waiting for data to load", NULL,
     "Use more loader workers, or prefetch.", &gaps_analysis, "--by host_activity"},
    {"launch_bound", AT(launching), AT(tiny_kernels), 10, "idle before", "kernels of at most 25 us",
     "Fuse them, batch more, or use CUDA graphs.", &gaps_analysis, "--by next_op"},
    {"blocking_sync", AT(syncing), AT(syncs), 5, "idle after", "blocking syncs",
     "Avoid .item(), .cpu() and synchronize in the loop.", &gaps_analysis, "--by cause"},
    {"stray_gap", AT(stray), 0, 0, "idle in one gap, which distorts every percentage", NULL,
     "If it is start-up, cut it off with --from.", &gaps_analysis, "--top 3"},
    {"host_bound", AT(host), 0, 20, "idle while the host did other work", NULL,
     "Shorten that work or move it off this thread.", &gaps_analysis, "--by host_activity"},
    {"launch_latency", AT(latency), 0, 20, "idle with its next work already launched", NULL,
     "Look for waits on events, or other processes on the GPU.", &gaps_analysis,
     "--by cause,next_op"},
    {"exposed_communication", AT(exposed), 0, 10, "communicating with no compute beside it", NULL,
     "Overlap it, or send less.", &ranks_analysis, "--collectives"},
    {"pageable_copy", AT(pageable), AT(pageable_copies), 5, "in", "copies of pageable host memory",
     "Pin it (pin_memory=True).", &copies_analysis, "--by direction,pageable"},
};

struct finding {
    const char *kind;
    int64_t cost;
    int64_t span;
    const char *file;
    int64_t rank;
    int64_t device;
    struct text message;
    struct suggestion suggestion;
};

static gtl_error *add_finding(gtl_table *table, const struct query_results *results,
                              struct finding *finding)
{
    struct text command = {0};
    add_command_line(&command, results->words, finding->suggestion);
    table_add_text(table, finding->kind);
    table_add_integer(table, finding->cost);
    table_add_real(table, percent_of(finding->cost, finding->span));
    table_add_text(table, finding->file);
    table_add_integer(table, finding->rank);
    table_add_integer(table, finding->device);
    move_text_to_cell(table, &finding->message);
    move_text_to_cell(table, &command);
    return table_end_row(table);
}

static int64_t member_at(const struct evidence *evidence, size_t offset)
{
    return ((const int64_t *)evidence)[offset / sizeof(int64_t)];
}

static bool has_fault(const struct evidence *evidence, const struct fault *fault)
{
    int64_t amount = member_at(evidence, fault->amount);
    return amount > 0 && percent_of(amount, evidence->span) >= fault->least_percent &&
           (fault->count != AT(tiny_kernels) || evidence->tiny_kernels >= FEWEST_TINY_KERNELS);
}

/* Ties go by name and number, so that the order of merging does not matter. */
static bool is_worse(const struct query_results *results, const struct fault *fault,
                     const struct evidence *a, const struct evidence *b)
{
    int order = compare_i64(member_at(b, fault->amount), member_at(a, fault->amount));
    if (!order)
        order = strverscmp(reduction_text(results->reduction, a->file),
                           reduction_text(results->reduction, b->file));
    return order ? order < 0 : a->device < b->device;
}

/* One profile can hold several ranks, each with a GPU 0. */
static bool has_several_ranks(const struct query_results *results)
{
    for (size_t i = 1; i < results->tallies->count; i++)
        if (((const struct evidence *)tally_row(results->tallies, i))->rank !=
            ((const struct evidence *)tally_row(results->tallies, 0))->rank)
            return true;
    return results->reduction->clock.profiles > 1;
}

/* Starts the message with the GPU, which is identified only if there are several. */
static void add_subject(struct finding *finding, const struct query_results *results, bool is_alone)
{
    if (is_alone)
        text_add(&finding->message, "The GPU");
    else if (has_several_ranks(results) && finding->rank != UNKNOWN)
        text_printf(&finding->message, "Rank %lld",
                    (long long)(finding->suggestion.rank = finding->rank));
    else if (results->reduction->clock.profiles > 1 || finding->device == UNKNOWN)
        text_printf(&finding->message, "The GPU in %s", finding->file);
    else
        text_printf(&finding->message, "GPU %lld",
                    (long long)(finding->suggestion.device = finding->device));
}

static gtl_error *find_fault(gtl_table *table, const struct query_results *results,
                             const struct fault *fault)
{
    const struct evidence *worst = NULL;
    int64_t affected = 0;
    for (size_t i = 0; i < results->tallies->count; i++) {
        const struct evidence *evidence = tally_row(results->tallies, i);
        if (!has_fault(evidence, fault))
            continue;
        affected++;
        worst = !worst || is_worse(results, fault, evidence, worst) ? evidence : worst;
    }
    if (!worst)
        return NULL;
    struct finding finding = {fault->kind, member_at(worst, fault->amount),
                              worst->span, reduction_text(results->reduction, worst->file),
                              worst->rank, worst->device,
                              {0},         {fault->analysis, fault->options, 0, UNKNOWN, UNKNOWN}};
    add_subject(&finding, results, results->tallies->count == 1);
    /* Collectives mean something only with all their ranks. */
    if (fault->amount == AT(exposed))
        finding.suggestion.rank = finding.suggestion.device = UNKNOWN;
    text_printf(&finding.message, " spent %s (%s of its span) %s",
                readable_ns((double)finding.cost).text,
                readable_percent(percent_of(finding.cost, finding.span)).text, fault->what);
    if (fault->count)
        text_printf(&finding.message, " %s %s", readable_count(member_at(worst, fault->count)).text,
                    fault->things);
    if (affected > 1)
        text_printf(&finding.message, "; %s of %s GPUs show this", readable_count(affected).text,
                    readable_count((int64_t)results->tallies->count).text);
    text_printf(&finding.message, ". %s", fault->advice);
    return add_finding(table, results, &finding);
}

static struct finding finding_from_row(const char *kind, const gtl_table *source, size_t row,
                                       const struct analysis *analysis, const char *options)
{
    const char *file = table_cell(source, row, "file").text;
    int64_t rank = table_cell(source, row, "rank").integer;
    return (struct finding){kind,
                            UNKNOWN,
                            0,
                            file,
                            rank,
                            UNKNOWN,
                            .suggestion = {analysis, options, 0, UNKNOWN, UNKNOWN}};
}

/* Ranks that take turns at being last are jitter, and no one of them is to blame. */
static bool blame_one_rank(struct finding *finding, const struct query_results *results,
                           const gtl_table *ranks)
{
    size_t worst = 0;
    int64_t total = 0;
    int64_t peers = -1;
    for (size_t row = 0; row < gtl_table_row_count(ranks); row++) {
        int64_t delay = table_cell(ranks, row, "delay_caused_ns").integer;
        worst = delay > table_cell(ranks, worst, "delay_caused_ns").integer ? row : worst;
        total += max_i64(delay, 0);
        peers += delay != UNKNOWN;
    }
    *finding = finding_from_row("straggler", ranks, worst, &ranks_analysis, "--sort delay_caused");
    finding->cost = table_cell(ranks, worst, "delay_caused_ns").integer;
    finding->span = table_cell(ranks, worst, "span_ns").integer;
    if (peers < 1 || !(percent_of(finding->cost, finding->span) >= STRAGGLER_PERCENT) ||
        finding->cost / STRAGGLER_OVER_OTHERS < (total - finding->cost) / peers)
        return false;
    add_subject(finding, results, false);
    text_printf(&finding->message,
                " came last to %s of %s collectives and held up the others by %s. Compare its work "
                "with theirs.",
                readable_count(table_cell(ranks, worst, "last_arrivals").integer).text,
                readable_count(table_cell(ranks, worst, "matched").integer).text,
                readable_ns((double)finding->cost).text);
    return true;
}

/* Equally slow ranks have no lead over each other, but they stand out by hardly waiting. */
static bool blame_several_ranks(struct finding *finding, const struct query_results *results,
                                const gtl_table *ranks, size_t most_waiting)
{
    int64_t longest = table_cell(ranks, most_waiting, "waited_ns").integer;
    size_t latest = most_waiting;
    int64_t late = 0;
    for (size_t row = 0; row < gtl_table_row_count(ranks); row++) {
        int64_t waited = table_cell(ranks, row, "waited_ns").integer;
        if (waited == UNKNOWN || waited > longest / LATE_WAITS_SHARE)
            continue;
        late++;
        latest = waited < table_cell(ranks, latest, "waited_ns").integer ? row : latest;
    }
    if (late < 2)
        return false;
    *finding = finding_from_row("straggler", ranks, latest, &ranks_analysis, "--sort waited:asc");
    finding->cost = table_cell(ranks, most_waiting, "exposed_waited_ns").integer;
    finding->span = table_cell(ranks, most_waiting, "span_ns").integer;
    add_subject(finding, results, false);
    text_printf(&finding->message,
                " and %s more came late to collectives and held up the others by up to %s. Compare "
                "their work with the rest.",
                readable_count(late - 1).text, readable_ns((double)finding->cost).text);
    return true;
}

/* Only exposed waiting counts: a late rank costs nothing while the others still compute. */
static bool find_straggler(struct finding *finding, const struct query_results *results,
                           const gtl_table *ranks)
{
    size_t most_waiting = 0;
    for (size_t row = 0; row < gtl_table_row_count(ranks); row++)
        if (table_cell(ranks, row, "exposed_waited_ns").integer >
            table_cell(ranks, most_waiting, "exposed_waited_ns").integer)
            most_waiting = row;
    bool is_found =
        gtl_table_row_count(ranks) > 1 &&
        percent_of(table_cell(ranks, most_waiting, "exposed_waited_ns").integer,
                   table_cell(ranks, most_waiting, "span_ns").integer) >= STRAGGLER_PERCENT &&
        (blame_one_rank(finding, results, ranks) ||
         blame_several_ranks(finding, results, ranks, most_waiting));
    if (is_found && finding->rank == UNKNOWN)
        text_add(&finding->message, " This holds only if the files are ranks of one job.");
    finding->suggestion.rank = UNKNOWN;
    return is_found;
}

/* Time spent waiting for a late rank is the straggler's cost, not the network's. */
static void discount_waiting(const struct query_results *results, const gtl_table *ranks)
{
    struct tally *all = results->tallies;
    struct intmap gpus = {0};
    for (uint32_t i = 0; i < all->count; i++) {
        const struct evidence *evidence = tally_row(all, i);
        if (evidence->exposed &&
            !intmap_set(&gpus, evidence->file << 32 ^ (uint32_t)evidence->rank, i))
            break;
    }
    for (size_t row = 0; row < gtl_table_row_count(ranks); row++) {
        int64_t file =
            pool_find(&results->reduction->strings, slice_of(table_cell(ranks, row, "file").text));
        uint32_t gpu =
            intmap_get(&gpus, file << 32 ^ (uint32_t)table_cell(ranks, row, "rank").integer);
        if (gpu != NO_INDEX)
            ((struct evidence *)tally_row(all, gpu))->exposed -=
                max_i64(table_cell(ranks, row, "exposed_waited_ns").integer, 0);
    }
    intmap_free(&gpus);
}

static double fullness(const gtl_table *memory, size_t row)
{
    int64_t used = max_i64(table_cell(memory, row, "peak_bytes").integer,
                           table_cell(memory, row, "peak_reserved_bytes").integer);
    return fmax(percent_of(used, table_cell(memory, row, "capacity_bytes").integer), 0);
}

static gtl_error *find_memory_trouble(gtl_table *table, const struct query_results *results,
                                      const gtl_table *memory)
{
    size_t count = gtl_table_row_count(memory);
    size_t fullest = 0;
    size_t failing = 0;
    for (size_t row = 0; row < count; row++) {
        fullest = fullness(memory, row) > fullness(memory, fullest) ? row : fullest;
        failing = table_cell(memory, row, "oom_count").integer >
                          table_cell(memory, failing, "oom_count").integer
                      ? row
                      : failing;
    }
    int64_t failures = count ? table_cell(memory, failing, "oom_count").integer : 0;
    if (!failures && !(count && fullness(memory, fullest) >= NEAR_CAPACITY_PERCENT))
        return NULL;
    size_t row = failures ? failing : fullest;
    bool has_peak = !failures || table_cell(memory, row, "peak_time_ns").integer != UNKNOWN;
    struct finding finding =
        finding_from_row(failures ? "out_of_memory" : "memory_near_capacity", memory, row,
                         &memory_analysis, has_peak ? "--live" : "");
    finding.device = table_cell(memory, row, "device").integer;
    finding.suggestion.dropped = SELECTOR(MATCH) | SELECTOR(EXCLUDE);
    /* Running out of memory puts the whole run at stake. */
    for (size_t i = 0; failures && i < results->tallies->count; i++)
        finding.cost = finding.span =
            max_i64(finding.cost, ((const struct evidence *)tally_row(results->tallies, i))->span);
    if (finding.device == UNKNOWN)
        text_add(&finding.message, "The host");
    else
        add_subject(&finding, results, results->tallies->count <= 1);
    if (failures)
        text_printf(&finding.message, " ran out of memory %s time%s. See what is live at the peak.",
                    readable_count(failures).text, failures > 1 ? "s" : "");
    else
        text_printf(&finding.message,
                    " had %s of its memory in use or reserved at the peak, so it may soon run out.",
                    readable_percent(fullness(memory, fullest)).text);
    return add_finding(table, results, &finding);
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    gtl_table *table = query_rows(query);
    struct finding straggler = {0};
    if (find_straggler(&straggler, results, subquery_table(query, RANKS, 0))) {
        discount_waiting(results, subquery_table(query, RANKS, 0));
        TRY(add_finding(table, results, &straggler));
    }
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        TRY(find_fault(table, results, &faults[i]));
    TRY(find_memory_trouble(table, results, subquery_table(query, MEMORY, 0)));
    return table_sort_fully(table, "cost_ns");
}

void add_findings(const struct page *page, const gtl_table *findings, size_t most)
{
    size_t count = gtl_table_row_count(findings);
    for (size_t row = 0; row < min_size(count, most); row++) {
        const char *kind = table_cell(findings, row, "kind").text;
        page_printf(page, STYLE_BOLD, "%s: ", kind);
        page_add_wrapped(page, table_cell(findings, row, "message").text, strlen(kind) + 2, 2);
        page_printf(page, STYLE_CYAN, "  %s", table_cell(findings, row, "command").text);
        page_end_line(page);
    }
    if (count + findings->omitted > min_size(count, most))
        page_printf(page, STYLE_DIM, "%zu more; `gputally findings` lists all\n",
                    count + findings->omitted - min_size(count, most));
}

static void render(const struct page *page, const struct printout *printout)
{
    add_findings(page, printout->tables, SIZE_MAX);
    if (!gtl_table_row_count(printout->tables))
        page_printf(page, STYLE_PLAIN, "No findings.\n");
    add_note_lines(page, printout->notes, SIZE_MAX);
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct column columns[] = {
        TEXT_COLUMN("kind", SHOW_ALWAYS),        NS_COLUMN("cost_ns", SHOW_ALWAYS),
        PERCENT_COLUMN("cost_pct", SHOW_ALWAYS), TEXT_COLUMN("file", SHOW_IF_VARIED),
        ID_COLUMN("rank", SHOW_ALWAYS),          ID_COLUMN("device", SHOW_IF_VARIED),
        TEXT_COLUMN("message", SHOW_ALWAYS),     TEXT_COLUMN("command", SHOW_ALWAYS),
    };
    static const struct evidence shape = {.file = FOLD_TEXT_KEY};
    query->needs = PART_LAUNCHES | PART_RANGES;
    query->reduce = reduce_evidence;
    query->finish = finish;
    query->render_text = query_option(query, "show") ? NULL : render;
    query_add_table(query, "rows", columns, COUNT_OF(columns));
    query_add_tally(query, SHAPE_OF(TALLY_LIST, shape));
    TRY(query_add_subquery(query, &ranks_analysis, NO_NOTES, ""));
    return query_add_subquery(query, &memory_analysis, AMOUNTS_ONLY, "");
}

const struct analysis findings_analysis = {
    {"findings", "what is worth fixing, costliest first",
     "Looks for slow data loading, launch-bound kernels, blocking syncs, other host work, one "
     "stray gap, exposed communication, a straggler, pageable copies and memory trouble. Each "
     "finding gives the time at stake on the GPU that it affects most, and a command that shows "
     "the evidence.",
     "gputally findings trace.json\n"
     "gputally findings traces/ --range ProfilerStep --occurrence 1:\n"},
    NULL,
    ALL_SELECTORS,
    .prepare = prepare,
};
