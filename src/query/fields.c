#include "query/fields.h"

#include "measure/occupancy.h"
#include "model/frame_names.h"
#include "view/limits.h"

/* A getter is one expression, written with the short names below. */
#define GETTER(name, value)                                                           \
    static int64_t name(const struct field *field, const struct field_source *source, \
                        size_t index)                                                 \
    {                                                                                 \
        (void)field, (void)index;                                                     \
        return value;                                                                 \
    }
#define VIEW (source->view)
#define PROFILE (source->view->profile)
#define OP (&PROFILE->ops.items[index])
#define OCCUPANCY occupancy_of(op_config(PROFILE, OP), &VIEW->gpus[OP->device])
#define ATTRIBUTE(name) get_attribute(PROFILE, OP->attributes, ATTRIBUTE_##name)
#define LAUNCH op_launch(VIEW, index)
#define CALL (&PROFILE->calls.items[index])
#define LAUNCHED (&source->launched[index])
#define FIRST_OP (&PROFILE->ops.items[LAUNCHED->first_op])
#define RANGE_INDEX (source->occurrences[index].range)
#define RANGE (&PROFILE->ranges.items[RANGE_INDEX])
#define NEST (&VIEW->nests[RANGE_INDEX])
#define WORK (&source->work[index])
#define IS_USER_RANGE (range_role(&VIEW->roles, RANGE) == ROLE_USER_RANGE)

/* `text` must be static, or NULL: its address finds the id faster than its letters would. */
static string_id constant(struct view *view, const char *text)
{
    struct known_constant *known = &view->constants[(uintptr_t)text % COUNT_OF(view->constants)];
    if (known->text != text)
        *known = (struct known_constant){text, pool_add_string(&view->profile->strings, text)};
    return known->id;
}

string_id dimensions_text(struct view *view, const int64_t sizes[3])
{
    char text[64];
    snprintf(text, sizeof text, "%lldx%lldx%lld", (long long)sizes[0], (long long)sizes[1],
             (long long)sizes[2]);
    return sizes[0] == UNKNOWN ? 0 : pool_add_string(&view->profile->strings, text);
}

/* The profiler's figure, unless ours is the same with more than the two decimals that it prints. */
static int64_t stated_or(int64_t stated, double computed)
{
    return stated != UNKNOWN && !(fabs(cell_to_real(stated) - computed) <= 0.01)
               ? stated
               : real_to_cell(computed);
}

static string_id shapes_of(const struct range *range)
{
    return range && range->kind == RANGE_OPERATOR ? range->detail : 0;
}

static int64_t id_of(const struct view *view, uint32_t range)
{
    if (range == NO_INDEX || range_is_copy(view->profile, range))
        return UNKNOWN;
    bool is_frame = view->profile->ranges.items[range].kind == RANGE_FRAME;
    return view->ranges_before[is_frame] + view->range_numbers[range] + 1;
}

static int64_t failures_in(const struct field_source *source, const struct range *range)
{
    int64_t count = source->allocators.count ? 0 : UNKNOWN;
    for (size_t i = 0; i < source->allocators.count; i++)
        if (source->allocators.items[i].process == PROFILE->threads.items[range->thread].process)
            count += failures_between(&source->allocators.items[i], range->start, range->end);
    return count;
}

