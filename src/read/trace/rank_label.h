/*
 * A tool that merges traces keeps their rows apart by a label, which it puts into each pid or
 * process name: "[TP01-PP00] 4711", "rank_3", "python3_rank2" or "node1/4711". This file reads it.
 */
#pragma once

#include "base/slice.h"

/* A label gives a rank, or a place along each of the axes by which a model is split. */
enum axis { AXIS_RANK, AXIS_TENSOR, AXIS_PIPELINE, AXIS_DATA, AXIS_COUNT };

/* Rows of one source have equal labels. A zeroed label says nothing. */
struct rank_label {
    int64_t places[AXIS_COUNT]; /* each plus one, or 0 */
    uint64_t words;             /* a hash of the text around the pid, if that names no place */
};

struct rank_label label_of_name(struct slice name);
/* Also gives the pid that the text holds beside its label, or UNKNOWN. */
struct rank_label label_of_pid(struct slice text, int64_t *pid);
/* An unknown or impossible rank gives a zeroed label. */
struct rank_label label_of_rank(int64_t rank);

static inline bool label_has_place(const struct rank_label *label)
{
    return label->places[AXIS_RANK] || label->places[AXIS_TENSOR] || label->places[AXIS_PIPELINE] ||
           label->places[AXIS_DATA];
}

static inline bool labels_equal(const struct rank_label *a, const struct rank_label *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* `sizes` has the highest of each place among the file's labels. UNKNOWN if the label has none. */
int64_t rank_of_label(const struct rank_label *label, const struct rank_label *sizes,
                      int64_t world_size);
