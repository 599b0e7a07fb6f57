/*
 * This file reads the table that nvidia-smi prints by default, once or in a loop. The two lines of
 * each GPU are rewritten as the row that --query-gpu would have given.
 */
#include "read/monitor/monitor.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/pattern.h"
#include "base/system.h"

#define BANNER "| NVIDIA-SMI "
/* Tables this close together sample the GPU well, whatever prints them. */
#define LONGEST_QUICK_STEP (5 * NS_PER_S)

#define FIELDS                                                                                     \
    "index,name,pci.bus_id,hostname,fan.speed,temperature.gpu,power.draw,power.limit,memory.used," \
    "memory.total,utilization.gpu,timestamp"

/* A line with three boxes. The first of a GPU's lines has its name, the second its readings. */
struct boxes {
    struct slice prefix; /* such as the "3: " of srun --label */
    struct slice left, middle, right;
};

struct line_counts {
    size_t tables;
    size_t others; /* lines outside the tables */
    size_t dates;  /* those of them that end as the dates of nvidia-smi, `date` and `watch` do */
};

/* The line's first bar, unless the line is an edge of a box; or NULL. */
static const char *find_bar(struct slice line)
{
    return slice_starts_with(line, "+") ? NULL : slice_find_byte(line, '|');
}

static bool is_banner(struct slice line)
{
    const char *bar = find_bar(line);
    return bar && slice_starts_with(slice_between(bar, slice_end(line)), BANNER);
}

/* pdsh and srun --label start each line with its host or task, and a colon. */
static struct slice host_in(struct slice prefix)
{
    prefix = slice_trim(prefix);
    bool is_label = slice_ends_with(prefix, ":") && !memchr(prefix.start, ':', prefix.length - 1);
    return (struct slice){prefix.start, is_label ? prefix.length - 1 : 0};
}

static void count_line(struct line_counts *counts, struct slice line)
{
    bool is_boxed = slice_ends_with(line, "|") || slice_ends_with(line, "+");
    counts->tables += is_banner(line);
    if (is_boxed || !line.length || (host_in(line).length && !slice_find_byte(line, ' ')))
        return;
    counts->others++;
    counts->dates += line.length > 5 &&
                     slice_starts_with((struct slice){slice_end(line) - 5, 5}, " 20") &&
                     has_time_of_day(line);
}

/* Jobs often print the table a few times, which samples nothing of their work. */
static bool is_of_job(struct line_counts counts)
{
    return counts.tables <= STEADY_STEPS && counts.others > 2 * counts.tables;
}

/* Whether there is other text than a date for about every second table, or more often. */
static bool is_among_output(struct line_counts counts)
{
    size_t dates = max_size(counts.dates, counts.tables);
    return counts.others > dates && 2 * (counts.others - dates) + 1 >= counts.tables;
}

/* Whether two intervals are close enough for one timer. Times have only whole seconds. */
static bool is_same_period(const struct log *log, int64_t a, int64_t b)
{
    /* The epochs of a job take nearly equal times too, so among its output little is allowed. */
    return llabs(a - b) <= (log->is_among_output ? a / 100 : a / 20 + 2 * NS_PER_S);
}

bool are_tables_from_loop(const struct log *log, const struct track *track)
{
    const int64_t *times = track->times.items;
    size_t steps = track->times.count - (track->times.count > 0);
    size_t regular = 0;
    for (size_t i = 0; i < steps; i++) {
        int64_t step = times[i + 1] - times[i];
        regular += step <= LONGEST_QUICK_STEP ||
                   (i && is_same_period(log, step, times[i] - times[i - 1])) ||
                   (i + 1 < steps && is_same_period(log, step, times[i + 2] - times[i + 1]));
    }
    return steps >= (log->is_among_output ? STEADY_STEPS : 1) && 10 * regular >= 9 * steps;
}

