/*
 * This file works out which GPU each row of a log belongs to. If the rows do not say, their times
 * may: each poll prints one row for each GPU, in order.
 */
#include <assert.h>

#include "base/pattern.h"
#include "base/system.h"
#include "read/monitor/monitor.h"

/* The rows of one poll are a few milliseconds apart; the first poll is the slowest. */
#define LONGEST_STEP_IN_POLL 250000000
#define SHORTEST_STEP_BETWEEN_POLLS 20000000
#define CLEAR_RATIO 4

static int64_t longest_step(const int64_t *times, size_t count)
{
    int64_t longest = 0;
    for (size_t row = 1; row < count; row++)
        longest = max_i64(longest, times[row] - times[row - 1]);
    return longest;
}

/* Each pause between polls must exceed the steps within the poll, and nearly all by far. */
static bool has_polls_of(const int64_t *times, size_t rows, size_t gpus)
{
    size_t polls = 0;
    size_t clear = 0;
    for (size_t first = 0; first + gpus < rows; first += gpus, polls++) {
        int64_t longest = longest_step(times + first, gpus);
        int64_t pause = times[first + gpus] - times[first + gpus - 1];
        /* The clock may have been set back between two polls. */
        pause = first ? max_i64(pause, -pause) : pause;
        if (pause <= longest)
            return false;
        clear += pause / CLEAR_RATIO >= longest && longest <= LONGEST_STEP_IN_POLL &&
                 pause >= SHORTEST_STEP_BETWEEN_POLLS;
    }
    return polls && 10 * clear >= 9 * polls;
}

/* Whether the rows come evenly, as those of a single GPU do, rather than in bursts. */
static bool is_steady(const struct track *rows)
{
    const int64_t *times = rows->times.items;
    size_t bursts = 0;
    for (size_t row = 1; row < rows->rows; row++) {
        int64_t step = times[row] - times[row - 1];
        bursts += max_i64(step, -step) < SHORTEST_STEP_BETWEEN_POLLS ||
                  (step >= 0 && step <= LONGEST_STEP_IN_POLL && row + 1 < rows->rows &&
                   step < (times[row + 1] - times[row]) / CLEAR_RATIO);
    }
    return bursts <= rows->rows / 50;
}

/* The number of GPUs, if the rows' times clearly show polls of that many rows; otherwise 0. */
static size_t gpus_by_timing(const struct track *rows, bool has_fractions)
{
    if (rows->rows == 1)
        return 1;
    if (!rows->times.count)
        return 0;
    /* In whole seconds, one GPU that is polled quickly looks like several. */
    for (size_t gpus = 2; has_fractions && gpus <= MOST_POLLED_GPUS; gpus++)
        if (has_polls_of(rows->times.items, rows->rows, gpus))
            return gpus;
    return is_steady(rows);
}

/* The number of the first row from which polls of `gpus` rows no longer fit the times; else 0. */
static size_t first_slipped_row(const struct log *log, size_t gpus)
{
    enum { POLLS_IN_A_ROW = 3 };
    const struct track *rows = &log->unassigned;
    const int64_t *times = rows->times.items;
    /* In whole seconds, a poll may well straddle two. */
    int64_t shortest = log->clock.has_fractions ? SHORTEST_STEP_BETWEEN_POLLS : 2 * NS_PER_S;
    int64_t clear_pause = 0; /* the latest that stood out from its poll */
    size_t slipped = 0;
    size_t first = 0;
    for (; first + gpus < rows->times.count && slipped < POLLS_IN_A_ROW; first += gpus) {
        int64_t longest = longest_step(times + first, gpus);
        int64_t pause = times[first + gpus] - times[first + gpus - 1];
        bool is_clear = pause / CLEAR_RATIO >= longest;
        bool holds_pause = longest / CLEAR_RATIO >= pause ||
                           (clear_pause && !is_clear && longest >= clear_pause - clear_pause / 4);
        slipped = longest >= shortest && holds_pause ? slipped + 1 : 0;
        clear_pause = is_clear ? pause : clear_pause;
    }
    /* At the log's end, fewer slipped polls are enough. */
    return slipped == POLLS_IN_A_ROW || (slipped && clear_pause) ? first + 1 - slipped * gpus : 0;
}

static ALWAYS_INLINE struct slice known_text(const struct log *log, size_t column)
{
    struct slice cell = sheet_cell(&log->sheet, column);
    return cell.length && cell.start[0] != '[' && !slice_is(cell, "N/A") ? cell : slice_of("");
}

static string_id text_in(struct log *log, size_t column)
{
    struct slice cell = known_text(log, column);
    return cell.length ? profile_add_text(log->profile, cell) : 0;
}

