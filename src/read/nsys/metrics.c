/* This file reads sampled GPU metrics. New exports have a row for each value, and old ones JSON. */
#include <json-c/json.h>

#include "base/number.h"
#include "read/nsys/nsys.h"

#define GPU_OF_TYPE(type) ((type)&0xff)

/* This is for the JSON of old exports. */
struct metric_reader {
    struct nsys_reader *nsys;
    struct intmap types;
    struct json_tokener *tokener;
};

gtl_error *find_metric_track(struct nsys_reader *nsys, int64_t type, int64_t metric,
                             struct slice spelling, uint32_t *track)
{
    struct profile *profile = nsys->profile;
    int64_t key[] = {type, metric};
    size_t id = pool_add_value(&nsys->metrics.keys, &key);
    CHECK_ALLOC(id && vec_extend_to(&nsys->metrics.tracks, id));
    uint32_t *index = &nsys->metrics.tracks.items[id - 1];
    if (!*index && spelling.length) {
        struct text text = {0};
        add_metric_name(&text, spelling);
        string_id name = pool_add(&profile->strings, text_slice(&text));
        text_free(&text);
        struct track *added = profile_track(profile, nsys_gpu(nsys, GPU_OF_TYPE(type)), name);
        CHECK_ALLOC(added && added->device != NO_INDEX && track_series(added, name, 1));
        *index = (uint32_t)(added - profile->tracks.items) + 1;
    }
    *track = *index ? *index - 1 : NO_INDEX;
    return NULL;
}

gtl_error *add_metric_sample(struct nsys_reader *nsys, uint32_t index, int64_t time, double value)
{
    const struct profile *profile = nsys->profile;
    if (index == NO_INDEX || !is_valid_span(time, time) || !isfinite(value))
        return NULL;
    struct track *track = &profile->tracks.items[index];
    /* Clocks are stored in Hz whatever their name says, and wrap when that passes 2^31. */
    if ((value < 0 || value > 1e5) &&
        slice_ends_with(profile_slice(profile, track->series.items->metric), "_clock_mhz")) {
        value += value < 0 ? 0x1p32 : 0;
        value /= value > 1e5 ? 1e6 : 1;
    }
    CHECK_ALLOC(vec_push(&track->times, time) &&
                series_store(track->series.items, track->rows++, value));
    return NULL;
}

static gtl_error *take_metric_name(void *context, const struct db_value *row)
{
    return find_metric_track(context, db_integer(row[0]), db_integer(row[1]), db_text(row[2]),
                             &(uint32_t){0});
}

static gtl_error *take_value(void *context, const struct db_value *row)
{
    enum { TYPE, METRIC, TIME, VALUE };
    uint32_t track = NO_INDEX;
    TRY(find_metric_track(context, db_integer(row[TYPE]), db_integer(row[METRIC]), slice_of(""),
                          &track));
    return add_metric_sample(context, track, db_integer(row[TIME]), db_real(row[VALUE]));
}

static gtl_error *take_source(void *context, const struct db_value *row)
{
    struct metric_reader *reader = context;
    const struct shared_string *name = shared_string(reader->nsys, row[2]);
    if (slice_find(db_text(row[1]), "\"GpuMetrics\"") ||
        (name && slice_is(name->text, "GpuMetrics")))
        CHECK_ALLOC(intmap_set(&reader->nsys->metrics.sources, db_integer(row[0]), 0));
    return NULL;
}

static gtl_error *take_type(void *context, const struct db_value *row)
{
    struct metric_reader *reader = context;
    if (intmap_get(&reader->nsys->metrics.sources, db_integer(row[1])) != NO_INDEX)
        CHECK_ALLOC(intmap_set(&reader->types, db_integer(row[0]), 0));
    return NULL;
}

static gtl_error *add_json_samples(struct metric_reader *reader, int64_t type, int64_t time,
                                   struct json_object *values)
{
    struct json_object_iter member;
    json_object_object_foreachC(values, member)
    {
        struct slice name = slice_of(member.key);
        const char *text = json_object_get_string(member.val);
        uint32_t track = NO_INDEX;
        TRY(find_metric_track(reader->nsys, type, (int64_t)hash_bytes(name, 0), name, &track));
        TRY(add_metric_sample(reader->nsys, track, time, text ? parse_real(slice_of(text)) : NAN));
    }
    return NULL;
}

static gtl_error *take_json(void *context, const struct db_value *row)
{
    enum { TYPE, TIME, RAW_TIME, DATA };
    struct metric_reader *reader = context;
    if (intmap_get(&reader->types, db_integer(row[TYPE])) == NO_INDEX)
        return NULL;
    struct slice data = db_text(row[DATA]);
    json_tokener_reset(reader->tokener);
    struct json_object *values =
        json_tokener_parse_ex(reader->tokener, data.start, (int)data.length);
    int64_t time = db_integer(row[row[TIME].type == DB_NULL ? RAW_TIME : TIME]);
    gtl_error *error = NULL;
    if (json_object_is_type(values, json_type_object))
        error = add_json_samples(reader, db_integer(row[TYPE]), time, values);
    else
        notes_add(&reader->nsys->profile->notes, NOTE_DAMAGED_EVENT, 1,
                  "a sample of GPU metrics is not JSON");
    json_object_put(values);
    return error;
}

static gtl_error *read_either_form(struct metric_reader *reader)
{
    struct nsys_reader *nsys = reader->nsys;
    TRY(scan_table(nsys->database, "TARGET_INFO_GPU_METRICS", take_metric_name, nsys, "typeId",
                   "metricId", "metricName"));
    if (nsys->metrics.tracks.count && database_has_table(nsys->database, "GPU_METRICS"))
        return scan_table(nsys->database, "GPU_METRICS", take_value, nsys, "typeId", "metricId",
                          "timestamp!", "value!");
    TRY(scan_table(nsys->database, "GENERIC_EVENT_SOURCES", take_source, reader, "sourceId", "data",
                   "nameId"));
    if (!nsys->metrics.sources.count)
        return NULL;
    TRY(scan_table(nsys->database, "GENERIC_EVENT_TYPES", take_type, reader, "typeId", "sourceId"));
    reader->tokener = json_tokener_new();
    CHECK_ALLOC(reader->tokener);
    return scan_table(nsys->database, "GENERIC_EVENTS", take_json, reader, "typeId", "timestamp",
                      "rawTimestamp", "data");
}

gtl_error *read_exported_metrics(struct nsys_reader *nsys)
{
    struct metric_reader reader = {.nsys = nsys};
    gtl_error *error = read_either_form(&reader);
    if (reader.tokener)
        json_tokener_free(reader.tokener);
    intmap_free(&reader.types);
    return error;
}
