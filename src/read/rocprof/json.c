/*
 * This file reads the JSON of rocprofv3, which has an object for each process, with arrays of
 * records in it. The text is streamed, and only one record at a time has to fit in memory.
 */
#include "read/common/json/json.h"
#include "base/source.h"
#include "read/rocprof/rocprof.h"

#define BLOCK_SIZE (256 * KIB)
#define LARGEST_RECORD (64 * MIB)
#define DEEPEST_NESTING 16
#define GPU_AGENT 2 /* its type */

/*
 * These are the members of records that are used, wherever they are nested. One whose value is an
 * object takes its "handle", "internal" or "x"; "y" and "z" go to the next two.
 */
/* clang-format off */
#define MEMBERS(X) \
    X(handle) X(internal) X(x) X(y) X(z) \
    X(dispatch_info) X(dispatch_data) X(node) X(mem_banks) \
    X(workgroup_size) X(workgroup_y) X(workgroup_z) X(grid_size) X(grid_y) X(grid_z) \
    X(id) X(correlation_id) X(agent_id) X(src_agent_id) X(dst_agent_id) X(queue_id) X(stream_id) \
    X(counter_id) X(kind) X(operation) X(thread_id) X(start_timestamp) X(end_timestamp) \
    X(kernel_id) X(group_segment_size) X(bytes) X(pid) X(hostname) X(init_time) \
    X(fini_time) X(type) X(gpu_index) X(name) X(product_name) X(cu_count) X(gfx_target_version) \
    X(size_in_bytes) X(kernel_name) X(formatted_kernel_name) X(arch_vgpr_count) \
    X(accum_vgpr_count) X(key) X(value) X(operations) X(records)
/* clang-format on */

#define ENUMERATOR(key) AT_##key,
#define KEY(key) {#key, sizeof #key - 1},
enum member { AT_NOTHING, MEMBERS(ENUMERATOR) MEMBER_COUNT };
static const struct slice keys[] = {{"", 0}, MEMBERS(KEY)};

struct record {
    uint64_t present; /* a bit for each member */
    struct json_value values[MEMBER_COUNT];
};

_Static_assert(MEMBER_COUNT <= 64, "a record has one bit for each member");

/* Records refer to these tables by ids, which each process has for itself. */
enum table { SYMBOLS, COUNTERS, MESSAGES, KINDS, OPERATIONS, PROCESSES, TABLE_COUNT };

struct json {
    struct rocprof *rocprof;
    struct profile *profile;
    const struct read_request *request;
    struct source *source;
    struct text buffer;
    struct text scratch;
    const char *at;
    uint64_t dropped; /* bytes of text before the buffer */
    uint64_t reported;
    bool is_final; /* the buffer holds the end of the file */
    bool is_done;
    uint8_t slots[256]; /* a hash table of the members */

    /* If a tool has sorted the keys, events come before the tables, and need a second pass. */
    bool needs_second_pass;
    bool is_second_pass;
    bool has_symbols;
    uint64_t process_number; /* in the file */
    uint32_t process;
    int64_t place; /* of the record in its array */
    int64_t gpus;  /* of the process so far */
    struct intmap tables[TABLE_COUNT];
    VEC(struct symbol) symbols;
};

static ALWAYS_INLINE uint8_t *find_slot(struct json *json, struct slice key)
{
    uint8_t at = (uint8_t)(key.length * 37 + (uint8_t)key.start[0] * 11U +
                           (uint8_t)key.start[key.length / 2]);
    while (json->slots[at] && !slices_equal(keys[json->slots[at]], key))
        at++;
    return &json->slots[at];
}

static bool take_members(struct json *json, const char **at, struct record *record,
                         enum member parent, int depth);

/* A derived counter can be NaN or Infinity, which JSON does not allow. `*at` is at a fault. */
static bool take_invalid_value(struct json *json, const char *start, const char **at,
                               struct json_value *value, int depth)
{
    const char *word = *at + (**at == '-');
    size_t length = starts_with(word, "NaN")        ? strlen("NaN")
                    : starts_with(word, "Infinity") ? strlen("Infinity")
                                                    : 0;
    if (!length || depth >= DEEPEST_NESTING || (*start != '[' && *at != start))
        return false;
    *at = *start == '[' ? start : word + length;
    for (struct record item = {.present = 0}; *start == '[' && json_next_item(at);)
        if (**at != '{' || !take_members(json, at, &item, AT_NOTHING, depth + 1))
            return false;
    if (*start == '[' && *(*at)++ != ']') {
        --*at;
        return false;
    }
    *value =
        (struct json_value){slice_between(start, *at), *start == '[' ? JSON_COMPOSITE : JSON_BARE};
    return true;
}

