/*
 * This file reads rocpd, the database of rocprofv3. Each process has its own set of tables, whose
 * names end in its GUID. A kernel and its launch each refer to an event, and those two events have
 * the same stack_id; their correlation_id is 0.
 */
#include "base/sort.h"
#include "model/faults/unread_calls.h"
#include "read/common/json/json.h"
#include "read/common/launcher.h"
#include "read/rocprof/rocprof.h"

#define PROCESS_TABLE "rocpd_info_process"
#define MOST_PROCESSES 1024
#define TESTED_SCHEMA 3

struct event {
    int64_t id;
    int64_t stack_id;
    uint32_t op;       /* an index plus one, if it is a kernel's; else 0 */
    string_id message; /* a marker's label */
    enum region_kind kind;
};

/* These map the ids of rows to indexes or strings. */
enum map { STRINGS, PROCESSES, THREADS, SYMBOLS, COUNTERS, KINDS, MAP_COUNT };

struct rocpd {
    struct rocprof *rocprof;
    struct profile *profile;
    struct database *database;
    const char *suffix;
    struct intmap maps[MAP_COUNT];
    VEC(struct event) events; /* by id */
    VEC(struct symbol) symbols;
    bool has_markers;
    struct text json;
    struct text scratch;
};

static gtl_error *scan_rows(struct rocpd *rocpd, const char *table, row_fn *take_row,
                            const char *const *columns, bool is_sample)
{
    char name[256];
    snprintf(name, sizeof name, "rocpd_%s%s", table, rocpd->suffix);
    return database_scan(rocpd->database,
                         &(struct scan){name, columns, take_row, rocpd, is_sample});
}

#define scan(rocpd, table, take_row, ...) \
    scan_rows(rocpd, table, take_row, DB_COLUMNS(__VA_ARGS__), false)

static gtl_error *define(struct rocpd *rocpd, enum map map, struct db_value id, uint32_t value)
{
    return intmap_set(&rocpd->maps[map], db_integer(id), value) ? NULL : out_of_memory();
}

/* 0 if it is absent. */
static uint32_t look_up(const struct rocpd *rocpd, enum map map, struct db_value id)
{
    uint32_t value = intmap_get(&rocpd->maps[map], db_integer(id));
    return value == NO_INDEX ? 0 : value;
}

/* Copies text from the database to where the JSON scanner may read past its end. */
static const char *padded_json(struct rocpd *rocpd, struct slice text)
{
    text_truncate(&rocpd->json, 0);
    if (!text_reserve(&rocpd->json, text.length))
        return "";
    text_add_slice(&rocpd->json, text);
    text_pad(&rocpd->json);
    return rocpd->json.bytes;
}

/* The value of a key in the JSON of an `extdata` column. It is valid until the next call. */
static struct slice extra_value(struct rocpd *rocpd, struct db_value extdata,
                                const char *quoted_key)
{
    const char *found = slice_find(db_text(extdata), quoted_key);
    const char *at =
        found ? padded_json(rocpd, slice_between(found, slice_end(db_text(extdata)))) : "";
    struct json_value key;
    struct json_value value;
    return json_take_key(&at, &key) && json_take_value(&at, &value)
               ? json_text(&value, &rocpd->scratch)
               : slice_of("");
}

static gtl_error *take_metadata(void *context, const struct db_value *row)
{
    struct rocpd *rocpd = context;
    if (slice_is(db_text(row[0]), "schema_version") &&
        parse_integer(db_text(row[1])) > TESTED_SCHEMA)
        rocpd->profile->notes.counts[NOTE_NEWER_CAPTURE] = 1;
    return NULL;
}

static gtl_error *take_node(void *context, const struct db_value *row)
{
    set_host_name(((struct rocpd *)context)->profile, db_text(row[0]));
    return NULL;
}

/* The environment is a JSON object of strings. */
static void read_rank(struct rocpd *rocpd, struct slice environment, struct process *process)
{
    struct launcher_variables variables = no_launcher_variables();
    struct json_value name;
    struct json_value value;
    for (const char *at = skip_space(padded_json(rocpd, environment)); *at == '{' || *at == ',';
         at = skip_space(at)) {
        at = skip_space(at + 1);
        if (!json_take_key(&at, &name) || !json_take_value(&at, &value))
            break;
        add_launcher_variable(&variables, name.text, value.text);
    }
    apply_launcher_variables(variables, process);
}

