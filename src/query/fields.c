#include "query/fields.h"

#include <assert.h>

#define OP (&view->profile->ops.items[index])
#define CALL (&view->profile->calls.items[index])
#define GETTER(name, value)                              \
    static int64_t name(struct view *view, size_t index) \
    {                                                    \
        return value;                                    \
    }

static string_id constant(struct view *view, const char *text)
{
    return pool_add_string(&view->profile->strings, text);
}

static string_id dimensions(struct view *view, const int64_t sizes[3])
{
    char text[64];
    snprintf(text, sizeof text, "%lldx%lldx%lld", (long long)sizes[0], (long long)sizes[1],
             (long long)sizes[2]);
    return sizes[0] == UNKNOWN ? 0 : constant(view, text);
}

static string_id owner_name(struct view *view, size_t op, enum role role)
{
    const struct range *owner = op_owner(view, op, role);
    return owner ? range_name(&view->roles, owner) : 0;
}

static int64_t file_name(struct view *view, size_t index)
{
    (void)index;
    return view->file;
}

static int64_t op_shapes(struct view *view, size_t index)
{
    const struct range *owner = op_owner(view, index, ROLE_OPERATOR);
    return owner && owner->kind == RANGE_OPERATOR ? owner->detail : 0;
}

/* Work without a launch in the file is told apart from work launched outside every range. */
static int64_t op_range(struct view *view, size_t index)
{
    return op_launch(view, index) ? owner_name(view, index, ROLE_USER_RANGE)
                                  : constant(view, UNATTRIBUTED);
}

static int64_t op_operator(struct view *view, size_t index)
{
    return op_launch(view, index) ? owner_name(view, index, ROLE_OPERATOR)
                                  : constant(view, UNATTRIBUTED);
}

static int64_t op_launch_latency(struct view *view, size_t index)
{
    const struct api_call *call = op_launch(view, index);
    return call ? launch_latency(call, OP) : UNKNOWN;
}

GETTER(op_process_rank, op_rank(view->profile, OP))
GETTER(op_pid, view->profile->processes.items[OP->process].pid)
GETTER(op_device, device_number(view->profile, OP->device))
GETTER(op_stream, OP->stream)
GETTER(op_kind, constant(view, op_kind_name(OP->kind)))
GETTER(op_name, op_label(view, index)->name)
GETTER(op_short_name, op_label(view, index)->short_name)
GETTER(op_class, op_label(view, index)->class_name)
GETTER(op_category, op_label(view, index)->category)
GETTER(op_start, view_time(view, OP->start))
GETTER(op_duration, OP->end - OP->start)
GETTER(op_correlation, OP->correlation)
GETTER(op_launch_start,
       op_launch(view, index) ? view_time(view, op_launch(view, index)->start) : UNKNOWN)
GETTER(op_launch_duration, op_launch(view, index)
                               ? op_launch(view, index)->end - op_launch(view, index)->start
                               : UNKNOWN)
GETTER(op_grid, dimensions(view, op_config(view->profile, OP)->grid))
GETTER(op_grid_x, op_config(view->profile, OP)->grid[0])
GETTER(op_grid_y, op_config(view->profile, OP)->grid[1])
GETTER(op_grid_z, op_config(view->profile, OP)->grid[2])
GETTER(op_block, dimensions(view, op_config(view->profile, OP)->block))
GETTER(op_block_x, op_config(view->profile, OP)->block[0])
GETTER(op_block_y, op_config(view->profile, OP)->block[1])
GETTER(op_block_z, op_config(view->profile, OP)->block[2])
GETTER(op_registers, op_config(view->profile, OP)->registers)
GETTER(op_shared, op_config(view->profile, OP)->shared_bytes)
GETTER(op_static_shared, op_config(view->profile, OP)->static_shared_bytes)
GETTER(op_dynamic_shared, op_config(view->profile, OP)->dynamic_shared_bytes)
GETTER(op_bytes, OP->bytes)
GETTER(op_direction, constant(view, direction_name(OP->direction)))
GETTER(op_pageable, OP->is_pageable)