/* Steps over the object at `*at`, which is the value of `parent`. If it is invalid, stops there. */
static bool take_members(struct json *json, const char **at, struct record *record,
                         enum member parent, int depth)
{
    for (*at = skip_space(*at + 1); **at != '}';) {
        struct json_value key;
        if (!json_take_key(at, &key))
            return false;
        unsigned member = *find_slot(json, key.text);
        if (member && member <= AT_z)
            member = member <= AT_x ? parent
                     : parent == AT_workgroup_size || parent == AT_grid_size
                         ? parent + member - AT_x
                         : AT_NOTHING;
        const char *start = *at;
        if (**at == '{' && member && depth < DEEPEST_NESTING) {
            if (!take_members(json, at, record, member, depth + 1))
                return false;
        } else if (json_take_value(at, &record->values[member]) ||
                   take_invalid_value(json, start, at, &record->values[member], depth)) {
            record->present |= (uint64_t)1 << member;
        } else {
            return false;
        }
        *at = skip_space(*at);
        if (**at == ',')
            *at = skip_space(*at + 1);
        else if (**at != '}')
            return false;
    }
    ++*at;
    return true;
}

/* Steps over any value. Only an object gives members. */
static bool take_record(struct json *json, const char **at, struct record *record)
{
    record->present = 0;
    return **at == '{' ? take_members(json, at, record, AT_NOTHING, 0)
                       : json_take_value(at, &record->values[AT_NOTHING]);
}

static bool has(const struct record *record, enum member member)
{
    return record->present >> member & 1;
}

static int64_t integer(const struct record *record, enum member member)
{
    return has(record, member) ? parse_scaled(record->values[member].text, 0) : UNKNOWN;
}

/* It is valid until the next call. */
static struct slice text(struct json *json, const struct record *record, enum member member)
{
    return has(record, member) ? json_text(&record->values[member], &json->scratch) : slice_of("");
}

/* Where json_next_item starts, if the member is an array. */
static const char *array(const struct record *record, enum member member)
{
    bool is_array = has(record, member) && record->values[member].form == JSON_COMPOSITE;
    return is_array ? record->values[member].text.start : "";
}

static int64_t key_of(const struct json *json, int64_t id)
{
    return id ^ (int64_t)(json->process_number << 44);
}

/* A handle may use all 64 bits, and is then hashed. */
static int64_t handle(const struct record *record, enum member member)
{
    int64_t value = integer(record, member);
    return value == UNKNOWN && has(record, member)
               ? (int64_t)hash_bytes(record->values[member].text, 0)
               : value;
}

static gtl_error *define(struct json *json, enum table table, int64_t id, uint32_t value)
{
    return intmap_set(&json->tables[table], key_of(json, id), value) ? NULL : out_of_memory();
}

/* 0 if it is absent. */
static uint32_t look_up(const struct json *json, enum table table, int64_t id)
{
    uint32_t value = intmap_get(&json->tables[table], key_of(json, id));
    return value == NO_INDEX ? 0 : value;
}

static int64_t operation_id(int64_t kind, int64_t operation)
{
    return (int64_t)(((uint64_t)kind << 20) + (uint64_t)operation);
}

static gtl_error *take_metadata(struct json *json, const struct record *record)
{
    struct survey *survey = json->rocprof->survey;
    CHECK_ALLOC((json->process = process_of_pid(json->rocprof, integer(record, AT_pid))) !=
                NO_INDEX);
    set_host_name(json->profile, text(json, record, AT_hostname));
    if (survey && integer(record, AT_init_time) > 0 &&
        is_valid_span(integer(record, AT_init_time), integer(record, AT_fini_time))) {
        survey->first = integer(record, AT_init_time);
        survey->last = integer(record, AT_fini_time);
    }
    return define(json, PROCESSES, 0, json->process);
}

static gtl_error *take_agent(struct json *json, const struct record *record)
{
    if (integer(record, AT_type) != GPU_AGENT)
        return NULL;
    struct record bank = {.present = 0};
    const char *banks = array(record, AT_mem_banks);
    if (json_next_item(&banks))
        take_record(json, &banks, &bank);
    int64_t number = has(record, AT_gpu_index) ? integer(record, AT_gpu_index) : json->gpus;
    json->gpus++;
    bool has_product = text(json, record, AT_product_name).length;
    return add_gpu_agent(
        json->rocprof,
        &(struct gpu_agent){key_of(json, integer(record, AT_id)), number,
                            text(json, record, has_product ? AT_product_name : AT_name),
                            integer(record, AT_cu_count), integer(record, AT_gfx_target_version),
                            integer(&bank, AT_size_in_bytes)});
}