/* Processes of different hosts or containers may have one pid, so each row is a new process. */
static gtl_error *take_process(void *context, const struct db_value *row)
{
    enum { ID, PID, START, END, ENVIRONMENT };
    struct rocpd *rocpd = context;
    struct survey *survey = rocpd->rocprof->survey;
    uint32_t process = profile_process(rocpd->profile, (int64_t)rocpd->profile->processes.count,
                                       db_integer(row[PID]));
    CHECK_ALLOC(process != NO_INDEX);
    read_rank(rocpd, db_text(row[ENVIRONMENT]), &rocpd->profile->processes.items[process]);
    survey_id(rocpd->rocprof, db_integer(row[PID]));
    if (survey && db_integer(row[START]) > 0 &&
        is_valid_span(db_integer(row[START]), db_integer(row[END]))) {
        survey->first = min_i64(survey->first, db_integer(row[START]));
        survey->last = max_i64(survey->last, db_integer(row[END]));
    }
    return define(rocpd, PROCESSES, row[ID], process + 1);
}

static uint32_t process_of(struct rocpd *rocpd, struct db_value id)
{
    uint32_t process = look_up(rocpd, PROCESSES, id);
    return process ? process - 1 : profile_process(rocpd->profile, UNKNOWN, UNKNOWN);
}

static gtl_error *take_thread(void *context, const struct db_value *row)
{
    struct rocpd *rocpd = context;
    survey_id(rocpd->rocprof, db_integer(row[1]));
    return define(rocpd, THREADS, row[0], (uint32_t)db_integer(row[1]));
}

static gtl_error *take_string(void *context, const struct db_value *row)
{
    struct rocpd *rocpd = context;
    TRY(define(rocpd, KINDS, row[0], kind_of_domain(db_text(row[1]))));
    return define(rocpd, STRINGS, row[0], profile_add_text(rocpd->profile, db_text(row[1])));
}

static gtl_error *take_agent(void *context, const struct db_value *row)
{
    enum { ID, TYPE, NUMBER, PRODUCT, NAME, EXTDATA };
    struct rocpd *rocpd = context;
    if (!slice_is(db_text(row[TYPE]), "GPU"))
        return NULL;
    struct gpu_agent agent = {db_integer(row[ID]), db_integer(row[NUMBER]),
                              .name = db_text(row[db_text(row[PRODUCT]).length ? PRODUCT : NAME])};
    agent.compute_units = parse_integer(extra_value(rocpd, row[EXTDATA], "\"cu_count\""));
    agent.gfx_version = parse_integer(extra_value(rocpd, row[EXTDATA], "\"gfx_target_version\""));
    agent.memory_bytes = parse_integer(extra_value(rocpd, row[EXTDATA], "\"size_in_bytes\""));
    return add_gpu_agent(rocpd->rocprof, &agent);
}

static gtl_error *take_symbol(void *context, const struct db_value *row)
{
    enum { ID, DISPLAY_NAME, NAME, VGPRS, ACCUM_VGPRS };
    struct rocpd *rocpd = context;
    struct slice name = db_text(row[db_text(row[DISPLAY_NAME]).length ? DISPLAY_NAME : NAME]);
    CHECK_ALLOC(vec_push(&rocpd->symbols,
                         (struct symbol){add_kernel_name(rocpd->profile, name),
                                         db_integer(row[VGPRS]), db_integer(row[ACCUM_VGPRS])}));
    return define(rocpd, SYMBOLS, row[ID], (uint32_t)rocpd->symbols.count);
}

static gtl_error *take_counter_name(void *context, const struct db_value *row)
{
    struct rocpd *rocpd = context;
    if (rocpd->rocprof->survey)
        rocpd->rocprof->survey->names_counters = true;
    return define(rocpd, COUNTERS, row[0], profile_add_text(rocpd->profile, db_text(row[1])));
}

static gtl_error *take_event(void *context, const struct db_value *row)
{
    struct rocpd *rocpd = context;
    struct event event = {db_integer(row[0]), db_integer(row[1]),
                          .kind = look_up(rocpd, KINDS, row[2])};
    rocpd->has_markers |= event.kind == REGION_MARKER;
    CHECK_ALLOC(vec_push(&rocpd->events, event));
    return NULL;
}

/* NULL if it is absent. Ids nearly always count from 1 without gaps. */
static struct event *find_event(const struct rocpd *rocpd, struct db_value value)
{
    int64_t id = db_integer(value);
    size_t at = (size_t)id - 1;
    if (at >= rocpd->events.count || rocpd->events.items[at].id != id)
        at = items_below(rocpd->events.items, rocpd->events.count, id, id);
    return at < rocpd->events.count && rocpd->events.items[at].id == id ? &rocpd->events.items[at]
                                                                        : NULL;
}

static gtl_error *take_message(void *context, const struct db_value *row)
{
    struct rocpd *rocpd = context;
    struct event *event = find_event(rocpd, row[0]);
    struct slice message = extra_value(rocpd, row[1], "\"message\"");
    if (event && message.length)
        event->message = profile_add_text(rocpd->profile, message);
    return NULL;
}

