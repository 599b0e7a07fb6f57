/* This file reads what ncu prints: its messages, and the metrics that its CSV and text share. */
#include "base/number.h"
#include "read/common/text/numeral.h"
#include "read/ncu/ncu.h"

#define LONGEST_MESSAGE 200

/* The label itself is the last resort, and is followed by its section if another has it too. */
static gtl_error *find_labelled_counter(struct output *output, struct slice section,
                                        struct slice label, struct slice unit, uint32_t *index)
{
    struct launches *launches = &output->launches;
    /* --print-metric-name label-name puts the name in brackets. */
    const char *open = slice_ends_with(label, ")") ? memrchr(label.start, '(', label.length) : NULL;
    struct slice name = open ? slice_between(open + 1, slice_end(label) - 1) : label;
    const char *known = metric_of_label(label, unit);
    bool is_named = known || is_metric_name(name);
    TRY(find_counter(launches, known ? slice_of(known) : is_named ? name : label, index));
    struct slice description =
        !is_named ? section
        : known   ? label
                  : slice_trim(slice_between(label.start, open ? open : label.start));
    string_id id = description.length ? profile_add_text(launches->profile, description) : 0;
    string_id earlier = launches->counters.items[*index].description;
    if (!is_named && earlier && earlier != id) {
        text_truncate(&output->key, 0);
        text_printf(&output->key, "%.*s (%.*s)", SLICE_ARGS(label), SLICE_ARGS(section));
        TRY(find_counter(launches, text_slice(&output->key), index));
    }
    if (!launches->counters.items[*index].description)
        launches->counters.items[*index].description = id;
    return NULL;
}

/* Whether a key of `headings` is made of these parts. */
static bool is_key_of(struct slice key, struct slice section, struct slice label, struct slice unit)
{
    if (key.length != section.length + label.length + unit.length + 2)
        return false;
    const char *second = key.start + section.length + 1;
    const char *third = second + label.length + 1;
    return second[-1] == '\n' && third[-1] == '\n' && !memcmp(second, label.start, label.length) &&
           !memcmp(third, unit.start, unit.length) &&
           !memcmp(key.start, section.start, section.length);
}

gtl_error *find_printed_metric(struct output *output, struct slice section, struct slice label,
                               struct slice unit, struct printed_metric *metric)
{
    /* Each launch prints its metrics in the order in which the first one did. */
    if (output->latest_heading < output->metrics.count &&
        is_key_of(pool_slice(&output->headings, output->latest_heading + 1), section, label,
                  unit)) {
        *metric = output->metrics.items[output->latest_heading++];
        return NULL;
    }
    struct text *key = &output->key;
    text_truncate(key, 0);
    text_add_slice(key, section);
    text_add_char(key, '\n');
    text_add_slice(key, label);
    text_add_char(key, '\n');
    text_add_slice(key, unit);
    size_t id = pool_add(&output->headings, text_slice(key));
    CHECK_ALLOC(id && !key->failed);
    output->latest_heading = (string_id)id;
    if (id <= output->metrics.count) {
        *metric = output->metrics.items[id - 1];
        return NULL;
    }
    TRY(find_labelled_counter(output, section, label, unit, &metric->counter));
    struct counter *counter = &output->launches.counters.items[metric->counter];
    text_truncate(key, 0);
    metric->scale = add_base_unit(key, unit);
    if (is_duration(metric->counter) && !slice_is(text_slice(key), "ns"))
        metric->scale = 0;
    if (key->length && !counter->unit)
        counter->unit = profile_add_text(output->launches.profile, text_slice(key));
    CHECK_ALLOC(vec_push(&output->metrics, *metric));
    return NULL;
}