struct table_reader {
    struct log *log;
    struct line_counts counts;
    struct text date;       /* the latest line with a time since the last banner */
    struct text first_line; /* of a GPU whose second line is to come; or empty */
    int64_t time;
    bool has_banner;
    bool is_in_box;
};

static bool split_boxes(struct slice line, struct boxes *boxes)
{
    return slice_split(&line, '|', &boxes->prefix) && slice_split(&line, '|', &boxes->left) &&
           slice_split(&line, '|', &boxes->middle) && slice_split(&line, '|', &boxes->right) &&
           line.start && !slice_find_byte(line, '|');
}

static struct slice take_first_word(struct slice *text)
{
    struct slice word = *text = without_padding(*text);
    slice_split(text, ' ', &word);
    *text = text->start ? *text : slice_of("");
    return word;
}

/* Takes the GPU's index off the left box, which is UNKNOWN unless this is a GPU's first line. */
static int64_t take_index(struct boxes *boxes)
{
    struct slice word = take_first_word(&boxes->left);
    word.length -= slice_ends_with(word, "."); /* until 2012 */
    return word.length && is_digit(*word.start) && !slice_find(boxes->middle, "B /")
               ? parse_integer(word)
               : UNKNOWN;
}

/* The number that has `unit` after it, or N/A. */
static struct slice number_with(struct slice text, char unit)
{
    const char *end = slice_end(text);
    for (const char *at = text.start; (at = slice_find_byte(slice_between(at, end), unit)); at++) {
        const char *last = at - (at > text.start && at[-1] == ' ');
        const char *first = last;
        while (first > text.start && (is_digit(first[-1]) || first[-1] == '.' || first[-1] == '-'))
            first--;
        if (first < last)
            return slice_between(first, last);
    }
    return slice_of("N/A");
}

/* Splits a pair such as "32W / 350W". The slash of N/A has no space before it. */
static struct slice part_of_pair(struct slice box, bool is_second)
{
    const char *slash = slice_find(box, " /");
    slash = slash ? slash : slice_end(box);
    return is_second ? slice_between(slash, slice_end(box)) : slice_between(box.start, slash);
}

/* After the name comes the persistence mode, or on Windows the driver model. */
static struct slice name_in(struct slice box)
{
    box = without_padding(box);
    const char *space = memrchr(box.start, ' ', box.length);
    bool has_mode = space && any_pattern_matches("On|Off|N/A|ERR!|WDDM|TCC|MCDM",
                                                 slice_between(space + 1, slice_end(box)));
    return has_mode ? without_padding(slice_between(box.start, space)) : box;
}

static gtl_error *take_gpu(struct table_reader *reader, const struct boxes *second)
{
    struct log *log = reader->log;
    struct boxes first;
    if (!split_boxes(text_slice(&reader->first_line), &first) ||
        !slices_equal(host_in(first.prefix), host_in(second->prefix)))
        return error_failed("line %zu: the tables of several hosts are mixed line by line; give "
                            "each host a file",
                            log->sheet.lines.number);
    int64_t index = take_index(&first);
    struct slice bus = take_first_word(&first.middle);
    const struct slice cells[] = {slice_of(""),
                                  name_in(first.left),
                                  memchr(bus.start, ':', bus.length) ? bus : slice_of("N/A"),
                                  host_in(first.prefix),
                                  number_with(second->left, '%'),
                                  number_with(second->left, 'C'),
                                  number_with(part_of_pair(second->left, false), 'W'),
                                  number_with(part_of_pair(second->left, true), 'W'),
                                  number_with(part_of_pair(second->middle, false), 'M'),
                                  number_with(part_of_pair(second->middle, true), 'M'),
                                  number_with(second->right, '%'),
                                  slice_of("")};
    CHECK_ALLOC(vec_extend_to(&log->sheet.cells, COUNT_OF(cells)));
    memcpy(log->sheet.cells.items, cells, sizeof cells);
    log->sheet.cells.count = COUNT_OF(cells);
    /* Once a table has had a date, one without is damaged. */
    log->fields.time = log->clock.has_stamps ? COUNT_OF(cells) - 1 : NO_INDEX;
    return take_row(log, reader->time, index);
}

