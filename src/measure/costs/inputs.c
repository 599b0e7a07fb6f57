#include "measure/costs/inputs.h"

#include "base/pattern.h"
#include "measure/costs/costs.h"
#include "model/element_type.h"

static bool is_enclosed(struct slice text, char open, char close)
{
    return text.length >= 2 && text.start[0] == open && slice_end(text)[-1] == close;
}

/* The text between the brackets or quotes; empty if `text` lacks them. */
static struct slice inside(struct slice text, char open, char close)
{
    return is_enclosed(text, open, close)
               ? slice_trim((struct slice){text.start + 1, text.length - 2})
               : slice_of("");
}

/* Takes the next item off the inside of a list. It is empty at the end. */
static struct slice take_item(struct slice *rest)
{
    size_t length = 0;
    bool is_quoted = false;
    for (int64_t depth = 0; length < rest->length; length++) {
        char c = rest->start[length];
        if (c == ',' && !depth && !is_quoted)
            break;
        is_quoted ^= c == '"';
        depth += is_quoted ? 0 : (c == '[') - (c == ']');
    }
    struct slice item = slice_trim((struct slice){rest->start, length});
    *rest = slice_between(rest->start + min_size(length + 1, rest->length), slice_end(*rest));
    return item;
}

static struct slice attribute_items(const struct profile *profile, const struct range *range,
                                    enum attribute attribute)
{
    int64_t id = get_attribute(profile, range->attributes, attribute);
    return inside(profile_slice(profile, id == UNKNOWN ? 0 : (string_id)id), '[', ']');
}

/* Returns false if the shape is malformed. A list of tensors has no sizes of its own. */
static bool parse_shape(struct slice shape, struct slice strides, struct input *input)
{
    struct slice sizes = inside(shape, '[', ']');
    if (slice_starts_with(sizes, "["))
        return true;
    for (strides = inside(strides, '[', ']'); sizes.length; input->rank++) {
        int64_t size = parse_integer(take_item(&sizes));
        if (size < 0 || input->rank == MOST_DIMENSIONS)
            return false;
        input->sizes[input->rank] = size;
        input->strides[input->rank] = parse_integer(take_item(&strides));
    }
    return is_enclosed(shape, '[', ']');
}

gtl_error *parse_inputs(const struct profile *profile, const struct range *range,
                        const char *assumed_type, struct inputs *inputs)
{
    struct slice shapes = inside(profile_slice(profile, range->detail), '[', ']');
    struct slice types = attribute_items(profile, range, ATTRIBUTE_TYPES);
    struct slice scalars = attribute_items(profile, range, ATTRIBUTE_SCALARS);
    struct slice strides = attribute_items(profile, range, ATTRIBUTE_STRIDES);
    bool is_assumed = !types.length && assumed_type;
    inputs->list.count = 0;
    inputs->is_valid = shapes.length;
    while (shapes.length && inputs->is_valid) {
        struct input input = {
            .type = is_assumed ? slice_of(assumed_type) : inside(take_item(&types), '"', '"'),
            .scalar = inside(take_item(&scalars), '"', '"'),
        };
        inputs->is_valid = parse_shape(take_item(&shapes), take_item(&strides), &input);
        /* A later input without dimensions is usually a Python number, which is not in memory. */
        input.is_tensor = input.rank || (!inputs->list.count && !is_assumed &&
                                         bytes_per_element(&input) != UNKNOWN);
        CHECK_ALLOC(vec_push(&inputs->list, input));
    }
    return NULL;
}

const struct input *input_at(const struct inputs *inputs, int position)
{
    static const struct input absent = {.type = {"", 0}, .scalar = {"", 0}};
    return position >= 0 && (size_t)position < inputs->list.count ? &inputs->list.items[position]
                                                                  : &absent;
}

static int64_t parse_scalar(struct slice text)
{
    return slice_is(text, "True") ? 1 : slice_is(text, "False") ? 0 : parse_integer(text);
}

int64_t scalar_value(const struct input *input)
{
    return parse_scalar(input->scalar);
}

int64_t scalar_item(const struct input *input, int index)
{
    struct slice rest = inside(input->scalar, '[', ']');
    struct slice item = take_item(&rest);
    bool has_one_item = !rest.length;
    for (int i = 0; i < index && !has_one_item; i++)
        item = take_item(&rest);
    return parse_scalar(item);
}

int64_t elements_from(const struct input *tensor, int first)
{
    int64_t elements = 1;
    for (int i = first; i < tensor->rank; i++)
        elements = count_product(elements, tensor->sizes[i]);
    return elements;
}

int64_t bytes_per_element(const struct input *tensor)
{
    /* An element of this type is a byte that holds two values. */
    return precision_of_type(tensor->type) == FP4 ? 1 : element_size(tensor->type);
}

int64_t stored_bytes(const struct input *input)
{
    int64_t bytes = input->is_tensor ? bytes_per_element(input) : 0;
    for (int i = 0; i < input->rank; i++)
        bytes =
            count_product(bytes, input->strides[i] ? input->sizes[i] : min_i64(input->sizes[i], 1));
    return bytes;
}

int64_t bytes_of_first(const struct inputs *inputs, size_t count)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < min_size(count, inputs->list.count); i++)
        bytes = count_sum(bytes, stored_bytes(&inputs->list.items[i]));
    return bytes;
}

enum precision precision_of_type(struct slice type)
{
    static const char *const spellings[PRECISION_COUNT] = {
        [FP64] = "double|Double", [FP32] = "float|Float", [FP16] = "*::Half|Half",
        [BF16] = "*BFloat16",     [FP8] = "*Float8*",     [FP4] = "*Float4*",
    };
    for (enum precision precision = 0; precision < PRECISION_COUNT; precision++)
        if (spellings[precision] && any_pattern_matches(spellings[precision], type))
            return precision;
    return NO_PRECISION;
}

void add_short_shapes(struct text *text, struct slice shapes, size_t most)
{
    size_t tensors = 0;
    char separator = ' ';
    for (const char *at = shapes.start; at < slice_end(shapes); at++) {
        if (!is_digit(*at)) {
            separator = *at == ']' || separator == ' ' ? ' ' : 'x';
            continue;
        }
        if (separator == ' ' && tensors++ == most)
            return;
        if (separator == 'x' || (separator && tensors > 1))
            text_add_char(text, separator);
        text_add_char(text, *at);
        separator = 0;
    }
}