GETTER(file_name, VIEW->file)
GETTER(op_process_rank, op_rank(PROFILE, OP))
GETTER(op_pid, PROFILE->processes.items[OP->process].pid)
GETTER(op_device, device_number(PROFILE, OP->device))
GETTER(op_stream, OP->stream)
GETTER(op_kind, constant(VIEW, op_kind_name(OP->kind)))
GETTER(op_name, op_label(VIEW, index)->name)
GETTER(op_short_name, op_label(VIEW, index)->short_name)
GETTER(op_class, op_label(VIEW, index)->class_name)
GETTER(op_category, op_label(VIEW, index)->category)
GETTER(op_start, OP->is_summary ? UNKNOWN : view_time(VIEW, OP->start))
GETTER(op_end, OP->is_summary ? UNKNOWN : view_time(VIEW, OP->end))
GETTER(op_duration, OP->is_summary ? PROFILE->op_summaries.items[index].time : OP->end - OP->start)
GETTER(op_correlation, OP->correlation)
GETTER(op_launch_start, LAUNCH ? view_time(VIEW, LAUNCH->start) : UNKNOWN)
GETTER(op_launch_duration, LAUNCH ? LAUNCH->end - LAUNCH->start : UNKNOWN)
GETTER(op_launch_latency, LAUNCH ? launch_latency(LAUNCH, OP) : UNKNOWN)
GETTER(op_grid, dimensions_text(VIEW, op_config(PROFILE, OP)->grid))
GETTER(op_block, dimensions_text(VIEW, op_config(PROFILE, OP)->block))
GETTER(op_config_value, ((const int64_t *)op_config(PROFILE, OP))[field->argument])
GETTER(op_static_shared, op_config(PROFILE, OP)->static_shared_bytes)
GETTER(op_dynamic_shared, op_config(PROFILE, OP)->dynamic_shared_bytes)
GETTER(op_occupancy, stated_or(ATTRIBUTE(OCCUPANCY), OCCUPANCY.percent))
GETTER(op_waves, stated_or(ATTRIBUTE(WAVES), OCCUPANCY.waves))
GETTER(op_bound, constant(VIEW, limit_names[limit_of(PROFILE, OP)]))
GETTER(op_bytes, OP->bytes)
GETTER(op_direction, constant(VIEW, direction_name(OP->direction)))
GETTER(op_pageable, OP->is_pageable)
/* Work whose launch is missing is UNATTRIBUTED; work launched outside all ranges has no name. */
GETTER(op_launcher,
       LAUNCH ? op_owner_name(VIEW, index, field->argument) : constant(VIEW, UNATTRIBUTED))
GETTER(op_range_id, id_of(VIEW, VIEW->ownership.innermost[ROLE_USER_RANGE][index]))
GETTER(op_operator_id, op_exact_operator(VIEW, index)
                           ? id_of(VIEW, VIEW->ownership.innermost[ROLE_OPERATOR][index])
                           : UNKNOWN)
static int64_t op_attribute(const struct field *field, const struct field_source *source,
                            size_t index)
{
    int64_t value = get_attribute(PROFILE, OP->attributes, field->argument);
    return value == UNKNOWN && field->column.type == GTL_TEXT ? 0 : value;
}

GETTER(op_shapes, shapes_of(op_exact_operator(VIEW, index)))

#define LABEL(name, prominence, getter)                                              \
    {                                                                                \
        TEXT_COLUMN(name, prominence), getter, IN_LISTINGS | IN_KERNELS | IN_COPIES, \
            .keys = (name), .aggregate = AGGREGATE_SAME_TEXT                         \
    }
#define CONFIG(column, member, key)                                              \
    {                                                                            \
        column, op_config_value, IN_LISTINGS,                                    \
            .keys = "config", .trace_key = (key),                                \
            .argument = offsetof(struct launch_config, member) / sizeof(int64_t) \
    }
#define TIMED_LAUNCH (PART_LAUNCHES | NEED_TIME_ZERO)

