#include "view/thread_timeline.h"

#include "base/pattern.h"
#include "base/sort.h"

enum verdict { UNDECIDED, ACCEPTED, REJECTED };

typedef VEC(struct segment) segment_list;

struct builder {
    struct view *view;
    struct timeline_filter filter;
    uint8_t *verdicts; /* by name */
    struct text lower;
    segment_list spans; /* before flattening; by thread, then start */
    segment_list open;
    struct segment *flat;
    size_t flat_count;
};

/* The timeline of outermost spans is made in their own array. */
struct kept_timeline {
    struct timeline timeline;
    segment_list spans;
};

static bool passes(struct builder *builder, string_id name)
{
    const struct timeline_filter *filter = &builder->filter;
    struct slice text = profile_slice(builder->view->profile, name);
    if (!filter->only && !filter->except && !filter->named)
        return true;
    text_truncate(&builder->lower, 0);
    text_add_slice(&builder->lower, text);
    text_to_lower(&builder->lower);
    struct slice lower = text_slice(&builder->lower);
    return (!filter->named || pattern_matches(slice_of(filter->named), text)) &&
           (!filter->only || any_pattern_matches(filter->only, lower)) &&
           !(filter->except && any_pattern_matches(filter->except, lower));
}

static ALWAYS_INLINE bool accepts(struct builder *builder, string_id name)
{
    if (builder->verdicts[name] == UNDECIDED)
        builder->verdicts[name] = passes(builder, name) ? ACCEPTED : REJECTED;
    return builder->verdicts[name] == ACCEPTED;
}

static bool span_before(const void *a, const void *b, const void *context)
{
    const struct segment *left = a;
    const struct segment *right = b;
    (void)context;
    return left->thread != right->thread ? left->thread < right->thread
                                         : left->start < right->start;
}

static gtl_error *add_span(struct builder *builder, struct segment span)
{
    span.thread = builder->filter.lane_of ? builder->filter.lane_of[span.thread] : span.thread;
    CHECK_ALLOC(span.thread == NO_INDEX || vec_push(&builder->spans, span));
    return NULL;
}

static gtl_error *gather_spans(struct builder *builder)
{
    const struct view *view = builder->view;
    const struct profile *profile = view->profile;
    unsigned roles = builder->filter.roles;
    for (size_t i = 0; !roles && i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        if (accepts(builder, call->name))
            TRY(add_span(builder,
                         (struct segment){call->start, call->end, call->name, call->thread}));
    }
    for (size_t i = 0, last = SIZE_MAX; roles && i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        /* Most operators lie inside another, and need not be sorted. */
        if (builder->filter.flattening == OUTERMOST && last < i &&
            profile->ranges.items[last].thread == range->thread &&
            profile->ranges.items[last].end >= range->end)
            continue;
        unsigned own = ROLE_BIT(range_role(&view->roles, range)) |
                       (range->is_filed_as_operator ? FILED_AS_OPERATOR : 0);
        if (!(roles & own) ||
            !accepts(builder, builder->filter.named ? range_own_name(&view->roles, range)
                                                    : range_name(&view->roles, range)))
            continue;
        string_id name = range->kind == RANGE_FRAME ? shown_range_name(&view->roles, range->name)
                                                    : range_name(&view->roles, range);
        TRY(add_span(builder, (struct segment){range->start, range->end, name, range->thread}));
        last = i;
    }
    CHECK_ALLOC((roles && !builder->filter.lane_of) ||
                sort_vec(&builder->spans, span_before, NULL));
    return NULL;
}

/* Adds the part of `span` that lies after its thread's last segment and before `end`. */
static void emit(struct builder *builder, struct segment span, int64_t end)
{
    assert(builder->flat);
    const struct segment *last =
        builder->flat_count ? &builder->flat[builder->flat_count - 1] : NULL;
    if (last && last->thread == span.thread)
        span.start = max_i64(span.start, last->end);
    span.end = min_i64(span.end, end);
    if (span.start < span.end)
        builder->flat[builder->flat_count++] = span;
}

/* Emits the open spans, innermost first, up to the start of `next`, or to their ends if NULL. */
static void advance(struct builder *builder, const struct segment *next)
{
    for (; builder->open.count; builder->open.count--) {
        const struct segment *top = vec_last(&builder->open);
        int64_t until = next && next->thread == top->thread ? next->start : INT64_MAX;
        emit(builder, *top, until);
        if (top->end > until)
            return;
    }
}

static gtl_error *flatten(struct builder *builder, enum flattening flattening,
                          struct timeline *timeline)
{
    struct view *view = builder->view;
    size_t threads = view->profile->threads.count;
    bool is_innermost = flattening == INNERMOST;
    builder->flat_count = 0;
    builder->flat = is_innermost || !builder->spans.count
                        ? arena_array(&view->arena, struct segment, 2 * builder->spans.count)
                        : builder->spans.items;
    *timeline = (struct timeline){builder->flat, arena_array(&view->arena, uint32_t, threads + 1),
                                  arena_array(&view->arena, size_t, threads)};
    CHECK_ALLOC(builder->flat && timeline->first && timeline->latest && !builder->lower.failed);
    for (size_t i = 0; i < builder->spans.count; i++) {
        if (is_innermost) {
            advance(builder, &builder->spans.items[i]);
            CHECK_ALLOC(vec_push(&builder->open, builder->spans.items[i]));
        } else {
            emit(builder, builder->spans.items[i], INT64_MAX);
        }
    }
    advance(builder, NULL);
    for (size_t i = 0; i < builder->flat_count; i++)
        timeline->first[builder->flat[i].thread + 1]++;
    for (size_t thread = 0; thread < threads; thread++)
        timeline->first[thread + 1] += timeline->first[thread];
    return NULL;
}

