/* This file implements the SQL aggregates median, percentile and stddev. */

#include "base/sort.h"
#include "commands/sql/sql.h"

struct sample {
    VEC(double) values;
    double percent;
};

static void take_value(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    double percent = count > 1 ? sqlite3_value_double(arguments[1]) : 50;
    if (!(percent >= 0 && percent <= 100)) {
        sqlite3_result_error(context, "percentile takes a percentage from 0 to 100", -1);
        return;
    }
    if (sqlite3_value_type(arguments[0]) == SQLITE_NULL)
        return;
    struct sample *sample = sqlite3_aggregate_context(context, sizeof *sample);
    if (sample && vec_push(&sample->values, sqlite3_value_double(arguments[0])))
        sample->percent = percent;
    else
        sqlite3_result_error_nomem(context);
}

static bool is_smaller(const void *a, const void *b, const void *context)
{
    (void)context;
    return *(const double *)a < *(const double *)b;
}

static void give_percentile(sqlite3_context *context)
{
    struct sample *sample = sqlite3_aggregate_context(context, 0);
    if (!sample || !sample->values.count)
        return;
    if (sort_vec(&sample->values, is_smaller, NULL)) {
        double place = sample->percent / 100 * (double)(sample->values.count - 1);
        double below = sample->values.items[(size_t)floor(place)];
        double above = sample->values.items[(size_t)ceil(place)];
        sqlite3_result_double(context, below + (above - below) * (place - floor(place)));
    } else {
        sqlite3_result_error_nomem(context);
    }
    vec_free(&sample->values);
}

static void give_stddev(sqlite3_context *context)
{
    struct sample *sample = sqlite3_aggregate_context(context, 0);
    if (!sample)
        return;
    double mean = 0;
    double squares = 0;
    for (size_t i = 0; i < sample->values.count; i++) {
        double deviation = sample->values.items[i] - mean;
        mean += deviation / (double)(i + 1);
        squares += deviation * (sample->values.items[i] - mean);
    }
    if (sample->values.count > 1)
        sqlite3_result_double(context, sqrt(squares / (double)(sample->values.count - 1)));
    vec_free(&sample->values);
}

gtl_error *add_sql_statistics(struct store *store)
{
    static const struct {
        const char *name;
        int arguments;
        void (*give)(sqlite3_context *);
    } functions[] = {{"median", 1, give_percentile},
                     {"percentile", 2, give_percentile},
                     {"stddev", 1, give_stddev}};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (sqlite3_create_function(store->database, functions[i].name, functions[i].arguments,
                                    SQLITE_UTF8, NULL, NULL, take_value,
                                    functions[i].give) != SQLITE_OK)
            return store_error(store);
    return NULL;
}