static bool starts_gpu(struct slice line)
{
    struct boxes boxes;
    return split_boxes(line, &boxes) && take_index(&boxes) != UNKNOWN;
}

static gtl_error *take_line(struct table_reader *reader, struct slice line)
{
    struct log *log = reader->log;
    struct boxes boxes;
    count_line(&reader->counts, line);
    if (reader->first_line.length) {
        bool is_second = split_boxes(line, &boxes) && !starts_gpu(line) &&
                         slice_trim(boxes.left).length && !log->sheet.lines.may_be_torn;
        if (is_second && reader->has_banner)
            TRY(take_gpu(reader, &boxes));
        else
            note_damaged_row(&log->sheet, &log->profile->notes);
        text_truncate(&reader->first_line, 0);
    }
    if (is_banner(line)) {
        reader->time = log_clock_find(&log->clock, text_slice(&reader->date));
        reader->has_banner = reader->is_in_box = true;
        text_truncate(&reader->date, 0);
    } else if (find_bar(line)) {
        reader->is_in_box = true;
        if (starts_gpu(line))
            text_add_slice(&reader->first_line, line);
    } else if (slice_find(line, "+-")) {
        reader->is_in_box = !slice_ends_with(line, "-+");
    } else if (has_time_of_day(line)) {
        text_truncate(&reader->date, 0);
        text_add_slice(&reader->date, line);
    } else {
        log->sheet.line = line;
        take_driver_message(log);
    }
    return NULL;
}

gtl_error *take_smi_tables(struct log *log, bool stops_at_first_row)
{
    struct table_reader reader = {log, .time = UNKNOWN};
    struct profile *profile = log->profile;
    /* The table lists processes, with their paths. */
    profile->has_other_text = true;
    gtl_error *error = take_query_fields(log, FIELDS);
    for (struct slice line; !error && !(stops_at_first_row && profile->tracks.count) &&
                            lines_next(&log->sheet.lines, &line);) {
        line = slice_trim(line);
        error = line.length ? take_line(&reader, line) : NULL;
    }
    if (!error && (reader.date.failed || reader.first_line.failed))
        error = out_of_memory();
    profile->notes.counts[NOTE_CUT] |= reader.is_in_box;
    log->is_of_tables = true;
    log->is_among_output = is_among_output(reader.counts);
    text_free(&reader.date);
    text_free(&reader.first_line);
    return error;
}

static bool has_table(const struct probe *probe)
{
    return slice_find(probe->text, BANNER);
}

static bool is_job_output(struct slice text)
{
    struct lines lines = lines_of(text);
    struct line_counts counts = {0};
    for (struct slice line; counts.tables <= STEADY_STEPS && lines_next(&lines, &line);)
        count_line(&counts, slice_trim(line));
    return is_of_job(counts);
}

/* `watch` draws on the terminal's second screen. */
static bool is_screen(const struct probe *probe)
{
    return slice_find(probe->head, "\x1b[?1049h") && slice_find(probe->head, "NVIDIA-SMI");
}

static bool is_smi_table(const struct probe *probe)
{
    return has_table(probe) &&
           ((probe->is_named && probe->is_last_try) || !is_job_output(probe->text));
}

const struct format smi_table_format = {"smi_table", is_smi_table, .read = read_smi_tables,
                                        .is_log = true};
const struct format smi_screen_format = {
    "smi_table", is_screen,
    .refusal = "this is the screen of `watch nvidia-smi`, which redraws only what changed; record "
               "with nvidia-smi -l 1"};
const struct format job_output_format = {
    "smi_table", has_table,
    .refusal = "this has nvidia-smi's table only a few times among other output, so it is read "
               "only if you name it"};
