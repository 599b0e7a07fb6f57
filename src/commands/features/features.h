/* features: from a labelled folder of profiles to one wide table. */
#pragma once

#include "commands/commands.h"

enum { NAME_FEATURES, SIGNAL_FEATURES };

/* In the order of their columns. The first three are zero for a name that a profile lacks. */
enum name_statistic { NUM_CALLS, TIME_MS, TIME_PERCENT, AVG_US, MIN_US, MAX_MS, NAME_STATISTICS };
enum signal_statistic { SIGNAL_AVG, SIGNAL_MIN, SIGNAL_MAX, SIGNAL_STATISTICS };

/* The rows of the two tallies. Values are the bits of doubles. */
struct name_features {
    int64_t file, name, values[NAME_STATISTICS];
};

struct signal_features {
    int64_t file, name, device, values[SIGNAL_STATISTICS];
};

enum reducer { EACH_PROFILE, MEAN_OF_MODEL, MIN_OF_MODEL };

struct feature_options {
    bool has_gpu;
    bool has_api;
    bool balances;
    bool skips_bad;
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
    struct stretch rows[2]; /* of each tally */
};

/* Leaves out what is bad or surplus, or fails naming all that is bad. In the query's arena, by
 * model. */
gtl_error *choose_profiles(gtl_query *query, const struct query_results *results,
                           struct chosen_profile **chosen, size_t *count);
gtl_error *finish_features(gtl_query *query, const struct query_results *results);
