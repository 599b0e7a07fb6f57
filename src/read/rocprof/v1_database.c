/*
 * This file reads the database of rocprof v1. KERN has the columns of its CSV. A HIP trace has its
 * calls in HIP, its kernels in OPS and its copies in COPY, and joins them on Index.
 */
#include "base/number.h"
#include "read/rocprof/rocprof.h"

#define COUNTERS_IN_A_SCAN (MOST_SCANNED_COLUMNS - 1)

struct v1 {
    struct rocprof *rocprof;
    struct profile *profile;
    struct database *database;
    enum region_kind kind;    /* of the table that is being read */
    bool has_correlations;    /* its Index joins it to GPU work */
    struct intmap copy_calls; /* from an Index to one in `sizes` */
    VEC(int64_t) sizes;
    bool is_counted;      /* KERN has counters, or no times */
    struct pool columns;  /* of KERN */
    VEC(uint32_t) groups; /* by row of KERN */
    size_t row;
    size_t counter_count;
    string_id counters[COUNTERS_IN_A_SCAN];
};

/* Columns of any type may hold their numbers as text. */
static int64_t number(struct db_value value)
{
    return value.type == DB_TEXT ? parse_integer(db_text(value)) : db_integer(value);
}

static gtl_error *take_region(void *context, const struct db_value *row)
{
    enum { START, END, PID, TID, NAME, INDEX, ARGUMENTS };
    struct v1 *v1 = context;
    struct slice arguments = db_text(row[ARGUMENTS]);
    if (slice_starts_with(db_text(row[NAME]), "hipMem"))
        CHECK_ALLOC(
            intmap_set(&v1->copy_calls, number(row[INDEX]), (uint32_t)v1->sizes.count) &&
            vec_push(&v1->sizes, parse_integer(take_digits_after(&arguments, "sizeBytes("))));
    return add_region(v1->rocprof,
                      (struct region){number(row[START]), number(row[END]),
                                      v1->has_correlations ? number(row[INDEX]) : UNKNOWN,
                                      number(row[TID]),
                                      process_of_pid(v1->rocprof, number(row[PID])),
                                      profile_add_text(v1->profile, db_text(row[NAME])), v1->kind});
}

static gtl_error *read_regions(struct v1 *v1, const char *table, enum region_kind kind)
{
    v1->kind = kind;
    v1->has_correlations = same_string(table, "HIP");
    return scan_table(v1->database, table, take_region, v1, "BeginNs!", "EndNs!", "pid", "tid",
                      "Name!", "Index", "args");
}

static gtl_error *take_activity(void *context, const struct db_value *row)
{
    enum { START, END, PID, NAME, INDEX, AGENT, QUEUE };
    struct v1 *v1 = context;
    struct gpu_op op;
    if (!op_of_name(v1->profile, add_kernel_name(v1->profile, db_text(row[NAME])), 1, &op))
        return NULL;
    op.start = number(row[START]);
    op.end = number(row[END]);
    op.correlation = number(row[INDEX]);
    op.process = process_of_pid(v1->rocprof, number(row[PID]));
    op.device = device_of_agent(v1->rocprof, number(row[AGENT]));
    uint32_t call = op.kind == OP_KERNEL ? NO_INDEX : intmap_get(&v1->copy_calls, op.correlation);
    op.bytes = call == NO_INDEX ? UNKNOWN : v1->sizes.items[call];
    return add_work(v1->rocprof, op, number(row[QUEUE]));
}

static gtl_error *read_activity(struct v1 *v1, const char *table)
{
    return scan_table(v1->database, table, take_activity, v1, "BeginNs!", "EndNs!", "pid", "Name!",
                      "Index", "dev-id", "queue-id");
}