static gtl_error *take_counter_name(struct json *json, const struct record *record)
{
    if (json->rocprof->survey)
        json->rocprof->survey->names_counters = true;
    return define(json, COUNTERS, handle(record, AT_id),
                  profile_add_text(json->profile, text(json, record, AT_name)));
}

static gtl_error *take_message(struct json *json, const struct record *record)
{
    return define(json, MESSAGES, integer(record, AT_key),
                  profile_add_text(json->profile, text(json, record, AT_value)));
}

/* A kind of record, such as HIP_RUNTIME_API, and its operations are numbered by their places. */
static gtl_error *take_kind(struct json *json, const struct record *record)
{
    struct json_value name;
    const char *at = array(record, AT_operations);
    for (int64_t i = 0; json_next_item(&at) && json_take_value(&at, &name); i++)
        TRY(define(json, OPERATIONS, operation_id(json->place, i),
                   profile_add_text(json->profile, json_text(&name, &json->scratch))));
    return define(json, KINDS, json->place, kind_of_domain(text(json, record, AT_kind)));
}

static gtl_error *take_symbol(struct json *json, const struct record *record)
{
    /* The metadata and the names of counters come before the symbols. */
    json->is_done = is_survey_done(json->rocprof->survey);
    enum member name =
        has(record, AT_formatted_kernel_name) ? AT_formatted_kernel_name : AT_kernel_name;
    json->has_symbols = true;
    CHECK_ALLOC(vec_push(&json->symbols,
                         (struct symbol){add_kernel_name(json->profile, text(json, record, name)),
                                         integer(record, AT_arch_vgpr_count),
                                         integer(record, AT_accum_vgpr_count)}));
    return define(json, SYMBOLS, integer(record, AT_kernel_id), (uint32_t)json->symbols.count);
}

static bool lacks_name(struct json *json, string_id name)
{
    if (!name)
        notes_add(&json->profile->notes, NOTE_DAMAGED_EVENT, 1, "the file does not give its name");
    return !name;
}

static void complete_op(struct json *json, const struct record *record, int64_t agent,
                        struct gpu_op *op)
{
    op->start = integer(record, AT_start_timestamp);
    op->end = integer(record, AT_end_timestamp);
    op->correlation = integer(record, AT_correlation_id);
    op->stream = integer(record, AT_stream_id);
    op->process = json->process;
    /* A handle means nothing to a reader, so an agent that is not described has no number. */
    op->device = intmap_get(&json->rocprof->gpus, key_of(json, agent));
    if (op->device == NO_INDEX)
        op->device = profile_device(json->profile, UNKNOWN);
}

static bool read_dispatch(struct json *json, const struct record *record, struct gpu_op *op)
{
    uint32_t index = look_up(json, SYMBOLS, integer(record, AT_kernel_id));
    if (lacks_name(json, index))
        return false;
    const struct symbol *symbol = &json->symbols.items[index - 1];
    int64_t grid[3];
    int64_t workgroup[3];
    for (unsigned i = 0; i < 3; i++) {
        grid[i] = integer(record, AT_grid_size + i);
        workgroup[i] = integer(record, AT_workgroup_size + i);
    }
    *op = new_gpu_op(OP_KERNEL, symbol->name);
    op->config =
        add_dispatch_config(json->profile, grid, workgroup, integer(record, AT_group_segment_size),
                            symbol->vgprs, symbol->accum_vgprs);
    complete_op(json, record, integer(record, AT_agent_id), op);
    return true;
}

static gtl_error *take_dispatch(struct json *json, const struct record *record)
{
    struct gpu_op op;
    return read_dispatch(json, record, &op)
               ? add_work(json->rocprof, op, integer(record, AT_queue_id))
               : NULL;
}

static gtl_error *take_counters(struct json *json, const struct record *record)
{
    struct gpu_op op;
    struct record value;
    uint32_t group;
    if (!read_dispatch(json, record, &op))
        return NULL;
    TRY(count_dispatch(json->rocprof, &op, &group));
    for (const char *at = array(record, AT_records);
         json_next_item(&at) && take_record(json, &at, &value);) {
        string_id name = look_up(json, COUNTERS, handle(&value, AT_counter_id));
        if (!lacks_name(json, name))
            TRY(add_counter(json->rocprof, group, json->place, name,
                            parse_real(text(json, &value, AT_value))));
    }
    return NULL;
}

static string_id operation_of(const struct json *json, const struct record *record)
{
    return look_up(json, OPERATIONS,
                   operation_id(integer(record, AT_kind), integer(record, AT_operation)));
}

