/* x */
#pragma once

#include "commands/commands.h"

/* In the order of their columns. The first three are zero for a name that a profile lacks. */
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

/* Leaves out what is bad or surplus, or fails naming all that is bad. In the query's arena, by
 * model. */
gtl_error *choose_profiles(gtl_query *query, const struct query_results *results,
                           struct chosen_profile **chosen, size_t *count);
/* Counts the profiles at the front that have the same model. */
size_t model_length(const struct chosen_profile *profiles, size_t count);
gtl_error *finish_features(gtl_query *query, const struct query_results *results);

/* `own` is the user's table, with the columns model and model_family; it may be empty. */
const char *family_of(const gtl_table *own, const char *model);
