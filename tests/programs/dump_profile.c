/* usage: dump_profile FILE BLOCK_SIZE THREADS. Prints every record, with names in hexadecimal. */
#include <inttypes.h>

#include "base/number.h"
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

int main(int count, char **arguments)
{
    if (count != 4)
        return 2;
    struct read_request request = {.path = arguments[1],
                                   .parts = PART_OPS | PART_CALLS | PART_RANGES | PART_SYNCS,
                                   .block_size = (size_t)parse_integer(slice_of(arguments[2])),
                                   .threads = (size_t)parse_integer(slice_of(arguments[3]))};
    struct profile profile;
    /* All else is read as a trace, so that damaged ones reach their reader. */
    struct input_file file = {.path = request.path};
    gtl_error_destroy(identify_format(&file, &(struct read_options){0}));
    bool is_nsys = file.format && starts_with(file.format->name, "nsys");
    gtl_error *error = read_profile(is_nsys ? file.format : &trace_format, &request, &profile);
    if (error)
        printf("error %s\n", gtl_error_message(error));
    else
        print_profile(&profile);
    profile_free(&profile);
    gtl_error_destroy(error);
    return 0;
}