static gtl_error *take_copy(struct json *json, const struct record *record)
{
    struct gpu_op op;
    if (lacks_name(json, operation_of(json, record)) ||
        !op_of_name(json->profile, operation_of(json, record), 1, &op))
        return NULL;
    op.kind = OP_COPY;
    op.bytes = integer(record, AT_bytes);
    complete_op(
        json, record,
        agent_of_copy(&op, integer(record, AT_src_agent_id), integer(record, AT_dst_agent_id)),
        &op);
    return add_work(json->rocprof, op, UNKNOWN);
}

static gtl_error *take_region(struct json *json, const struct record *record)
{
    struct region region = {integer(record, AT_start_timestamp),
                            integer(record, AT_end_timestamp),
                            integer(record, AT_correlation_id),
                            integer(record, AT_thread_id),
                            json->process,
                            operation_of(json, record),
                            look_up(json, KINDS, integer(record, AT_kind))};
    if (region.kind == REGION_MARKER && look_up(json, MESSAGES, region.correlation))
        region.name = look_up(json, MESSAGES, region.correlation);
    return lacks_name(json, region.name) ? NULL : add_region(json->rocprof, region);
}

/* The value of a key is a record, an object with further sections, or an array of either. */
struct section {
    const char *key;
    gtl_error *(*take)(struct json *json, const struct record *record);
    const struct section *members; /* ends in one without a key, which stands for all others */
    bool has_events;
};

static const struct section strings[] = {
    {"buffer_records", .take = take_kind}, {"marker_api", .take = take_message}, {.key = NULL}};
static const struct section events[] = {
    {"kernel_dispatch", .take = take_dispatch}, {"counter_collection", .take = take_counters},
    {"memory_copy", .take = take_copy},         {"hip_api", .take = take_region},
    {"hsa_api", .take = take_region},           {"marker_api", .take = take_region},
    {"rccl_api", .take = take_region},          {"rocdecode_api", .take = take_region},
    {"rocjpeg_api", .take = take_region},       {.key = NULL}};
static const struct section process[] = {
    {"metadata", .take = take_metadata},
    {"agents", .take = take_agent},
    {"counters", .take = take_counter_name},
    {"kernel_symbols", .take = take_symbol},
    {"strings", .members = strings},
    {"callback_records", .members = events, .has_events = true},
    {"buffer_records", .members = events, .has_events = true},
    {.key = NULL}};
static const struct section root[] = {{"rocprofiler-sdk-tool", .members = process}, {.key = NULL}};
static const struct section unused = {.key = NULL};

static size_t bytes_left(const struct json *json)
{
    return (size_t)(json->buffer.bytes + json->buffer.length - json->at);
}

/* Keeps the text from `at` on, and reads about as much again. */
static gtl_error *refill(struct json *json)
{
    size_t kept = json->at ? bytes_left(json) : 0;
    if (kept >= LARGEST_RECORD)
        return error_failed("a record is larger than the limit of 64 MiB");
    size_t wanted = max_size(BLOCK_SIZE, min_size(kept, LARGEST_RECORD - kept));
    json->dropped += json->buffer.length - kept;
    text_drop(&json->buffer, json->buffer.length - kept);
    TRY(source_read(json->source, &json->buffer, wanted));
    json->is_final = json->buffer.length - kept < wanted;
    json->at = json->buffer.bytes;
    return request_advance_to(json->request, source_position(json->source), &json->reported);
}

/* Steps over space, and makes sure that a key would fit in the buffer. */
static gtl_error *look_ahead(struct json *json)
{
    while (json->at = skip_space(json->at), bytes_left(json) < KIB && !json->is_final)
        TRY(refill(json));
    return NULL;
}

/* A fault within a few bytes of the end may be a word or an escape that goes on. */
static bool is_near_end(const struct json *json, const char *at)
{
    return json->buffer.bytes + json->buffer.length - at < (ptrdiff_t)sizeof "-Infinity";
}

static gtl_error *stop_at_fault(struct json *json, const char *at)
{
    json->is_done = true;
    if (*at && (!is_near_end(json, at) || strpbrk(at, "]}")))
        return error_failed("the JSON is invalid at byte %llu",
                            (unsigned long long)json->dropped +
                                (unsigned long long)(at - json->buffer.bytes));
    json->profile->notes.counts[NOTE_CUT] = 1;
    return NULL;
}

