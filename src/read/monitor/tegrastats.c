/*
 * This file reads the lines of tegrastats, the monitor of Jetson boards. Each is a sample of the
 * one GPU, and which readings it has depends on the board and the release.
 */
#include "read/monitor/monitor.h"

#include "base/number.h"
#include "base/pattern.h"

#define MOST_METRICS 256
#define LONGEST_LABEL 32
#define SENSOR_IS_OFF (-256) /* degrees */

enum reading {
    UTIL,
    MEMORY_UTIL,
    MEMORY_USED,
    POWER,
    TEMPERATURE,
    SM_CLOCK,
    MEMORY_CLOCK,
    MEMORY_TOTAL,
    CPU,
    READING_COUNT
};

/* `devices` shows those before SM_CLOCK by default. */
static const struct {
    const char *metric;
    double scale;
} readings[READING_COUNT] = {
    {METRIC_UTIL, 1},         {METRIC_MEMORY_UTIL, 1},       {METRIC_MEMORY_USED, MEBIBYTE},
    {METRIC_POWER, 0.001},    {METRIC_TEMPERATURE, 1},       {METRIC_SM_CLOCK, 1},
    {METRIC_MEMORY_CLOCK, 1}, {"mem_total_bytes", MEBIBYTE}, {METRIC_SYSTEM_CPU, 1}};

struct sample_reader {
    struct log *log;
    struct track *track;
    string_id metrics[READING_COUNT]; /* 0 for those that are not wanted */
    bool wants_all;
    size_t last_words; /* how many the previous line had */
    struct text name;
};

/* Takes the number that `*text` starts with. It is NaN unless one of `marks` follows it. */
static double take_number(struct slice *text, const char *marks)
{
    size_t length = 0;
    while (length < text->length && (is_digit(text->start[length]) || text->start[length] == '.' ||
                                     text->start[length] == '-'))
        length++;
    struct slice digits = {text->start, length};
    *text = slice_between(slice_end(digits), slice_end(*text));
    bool is_marked =
        text->length ? strchr(marks, *text->start) != NULL : strchr(marks, ' ') != NULL;
    return length && is_marked ? parse_real(digits) : NAN;
}

static double number_before(struct slice text, const char *marks)
{
    return take_number(&text, marks);
}

static struct slice after(struct slice text, char mark)
{
    const char *at = slice_find_byte(text, mark);
    return at ? slice_between(at + 1, slice_end(text)) : slice_of("");
}

static gtl_error *store(struct sample_reader *reader, string_id metric, double scale, double value)
{
    if (!metric || !isfinite(value))
        return NULL;
    struct series *series = track_series(reader->track, metric, scale);
    CHECK_ALLOC(series);
    if (reader->track->series.count > MOST_METRICS)
        return error_failed("line %zu: tegrastats may have at most %d kinds of reading",
                            reader->log->sheet.lines.number, MOST_METRICS);
    /* Some boards list a label twice, and the first counts. */
    CHECK_ALLOC(!isnan(stored_value(series, reader->track->rows)) ||
                series_store(series, reader->track->rows, value));
    return NULL;
}

static gtl_error *store_reading(struct sample_reader *reader, enum reading reading, double value)
{
    return store(reader, reader->metrics[reading], readings[reading].scale, value);
}

/* Stores a rail or a sensor under its own name, as in vdd_in_w. */
static gtl_error *store_labelled(struct sample_reader *reader, struct slice label,
                                 const char *ending, double scale, double value)
{
    if (!reader->wants_all || label.length > LONGEST_LABEL || !isfinite(value))
        return NULL;
    text_truncate(&reader->name, 0);
    add_plain_metric_name(&reader->name, label);
    text_add(&reader->name, ending);
    CHECK_ALLOC(!reader->name.failed);
    return store(reader, pool_add(&reader->log->profile->strings, text_slice(&reader->name)), scale,
                 value);
}

/* An engine is given as 43%, 43%@305, 43%@[305,0] or @[305,305]. The first clock is kept. */
static gtl_error *take_engine(struct sample_reader *reader, struct slice value, enum reading load,
                              enum reading clock)
{
    TRY(store_reading(reader, load, number_before(value, "%")));
    value = after(value, '@');
    value = slice_starts_with(value, "[") ? after(value, '[') : value;
    return reader->metrics[clock] ? store_reading(reader, clock, number_before(value, " ,]"))
                                  : NULL;
}

/* The mean of the cores that are on, from a list such as [2%@1036,off]. */
static double mean_of_cores(struct slice list)
{
    double sum = 0;
    double count = 0;
    struct slice core;
    for (list = after(list, '['); slice_split(&list, ',', &core);) {
        double load = number_before(core, "%");
        sum += isnan(load) ? 0 : load;
        count += !isnan(load);
    }
    return count ? sum / count : NAN;
}

/* A rail has its present milliwatts first, as in 2797mW/2810mW, 2797mW or 2797/2810. */
static gtl_error *take_rail(struct sample_reader *reader, struct slice label, struct slice value)
{
    bool feeds_gpu = slice_find(label, "GPU");
    if (!feeds_gpu && !reader->wants_all)
        return NULL;
    double milliwatts = take_number(&value, "m/");
    /* SWAP and IRAM have a slash too, and NC is not connected. */
    if (isnan(milliwatts) || slice_ends_with(value, "B") ||
        memchr(value.start, '(', value.length) || slice_is(label, "NC"))
        return NULL;
    struct notes *notes = &reader->log->profile->notes;
    if (feeds_gpu && !notes->counts[NOTE_SHARED_RAIL] &&
        (slice_find(label, "SOC") || slice_find(label, "CPU")))
        notes_add(notes, NOTE_SHARED_RAIL, 1, "%.*s", (int)min_size(label.length, LONGEST_LABEL),
                  label.start);
    if (feeds_gpu)
        TRY(store_reading(reader, POWER, milliwatts));
    return store_labelled(reader, label, "_w", readings[POWER].scale, milliwatts);
}