gtl_error *take_values(struct output *output, struct printed_metric metric,
                       const struct slice *cells, size_t count)
{
    struct launches *launches = &output->launches;
    struct counter *counter = &launches->counters.items[metric.counter];
    double values[3] = {NAN, NAN, NAN};
    int places = 0;
    output->latest_counter = metric.counter;
    /* All numbers of the first launch are read, as they show the locale. */
    if ((!counter->is_wanted && launches->serial > 1) || counter->launch == launches->serial)
        return NULL;
    for (size_t i = count; i--;)
        values[i] = metric.scale * read_value(&output->marks, cells[i], metric.scale > 1, &places);
    if (counter->is_wanted && isnan(values[0]) && has_other_script(cells[0]))
        notes_add(&launches->profile->notes, NOTE_MISSING_VALUES, 1,
                  "a value on line %zu is not a number", output->sheet.lines.number);
    if (!counter->is_wanted || isnan(values[0]))
        return NULL;
    if (metric.scale == 0)
        return error_failed("line %zu: the duration has no unit of time",
                            output->sheet.lines.number);
    /* ncu leaves out two decimals that are zeros. */
    counter->is_rounded = metric.scale > 100 && values[0] != 0 && metric.scale > pow(10, places);
    bool has_extremes = count == 3 && !isnan(values[1]) && !isnan(values[2]);
    CHECK_ALLOC(give_value(launches, metric.counter, values[0], values[has_extremes ? 1 : 0],
                           values[has_extremes ? 2 : 0]));
    return NULL;
}

gtl_error *start_printed_launch(struct output *output, struct slice name)
{
    if (output->launches.current.name) {
        notes_count(&output->launches.profile->notes, NOTE_DAMAGED_EVENT, !output->rows);
        output->fewest_rows = min_size(output->fewest_rows, output->rows);
        output->final_counter = output->latest_counter;
    }
    output->rows = 0;
    return start_launch(&output->launches, name);
}

/* Results carry no paths, so a message ends before the first word that has a slash. */
static void note_message(struct notes *notes, enum note_kind kind, struct slice message)
{
    size_t length = 0;
    while (length < min_size(message.length, LONGEST_MESSAGE) &&
           !strchr("/\\", message.start[length]))
        length++;
    if (length < message.length)
        while (length && message.start[length - 1] != ' ')
            length--;
    while (length && strchr("\",;|\t (", message.start[length - 1]))
        length--;
    if (!notes->counts[kind])
        notes_add(notes, kind, 1, "%.*s", (int)length, message.start);
}

struct slice without_label(struct slice line)
{
    size_t at = 0;
    while (at < line.length && line.start[at] == ' ')
        at++;
    size_t first_digit = at;
    while (at < line.length && is_digit(line.start[at]))
        at++;
    struct slice rest = {line.start + at, line.length - at};
    if (at == first_digit || !(slice_starts_with(rest, ": ") || slice_is(rest, ":")))
        return line;
    return slice_between(rest.start + min_size(rest.length, 2), slice_end(rest));
}

struct slice message_in(struct slice line)
{
    if (!memchr(line.start, '=', min_size(line.length, 16)))
        return slice_of("");
    while (line.length && strchr("\"',; \t", line.start[0]))
        line = slice_between(line.start + 1, slice_end(line));
    return slice_starts_with(line, "==") ? line : slice_of("");
}

/* False if the line is not one of ncu's messages. */
static bool take_message(struct output *output)
{
    struct notes *notes = &output->launches.profile->notes;
    struct slice line = message_in(output->sheet.line);
    struct slice tag;
    if (!line.length || !slice_split(&line, ' ', &tag) || !line.start)
        return false;
    if (slice_is(tag, "==ERROR==") || slice_starts_with(line, "No kernels were profiled"))
        note_message(notes, NOTE_FAILED_RUN, line);
    else if (slice_is(tag, "==WARNING=="))
        note_message(notes, NOTE_PROFILER_WARNING, line);
    else if (slice_is(tag, "==PROF=="))
        output->announced += slice_starts_with(line, "Profiling") && slice_find(line, "100% - ");
    output->names_report |= slice_starts_with(line, "Report: ");
    output->found_no_kernels |= slice_starts_with(line, "No kernels were profiled");
    return slice_ends_with(tag, "==");
}

