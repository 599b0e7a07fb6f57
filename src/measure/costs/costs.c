#include "measure/costs/costs.h"

#include <math.h>

#include "measure/costs/calls.h"
#include "measure/costs/kernel_hints.h"

#define MOST_TYPES_SHOWN 2

struct request {
    struct peak_rates given;
    int64_t only_matrix;
};

/* Calls that agree in all of this have the same count, so each such signature is parsed once. */
struct signature {
    string_id name, shapes, output_shapes;
    uint32_t attributes, gradients;
    uint32_t label; /* of its longest kernel, if that has to tell the type; else NO_INDEX */
    uint32_t is_matrix;
};

struct counted {
    struct count count;
    enum precision precision;
    const char *dtype;
};

struct counter {
    struct view *view;
    struct pool signatures;
    VEC(struct counted) counts; /* in the order of `signatures` */
    struct inputs inputs, outputs;
};

/* Inductor's kernels take their outputs as arguments, and may come with counts of their own. */
static void count_triton(const struct profile *profile, const struct range *range,
                         const struct inputs *inputs, bool is_matrix, struct count *count)
{
    int64_t flops = get_attribute(profile, range->attributes, ATTRIBUTE_FLOPS);
    int64_t gigabytes = get_attribute(profile, range->attributes, ATTRIBUTE_GIGABYTES);
    double stated_flops = flops == UNKNOWN ? 0 : cell_to_real(flops);
    double stated_bytes = gigabytes == UNKNOWN ? 0 : cell_to_real(gigabytes) * 1e9;
    if (stated_flops >= 1 && stated_flops < 0x1p63)
        count->flops = llround(stated_flops);
    else if (is_matrix)
        return; /* Its bytes alone would make it look far below its roofline. */
    if (stated_bytes >= 1 && stated_bytes < 0x1p63)
        count->bytes = llround(stated_bytes);
    else if (inputs->is_valid && bytes_of_first(inputs, SIZE_MAX))
        count->bytes = bytes_of_first(inputs, SIZE_MAX);
}

static bool is_triton(const struct profile *profile, const struct range *range)
{
    int64_t backend = get_attribute(profile, range->attributes, ATTRIBUTE_BACKEND);
    return starts_with(profile_string(profile, range->name), "triton_") ||
           (backend != UNKNOWN && slice_is(profile_slice(profile, (string_id)backend), "triton"));
}

/* A matrix operator has the type of its first operand. Others list theirs, so that casts show. */
static gtl_error *find_types(struct counter *counter, const struct matrix_operator *matrix,
                             struct counted *counted)
{
    struct slice types[MOST_TYPES_SHOWN];
    size_t found = 0;
    size_t wanted = matrix ? 1 : MOST_TYPES_SHOWN;
    for (size_t i = matrix ? (size_t)matrix->first : 0;
         i < counter->inputs.list.count && found < wanted; i++) {
        const struct input *input = &counter->inputs.list.items[i];
        if (input->is_tensor && input->type.length &&
            !(found && slices_equal(input->type, types[0])))
            types[found++] = input->type;
    }
    if (!found)
        return NULL;
    struct arena *arena = &counter->view->arena;
    counted->precision = precision_of_type(types[0]);
    counted->dtype =
        found == 1 ? arena_copy(arena, types[0])
                   : arena_printf(arena, "%.*s, %.*s", SLICE_ARGS(types[0]), SLICE_ARGS(types[1]));
    CHECK_ALLOC(counted->dtype);
    return NULL;
}

static gtl_error *count_call(struct counter *counter, const struct operator_call *call,
                             uint32_t label, struct counted *counted)
{
    const struct profile *profile = counter->view->profile;
    const struct range *range = &profile->ranges.items[call->range];
    struct slice name = profile_slice(profile, range->name);
    const char *type = NULL;
    if (label != NO_INDEX && !mixes_types(name))
        type = type_of_kernel(profile_slice(profile, counter->view->labels.own[label].name));
    TRY(parse_inputs(profile, range, type, &counter->inputs));
    TRY(parse_inputs(profile, &(struct range){.detail = call->output_shapes}, NULL,
                     &counter->outputs));
    struct convolution_clues clues = {
        input_at(&counter->outputs, counter->outputs.is_valid ? 0 : -1), call->gradients};

    *counted = (struct counted){NO_COUNT, NO_PRECISION, NULL};
    if (is_triton(profile, range))
        count_triton(profile, range, &counter->inputs, call->matrix, &counted->count);
    else if (counter->inputs.is_valid && !call->matrix)
        count_traffic(name, &counter->inputs, &counted->count);
    else if (counter->inputs.is_valid && call->matrix->count)
        call->matrix->count(call->matrix, &counter->inputs, &clues, &counted->count);
    if (call->matrix && counted->count.flops == UNKNOWN)
        counted->count = NO_COUNT;
    return find_types(counter, call->matrix, counted);
}

static gtl_error *look_up_count(struct counter *counter, const struct operator_call *call,
                                struct counted *counted)
{
    const struct view *view = counter->view;
    const struct range *range = &view->profile->ranges.items[call->range];
    bool lacks_types = range->detail &&
                       get_attribute(view->profile, range->attributes, ATTRIBUTE_TYPES) == UNKNOWN;
    struct signature signature = {
        range->name,          range->detail,
        call->output_shapes,  range->attributes,
        call->gradients,      lacks_types ? view->labels.of_op[call->longest_op] : NO_INDEX,
        call->matrix != NULL,
    };
    string_id id = pool_add_value(&counter->signatures, &signature);
    CHECK_ALLOC(id);
    if (id > counter->counts.count) {
        TRY(count_call(counter, call, signature.label, counted));
        CHECK_ALLOC(vec_push(&counter->counts, *counted));
    }
    *counted = counter->counts.items[id - 1];
    return NULL;
}