static bool accepts_frame(struct builder *builder, uint32_t frame)
{
    const char *pattern = builder->filter.named;
    uint8_t *verdict = &builder->verdicts[frame_text(builder->view->profile, frame)];
    if (*verdict == UNDECIDED)
        *verdict = !pattern || frame_matches(builder->view, frame, pattern) ? ACCEPTED : REJECTED;
    return *verdict == ACCEPTED;
}

/*
 * A frame's callers need not be around it in time, so each range first gets its name from the tree
 * of callers. A span without a name then makes a hole in those around it.
 */
static gtl_error *gather_code_spans(struct builder *builder, enum role role)
{
    struct view *view = builder->view;
    const struct profile *profile = view->profile;
    if (!view->code.places)
        return NULL;
    string_id *names = arena_array(&view->arena, string_id, profile->ranges.count);
    CHECK_ALLOC(names);
    for (size_t i = 0; i < profile->ranges.count; i++) {
        uint32_t range = view->code.order[i];
        uint32_t caller = view->code.places[range].caller;
        names[range] = caller == NO_INDEX ? 0 : names[caller];
        if (frame_at(view, range, role) == range && accepts_frame(builder, range) &&
            (builder->filter.flattening == INNERMOST || !names[range]))
            names[range] = frame_name(view, range);
    }
    for (uint32_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (range->is_backward || frame_at(view, i, role) == i ||
            frame_at(view, i, ROLE_MODULE) == i)
            CHECK_ALLOC(vec_push(&builder->spans, (struct segment){range->start, range->end,
                                                                   names[i], range->thread}));
    }
    struct timeline with_holes;
    TRY(flatten(builder, INNERMOST, &with_holes));
    builder->spans.count = 0;
    for (size_t i = 0, count = builder->flat_count; i < count; i++) {
        struct segment span = with_holes.segments[i];
        for (const struct segment *next = &with_holes.segments[i + 1];
             i + 1 < count && next->name == span.name && next->thread == span.thread &&
             next->start == span.end;
             next++, i++)
            span.end = next->end;
        if (span.name)
            TRY(add_span(builder, span));
    }
    CHECK_ALLOC(sort_vec(&builder->spans, span_before, NULL));
    return NULL;
}

static gtl_error *measure_timeline(struct view *view, const void *filter, void *result)
{
    struct kept_timeline *kept = result;
    struct builder builder = {
        view, *(const struct timeline_filter *)filter,
        .verdicts = arena_array(&view->arena, uint8_t, pool_id_limit(&view->profile->strings))};
    CHECK_ALLOC(builder.verdicts);
    unsigned roles = builder.filter.roles;
    gtl_error *error = roles == ROLE_BIT(ROLE_MODULE)   ? gather_code_spans(&builder, ROLE_MODULE)
                       : roles == ROLE_BIT(ROLE_SOURCE) ? gather_code_spans(&builder, ROLE_SOURCE)
                                                        : gather_spans(&builder);
    if (!error)
        error = flatten(&builder, builder.filter.flattening, &kept->timeline);
    text_free(&builder.lower);
    if (builder.filter.flattening == OUTERMOST)
        kept->spans = builder.spans;
    else
        vec_free(&builder.spans);
    vec_free(&builder.open);
    return error;
}

static void free_timeline(void *result)
{
    vec_free(&((struct kept_timeline *)result)->spans);
}

gtl_error *build_timeline(struct view *view, struct timeline_filter filter,
                          struct timeline *timeline)
{
    static const struct memoised how = {sizeof(struct kept_timeline), measure_timeline,
                                        free_timeline, .is_passing = true};
    const struct kept_timeline *shared;
    TRY(view_measure(view, &how, &filter, sizeof filter, (const void **)&shared));
    *timeline = shared->timeline;
    return NULL;
}

const struct segment *segments_from(const struct timeline *timeline, uint32_t thread, int64_t time,
                                    const struct segment **end)
{
    if (thread == NO_INDEX)
        return *end = timeline->segments;
    const struct segment *first = timeline->segments + timeline->first[thread];
    size_t count = timeline->first[thread + 1] - timeline->first[thread];
    *end = first + count;
    return first + items_below_near(first, count, end, time + 1, &timeline->latest[thread]);
}

string_id timeline_name_at(const struct timeline *timeline, uint32_t thread, int64_t time)
{
    const struct segment *end;
    const struct segment *segment = segments_from(timeline, thread, time - 1, &end);
    if (segment + 1 < end && segment[1].start == time)
        segment++;
    return segment < end && segment->start <= time ? segment->name : 0;
}

int64_t timeline_overlap(const struct timeline *timeline, uint32_t thread, int64_t start,
                         int64_t end)
{
    const struct segment *last;
    int64_t total = 0;
    if (thread == NO_INDEX || timeline->first[thread] == timeline->first[thread + 1])
        return 0;
    for (const struct segment *segment = segments_from(timeline, thread, start, &last);
         segment < last && segment->start < end; segment++)
        total += min_i64(segment->end, end) - max_i64(segment->start, start);
    return total;
}