static gtl_error *refuse_empty_output(const struct output *output)
{
    const struct notes *notes = &output->launches.profile->notes;
    if (notes->counts[NOTE_SECOND_PROFILER])
        return error_failed("this has Nsight Compute's messages, and another profiler's tables; %s",
                            notes->details[NOTE_SECOND_PROFILER]);
    if (notes->counts[NOTE_FAILED_RUN])
        return error_failed("the run failed, and Nsight Compute printed no results: %s",
                            notes->details[NOTE_FAILED_RUN]);
    if (output->names_report)
        return error_new(GTL_ERROR_FORMAT, "this is only Nsight Compute's log; its results are in "
                                           "the .ncu-rep that it names");
    if (output->page || output->announced)
        return error_failed("this Nsight Compute output stops before any results");
    /* It may be a script or a note that only quotes ncu. */
    return error_new(GTL_ERROR_FORMAT, "this Nsight Compute output has no table of metrics; ncu "
                                       "prints one with --page details or raw");
}

/* Moves to the next line that has more than a label, and takes the label off. */
static bool next_line(struct output *output)
{
    struct sheet *sheet = &output->sheet;
    while (sheet_next(sheet)) {
        struct slice line = without_label(sheet->line);
        if (line.start == sheet->line.start)
            return true;
        output->text.task = hash_bytes(slice_between(sheet->line.start, line.start), 0);
        sheet->line = line;
        if (slice_trim(line).length) {
            sheet_split(sheet);
            return true;
        }
    }
    return false;
}

static gtl_error *read_lines(struct output *output)
{
    struct launches *launches = &output->launches;
    struct notes *notes = &launches->profile->notes;
    const struct lines *lines = &output->sheet.lines;
    size_t last_taken = 0;
    while (next_line(output)) {
        last_taken = lines->number;
        if (take_message(output))
            continue;
        if (output->page != TEXT)
            TRY(take_csv_line(output));
        if (output->page == NO_PAGE || output->page == TEXT)
            TRY(take_text_line(output));
    }
    /* A line that was cut after its first quote, or in its indentation, passes for blank. */
    output->is_cut |= output->page && lines->may_be_cut && lines->number > last_taken &&
                      output->sheet.line.length <= (output->page == TEXT ? 4 : 1);
    if (output->text.has_header_above && (lines->number > last_taken || launches->serial > 1))
        output->text.is_open = false;
    /* Every launch has the same sections, so a last one with fewer rows was cut short. */
    output->is_cut |= output->text.is_open || output->text.awaits_table ||
                      source_was_cut(lines->source) ||
                      (launches->serial > 1 && output->rows < output->fewest_rows &&
                       output->latest_counter != output->final_counter) ||
                      (output->page && !output->rows);
    if (output->is_cut)
        drop_launch_if_untimed(launches);
    TRY(finish_launch(launches));
    if (!launches->count && !output->found_no_kernels)
        return refuse_empty_output(output);
    if (launches->count < output->announced)
        notes_add(notes, NOTE_CUT, 1, "it has %lld of the %lld launches that were profiled",
                  (long long)launches->count, (long long)output->announced);
    notes->counts[NOTE_CUT] |= output->is_cut;
    return NULL;
}

static gtl_error *read_with_marks(const struct read_request *request, struct profile *profile,
                                  struct marks *marks)
{
    struct output output = {.marks = *marks,
                            .fewest_rows = SIZE_MAX,
                            .text = {UNKNOWN, UNKNOWN, UNKNOWN, .minor = UNKNOWN}};
    gtl_error *error = launches_open(&output.launches, request, profile);
    if (!error)
        error = lines_open(&output.sheet.lines, request->path, request);
    if (!error)
        error = read_lines(&output);
    *marks = output.marks;
    launches_close(&output.launches);
    pool_free(&output.headings);
    vec_free(&output.metrics);
    text_free(&output.key);
    vec_free(&output.csv.metrics);
    pool_free(&output.csv.seen);
    text_free(&output.text.section);
    return sheet_close(&output.sheet, error);
}

gtl_error *read_ncu_output(const struct read_request *request, struct profile *profile)
{
    struct marks marks = {0};
    TRY(read_with_marks(request, profile, &marks));
    if (!guessed_wrong(&marks))
        return NULL;
    profile_free(profile);
    profile_init(profile);
    return read_with_marks(request, profile, &marks);
}