static gtl_error *add_gpu(struct log *log, int64_t index)
{
    struct profile *profile = log->profile;
    if (profile->tracks.count == MOST_GPUS)
        return error_failed("line %zu: a log may have at most %d GPUs", log->sheet.lines.number,
                            MOST_GPUS);
    /* Without an index, GPUs are numbered as they come, which is nvidia-smi's own order. */
    int64_t number = index == UNKNOWN ? (int64_t)profile->tracks.count : index;
    struct device device = {number, text_in(log, log->fields.name), text_in(log, log->fields.uuid),
                            text_in(log, log->fields.bus), .memory_bytes = UNKNOWN};
    struct slice host = known_text(log, log->fields.host);
    profile->has_other_text |= host.length;
    if (host.length && !log->request->options->hides_hosts) {
        const char *name = arena_printf(&profile->arena, "%.*s %.*s", SLICE_ARGS(host),
                                        SLICE_ARGS(known_text(log, log->fields.name)));
        CHECK_ALLOC(name);
        device.name = profile_add_text(profile, slice_trim(slice_of(name)));
    }
    /* Where hosts are not named, a number that comes again is of the next host. */
    struct track track = {(uint32_t)profile->devices.count, .is_monitored = true,
                          .host = host.length ? hash_bytes(host, 0) : 0};
    for (size_t i = 0; !host.length && i < profile->devices.count; i++)
        track.host += profile->devices.items[i].number == number;
    CHECK_ALLOC(vec_push(&profile->tracks, track) && vec_push(&profile->devices, device));
    return NULL;
}

void note_lost_gpu(struct log *log)
{
    if (!log->profile->notes.counts[NOTE_GPU_LOST])
        notes_add(&log->profile->notes, NOTE_GPU_LOST, 1, "the driver lost a GPU on line %zu",
                  log->sheet.lines.number);
}

void take_driver_message(struct log *log)
{
    static const char message[] = "Unable to determine the device handle";
    struct slice line = log->sheet.line;
    bool is_of_one_gpu = slice_find(line, message);
    if (log->sheet.lines.may_be_cut && line.length && line.length < strlen(message) &&
        !memcmp(line.start, message, line.length))
        note_damaged_row(&log->sheet, &log->profile->notes);
    if (is_of_one_gpu && !log->lost_gpu_line)
        log->lost_gpu_line = log->sheet.lines.number;
    if (is_of_one_gpu || (log->monitor && (slice_find(line, "Failed to initialize NVML") ||
                                           slice_find(line, "No devices were found"))))
        note_lost_gpu(log);
}

/* The driver's error may stand in place of a lost GPU's UUID, which must not make it a new GPU. */
static bool find_lost_track(struct log *log, int64_t index, struct track **track)
{
    size_t column = log->fields.uuid != NO_INDEX ? log->fields.uuid : log->fields.bus;
    if (!any_pattern_matches("[Unknown Error]|[GPU *]", sheet_cell(&log->sheet, column)))
        return false;
    *track = NULL;
    for (size_t i = 0; i < log->profile->tracks.count; i++)
        if (log->profile->devices.items[i].number == index)
            *track = &log->profile->tracks.items[i];
    note_lost_gpu(log);
    return *track || index == UNKNOWN;
}

/* Logs of several hosts may be joined, so host, index and UUID together identify a GPU. */
gtl_error *find_track(struct log *log, int64_t index, struct track **track)
{
    struct slice unique = known_text(log, log->fields.uuid);
    unique = unique.length ? unique : known_text(log, log->fields.bus);
    if (!unique.length && (log->fields.uuid != NO_INDEX || log->fields.bus != NO_INDEX) &&
        log->identities.entries.count && find_lost_track(log, index, track))
        return NULL;
    unique = unique.length ? unique : known_text(log, log->fields.serial);
    struct slice host = known_text(log, log->fields.host);
    if (index == UNKNOWN && !unique.length) {
        if (host.length && log->host && log->host != profile_add_text(log->profile, host))
            return error_failed(
                "it covers several hosts, and has no index or UUID to tell their GPUs apart");
        log->host = host.length ? profile_add_text(log->profile, host) : log->host;
        string_id name = text_in(log, log->fields.name);
        log->names_vary |= log->names.count && name != log->names.items[0];
        CHECK_ALLOC(log->names.count == MOST_POLLED_NAMES || vec_push(&log->names, name));
        *track = &log->unassigned;
        return NULL;
    }
    if (!unique.length && !host.length && (uint64_t)index < log->profile->tracks.count &&
        log->is_at_own_index[index]) {
        *track = &log->profile->tracks.items[index];
        return NULL;
    }
    uint64_t identity = unique.length ? hash_bytes(unique, (uint64_t)index) : (uint64_t)index;
    identity = host.length ? hash_bytes(host, identity) : identity;
    size_t id = pool_add_value(&log->identities, &identity);
    CHECK_ALLOC(id);
    if (id > log->profile->tracks.count)
        TRY(add_gpu(log, index));
    log->is_at_own_index[id - 1] = identity == id - 1;
    *track = &log->profile->tracks.items[id - 1];
    return NULL;
}

