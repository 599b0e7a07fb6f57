/* This file reads --peak, for every command that takes it. */
#include "commands/commands.h"

#define LEAST_RATE 1e-3
#define LARGEST_RATE 1e9

static gtl_error *read_rate(struct slice key, struct slice value, struct peak_rates *given)
{
    double rate = parse_real(value);
    bool is_known = slice_is_any_case(key, "gb_per_s");
    if (is_known)
        given->gb_per_s = rate;
    for (enum precision i = 0; i < PRECISION_COUNT; i++)
        if (slice_is_any_case(key, "tflops") || slice_is_any_case(key, precision_name(i))) {
            given->tflops[i] = rate;
            is_known = true;
        }
    if (!is_known)
        return error_usage("--peak has no rate '%.*s'; it takes fp64, fp32, tf32, fp16, bf16, fp8, "
                           "fp4, tflops (for all of those) or gb_per_s",
                           SLICE_ARGS(key));
    if (!(rate >= LEAST_RATE && rate <= LARGEST_RATE))
        return error_usage("--peak %.*s needs %s from 0.001 to 1e9, not '%.*s'", SLICE_ARGS(key),
                           slice_is_any_case(key, "gb_per_s") ? "GB/s" : "TFLOP/s",
                           SLICE_ARGS(value));
    return NULL;
}

static gtl_error *read_model(const char *name, struct peak_rates *given)
{
    struct near_names near = {.wanted = name};
    const struct peak_rates *rates = peaks_of_model(name, &near);
    if (rates) {
        *given = override_peaks(given, rates);
        return NULL;
    }
    struct text list = {0};
    near_names_list(&near, &list);
    gtl_error *error = error_usage(
        "--peak takes rates, as in bf16=989,gb_per_s=3350, or a known GPU, not '%s'%s%s", name,
        near.count ? "; the nearest are " : "", text_string(&list));
    text_free(&list);
    return error;
}

gtl_error *read_peak_option(gtl_query *query, struct peak_rates *given)
{
    struct slice item;
    *given = (struct peak_rates){0};
    for (struct item_cursor items = {0}; query_next_item(query, "peak", &items, &item);) {
        struct slice key = item;
        slice_split(&item, '=', &key);
        const char *name = arena_copy(&query->arena, key);
        CHECK_ALLOC(name);
        TRY(item.start                ? read_rate(slice_trim(key), slice_trim(item), given)
            : !isnan(parse_real(key)) ? read_rate(slice_of("tflops"), key, given)
                                      : read_model(name, given));
    }
    return NULL;
}