static gtl_error *take_dispatch(void *context, const struct db_value *row)
{
    enum {
        START,
        END,
        PID,
        NAME,
        AGENT,
        QUEUE,
        GRID,
        WORKGROUP,
        LDS,
        VGPRS,
        OLD_VGPRS,
        ACCUM_VGPRS
    };
    struct v1 *v1 = context;
    struct gpu_op op = new_gpu_op(OP_KERNEL, add_kernel_name(v1->profile, db_text(row[NAME])));
    op.start = number(row[START]);
    op.end = number(row[END]);
    op.process = process_of_pid(v1->rocprof, number(row[PID]));
    op.device = device_of_agent(v1->rocprof, number(row[AGENT]));
    op.config = add_dispatch_config(
        v1->profile, (int64_t[]){number(row[GRID]), UNKNOWN, UNKNOWN},
        (int64_t[]){number(row[WORKGROUP]), UNKNOWN, UNKNOWN}, number(row[LDS]),
        max_i64(number(row[VGPRS]), number(row[OLD_VGPRS])), number(row[ACCUM_VGPRS]));
    if (!v1->is_counted)
        return add_work(v1->rocprof, op, number(row[QUEUE]));
    uint32_t group;
    TRY(count_dispatch(v1->rocprof, &op, &group));
    CHECK_ALLOC(vec_push(&v1->groups, group));
    return NULL;
}

static gtl_error *take_counters(void *context, const struct db_value *row)
{
    struct v1 *v1 = context;
    for (size_t i = 0; i < v1->counter_count && v1->row < v1->groups.count; i++)
        TRY(add_counter(v1->rocprof, v1->groups.items[v1->row], (int64_t)v1->row, v1->counters[i],
                        row[i].type == DB_TEXT ? parse_real(db_text(row[i])) : db_real(row[i])));
    v1->row++;
    return NULL;
}

static gtl_error *read_counters(struct v1 *v1)
{
    for (string_id id = 1; id < pool_id_limit(&v1->columns);) {
        const char *names[COUNTERS_IN_A_SCAN + 1] = {NULL};
        v1->row = v1->counter_count = 0;
        for (; id < pool_id_limit(&v1->columns) && v1->counter_count < COUNTERS_IN_A_SCAN; id++) {
            if (!is_counter_column(pool_slice(&v1->columns, id)))
                continue;
            names[v1->counter_count] = pool_string(&v1->columns, id);
            v1->counters[v1->counter_count++] =
                profile_add_text(v1->profile, pool_slice(&v1->columns, id));
        }
        if (v1->counter_count)
            TRY(database_scan(v1->database,
                              &(struct scan){"KERN", names, take_counters, v1, false}));
    }
    return NULL;
}

static gtl_error *read_tables(struct v1 *v1)
{
    TRY(read_regions(v1, "HIP", REGION_CALL));
    TRY(read_regions(v1, "HSA", REGION_CALL));
    TRY(read_regions(v1, "rocTX", REGION_MARKER));
    TRY(read_activity(v1, "OPS"));
    TRY(read_activity(v1, "COPY"));
    TRY(database_list_columns(v1->database, "KERN", &v1->columns));
    bool has_counters = false;
    for (string_id id = 1; id < pool_id_limit(&v1->columns); id++)
        has_counters |= is_counter_column(pool_slice(&v1->columns, id));
    if (v1->rocprof->kernel_count && !has_counters)
        return NULL;
    v1->is_counted = has_counters || !pool_find(&v1->columns, slice_of("BeginNs"));
    TRY(scan_table(v1->database, "KERN", take_dispatch, v1, "BeginNs", "EndNs", "pid",
                   "KernelName!", "gpu-id", "queue-id", "grd", "wgr", "lds", "arch_vgpr", "vgpr",
                   "accum_vgpr"));
    return read_counters(v1);
}

gtl_error *read_v1_database(struct rocprof *rocprof, struct database *database)
{
    struct v1 v1 = {rocprof, rocprof->profile, .database = database};
    gtl_error *error = read_tables(&v1);
    intmap_free(&v1.copy_calls);
    vec_free(&v1.sizes);
    pool_free(&v1.columns);
    vec_free(&v1.groups);
    return error;
}