/* The number of GPUs that the first polls show by their times; otherwise 0. */
static size_t gpus_at_first(const struct log *log)
{
    const struct track *rows = &log->unassigned;
    for (size_t gpus = 2;
         log->clock.has_fractions && gpus <= MOST_POLLED_GPUS && 3 * gpus < rows->times.count;
         gpus++)
        if (has_polls_of(rows->times.items, 3 * gpus + 1, gpus))
            return gpus;
    return 0;
}

/* Once a row is missing, the order of the rows no longer tells whose they are. */
static gtl_error *check_polls_are_whole(const struct log *log, size_t gpus, bool fits_times)
{
    size_t slip = fits_times ? 0 : first_slipped_row(log, gpus);
    if (log->lost_gpu_line && !fits_times)
        return error_failed("the driver lost a GPU on line %zu, and the rows have no index or UUID "
                            "to tell which; cut the log there",
                            log->lost_gpu_line);
    if (slip)
        return error_failed("from sample %zu its times do not fit polls of %zu GPUs; a row or a "
                            "GPU may be lost there, and the rows have no index or UUID to tell "
                            "which",
                            slip, gpus);
    if (log->uneven_rows)
        return error_failed("the header after sample %zu comes within a poll of %zu GPUs; a row or "
                            "a GPU may be lost there",
                            log->uneven_rows, gpus);
    return NULL;
}

static gtl_error *count_unnamed_gpus(const struct log *log, size_t *gpus)
{
    const struct track *rows = &log->unassigned;
    size_t by_timing = gpus_by_timing(rows, log->clock.has_fractions);
    bool headers_agree = log->rows_per_header && log->rows_per_header <= MOST_POLLED_GPUS &&
                         rows->rows - log->rows_at_header <= log->rows_per_header;
    size_t told = log->request->options->gpus;
    if (told && by_timing > 1 && by_timing != told)
        return error_failed("its times show polls of %zu GPUs, not %zu", by_timing, told);
    size_t at_first = told ? told : by_timing > 1 ? by_timing : gpus_at_first(log);
    if (at_first > 1)
        TRY(check_polls_are_whole(log, at_first, by_timing == at_first));
    /* Logs that were appended repeat the header too, so times are the better guide. */
    *gpus = told        ? told
            : by_timing ? by_timing
            : headers_agree && (log->rows_per_header == 1 || rows->rows > 2 * log->rows_per_header)
                ? log->rows_per_header
                : 0;
    bool names_agree = *gpus > 1 || !log->names_vary;
    for (size_t i = *gpus; *gpus && i < log->names.count; i++)
        names_agree &= log->names.items[i] == log->names.items[i - *gpus];
    if (*gpus && names_agree)
        return NULL;
    return error_failed("it is ambiguous how many GPUs this log covers: it has no index, UUID or "
                        "bus id, and %s. Say how many with --gpus N",
                        *gpus               ? "the GPUs' names do not fit that number"
                        : rows->times.count ? "its times show no clear polling pattern"
                                            : "no timestamps");
}

gtl_error *assign_rows(struct log *log)
{
    struct profile *profile = log->profile;
    size_t first = profile->tracks.count;
    size_t gpus = 0;
    TRY(count_unnamed_gpus(log, &gpus));
    assert(gpus);
    log->sheet.cells.count = 0;
    for (size_t gpu = 0; gpu < min_size(gpus, log->unassigned.rows); gpu++) {
        TRY(add_gpu(log, UNKNOWN));
        vec_last(&profile->devices)->name = gpu < log->names.count ? log->names.items[gpu] : 0;
        vec_last(&profile->tracks)->limits = log->unassigned.limits;
    }
    if (gpus == 1) {
        profile->tracks.items[first].rows = log->unassigned.rows;
        profile->tracks.items[first].times = log->unassigned.times;
        profile->tracks.items[first].series = log->unassigned.series;
        log->unassigned = (struct track){0};
        return NULL;
    }
    CHECK_ALLOC(
        deal_rows(&log->unassigned, &profile->tracks.items[first], profile->tracks.count - first));
    return NULL;
}
