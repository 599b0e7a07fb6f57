/* This file says whom a finding is about, and makes a row of it. */
#include "commands/findings/findings.h"

const struct column finding_columns[] = {
    TEXT_COLUMN("kind", SHOW_ALWAYS),        NS_COLUMN("cost_ns", SHOW_ALWAYS),
    PERCENT_COLUMN("cost_pct", SHOW_ALWAYS), TEXT_COLUMN("file", SHOW_IF_VARIED),
    ID_COLUMN("rank", SHOW_ALWAYS),          ID_COLUMN("device", SHOW_IF_VARIED),
    TEXT_COLUMN("message", SHOW_ALWAYS),     TEXT_COLUMN("command", SHOW_ALWAYS),
    ID_COLUMN("pid", SHOW_IF_VARIED),        NS_COLUMN("gain_ns", SHOW_ALWAYS),
    PERCENT_COLUMN("gain_pct", SHOW_ALWAYS), FLAG_COLUMN("gain_is_ceiling", SHOW_ALWAYS),
    TEXT_COLUMN("culprit", SHOW_ALWAYS),
};

struct subject_of_finding subject_of_row(const struct query_results *results,
                                         const gtl_table *table, size_t row)
{
    const struct runs *runs = results->runs;
    struct subject_of_finding subject = {
        pool_find(&results->reduction->strings, slice_of(table_cell(table, row, "file").text)),
        .device = table_cell(table, row, "device").integer};
    int64_t rank = table_cell(table, row, "rank").integer;
    int64_t most = -1;
    for (size_t i = runs->first_member[subject.file] - 1; i < runs->members->count; i++) {
        const struct run_member *member = tally_row(runs->members, i);
        if (member->file != subject.file)
            break;
        if (member->events > most && member->rank == rank && runs->window_of_member[i] != NO_INDEX)
            subject.process = member->process, most = member->events;
    }
    return subject;
}

uint32_t window_of_subject(const struct query_results *results, struct subject_of_finding subject)
{
    return window_index(results->runs, subject.file, subject.process);
}

static const struct run_member *member_of(const struct query_results *results,
                                          const struct finding *finding)
{
    return find_member(results->runs, finding->subject.file, finding->subject.process);
}

/* Containers give every process the same pid, so it does not always tell which one is meant. */
static bool has_own_pid(const struct runs *runs, const struct run_member *member, uint32_t window)
{
    for (size_t i = 0; i < runs->members->count; i++) {
        const struct run_member *other = tally_row(runs->members, i);
        if (other != member && other->pid == member->pid && runs->window_of_member[i] == window)
            return false;
    }
    return member->pid != UNKNOWN;
}

static void add_process(struct finding *finding, const struct run_member *member,
                        const struct window *window, const char *file, bool is_told_by_pid)
{
    struct text *message = &finding->message;
    int64_t device = finding->subject.device;
    bool has_peers = window->processes > 1;
    bool is_ranked = has_peers && member->rank != UNKNOWN;
    if (is_ranked)
        text_printf(message, "Rank %lld", (long long)(finding->suggestion.rank = member->rank));
    else if (has_peers && member->pid != UNKNOWN)
        text_printf(message, "Process %lld", (long long)member->pid);
    if (is_ranked && member->gpus < 2)
        return;
    if (device != UNKNOWN && (has_peers || member->gpus > 1 || window->gpus > window->processes))
        text_printf(message, "%sGPU %lld", message->length ? " on " : "",
                    (long long)(finding->suggestion.device = device));
    else if (!message->length)
        text_add(message, "The GPU");
    if (has_peers && !is_ranked && !is_told_by_pid)
        text_printf(message, " in %s", file);
}

void add_subject(struct finding *finding, const struct query_results *results)
{
    const struct runs *runs = results->runs;
    const char *file = reduction_text(results->reduction, finding->subject.file);
    uint32_t window = window_of_subject(results, finding->subject);
    if (window == NO_INDEX) {
        text_printf(&finding->message, "The GPU in %s", file);
        return;
    }
    const struct run_member *member = member_of(results, finding);
    bool is_told_by_pid = member->rank == UNKNOWN && runs->windows[window].processes > 1 &&
                          has_own_pid(runs, member, window);
    add_process(finding, member, &runs->windows[window], file, is_told_by_pid);
    if (runs->window_count == 1)
        return;
    text_add(&finding->message, " in ");
    add_window_name(&finding->message, runs, &runs->windows[window]);
    if (!member->stated_window)
        text_printf(&finding->message, " (%s)", file);
}

/* Among several windows, the evidence is in the subject's own file. */
static const char *own_input(const struct query_results *results, const struct finding *finding)
{
    const char *name = reduction_text(results->reduction, finding->subject.file);
    /* Times count from the earliest input, so they would mean something else without the others. */
    if (results->runs->window_count < 2 || finding->needs_all_ranks ||
        results->words->selection->given & (SELECTOR(FROM) | SELECTOR(TO)))
        return NULL;
    for (const struct input_file *file = results->files;
         file < results->files + results->file_count; file++)
        if (same_string(file->name, name))
            return file->next_companion || *file->as_given == '/' ||
                           !slice_ends_with(slice_of(file->path), name)
                       ? NULL
                       : file->as_given;
    return NULL;
}

gtl_error *add_finding(gtl_table *table, const struct query_results *results,
                       struct finding *finding)
{
    struct text command = {0};
    struct invocation_words words = *results->words;
    const char *input = own_input(results, finding);
    const struct run_member *member = member_of(results, finding);
    if (input)
        words.inputs = &input, words.input_count = 1;
    if (finding->needs_all_ranks)
        finding->suggestion.rank = finding->suggestion.device = UNKNOWN;
    add_command_line(&command, &words, finding->suggestion);
    struct gain gain = finding->gain;
    if (gain.time != UNKNOWN && percent_of(gain.time, gain.whole) < 0.05)
        text_add(&finding->message, " Gain: none for now.");
    else if (gain.time != UNKNOWN)
        text_printf(&finding->message, " Gain: %s %s (%s).", gain.is_ceiling ? "at most" : "about",
                    readable_ns((double)gain.time).text,
                    readable_percent(percent_of(gain.time, gain.whole)).text);
    table_add_text(table, finding->kind);
    table_add_integer(table, finding->cost);
    table_add_real(table, percent_of(finding->cost, finding->span));
    add_text_cell(table, results, finding->subject.file);
    table_add_integer(table, member->rank);
    table_add_integer(table, finding->subject.device);
    move_text_to_cell(table, &finding->message);
    move_text_to_cell(table, &command);
    table_add_integer(table, member->pid);
    table_add_integer(table, gain.time);
    table_add_real(table, percent_of(gain.time, gain.whole));
    table_add_integer(table, gain.time == UNKNOWN ? UNKNOWN : gain.is_ceiling);
    table_add_text(table, finding->culprit);
    add_window_cells(table, results->runs, window_of_subject(results, finding->subject));
    return table_end_row(table);
}
