#include "read/trace/rank_label.h"

#include "base/number.h"
#include "base/pool.h"

#define MOST_RANKS (1 << 20) /* so that a product of three places fits */

/* Takes the run of letters that ends at `*end`, passing over a separator after it. */
static struct slice word_before(const char *first, const char **end)
{
    const char *stop = *end;
    while (stop > first && *end - stop < 2 && strchr(" _-:=", stop[-1]))
        stop--;
    for (*end = stop; *end > first && is_letter((*end)[-1]);)
        --*end;
    return slice_between(*end, stop);
}

static enum axis axis_named(struct slice word)
{
    static const char *const names[AXIS_COUNT] = {"rank", "tp", "pp", "dp"};
    enum axis axis = 0;
    while (axis < AXIS_COUNT && !slice_is_any_case(word, names[axis]))
        axis++;
    return axis;
}

/* The axis of the number at `at`, or AXIS_COUNT. "tp_rank 1" and "local_rank 1" are not rank 1. */
static enum axis axis_before(const char *first, const char *at)
{
    enum axis axis = axis_named(word_before(first, &at));
    if (axis != AXIS_RANK)
        return axis;
    struct slice word = word_before(first, &at);
    if (slice_is_any_case(word, "local") || slice_is_any_case(word, "node"))
        return AXIS_COUNT;
    return axis_named(word) == AXIS_COUNT ? AXIS_RANK : axis_named(word);
}

/* Fills in the places, and returns the last other number that stands apart from any word. */
static struct slice read_places(struct slice text, struct rank_label *label)
{
    struct slice other = {text.start, 0};
    for (const char *at = text.start; at < slice_end(text); at++) {
        struct slice digits = {at, 0};
        while (slice_end(digits) < slice_end(text) && is_digit(*slice_end(digits)))
            digits.length++;
        if (!digits.length)
            continue;
        enum axis axis = axis_before(text.start, at);
        if (axis != AXIS_COUNT && !label->places[axis])
            label->places[axis] = label_of_rank(parse_integer(digits)).places[AXIS_RANK];
        else if (at == text.start || !is_letter(at[-1]) ||
                 slice_ends_with(slice_between(text.start, at), "pid"))
            other = digits;
        at += digits.length - 1;
    }
    return other;
}

struct rank_label label_of_name(struct slice name)
{
    struct rank_label label = {0};
    read_places(name, &label);
    return label;
}

struct rank_label label_of_pid(struct slice text, int64_t *pid)
{
    struct rank_label label = {0};
    *pid = parse_integer(text);
    if (*pid != UNKNOWN)
        return label;
    struct slice digits = read_places(text, &label);
    *pid = parse_integer(digits);
    if (!label_has_place(&label) && digits.length)
        label.words = hash_bytes(slice_between(text.start, digits.start),
                                 hash_bytes(slice_between(slice_end(digits), slice_end(text)), 0));
    return label;
}

struct rank_label label_of_rank(int64_t rank)
{
    return (struct rank_label){
        .places = {[AXIS_RANK] = rank >= 0 && rank < MOST_RANKS ? rank + 1 : 0}};
}

/*
 * SGLang and vLLM count ranks through the tensor axis first, and then the pipeline. Their data axis
 * is a part of the tensor axis, or else numbers replicas that each have their own rank 0, unless
 * the world is large enough to hold them all.
 */
int64_t rank_of_label(const struct rank_label *label, const struct rank_label *sizes,
                      int64_t world_size)
{
    if (label->places[AXIS_RANK])
        return label->places[AXIS_RANK] - 1;
    int64_t rank = UNKNOWN;
    int64_t stride = 1;
    for (enum axis axis = AXIS_TENSOR; axis < AXIS_COUNT; axis++) {
        if (label->places[axis] &&
            (axis != AXIS_DATA || stride * sizes->places[axis] <= world_size))
            rank = max_i64(rank, 0) + stride * (label->places[axis] - 1);
        stride *= max_i64(sizes->places[axis], 1);
    }
    return rank;
}
