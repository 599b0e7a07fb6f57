/*
 * These files decode a report: a .nsys-rep or .qdrep. NVIDIA does not document the format, so they
 * check its structure at every step, and give up on whatever they do not understand.
 *
 * container.c finds the frames of the file, and batches.c decodes the events in them. report.c,
 * report_ranks.c and session_start.c read the other frames. Numbers in their calls are those of
 * protobuf fields, and docs/nsys-report-format.md says what each holds.
 */
#pragma once

#include "read/common/protobuf.h"
#include "read/nsys/nsys.h"

#define REPORT_MAGIC "NVIDIA Tegra Profiler Report"

/* After an error of this kind, nsys is asked to export the report. None quotes the file. */
#define not_understood(...) error_new(GTL_ERROR_FORMAT, __VA_ARGS__)

/* This is a stretch of the file that holds frames. */
struct frames {
    uint64_t at;
    uint64_t end;
};

struct report_file {
    int fd;
    struct arena arena; /* holds the messages */
    bool is_damaged;    /* the flag of those messages */
    bool is_newer;      /* than any release whose reports were compared with their exports */
    struct message options, time_conversion, session, index, thread_names, target;
    struct frames batches, strings, schemas;
};

/* The caller calls close_report even if this fails. */
gtl_error *open_report(const char *path, struct report_file *file);
void close_report(struct report_file *file);

/* This is an LZ4 block in the file. */
struct packed_frame {
    uint64_t at;
    size_t size;
    size_t unpacked_size;
};

/* Reads only the sizes of the next frame, and steps over it. */
gtl_error *next_packed_frame(const struct report_file *file, struct frames *frames, size_t limit,
                             struct packed_frame *frame);
/* `room` needs the frame's two sizes together. Any thread may call it. */
gtl_error *unpack_frame(const struct report_file *file, struct packed_frame frame, char *room,
                        struct slice *content);

/* In nanoseconds since 1970; 0 if the report does not say. */
int64_t session_start_of(const struct report_file *file);

/* This is where a sample holds the value of one GPU metric. */
struct sampled_field {
    uint32_t track;
    uint32_t offset;
    uint32_t size;
    enum { SIGNED_FIELD, UNSIGNED_FIELD, FLOAT_FIELD, DOUBLE_FIELD } type;
};

struct report_reader {
    struct nsys_reader nsys;
    struct report_file file;
    const struct read_request *request;
    unsigned parts;
    bool only_checks;                 /* events are decoded, but not kept */
    VEC(struct sampled_field) fields; /* those of each type of sample, then one without a track */
    struct intmap first_field;        /* by type */
    size_t values;                    /* of metrics, so far */
    struct intmap environments;       /* by pid: the id of a string */
    VEC(int64_t) gpu_pids; /* of the processes with GPU work, whether or not that is read */
    struct intmap gpu_pid_index;
};

/* Reads all events and samples. Strings, devices and the types of samples come first. */
gtl_error *read_batches(struct report_reader *reader);
/* Comes after the events, because it looks for the processes that have some. */
gtl_error *read_ranks(struct report_reader *reader, struct message schemas);