/* Stream numbers repeat across processes and GPUs, so `--by stream` groups by those too. */
static const struct field op_fields[] = {
    {TEXT_COLUMN("file", SHOW_IF_VARIED), file_name, IN_LISTINGS, .keys = "file|stream"},
    {ID_COLUMN("rank", SHOW_IF_VARIED), op_process_rank, IN_LISTINGS, .keys = "rank|stream"},
    {ID_COLUMN("pid", SHOW_IF_VARIED), op_pid, IN_LISTINGS, .keys = "stream"},
    {ID_COLUMN("device", SHOW_IF_VARIED), op_device, IN_LISTINGS, .keys = "device|stream",
     .trace_key = "device"},
    {ID_COLUMN("stream", SHOW_ALWAYS), op_stream, IN_LISTINGS, .keys = "stream",
     .trace_key = "stream"},
    {TEXT_COLUMN("kind", SHOW_ON_REQUEST), op_kind, .places = IN_LISTINGS},
    LABEL("name", SHOW_ON_REQUEST, op_name),
    LABEL("short_name", SHOW_ALWAYS, op_short_name),
    LABEL("class", SHOW_ON_REQUEST, op_class),
    LABEL("category", SHOW_IF_ROOM, op_category),
    {TIME_COLUMN("start_ns", SHOW_ALWAYS), op_start, IN_LISTINGS, .needs = NEED_TIME_ZERO},
    {NS_COLUMN("duration_ns", SHOW_ALWAYS), op_duration, .places = IN_LISTINGS},
    {ID_COLUMN("correlation", SHOW_ON_REQUEST), op_correlation, IN_LISTINGS,
     .trace_key = "correlation"},
    {TIME_COLUMN("launch_start_ns", SHOW_ON_REQUEST), op_launch_start, IN_LISTINGS,
     .needs = TIMED_LAUNCH},
    {NS_COLUMN("launch_duration_ns", SHOW_ON_REQUEST), op_launch_duration, IN_LISTINGS,
     .needs = PART_LAUNCHES},
    {NS_COLUMN("launch_latency_ns", SHOW_IF_WIDE), op_launch_latency, IN_LISTINGS,
     .needs = PART_LAUNCHES},
    {TEXT_COLUMN("grid", SHOW_ALWAYS), op_grid, .keys = "config"},
    {TEXT_COLUMN("block", SHOW_ALWAYS), op_block, .keys = "config"},
    CONFIG(ID_COLUMN("grid_x", SHOW_ON_REQUEST), grid[0], NULL),
    CONFIG(ID_COLUMN("grid_y", SHOW_ON_REQUEST), grid[1], NULL),
    CONFIG(ID_COLUMN("grid_z", SHOW_ON_REQUEST), grid[2], NULL),
    CONFIG(ID_COLUMN("block_x", SHOW_ON_REQUEST), block[0], NULL),
    CONFIG(ID_COLUMN("block_y", SHOW_ON_REQUEST), block[1], NULL),
    CONFIG(ID_COLUMN("block_z", SHOW_ON_REQUEST), block[2], NULL),
    CONFIG(ID_COLUMN("registers", SHOW_ON_REQUEST), registers, "registers per thread"),
    CONFIG(BYTES_COLUMN("shared_bytes", SHOW_ON_REQUEST), shared_bytes, "shared memory"),
    {PERCENT_COLUMN("occupancy_pct", SHOW_IF_ROOM), op_occupancy, .keys = "config"},
    {COLUMN("waves", GTL_REAL, GTL_UNIT_NONE, SHOW_IF_ROOM), op_waves, .keys = "config"},
    {BYTES_COLUMN("static_shared_bytes", SHOW_ON_REQUEST), op_static_shared, IN_LISTINGS,
     .trace_key = "static shared memory"},
    {BYTES_COLUMN("dynamic_shared_bytes", SHOW_ON_REQUEST), op_dynamic_shared, IN_LISTINGS,
     .trace_key = "dynamic shared memory"},
    {BYTES_COLUMN("bytes", SHOW_IF_WIDE), op_bytes, IN_LISTINGS | IN_COPIES,
     .aggregate = AGGREGATE_SUM, .trace_key = "bytes"},
    {TEXT_COLUMN("range", SHOW_IF_WIDE), op_launcher, IN_LISTINGS, NEED_OWNERS, "range",
     .argument = ROLE_USER_RANGE},
    {TEXT_COLUMN("operator", SHOW_IF_WIDE), op_launcher, IN_LISTINGS, NEED_OWNERS, "operator",
     .argument = ROLE_OPERATOR},
    {TEXT_COLUMN("shapes", SHOW_ALWAYS), op_shapes, 0, NEED_OWNERS | PART_SHAPES,
     .keys = "operator"},
    {TEXT_COLUMN("direction", SHOW_ON_REQUEST), op_direction, IN_LISTINGS, .keys = "direction",
     .trace_key = "direction"},
    {FLAG_COLUMN("pageable", SHOW_ON_REQUEST), op_pageable, IN_LISTINGS, .keys = "pageable",
     .trace_key = "pageable"},
    {TIME_COLUMN("end_ns", SHOW_ON_REQUEST), op_end, IN_LISTINGS, .needs = NEED_TIME_ZERO},
    {ID_COLUMN("range_id", SHOW_ON_REQUEST), op_range_id, IN_LISTINGS,
     .needs = NEED_OWNERS | NEED_RANGE_IDS},
    {ID_COLUMN("operator_id", SHOW_ON_REQUEST), op_operator_id, IN_LISTINGS,
     .needs = NEED_OWNERS | NEED_RANGE_IDS},
    {TEXT_COLUMN("module", SHOW_ON_REQUEST), op_launcher, IN_LISTINGS, NEED_CODE, "module",
     .argument = ROLE_MODULE},
    {TEXT_COLUMN("source", SHOW_ON_REQUEST), op_launcher, IN_LISTINGS, NEED_CODE, "source",
     .argument = ROLE_SOURCE},
    {TEXT_COLUMN("bound", SHOW_ON_REQUEST), op_bound, IN_LISTINGS, .needs = PART_ATTRIBUTES},
};

