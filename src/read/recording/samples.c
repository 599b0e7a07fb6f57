/* This file reads the files of samplers. Those of one host make one log. */
#include "read/recording/walk.h"

struct sampler_file {
    struct profile *profile;
    /* CPU use is a rate between two samples. The rows from `unrated` on are waiting for theirs. */
    struct host_sample from;
    struct host_sample to;
    size_t unrated;
    size_t rows; /* how many the host's track had after this file's latest sample; else 0 */
    int64_t interval;
    size_t sm_rows_done[MOST_RECORDED_GPUS]; /* rows with SM activity, plus one; 0 at first */
    uint64_t split_gpus;                     /* a bit for each that is in MIG mode */
};

static gtl_error *store(struct profile *profile, struct track *track, const char *metric,
                        size_t row, double value)
{
    if (isnan(value))
        return NULL;
    struct series *series = track_series(track, pool_add_string(&profile->strings, metric), 1);
    CHECK_ALLOC(series && series_store(series, row, value));
    return NULL;
}

static double real_of(int64_t value)
{
    return value < 0 ? NAN : (double)value;
}

/* Where two samplers ran at once, the rows of the later one are left out until the first ended. */
static bool is_next_row(const struct track *track, int64_t time)
{
    return is_valid_span(0, time) && (!track->rows || time > *vec_last(&track->times));
}

/* CPU time comes in ticks of some milliseconds, so samples closer than this share their rates. */
#define SHORTEST_RATE_NS 15000000

static gtl_error *store_rates(struct sampler_file *file)
{
    struct profile *profile = file->profile;
    const struct host_sample *from = &file->from;
    const struct host_sample *to = &file->to;
    double ticks = real_of(to->all_ticks) - real_of(from->all_ticks);
    double busy = ticks > 0 ? (real_of(to->busy_ticks) - real_of(from->busy_ticks)) / ticks : NAN;
    double cores = (real_of(to->cpu_ns) - real_of(from->cpu_ns)) / (double)(to->time - from->time);
    double most = profile->host.cpu_count > 0 ? (double)profile->host.cpu_count : INFINITY;
    for (; file->unrated + 1 < file->rows; file->unrated++) {
        struct track *track = profile_track(profile, NO_INDEX, 0);
        CHECK_ALLOC(track);
        TRY(store(profile, track, METRIC_CPU, file->unrated,
                  round(1e5 * (cores > most ? most : cores)) / 1e3));
        TRY(store(profile, track, METRIC_SYSTEM_CPU, file->unrated,
                  round(1e5 * (busy < 0   ? 0
                               : busy > 1 ? 1
                                          : busy)) /
                      1e3));
    }
    file->from = *to;
    return NULL;
}

static gtl_error *take_host_sample(struct sampler_file *file, const struct host_sample *sample)
{
    struct profile *profile = file->profile;
    struct track *track = profile_track(profile, NO_INDEX, 0);
    CHECK_ALLOC(track);
    if (!is_next_row(track, sample->time))
        return NULL;
    if (!file->rows) {
        file->from = *sample;
        file->unrated = track->rows;
    }
    file->to = *sample;
    const struct {
        const char *metric;
        int64_t value;
    } levels[] = {{METRIC_RSS, sample->rss_bytes},
                  {METRIC_USS, sample->uss_bytes},
                  {METRIC_AVAILABLE, sample->available_bytes},
                  {METRIC_DISK_USED, sample->disk_used_bytes}};
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        TRY(store(profile, track, levels[i].metric, track->rows, real_of(levels[i].value)));
    file->rows = ++track->rows;
    CHECK_ALLOC(vec_push(&track->times, sample->time));
    return sample->time - file->from.time >= SHORTEST_RATE_NS ? store_rates(file) : NULL;
}

static gtl_error *take_gpu_sample(struct sampler_file *file, const struct gpu_sample *sample)
{
    static const struct {
        const char *metric;
        double divisor;
    } metrics[GPU_SM_ACTIVE_PPM] = {{METRIC_UTIL, 1},        {METRIC_MEMORY_UTIL, 1},
                                    {METRIC_MEMORY_USED, 1}, {METRIC_POWER, 1000},
                                    {METRIC_ENERGY, 1000},   {METRIC_TEMPERATURE, 1},
                                    {METRIC_SM_CLOCK, 1},    {METRIC_MEMORY_CLOCK, 1}};
    struct profile *profile = file->profile;
    uint32_t device = profile_device(profile, sample->number);
    struct track *track = device == NO_INDEX ? NULL : profile_track(profile, device, 0);
    CHECK_ALLOC(track);
    if (!is_next_row(track, sample->time))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        TRY(store(profile, track, metrics[i].metric, track->rows,
                  real_of(sample->values[i]) / metrics[i].divisor));
    size_t *done = &file->sm_rows_done[sample->number];
    *done = *done ? *done : track->rows + 1;
    for (; sample->values[GPU_SM_ACTIVE_PPM] >= 0 && *done <= track->rows; ++*done)
        TRY(store(profile, track, METRIC_SM_ACTIVE, *done - 1,
                  round((double)sample->values[GPU_SM_ACTIVE_PPM] / 10) / 1e3));
    track->rows++;
    CHECK_ALLOC(vec_push(&track->times, sample->time));
    return NULL;
}