static gtl_error *note_missing_row(struct rocpd *rocpd)
{
    notes_add(&rocpd->profile->notes, NOTE_DAMAGED_EVENT, 1,
              "it refers to a row that the database lacks");
    return NULL;
}

/* The scans of kernels and of copies both begin with these columns. */
#define WORK_COLUMNS "start!", "end!", "pid", "event_id", "queue_id", "stream_id"
enum { WORK_START, WORK_END, WORK_PID, WORK_EVENT, WORK_QUEUE, WORK_STREAM, WORK_REST };

static gtl_error *add_row_of_work(struct rocpd *rocpd, const struct db_value *row, struct gpu_op op,
                                  int64_t agent)
{
    struct event *event = find_event(rocpd, row[WORK_EVENT]);
    size_t index = rocpd->profile->ops.count;
    op.start = db_integer(row[WORK_START]);
    op.end = db_integer(row[WORK_END]);
    op.stream = db_integer(row[WORK_STREAM]);
    op.correlation = event ? event->stack_id : UNKNOWN;
    op.process = process_of(rocpd, row[WORK_PID]);
    op.device = device_of_agent(rocpd->rocprof, agent);
    TRY(add_work(rocpd->rocprof, op, op.kind == OP_KERNEL ? db_integer(row[WORK_QUEUE]) : UNKNOWN));
    if (event && op.kind == OP_KERNEL && rocpd->profile->ops.count > index)
        event->op = (uint32_t)index + 1;
    return NULL;
}

static gtl_error *take_dispatch(void *context, const struct db_value *row)
{
    enum { KERNEL = WORK_REST, AGENT, LDS, GRID, WORKGROUP = GRID + 3 };
    struct rocpd *rocpd = context;
    uint32_t index = look_up(rocpd, SYMBOLS, row[KERNEL]);
    if (!index)
        return note_missing_row(rocpd);
    const struct symbol *symbol = &rocpd->symbols.items[index - 1];
    int64_t grid[3];
    int64_t workgroup[3];
    for (int i = 0; i < 3; i++) {
        grid[i] = db_integer(row[GRID + i]);
        workgroup[i] = db_integer(row[WORKGROUP + i]);
    }
    struct gpu_op op = new_gpu_op(OP_KERNEL, symbol->name);
    op.config = add_dispatch_config(rocpd->profile, grid, workgroup, db_integer(row[LDS]),
                                    symbol->vgprs, symbol->accum_vgprs);
    return add_row_of_work(rocpd, row, op, db_integer(row[AGENT]));
}

static gtl_error *take_copy(void *context, const struct db_value *row)
{
    enum { NAME = WORK_REST, SIZE, SOURCE, DESTINATION };
    struct rocpd *rocpd = context;
    string_id name = look_up(rocpd, STRINGS, row[NAME]);
    struct gpu_op op;
    if (!name)
        return note_missing_row(rocpd);
    op_of_name(rocpd->profile, name, 0, &op);
    op.kind = OP_COPY;
    op.bytes = db_integer(row[SIZE]);
    return add_row_of_work(
        rocpd, row, op, agent_of_copy(&op, db_integer(row[SOURCE]), db_integer(row[DESTINATION])));
}

static gtl_error *take_counter(void *context, const struct db_value *row)
{
    enum { EVENT, COUNTER, VALUE };
    struct rocpd *rocpd = context;
    const struct event *event = find_event(rocpd, row[EVENT]);
    string_id name = look_up(rocpd, COUNTERS, row[COUNTER]);
    uint32_t group;
    /* Other tools store samples of the whole GPU here too. */
    if (!event || !event->op || !name)
        return NULL;
    TRY(find_group(rocpd->rocprof, &rocpd->profile->ops.items[event->op - 1], &group));
    return add_counter(rocpd->rocprof, group, event->op, name, db_real(row[VALUE]));
}

static gtl_error *take_region(void *context, const struct db_value *row)
{
    enum { START, END, PID, TID, NAME, EVENT };
    struct rocpd *rocpd = context;
    const struct event *event = find_event(rocpd, row[EVENT]);
    string_id name = event && event->message ? event->message : look_up(rocpd, STRINGS, row[NAME]);
    if (!event || !name)
        return note_missing_row(rocpd);
    return add_region(rocpd->rocprof,
                      (struct region){db_integer(row[START]), db_integer(row[END]), event->stack_id,
                                      look_up(rocpd, THREADS, row[TID]),
                                      process_of(rocpd, row[PID]), name, event->kind});
}

static gtl_error *take_sampled_region(void *context, const struct db_value *row)
{
    enum { NAME, EVENT };
    struct rocpd *rocpd = context;
    const struct event *event = find_event(rocpd, row[EVENT]);
    struct slice name = profile_slice(rocpd->profile, look_up(rocpd, STRINGS, row[NAME]));
    CHECK_ALLOC(!event || event->kind != REGION_CALL || !event->stack_id ||
                add_unread_call(rocpd->profile, name, event->stack_id, UNKNOWN));
    return NULL;
}