GETTER(call_rank, thread_process(PROFILE, CALL->thread)->rank)
GETTER(call_pid, thread_process(PROFILE, CALL->thread)->pid)
GETTER(call_thread, PROFILE->threads.items[CALL->thread].tid)
GETTER(call_name, CALL->name)
GETTER(call_start, view_time(VIEW, CALL->start))
GETTER(call_end, view_time(VIEW, CALL->end))
GETTER(call_duration, CALL->end - CALL->start)
GETTER(call_correlation, CALL->correlation)
GETTER(call_gpu_ops, LAUNCHED->count)
GETTER(call_gpu_total, LAUNCHED->total)
GETTER(call_gpu_name, LAUNCHED->count ? op_label(VIEW, LAUNCHED->first_op)->short_name : 0)
GETTER(call_gpu_start, LAUNCHED->count ? view_time(VIEW, FIRST_OP->start) : UNKNOWN)
GETTER(call_latency, LAUNCHED->count ? launch_latency(CALL, FIRST_OP) : UNKNOWN)

static const struct field call_fields[] = {
    {TEXT_COLUMN("file", SHOW_IF_VARIED), file_name, IN_LISTINGS, .keys = "file|thread"},
    {ID_COLUMN("rank", SHOW_IF_VARIED), call_rank, IN_LISTINGS, .keys = "rank|thread"},
    {ID_COLUMN("pid", SHOW_IF_VARIED), call_pid, IN_LISTINGS, .keys = "thread"},
    {ID_COLUMN("thread", SHOW_IF_VARIED), call_thread, IN_LISTINGS, .keys = "thread"},
    {TEXT_COLUMN("name", SHOW_ALWAYS), call_name, IN_LISTINGS | IN_CALLS, .keys = "name",
     .aggregate = AGGREGATE_SAME_TEXT},
    {TIME_COLUMN("start_ns", SHOW_ALWAYS), call_start, IN_LISTINGS, .needs = NEED_TIME_ZERO},
    {NS_COLUMN("duration_ns", SHOW_ALWAYS), call_duration, .places = IN_LISTINGS},
    {ID_COLUMN("correlation", SHOW_IF_WIDE), call_correlation, .places = IN_LISTINGS},
    {COUNT_COLUMN("gpu_ops", SHOW_IF_WIDE), call_gpu_ops, IN_LISTINGS, .needs = PART_LAUNCHES},
    {NS_COLUMN("gpu_ns", SHOW_IF_WIDE), call_gpu_total, IN_LISTINGS, .needs = PART_LAUNCHES},
    {TEXT_COLUMN("gpu_name", SHOW_IF_ROOM), call_gpu_name, IN_LISTINGS, .needs = PART_LAUNCHES},
    {TIME_COLUMN("gpu_start_ns", SHOW_ON_REQUEST), call_gpu_start, IN_LISTINGS,
     .needs = TIMED_LAUNCH},
    {NS_COLUMN("launch_latency_ns", SHOW_ALWAYS), call_latency, IN_LISTINGS,
     .needs = PART_LAUNCHES},
    {TIME_COLUMN("end_ns", SHOW_ON_REQUEST), call_end, IN_LISTINGS, .needs = NEED_TIME_ZERO},
};

