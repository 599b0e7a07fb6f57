/* This file describes one input file of a run, for readers and commands alike. */
#pragma once

#include <sys/stat.h>

#include "base/base.h"

struct capture_file {
    const struct input_file *file;
    struct capture_file *next;
};

struct input_file {
    const char *path;     /* absolute */
    const char *as_given; /* for errors */
    const char *name;     /* as results show it */
    size_t input;         /* the position of the run's input that led to it */
    struct stat status;
    uint64_t fingerprint; /* of its size and its first bytes */
    bool is_named;        /* by the user, rather than found in a folder */
    bool is_in_subfolder;
    bool is_link;
    bool is_pipe; /* its content was saved to an unnamed temporary file */
    /* The format is NULL if the file cannot be read. Commands see only its name and `is_log`. */
    const struct format *format;
    const char *format_name;
    bool is_log;
    gtl_error *refusal;                    /* why it has no format */
    const struct input_file *duplicate_of; /* the file that is read in its place */
    /* The next four are known only once the run has read every unit; see run/repeats.c. */
    const struct input_file *repeats; /* a file that has all its events, or the last of several */
    bool repeats_several;
    struct inner_trace *inner_traces;   /* of a recording: profilers that ran inside it */
    struct capture_file *capture_files; /* may hold the captures of the graphs that it launches */
    bool is_replayed;    /* its kernels ran alone, so beside a trace only their counters are used */
    bool may_be_pass;    /* it may hold further counters for the launches of another such file */
    bool has_flat_sizes; /* it gives the product of a grid or block, in the first dimension */
    bool is_export;      /* `gputally export` wrote it */
    /* When a capture is split over several files, the later ones are companions of the first. */
    bool is_companion;
    struct input_file *next_companion;
};
