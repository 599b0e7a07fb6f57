/* usage: dump_profile FILE BLOCK_SIZE THREADS. Prints every record, with names in hexadecimal. */
#include <inttypes.h>

#include "base/number.h"
#include "base/pattern.h"
#include "read/format.h"
#include "read/trace/exported.h"

static void print_record(const struct profile *profile, const char *kind, string_id name,
                         int64_t start, int64_t end, int64_t detail)
{
    printf("%s x", kind);
    for (const char *at = profile_slice(profile, name).start; *at; at++)
        printf("%02x", (unsigned char)*at);
    printf(" %" PRId64 " %" PRId64 " %" PRId64 "\n", start, end, detail);
}

static void print_profile(const struct profile *profile)
{
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        print_record(profile, "op", op->name, op->start, op->end, op->correlation);
    }
    for (size_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        print_record(profile, "call", call->name, call->start, call->end, call->correlation);
    }
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        print_record(profile, "range", range->name, range->start, range->end,
                     profile->threads.items[range->thread].tid);
    }
    for (const struct sync *sync = profile->syncs.items;
         sync < profile->syncs.items + profile->syncs.count; sync++)
        printf("%s %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n",
               sync->is_record ? "record" : "wait", sync->correlation, max_i64(sync->stream, -1),
               max_i64(sync->event, -1), max_i64(sync->event_use, -1));
    printf("origin %" PRId64 "\n", profile->origin);
    for (size_t kind = 0; kind < NOTE_KIND_COUNT; kind++)
        if (profile->notes.counts[kind])
            printf("note %s %" PRId64 "\n", note_types[kind].name, profile->notes.counts[kind]);
}

/* The rest of what readers of text give. */
static void print_details(const struct profile *profile)
{
    for (const struct gpu_op *op = profile->ops.items; op < profile->ops.items + profile->ops.count;
         op++)
        printf("work %" PRId64 " %" PRId64 " %u %u %u %d %d %d\n", op->stream, op->bytes,
               op->process, op->device, op->config, op->kind, op->direction, op->is_pageable);
    for (size_t i = 0; i < profile->calls.count; i++)
        printf("thread %u\n", profile->calls.items[i].thread);
    for (const struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++) {
        printf("track %" PRId64 " %zu %g %g\n", device_number(profile, track->device), track->rows,
               track->limits.watts, track->limits.memory_bytes);
        for (size_t row = 0; row < track->rows; row++) {
            printf("sample %" PRId64, track->times.count ? track->times.items[row] : 0);
            for (size_t i = 0; i < track->series.count; i++)
                printf(" %.17g", series_value(&track->series.items[i], row));
            printf("\n");
        }
    }
    for (size_t kind = 0; kind < NOTE_KIND_COUNT; kind++)
        if (profile->notes.details[kind])
            printf("detail %s\n", profile->notes.details[kind]);
}

int main(int count, char **arguments)
{
    if (count != 4)
        return 2;
    struct read_request request = {.path = arguments[1],
                                   .parts = PART_OPS | PART_CALLS | PART_RANGES | PART_SYNCS |
                                            PART_SAMPLES | PART_ALL_METRICS,
                                   .block_size = (size_t)parse_integer(slice_of(arguments[2])),
                                   .threads = (size_t)parse_integer(slice_of(arguments[3]))};
    struct profile profile;
    /* All else is read as a trace, so that damaged ones reach their reader. */
    struct input_file file = {.path = request.path};
    struct read_options options = {0};
    gtl_error_destroy(identify_format(&file, &options));
    bool is_nsys = file.format && starts_with(file.format->name, "nsys");
    bool is_text =
        file.format && file.format->read &&
        any_pattern_matches("nvprof|nsys_stats|monitor_log|rocprof*", slice_of(file.format->name));
    request.options = is_text ? &options : NULL;
    gtl_error *error =
        read_profile(is_nsys || is_text ? file.format : &trace_format, &request, &profile);
    if (error)
        printf("error %s\n", gtl_error_message(error));
    else
        print_profile(&profile);
    if (!error && is_text)
        print_details(&profile);
    profile_free(&profile);
    gtl_error_destroy(error);
    return 0;
}