GETTER(range_label, range_name(&VIEW->roles, RANGE))
GETTER(range_domain, RANGE->domain)
GETTER(range_rank, thread_process(PROFILE, RANGE->thread)->rank)
GETTER(range_pid, thread_process(PROFILE, RANGE->thread)->pid)
GETTER(range_thread, PROFILE->threads.items[RANGE->thread].tid)
GETTER(range_depth, NEST->depth)
GETTER(range_occurrence, source->occurrences[index].number)
GETTER(range_start, view_time(VIEW, RANGE->start))
GETTER(range_end, view_time(VIEW, RANGE->end))
GETTER(range_duration, RANGE->end - RANGE->start)
GETTER(range_self, NEST->self)
GETTER(range_operator_time, IS_USER_RANGE ? NEST->operator_time : UNKNOWN)
GETTER(range_gpu_ops, WORK->ops)
GETTER(range_gpu_total, WORK->total)
GETTER(range_gpu_busy, WORK->busy)
GETTER(range_gpu_start, WORK->ops ? view_time(VIEW, WORK->first) : UNKNOWN)
GETTER(range_gpu_span, WORK->ops ? WORK->last - WORK->first : UNKNOWN)
GETTER(range_failures, failures_in(source, RANGE))
GETTER(range_is_open, RANGE->is_open)
GETTER(range_shapes, shapes_of(RANGE))
GETTER(range_types, max_i64(get_attribute(PROFILE, RANGE->attributes, ATTRIBUTE_TYPES), 0))
GETTER(range_id, id_of(VIEW, RANGE_INDEX))
GETTER(range_parent_id, id_of(VIEW, NEST->parent))
GETTER(range_kind, constant(VIEW, IS_USER_RANGE                ? "range"
                                  : RANGE->kind == RANGE_FRAME ? "module"
                                                               : "operator"))
GETTER(range_instance,
       profile_add_text(PROFILE, module_instance(profile_slice(PROFILE, RANGE->name))))

#define IN_BOTH (IN_LISTINGS | IN_MEMORY)

static const struct field range_fields[] = {
    {TEXT_COLUMN("name", SHOW_ALWAYS), range_label, .places = IN_BOTH},
    {TEXT_COLUMN("instance", SHOW_IF_ROOM), range_instance, .places = IN_MODULES},
    {TEXT_COLUMN("domain", SHOW_IF_WIDE), range_domain, .places = IN_BOTH},
    {TEXT_COLUMN("file", SHOW_IF_VARIED), file_name, .places = IN_BOTH},
    {ID_COLUMN("rank", SHOW_IF_VARIED), range_rank, .places = IN_BOTH},
    {ID_COLUMN("thread", SHOW_ON_REQUEST), range_thread, .places = IN_BOTH},
    {ID_COLUMN("depth", SHOW_ON_REQUEST), range_depth, IN_BOTH, .needs = NEED_NESTING},
    {ID_COLUMN("occurrence", SHOW_ALWAYS), range_occurrence, .places = IN_BOTH},
    {TIME_COLUMN("start_ns", SHOW_IF_ROOM), range_start, IN_BOTH, .needs = NEED_TIME_ZERO},
    {NS_COLUMN("duration_ns", SHOW_IF_ROOM), range_duration, .places = IN_BOTH},
    {NS_COLUMN("self_ns", SHOW_ON_REQUEST), range_self, IN_LISTINGS, .needs = NEED_NESTING},
    {NS_COLUMN("op_cpu_ns", SHOW_IF_WIDE), range_operator_time, IN_LISTINGS, .needs = NEED_NESTING},
    {COUNT_COLUMN("gpu_ops", SHOW_IF_ROOM), range_gpu_ops, IN_LISTINGS, .needs = NEED_OWNERS},
    {NS_COLUMN("gpu_ns", SHOW_IF_WIDE), range_gpu_total, IN_LISTINGS, .needs = NEED_OWNERS},
    {NS_COLUMN("gpu_busy_ns", SHOW_ALWAYS), range_gpu_busy, IN_LISTINGS, .needs = NEED_OWNERS},
    {TIME_COLUMN("gpu_start_ns", SHOW_ON_REQUEST), range_gpu_start, IN_LISTINGS,
     .needs = NEED_OWNERS | NEED_TIME_ZERO},
    {NS_COLUMN("gpu_span_ns", SHOW_IF_ROOM), range_gpu_span, IN_LISTINGS, .needs = NEED_OWNERS},
    {COUNT_COLUMN("oom_count", SHOW_IF_VARIED), range_failures, IN_LISTINGS, .needs = PART_MEMORY},
    {FLAG_COLUMN("open", SHOW_IF_VARIED), range_is_open, .places = IN_LISTINGS},
    {TEXT_COLUMN("shapes", SHOW_IF_WIDE), range_shapes, IN_LISTINGS, .needs = PART_SHAPES},
    {TIME_COLUMN("end_ns", SHOW_ON_REQUEST), range_end, IN_LISTINGS, .needs = NEED_TIME_ZERO},
    {ID_COLUMN("pid", SHOW_ON_REQUEST), range_pid, .places = IN_LISTINGS},
    {ID_COLUMN("id", SHOW_ON_REQUEST), range_id, IN_LISTINGS, .needs = NEED_RANGE_IDS},
    {ID_COLUMN("parent_id", SHOW_ON_REQUEST), range_parent_id, IN_LISTINGS,
     .needs = NEED_NESTING | NEED_RANGE_IDS},
    {TEXT_COLUMN("kind", SHOW_ON_REQUEST), range_kind, .places = IN_LISTINGS},
    {TEXT_COLUMN("types", SHOW_ON_REQUEST), range_types, IN_LISTINGS, .needs = PART_SHAPES},
};