/* A sensor is one word, as in gpu@47.8C. */
static gtl_error *take_sensor(struct sample_reader *reader, struct slice label, struct slice value)
{
    bool is_gpu = slice_is_any_case(label, "gpu");
    double degrees = is_gpu || reader->wants_all ? number_before(value, "C") : NAN;
    if (degrees == SENSOR_IS_OFF)
        return NULL;
    return is_gpu ? store_reading(reader, TEMPERATURE, degrees)
                  : store_labelled(reader, label, "_temperature_c", 1, degrees);
}

static gtl_error *take_word(struct sample_reader *reader, struct slice previous, struct slice word)
{
    if (is_letter(*word.start)) {
        const char *sign = slice_find_byte(word, '@');
        return sign ? take_sensor(reader, slice_between(word.start, sign), after(word, '@')) : NULL;
    }
    if (slice_is(previous, "RAM")) {
        TRY(store_reading(reader, MEMORY_USED, number_before(word, "/")));
        return store_reading(reader, MEMORY_TOTAL, number_before(after(word, '/'), "M"));
    }
    if (slice_is(previous, "GR3D_FREQ") || slice_is(previous, "GR3D"))
        return take_engine(reader, word, UTIL, SM_CLOCK);
    if (slice_is(previous, "EMC_FREQ") || slice_is(previous, "EMC"))
        return take_engine(reader, word, MEMORY_UTIL, MEMORY_CLOCK);
    if (*word.start == '[')
        return reader->wants_all && slice_is_any_case(previous, "cpu")
                   ? store_reading(reader, CPU, mean_of_cores(word))
                   : NULL;
    return take_rail(reader, previous, word);
}

/* Where a sample starts, as in "RAM 2015/3964MB (lfb"; NULL if the text has none. */
static const char *find_sample(struct slice text)
{
    for (const char *at; (at = slice_find(text, "RAM "));) {
        text = slice_between(at + strlen("RAM "), slice_end(text));
        struct slice start = {text.start, min_size(text.length, 24)};
        if (starts_as_number(start) && slice_find(start, "MB (lfb"))
            return at;
    }
    return NULL;
}

/* tegrastats puts the month first. Scripts add times of their own to releases that print none. */
static int64_t read_stamp(struct log *log, struct slice prefix)
{
    if (!prefix.length)
        return UNKNOWN;
    if (!log->clock.has_stamps && prefix.length > 5 && prefix.start[2] == '-' &&
        prefix.start[5] == '-' && parse_integer((struct slice){prefix.start, 2}) <= 12)
        log->clock.order = MONTH_FIRST;
    int64_t time = log_clock_read(&log->clock, slice_of(""), prefix);
    log->profile->has_other_text |= time == UNKNOWN;
    return time == UNKNOWN ? log_clock_find(&log->clock, prefix) : time;
}

static size_t count_words(struct slice text)
{
    size_t count = 0;
    for (struct slice word; slice_split(&text, ' ', &word);)
        count += word.length > 0;
    return count;
}

static gtl_error *take_line(struct sample_reader *reader, struct slice line)
{
    struct log *log = reader->log;
    const struct lines *lines = &log->sheet.lines;
    const char *start = find_sample(line);
    struct slice sample = start ? slice_between(start, slice_end(line)) : slice_of("");
    if (lines->may_be_cut && count_words(sample) < reader->last_words) {
        note_damaged_row(&log->sheet, &log->profile->notes);
        start = NULL;
    }
    log->profile->has_other_text |= !start;
    if (!start)
        return NULL;
    int64_t time = read_stamp(log, slice_trim(slice_between(line.start, start)));
    if (time == UNKNOWN && log->clock.has_stamps) {
        note_damaged_row(&log->sheet, &log->profile->notes);
        return NULL;
    }
    TRY(find_track(log, 0, &reader->track));
    struct slice previous = slice_of("");
    reader->last_words = 0;
    for (struct slice word; slice_split(&sample, ' ', &word);) {
        if (!word.length)
            continue;
        TRY(take_word(reader, previous, word));
        previous = word;
        reader->last_words++;
    }
    return end_row(log, reader->track, time);
}

gtl_error *take_tegrastats_lines(struct log *log, bool stops_at_first_row)
{
    struct sample_reader reader = {log, .wants_all = log->request->parts & PART_ALL_METRICS};
    for (enum reading i = 0; i < (reader.wants_all ? READING_COUNT : SM_CLOCK); i++)
        reader.metrics[i] = pool_add_string(&log->profile->strings, readings[i].metric);
    gtl_error *error = NULL;
    for (struct slice line;
         !error && !(stops_at_first_row && reader.track) && lines_next(&log->sheet.lines, &line);) {
        line = slice_trim(line);
        error = line.length ? take_line(&reader, line) : NULL;
    }
    text_free(&reader.name);
    return error;
}

static bool is_tegrastats(const struct probe *probe)
{
    return find_sample(probe->text);
}

const struct format tegrastats_format = {"tegrastats", is_tegrastats, .read = read_tegrastats,
                                         .is_log = true, .title = "tegrastats"};