static gtl_error *read_record(struct json *json, const struct section *section)
{
    for (struct record record;;) {
        const char *at = json->at;
        record.present = 0;
        bool is_valid = section->take ? take_record(json, &at, &record)
                                      : json_take_value(&at, &record.values[0]);
        if (is_near_end(json, at) && !json->is_final) {
            TRY(refill(json));
            continue;
        }
        if (!is_valid)
            return stop_at_fault(json, at);
        json->at = at;
        return section->take && record.present ? section->take(json, &record) : NULL;
    }
}

static const struct section *choose_section(struct json *json, const struct section *members,
                                            struct slice key)
{
    const struct section *section = members ? members : &unused;
    while (section->key && !slice_is(key, section->key))
        section++;
    if (members != process)
        return section;
    json->needs_second_pass |= section->has_events && !json->has_symbols;
    bool is_wanted = json->is_second_pass ? section->has_events
                                          : !section->has_events || !json->needs_second_pass;
    return is_wanted ? section : &unused;
}

static gtl_error *begin_process(struct json *json)
{
    json->process_number++;
    json->gpus = 0;
    json->process = look_up(json, PROCESSES, 0);
    CHECK_ALLOC(process_of_pid(json->rocprof, UNKNOWN) != NO_INDEX);
    return NULL;
}

static gtl_error *read_value(struct json *json, const struct section *section, int depth,
                             bool is_item)
{
    TRY(look_ahead(json));
    bool is_array = *json->at == '[';
    bool is_streamed =
        is_array || (*json->at == '{' && (section->members || (!section->take && !is_item)));
    if (!is_streamed || depth > DEEPEST_NESTING)
        return read_record(json, section);
    if (!is_array && section->members == process)
        TRY(begin_process(json));
    char closer = is_array ? ']' : '}';
    json->at++;
    TRY(look_ahead(json));
    for (int64_t place = 0; *json->at != closer; place++) {
        struct json_value key;
        if (place && *json->at != ',')
            return stop_at_fault(json, json->at);
        json->at += place > 0;
        TRY(look_ahead(json));
        if (!is_array && !json_take_key(&json->at, &key))
            return stop_at_fault(json, json->at);
        json->place = place;
        TRY(read_value(json, is_array ? section : choose_section(json, section->members, key.text),
                       depth + 1, is_array));
        if (json->is_done)
            return NULL;
        TRY(look_ahead(json));
    }
    json->at++;
    return NULL;
}

static gtl_error *read_document(struct json *json)
{
    TRY(refill(json));
    TRY(read_value(json, &(struct section){.members = root}, 0, false));
    if (json->is_done)
        return NULL;
    TRY(look_ahead(json));
    json->profile->notes.counts[NOTE_TRAILING_DATA] = bytes_left(json) > 0;
    json->profile->notes.counts[NOTE_CUT] |= source_was_cut(json->source);
    return NULL;
}

/* A survey may stop early, and so looks at the last bytes to see whether they close. */
static gtl_error *survey_end(struct json *json)
{
    uint64_t size = source_size(json->source);
    if (!source_is_plain(json->source) || size < 64)
        return NULL;
    text_truncate(&json->scratch, 0);
    TRY(source_read_at(json->source, &json->scratch, 64, size - 64));
    struct slice end = slice_trim(text_slice(&json->scratch));
    json->rocprof->survey->is_cut =
        !slice_ends_with(end, "}") ||
        !slice_ends_with(slice_trim((struct slice){end.start, end.length - 1}), "]");
    return NULL;
}

static gtl_error *read_pass(struct json *json)
{
    json->at = NULL;
    json->is_done = false;
    json->dropped = json->reported = json->process_number = 0;
    text_truncate(&json->buffer, 0);
    TRY(source_open(json->request->path, &json->source));
    gtl_error *error = read_document(json);
    if (!error && json->rocprof->survey)
        error = survey_end(json);
    source_close(json->source);
    return error;
}

gtl_error *read_json(struct rocprof *rocprof, const struct read_request *request)
{
    struct json json = {rocprof, rocprof->profile, .request = request};
    for (size_t member = 1; member < MEMBER_COUNT; member++)
        *find_slot(&json, keys[member]) = (uint8_t)member;
    if (rocprof->survey) {
        rocprof->survey->content = CONTENT_JSON;
        rocprof->survey->spans_run = true;
    }
    gtl_error *error = read_pass(&json);
    json.is_second_pass = json.needs_second_pass;
    if (!error && json.is_second_pass)
        error = read_pass(&json);
    if (!error && json.scratch.failed)
        error = out_of_memory();
    text_free(&json.buffer);
    text_free(&json.scratch);
    vec_free(&json.symbols);
    for (enum table table = 0; table < TABLE_COUNT; table++)
        intmap_free(&json.tables[table]);
    return error;
}