static void take_machine(struct sampler_file *file, const struct machine_record *machine)
{
    struct profile *profile = file->profile;
    struct machine *host = &profile->host;
    host->cpu_name = add_field_text(profile, machine->cpu_name, sizeof machine->cpu_name);
    host->architecture =
        add_field_text(profile, machine->architecture, sizeof machine->architecture);
    host->driver = add_field_text(profile, machine->driver, sizeof machine->driver);
    file->interval =
        machine->interval > 0 && machine->interval < TIME_LIMIT >> 8 ? machine->interval : 0;
    host->cpu_count = machine->cpu_count;
    host->memory_bytes = machine->memory_bytes;
}

static bool is_gpu_number(struct chunk *chunk, int64_t number)
{
    chunk->is_damaged = number < 0 || number >= MOST_RECORDED_GPUS;
    return !chunk->is_damaged;
}

static gtl_error *take_record(struct sampler_file *file, struct chunk *chunk, struct word *word)
{
    struct profile *profile = file->profile;
    union {
        struct host_sample host;
        struct gpu_sample gpu;
        struct machine_record machine;
        struct device_record device;
        int64_t number; /* also the first member of a device */
    } record = {.number = 0};
    uint32_t kind = word->argument;
    if (kind == RECORD_HOST_SAMPLE && TAKE_FIXED(chunk, word, &record.host))
        return take_host_sample(file, &record.host);
    if (kind == RECORD_GPU_SAMPLE && TAKE_FIXED(chunk, word, &record.gpu) &&
        is_gpu_number(chunk, record.gpu.number))
        return take_gpu_sample(file, &record.gpu);
    if (kind == RECORD_MACHINE && TAKE_FIXED(chunk, word, &record.machine))
        take_machine(file, &record.machine);
    bool is_device = kind == RECORD_DEVICE && TAKE_FIXED(chunk, word, &record.device);
    bool is_mark = kind == RECORD_OWN_GPU && TAKE_FIXED(chunk, word, &record.number);
    bool is_split = kind == RECORD_SPLIT_GPU && TAKE_FIXED(chunk, word, &record.number);
    if (!(is_device || is_mark || is_split) || !is_gpu_number(chunk, record.number))
        return NULL;
    file->split_gpus |= (uint64_t)is_split << record.number;
    uint32_t index = profile_device(profile, record.number);
    CHECK_ALLOC(index != NO_INDEX);
    bool is_own = is_mark || profile->devices.items[index].is_own;
    if (is_device)
        profile->devices.items[index] =
            describe_recorded_device(profile, &record.device, word->body);
    profile->devices.items[index].is_own = is_own;
    return NULL;
}

static gtl_error *take_chunk(void *context, struct chunk *chunk)
{
    for (struct word word; next_word(chunk, &word);)
        if (!(chunk->is_damaged = word.tag != WORD_RECORD))
            TRY(take_record(context, chunk, &word));
    return NULL;
}

/* A job on a MIG instance has a GPU that NVML does not list, so it matches none of the samples. */
static void note_split_gpus(const struct sampler_file *file)
{
    struct profile *profile = file->profile;
    for (size_t i = 0; i < profile->devices.count; i++) {
        const struct device *device = &profile->devices.items[i];
        if (device->is_own && !(file->split_gpus >> device->number & 1))
            return;
    }
    notes_add(&profile->notes, NOTE_SPLIT_GPU, __builtin_popcountll(file->split_gpus),
              "`devices` has the power and energy of the whole board");
}

static gtl_error *read_samples(const struct read_request *request, struct profile *profile)
{
    struct recorded_file *files;
    size_t count;
    profile->is_log = true;
    TRY(list_recorded_files(request, profile, &files, &count));
    for (size_t i = 0; i < count; i++) {
        struct sampler_file file = {.profile = profile};
        TRY(walk_chunks(request, &files[i], &profile->notes, take_chunk, &file, &(bool){false}));
        TRY(store_rates(&file));
        note_split_gpus(&file);
        /* A short run has more extra samples than timed ones, and would suggest a wrong period. */
        for (struct track *track = profile->tracks.items;
             track < profile->tracks.items + profile->tracks.count; track++) {
            track->period = max_i64(track->period, file.interval);
            track->is_unbroken = count == 1;
            track->is_closed = files[i].header.ended && track->rows > 1;
        }
        note_recording_losses(&profile->notes, &files[i].header);
    }
    return NULL;
}

static bool probe_samples(const struct probe *probe)
{
    return has_recording_role(probe, ROLE_OF_SAMPLER);
}

const struct format recorded_samples_format = {
    "recording samples", probe_samples,           read_samples,
    .is_log = true,      .group = group_samplers, .is_anonymous = true};