static void add_if_placed(struct field_list *list, unsigned places, struct field field)
{
    if ((field.places | (field.trace_key ? IN_TRACES : 0) | ANY_PLACE) & places)
        list->items[list->count++] = field;
}

gtl_error *list_fields(enum subject subject, unsigned places, struct arena *arena,
                       struct field_list *list)
{
    bool is_op = subject <= SUBJECT_COPIES;
    const struct field *fields = is_op                      ? op_fields
                                 : subject == SUBJECT_CALLS ? call_fields
                                                            : range_fields;
    size_t count = is_op                      ? COUNT_OF(op_fields)
                   : subject == SUBJECT_CALLS ? COUNT_OF(call_fields)
                                              : COUNT_OF(range_fields);
    *list = (struct field_list){arena_array(arena, struct field, count + ATTRIBUTE_COUNT), 0};
    CHECK_ALLOC(list->items);
    for (size_t i = 0; i < count; i++)
        add_if_placed(list, places, fields[i]);
    /* An operation also has a field for each attribute that names a column. */
    for (enum attribute i = 0; is_op && i < ATTRIBUTE_COUNT; i++) {
        const struct attribute_type *type = &attribute_types[i];
        struct column column = COLUMN(type->column, type->type, type->unit, SHOW_ON_REQUEST);
        unsigned own_places = IN_LISTINGS | (type->aggregate ? IN_KERNELS : 0);
        if (column.name)
            add_if_placed(list, places,
                          (struct field){column, op_attribute, own_places, PART_ATTRIBUTES,
                                         .aggregate = type->aggregate, .argument = i});
    }
    return NULL;
}

void add_field(struct field_list *list, const struct field *field)
{
    for (size_t i = 0; i < list->count; i++)
        if (same_string(list->items[i].column.name, field->column.name))
            return;
    list->items[list->count++] = *field;
}

unsigned add_field_columns(gtl_table *table, const struct field_list *list)
{
    unsigned needs = 0;
    for (size_t i = 0; i < list->count; i++) {
        table_add_column(table, list->items[i].column);
        needs |= list->items[i].needs;
    }
    return needs;
}

void add_field_cells(gtl_table *table, const struct field_list *list,
                     const struct field_source *source, size_t index)
{
    for (const struct field *field = list->items; field < list->items + list->count; field++) {
        int64_t value = get_field(field, source, index);
        if (field->column.type == GTL_TEXT)
            table_add_text(table, profile_string(PROFILE, (string_id)value));
        else if (field->column.type == GTL_REAL)
            table_add_real(table, value == UNKNOWN ? NAN : cell_to_real(value));
        else
            table_add_integer(table, value);
    }
}
