/* The format of a recording's samples. Those of one host make one log. */
#include "read/recording/walk.h"

struct sampler_file {
    struct profile *profile;
    struct host_sample last;
    bool has_last;
    size_t sm_rows_done[MOST_RECORDED_GPUS]; /* plus one; 0 before the file's first row */
};

static gtl_error *store(struct profile *profile, struct track *track, const char *metric,
                        double scale, size_t row, double value)
{
    if (isnan(value))
        return NULL;
    struct series *series = track_series(track, pool_add_string(&profile->strings, metric), scale);
    NEED(series && series_store(series, row, value));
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

/* Of the time since the last sample, which is the time for which that sample holds. */
static gtl_error *store_rates(struct profile *profile, struct track *track,
                              const struct host_sample *from, const struct host_sample *to)
{
    double ticks = real_of(to->all_ticks) - real_of(from->all_ticks);
    double busy = real_of(to->busy_ticks) - real_of(from->busy_ticks);
    double cpu = real_of(to->cpu_ns) - real_of(from->cpu_ns);
    TRY(store(profile, track, METRIC_CPU, 1, track->rows - 1,
              round(1e5 * cpu / (double)(to->time - from->time)) / 1e3));
    return store(profile, track, METRIC_SYSTEM_CPU, 1, track->rows - 1,
                 ticks > 0 ? round(1e5 * fmin(fmax(busy / ticks, 0), 1)) / 1e3 : NAN);
}

static gtl_error *take_host_sample(struct sampler_file *file, const struct host_sample *sample)
{
    struct profile *profile = file->profile;
    struct track *track = profile_track(profile, NO_INDEX, 0);
    NEED(track);
    if (!is_next_row(track, sample->time))
        return NULL;
    if (file->has_last)
        TRY(store_rates(profile, track, &file->last, sample));
    file->last = *sample;
    file->has_last = true;
    const struct {
        const char *metric;
        int64_t value;
    } levels[] = {{METRIC_RSS, sample->rss_bytes},
                  {METRIC_USS, sample->uss_bytes},
                  {METRIC_AVAILABLE, sample->available_bytes},
                  {METRIC_DISK_USED, sample->disk_used_bytes}};
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        TRY(store(profile, track, levels[i].metric, 1, track->rows, real_of(levels[i].value)));
    track->rows++;
    NEED(vec_push(&track->times, sample->time));
    return NULL;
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
    NEED(track);
    if (!is_next_row(track, sample->time))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        TRY(store(profile, track, metrics[i].metric, 1, track->rows,
                  real_of(sample->values[i]) / metrics[i].divisor));
    size_t *done = &file->sm_rows_done[sample->number];
    *done = *done ? *done : track->rows + 1;
    for (; sample->values[GPU_SM_ACTIVE_PPM] >= 0 && *done <= track->rows; ++*done)
        TRY(store(profile, track, METRIC_SM_ACTIVE, 1, *done - 1,
                  round((double)sample->values[GPU_SM_ACTIVE_PPM] / 10) / 1e3));
    track->rows++;
    NEED(vec_push(&track->times, sample->time));
    return NULL;
}

static void take_machine(struct profile *profile, const struct machine_record *machine)
{
    struct machine *host = &profile->host;
    host->cpu_name = add_field_text(profile, machine->cpu_name, sizeof machine->cpu_name);
    host->architecture =
        add_field_text(profile, machine->architecture, sizeof machine->architecture);
    host->driver = add_field_text(profile, machine->driver, sizeof machine->driver);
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
        int64_t number;
    } record;
    uint32_t kind = word->argument;
    if (kind == RECORD_HOST_SAMPLE && TAKE_FIXED(chunk, word, &record.host))
        return take_host_sample(file, &record.host);
    if (kind == RECORD_GPU_SAMPLE && TAKE_FIXED(chunk, word, &record.gpu) &&
        is_gpu_number(chunk, record.gpu.number))
        return take_gpu_sample(file, &record.gpu);
    if (kind == RECORD_MACHINE && TAKE_FIXED(chunk, word, &record.machine))
        take_machine(profile, &record.machine);
    bool is_device = kind == RECORD_DEVICE && TAKE_FIXED(chunk, word, &record.device);
    bool is_mark = kind == RECORD_OWN_GPU && TAKE_FIXED(chunk, word, &record.number);
    if (!(is_device || is_mark) || !is_gpu_number(chunk, record.number))
        return NULL;
    uint32_t index = profile_device(profile, record.number);
    NEED(index != NO_INDEX);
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

static gtl_error *read_samples(const struct read_request *request, struct profile *profile)
{
    struct recorded_file *files;
    size_t count;
    profile->is_log = true;
    TRY(list_recorded_files(request, profile, &files, &count));
    for (size_t i = 0; i < count; i++) {
        TRY(walk_chunks(request, &files[i], &profile->notes, take_chunk,
                        &(struct sampler_file){.profile = profile}, &(bool){false}));
        note_recording_losses(&profile->notes, &files[i].header);
    }
    return NULL;
}

static bool probe_samples(const struct probe *probe)
{
    return has_recording_role(probe, ROLE_OF_SAMPLER);
}

const struct format recorded_samples_format = {"recording samples", probe_samples, read_samples,
                                               .is_log = true};