static const struct facet op_facets[] = {
    {TEXT_COLUMN("file", SHOW_IF_VARIED), 0, file_name},
    {ID_COLUMN("rank", SHOW_IF_VARIED), 0, op_process_rank},
    {ID_COLUMN("pid", SHOW_IF_VARIED), 0, op_pid},
    {ID_COLUMN("device", SHOW_IF_VARIED), 0, op_device},
    {ID_COLUMN("stream", SHOW_ALWAYS), 0, op_stream},
    {TEXT_COLUMN("kind", SHOW_ON_REQUEST), 0, op_kind},
    {TEXT_COLUMN("name", SHOW_ON_REQUEST), 0, op_name},
    {TEXT_COLUMN("short_name", SHOW_ALWAYS), 0, op_short_name},
    {TEXT_COLUMN("class", SHOW_ON_REQUEST), 0, op_class},
    {TEXT_COLUMN("category", SHOW_IF_ROOM), 0, op_category},
    {TIME_COLUMN("start_ns", SHOW_ALWAYS), NEED_TIME_ZERO, op_start},
    {NS_COLUMN("duration_ns", SHOW_ALWAYS), 0, op_duration},
    {ID_COLUMN("correlation", SHOW_ON_REQUEST), 0, op_correlation},
    {TIME_COLUMN("launch_start_ns", SHOW_ON_REQUEST), PART_LAUNCHES | NEED_TIME_ZERO,
     op_launch_start},
    {NS_COLUMN("launch_duration_ns", SHOW_ON_REQUEST), PART_LAUNCHES, op_launch_duration},
    {NS_COLUMN("launch_latency_ns", SHOW_IF_WIDE), PART_LAUNCHES, op_launch_latency},
    {TEXT_COLUMN("grid", SHOW_ALWAYS), 0, op_grid},
    {ID_COLUMN("grid_x", SHOW_ON_REQUEST), 0, op_grid_x},
    {ID_COLUMN("grid_y", SHOW_ON_REQUEST), 0, op_grid_y},
    {ID_COLUMN("grid_z", SHOW_ON_REQUEST), 0, op_grid_z},
    {TEXT_COLUMN("block", SHOW_ALWAYS), 0, op_block},
    {ID_COLUMN("block_x", SHOW_ON_REQUEST), 0, op_block_x},
    {ID_COLUMN("block_y", SHOW_ON_REQUEST), 0, op_block_y},
    {ID_COLUMN("block_z", SHOW_ON_REQUEST), 0, op_block_z},
    {ID_COLUMN("registers", SHOW_ON_REQUEST), 0, op_registers},
    {BYTES_COLUMN("shared_bytes", SHOW_ON_REQUEST), 0, op_shared},
    {BYTES_COLUMN("static_shared_bytes", SHOW_ON_REQUEST), 0, op_static_shared},
    {BYTES_COLUMN("dynamic_shared_bytes", SHOW_ON_REQUEST), 0, op_dynamic_shared},
    {BYTES_COLUMN("bytes", SHOW_IF_WIDE), 0, op_bytes},
    {TEXT_COLUMN("direction", SHOW_ALWAYS), 0, op_direction},
    {FLAG_COLUMN("pageable", SHOW_ALWAYS), 0, op_pageable},
    {TEXT_COLUMN("range", SHOW_IF_WIDE), NEED_OWNERS, op_range},
    {TEXT_COLUMN("operator", SHOW_IF_WIDE), NEED_OWNERS, op_operator},
    {TEXT_COLUMN("shapes", SHOW_ALWAYS), NEED_OWNERS | PART_SHAPES, op_shapes},
};

GETTER(call_rank, thread_process(view->profile, CALL->thread)->rank)
GETTER(call_pid, thread_process(view->profile, CALL->thread)->pid)
GETTER(call_thread, view->profile->threads.items[CALL->thread].tid)
GETTER(call_name, CALL->name)
GETTER(call_start, view_time(view, CALL->start))
GETTER(call_duration, CALL->end - CALL->start)
GETTER(call_correlation, CALL->correlation)

static const struct facet call_facets[] = {
    {TEXT_COLUMN("file", SHOW_IF_VARIED), 0, file_name},
    {ID_COLUMN("rank", SHOW_IF_VARIED), 0, call_rank},
    {ID_COLUMN("pid", SHOW_IF_VARIED), 0, call_pid},
    {ID_COLUMN("thread", SHOW_IF_VARIED), 0, call_thread},
    {TEXT_COLUMN("name", SHOW_ALWAYS), 0, call_name},
    {TIME_COLUMN("start_ns", SHOW_ALWAYS), NEED_TIME_ZERO, call_start},
    {NS_COLUMN("duration_ns", SHOW_ALWAYS), 0, call_duration},
    {ID_COLUMN("correlation", SHOW_IF_WIDE), 0, call_correlation},
};

static const struct facet *facet_named(enum subject subject, struct slice name)
{
    const struct facet *facets = subject == SUBJECT_CALLS ? call_facets : op_facets;
    size_t count = subject == SUBJECT_CALLS ? COUNT_OF(call_facets) : COUNT_OF(op_facets);
    size_t i = 0;
    while (i < count && !slice_is(name, facets[i].column.name))
        i++;
    assert(i < count);
    return &facets[i];
}

void add_facets(struct facet_list *list, enum subject subject, const char *names)
{
    struct slice name;
    for (struct slice rest = slice_of(names); slice_split(&rest, ' ', &name);) {
        const struct facet *facet = facet_named(subject, name);
        size_t i = 0;
        while (i < list->count && list->items[i] != facet)
            i++;
        list->items[i] = facet;
        list->count += i == list->count;
    }
}

void add_facet_columns(gtl_query *query, const struct facet_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        table_add_column(&query->tables[0], list->items[i]->column);
        query->needs |= list->items[i]->needs;
    }
}

void add_facet_cells(gtl_table *table, const struct facet_list *list, struct view *view,
                     size_t index)
{
    for (size_t i = 0; i < list->count; i++) {
        int64_t value = list->items[i]->get(view, index);
        if (list->items[i]->column.type == GTL_TEXT)
            table_add_text(table, profile_string(view->profile, (string_id)value));
        else
            table_add_integer(table, value);
    }
}