static gtl_error *read_process(struct rocpd *rocpd)
{
    const struct survey *survey = rocpd->rocprof->survey;
    unsigned parts = rocpd->rocprof->parts;
    TRY(scan(rocpd, "metadata", take_metadata, "tag", "value"));
    TRY(scan(rocpd, "info_node", take_node, "hostname"));
    TRY(scan(rocpd, "info_process", take_process, "id!", "pid", "start", "end", "environment"));
    TRY(scan(rocpd, "info_thread", take_thread, "id!", "tid"));
    TRY(scan(rocpd, "info_pmc", take_counter_name, "id!", "name"));
    if (is_survey_done(survey))
        return NULL;
    TRY(scan(rocpd, "string", take_string, "id!", "string!"));
    TRY(scan(rocpd, "info_agent", take_agent, "id!", "type", "type_index", "product_name", "name",
             "extdata"));
    TRY(scan(rocpd, "info_kernel_symbol", take_symbol, "id!", "display_name", "kernel_name",
             "arch_vgpr_count", "accum_vgpr_count"));
    TRY(scan(rocpd, "event", take_event, "id!", "stack_id", "category_id"));
    CHECK_ALLOC(sort_by_member(rocpd->events.items, rocpd->events.count, id));
    if (rocpd->has_markers && parts & PART_RANGES)
        TRY(scan(rocpd, "event", take_message, "id", "extdata"));
    TRY(scan(rocpd, "kernel_dispatch", take_dispatch, WORK_COLUMNS, "kernel_id!", "agent_id",
             "group_segment_size", "grid_size_x", "grid_size_y", "grid_size_z", "workgroup_size_x",
             "workgroup_size_y", "workgroup_size_z"));
    TRY(scan(rocpd, "memory_copy", take_copy, WORK_COLUMNS, "name_id!", "size", "src_agent_id",
             "dst_agent_id"));
    TRY(scan(rocpd, "pmc_event", take_counter, "event_id", "pmc_id", "value"));
    if (survey || parts & (PART_CALLS | PART_RANGES | PART_FIRST_EVENT))
        TRY(scan(rocpd, "region", take_region, "start!", "end!", "pid", "tid", "name_id!",
                 "event_id!"));
    else if (needs_unread_calls(parts))
        TRY(scan_rows(rocpd, "region", take_sampled_region, DB_COLUMNS("name_id", "event_id"),
                      true));
    CHECK_ALLOC(!rocpd->json.failed && !rocpd->scratch.failed);
    return NULL;
}

static gtl_error *drop_shared_ranks(struct profile *profile)
{
    struct process *processes = profile->processes.items;
    size_t count = profile->processes.count;
    if (count < 2)
        return NULL;
    bool *has_work = arena_array(&profile->arena, bool, count);
    CHECK_ALLOC(has_work);
    for (size_t i = 0; i < profile->ops.count; i++)
        has_work[profile->ops.items[i].process] = true;
    struct intmap claims = {0};
    bool has_room = true;
    for (size_t i = 0; i < count; i++)
        has_room &= !has_work[i] || claim_rank(&claims, processes[i].rank);
    for (size_t i = 0; i < count; i++)
        if (is_shared_rank(&claims, processes[i].rank))
            processes[i].rank = processes[i].world_size = UNKNOWN;
    intmap_free(&claims);
    CHECK_ALLOC(has_room);
    return NULL;
}

gtl_error *read_rocpd(struct rocprof *rocprof, struct database *database)
{
    size_t count = 0;
    const char *table;
    for (size_t i = 0; (table = database_table_at(database, i)); i++) {
        if (!starts_with(table, PROCESS_TABLE))
            continue;
        if (++count > MOST_PROCESSES)
            return error_failed("it has more than the limit of %d processes", MOST_PROCESSES);
        struct rocpd rocpd = {rocprof, rocprof->profile, database,
                              .suffix = table + strlen(PROCESS_TABLE)};
        intmap_free(&rocprof->gpus);
        gtl_error *error = read_process(&rocpd);
        for (enum map map = 0; map < MAP_COUNT; map++)
            intmap_free(&rocpd.maps[map]);
        vec_free(&rocpd.events);
        vec_free(&rocpd.symbols);
        text_free(&rocpd.json);
        text_free(&rocpd.scratch);
        TRY(error);
    }
    if (!count && database_has_table(database, "rocpd_op"))
        return error_new(GTL_ERROR_FORMAT,
                         "this is a database of rocmProfileData (rpd), not of "
                         "rocprof; its tables are not those of rocprofv3's rocpd");
    return count ? drop_shared_ranks(rocprof->profile)
                 : error_failed("the rocpd database lacks its table of processes");
}
