/* This module samples the host's GPUs through NVML. */
#pragma once

#include "record/sampler/process_tree.h"
#include "record/stream.h"

struct gpus;

/* Describes the GPUs in `stream`, and fills in the driver's version. Returns NULL without NVML. */
struct gpus *gpus_open(struct stream *stream, struct machine_record *machine,
                       bool reads_sm_activity);
void gpus_sample(struct gpus *gpus, const struct process_tree *tree, bool is_forced);
void gpus_mark_own(struct gpus *gpus, const uint8_t uuid[UUID_SIZE]);
/* It accepts NULL. */
void gpus_close(struct gpus *gpus);
