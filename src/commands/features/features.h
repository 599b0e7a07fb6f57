/*
 * The command `features` turns a labelled folder of profiles into one wide table. features.c
 * reduces each profile, profiles.c chooses the profiles, and table.c lays them out.
 */
#pragma once

#include "commands/commands.h"

/* The first three count as zero in a profile that lacks the name. */
enum name_statistic { NUM_CALLS, TIME_MS, TIME_PERCENT, AVG_US, MIN_US, MAX_MS, NAME_STATISTICS };
enum signal_statistic { SIGNAL_AVG, SIGNAL_MIN, SIGNAL_MAX, SIGNAL_STATISTICS };

/* A row of the tally: the statistics of one name, or of one GPU's system signal, in one file. */
struct feature_row {
    int64_t file, name, is_signal, device;
    int64_t values[NAME_STATISTICS]; /* the bits of doubles */
};

enum reducer { EACH_PROFILE, MEAN_OF_MODEL, MIN_OF_MODEL };

struct feature_options {
    bool has_gpu;
    bool has_api;
    enum reducer reducer;
    int64_t *devices; /* for the signals, by input */
    size_t device_count;
};

/* The query's side tables. */
enum { FAMILIES, TEMPLATE };

/* A profile that goes into the table. */
struct chosen_profile {
    const struct input_file *file;
    const char *model;
    int64_t device;
    struct stretch rows; /* of the tally */
};

/* Lists the profiles by model, in the query's arena. Bad ones fail it, unless --skip-bad. */
gtl_error *choose_profiles(gtl_query *query, const struct query_results *results,
                           struct chosen_profile **chosen, size_t *count);
/* Counts the profiles at the front that have the same model. */
size_t model_length(const struct chosen_profile *profiles, size_t count);
gtl_error *finish_features(gtl_query *query, const struct query_results *results);

/* Returns the model's family, or NULL. `own` is the table from --families, and may be empty. */
const char *family_of(const gtl_table *own, const char *model);
