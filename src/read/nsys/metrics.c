/* This file reads sampled GPU metrics: a row for each value, or JSON rows in old exports. */
#include <json-c/json.h>

#include "base/number.h"
#include "read/nsys/nsys.h"

#define GPU_OF_TYPE(type) ((type)&0xff)

struct metric_reader {
    struct nsys_reader *nsys;
    struct pool keys;      /* a type id, and a metric's id or hashed name */
    VEC(uint32_t) tracks;  /* by key id - 1: an index in the profile's tracks plus one, or 0 */
    struct intmap sources; /* the ids of the event sources that are GPU metrics */
    struct intmap types;
    struct json_tokener *tokener;
};

/* Finds a metric's track, which has one series. Creates it only if `spelling` is not empty. */
static gtl_error *find_track(struct metric_reader *reader, int64_t type, int64_t metric,
                             struct slice spelling, struct track **track)
{
    struct profile *profile = reader->nsys->profile;
    int64_t key[] = {type, metric};
    size_t id = pool_add_value(&reader->keys, &key);
    CHECK_ALLOC(id && vec_extend_to(&reader->tracks, id));
    uint32_t *index = &reader->tracks.items[id - 1];
    if (!*index && spelling.length) {
        struct text text = {0};
        add_metric_name(&text, spelling);
        string_id name = pool_add(&profile->strings, text_slice(&text));
        text_free(&text);
        struct track *added =
            profile_track(profile, nsys_gpu(reader->nsys, GPU_OF_TYPE(type)), name);
        CHECK_ALLOC(added && added->device != NO_INDEX && track_series(added, name, 1));
        *index = (uint32_t)(added - profile->tracks.items) + 1;
    }
    *track = *index ? &profile->tracks.items[*index - 1] : NULL;
    return NULL;
}

static gtl_error *add_sample(const struct profile *profile, struct track *track, int64_t time,
                             double value)
{
    if (!track || !is_valid_span(time, time) || !isfinite(value))
        return NULL;
    /* Clocks are stored in Hz whatever their name says, and wrap when that passes 2^31. */
    if (slice_ends_with(profile_slice(profile, track->series.items->metric), "_clock_mhz")) {
        value += value < 0 ? 0x1p32 : 0;
        value /= value > 1e5 ? 1e6 : 1;
    }
    CHECK_ALLOC(vec_push(&track->times, time) &&
                series_store(track->series.items, track->rows++, value));
    return NULL;
}

static gtl_error *take_metric_name(void *context, const struct db_value *row)
{
    struct track *track;
    return find_track(context, db_integer(row[0]), db_integer(row[1]), db_text(row[2]), &track);
}

static gtl_error *take_value(void *context, const struct db_value *row)
{
    enum { TYPE, METRIC, TIME, VALUE };
    struct metric_reader *reader = context;
    struct track *track = NULL;
    TRY(find_track(reader, db_integer(row[TYPE]), db_integer(row[METRIC]), slice_of(""), &track));
    return add_sample(reader->nsys->profile, track, db_integer(row[TIME]), db_real(row[VALUE]));
}

static gtl_error *take_source(void *context, const struct db_value *row)
{
    struct metric_reader *reader = context;
    const struct shared_string *name = shared_string(reader->nsys, row[2]);
    if (slice_find(db_text(row[1]), "\"GpuMetrics\"") ||
        (name && slice_is(name->text, "GpuMetrics")))
        CHECK_ALLOC(intmap_set(&reader->sources, db_integer(row[0]), 0));
    return NULL;
}

static gtl_error *take_type(void *context, const struct db_value *row)
{
    struct metric_reader *reader = context;
    if (intmap_get(&reader->sources, db_integer(row[1])) != NO_INDEX)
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
        struct track *track = NULL;
        TRY(find_track(reader, type, (int64_t)hash_bytes(name, 0), name, &track));
        TRY(add_sample(reader->nsys->profile, track, time,
                       text ? parse_real(slice_of(text)) : NAN));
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
    TRY(scan_table(nsys->database, "TARGET_INFO_GPU_METRICS", take_metric_name, reader, "typeId",
                   "metricId", "metricName"));
    if (reader->tracks.count && database_has_table(nsys->database, "GPU_METRICS"))
        return scan_table(nsys->database, "GPU_METRICS", take_value, reader, "typeId", "metricId",
                          "timestamp!", "value!");
    TRY(scan_table(nsys->database, "GENERIC_EVENT_SOURCES", take_source, reader, "sourceId", "data",
                   "nameId"));
    if (!reader->sources.count)
        return NULL;
    TRY(scan_table(nsys->database, "GENERIC_EVENT_TYPES", take_type, reader, "typeId", "sourceId"));
    reader->tokener = json_tokener_new();
    CHECK_ALLOC(reader->tokener);
    return scan_table(nsys->database, "GENERIC_EVENTS", take_json, reader, "typeId", "timestamp",
                      "rawTimestamp", "data");
}

gtl_error *read_gpu_metrics(struct nsys_reader *nsys)
{
    struct metric_reader reader = {.nsys = nsys};
    gtl_error *error = read_either_form(&reader);
    if (reader.tokener)
        json_tokener_free(reader.tokener);
    pool_free(&reader.keys);
    vec_free(&reader.tracks);
    intmap_free(&reader.sources);
    intmap_free(&reader.types);
    return error;
}
