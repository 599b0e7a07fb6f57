/* This file gives a GPU's peak rates and size, from its profile or else from a table of models. */
#pragma once

#include "base/pattern.h"
#include "model/profile.h"

enum precision { FP64, FP32, TF32, FP16, BF16, FP8, FP4, PRECISION_COUNT };
/* The type is unknown, or is not floating point. */
#define NO_PRECISION PRECISION_COUNT

/* In lower case, as in "bf16". NULL for NO_PRECISION. */
const char *precision_name(enum precision precision);

/* For one device. Each rate is 0 where it is unknown, or where the GPU has no such unit. */
struct peak_rates {
    double tflops[PRECISION_COUNT]; /* dense, on the fastest unit for the type */
    double gb_per_s;
};

/* Takes the rates of `given` that are not 0, and the others from `own`. */
struct peak_rates override_peaks(const struct peak_rates *own, const struct peak_rates *given);

struct gpu_model {
    string_id name; /* as the file gives it; or 0 */
    struct peak_rates peak;
    const char *origin; /* of the rates; NULL if the GPU is not in the table */
    int capability; /* NVIDIA's compute capability, 86 for 8.6; 0 if unknown or another maker's */
    int sm_count;   /* or AMD's compute units; 0 if unknown */
};

/* The device itself, or another of the profile that tells what it is. */
const struct device *described_device(const struct profile *profile, const struct device *device);
struct gpu_model model_of_device(const struct profile *profile, const struct device *device);
/* For a name that the user gave. If the table lacks it: NULL, and `near` has the nearest. */
const struct peak_rates *peaks_of_model(const char *name, struct near_names *near);