/* In nanoseconds, for a rate in units per nanosecond. */
static double time_at_rate(int64_t amount, double rate)
{
    return amount == UNKNOWN || rate <= 0 ? NAN : (double)amount / rate;
}

static double compute_floor(const struct operator_cost *cost, const struct peak_rates *peak)
{
    return cost->precision == NO_PRECISION
               ? NAN
               : time_at_rate(cost->flops, 1e3 * peak->tflops[cost->precision]);
}

/* Traces do not record the setting. If the names do not tell, a rate beyond FP32's peak does. */
static bool used_tf32(const struct operator_cost *cost, unsigned hints,
                      const struct peak_rates *peak)
{
    return cost->kind != COST_OTHER && cost->precision == FP32 &&
           (hints & HINT_TF32 || (!hints && peak->tflops[TF32] > peak->tflops[FP32] &&
                                  compute_floor(cost, peak) > (double)cost->gpu_time));
}

static void find_floors(struct operator_cost *cost, unsigned hints, const struct peak_rates *peak)
{
    if (used_tf32(cost, hints, peak))
        cost->precision = TF32;
    cost->compute_floor = compute_floor(cost, peak);
    cost->memory_floor = time_at_rate(cost->bytes, peak->gb_per_s);
    /* Without the peak of its arithmetic, a matrix operator's bytes say little. */
    cost->floor = cost->kind != COST_OTHER && isnan(cost->compute_floor)
                      ? NAN
                      : fmax(cost->compute_floor, cost->memory_floor);
    cost->is_compute_bound = cost->floor == cost->compute_floor;
}

static gtl_error *price_call(struct counter *counter, const struct operator_call *call,
                             const struct peak_rates *given, struct operator_cost *cost)
{
    const struct view *view = counter->view;
    const struct range *range = &view->profile->ranges.items[call->range];
    struct counted counted = {NO_COUNT, NO_PRECISION, NULL};
    if (!call->is_in_doubt)
        TRY(look_up_count(counter, call, &counted));
    if (call->hints & HINT_SPARSE || (call->leaves_gpu && !call->matrix))
        counted.count = NO_COUNT;
    *cost = (struct operator_cost){
        .range = call->range,
        .longest_op = call->longest_op,
        .shapes = range->kind == RANGE_OPERATOR && !call->is_in_doubt ? range->detail : 0,
        .kind = call->matrix ? call->matrix->kind : COST_OTHER,
        .precision = counted.precision,
        .dtype = counted.dtype,
        .flops = counted.count.flops,
        .bytes = counted.count.bytes,
        .is_upper_bound = counted.count.is_upper_bound,
        .has_odd_size = counted.count.has_odd_size,
    };
    cost->gpu_time = is_counted(cost) ? call->time : call->selected_time;
    uint32_t device = view->profile->ops.items[call->longest_op].device;
    struct peak_rates peak = override_peaks(
        device == NO_INDEX ? &(struct peak_rates){0} : &view->gpus[device].peak, given);
    find_floors(cost, call->hints, &peak);
    return NULL;
}

static gtl_error *price_calls(struct counter *counter, const struct operator_calls *calls,
                              const struct peak_rates *given, struct costs *costs)
{
    struct view *view = counter->view;
    uint32_t *item_of_call = arena_array(&view->arena, uint32_t, calls->list.count);
    costs->items = arena_array(&view->arena, struct operator_cost, calls->list.count);
    CHECK_ALLOC(item_of_call && costs->items);
    for (size_t i = 0; i < calls->list.count; i++) {
        item_of_call[i] = calls->list.items[i].is_selected ? (uint32_t)costs->count : NO_INDEX;
        if (calls->list.items[i].is_selected)
            TRY(price_call(counter, &calls->list.items[i], given, &costs->items[costs->count++]));
    }
    costs->of_op = costs->count ? calls->of_op : NULL;
    for (size_t op = 0; costs->of_op && op < view->profile->ops.count; op++)
        if (costs->of_op[op] != NO_INDEX)
            costs->of_op[op] = item_of_call[costs->of_op[op]];
    return NULL;
}

static gtl_error *measure_costs(struct view *view, const void *argument, void *result)
{
    const struct request *request = argument;
    struct operator_calls calls = {0};
    struct counter counter = {.view = view};
    gtl_error *error = find_operator_calls(view, request->only_matrix, &calls);
    if (!error && calls.list.count)
        error = price_calls(&counter, &calls, &request->given, result);
    vec_free(&calls.list);
    pool_free(&counter.signatures);
    vec_free(&counter.counts);
    vec_free(&counter.inputs.list);
    vec_free(&counter.outputs.list);
    return error;
}

gtl_error *find_costs(struct view *view, bool only_matrix, const struct peak_rates *given,
                      const struct costs **costs)
{
    static const struct memoised how = {sizeof(struct costs), .measure = measure_costs};
    struct request request = {.only_matrix = only_matrix};
    if (given)
        request.given = *given;
    return view_measure(view, &how, &request, sizeof request, (const void **)costs);
}
