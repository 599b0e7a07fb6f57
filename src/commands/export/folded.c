/* This file writes folded stacks: names joined by ";", a space, and nanoseconds of GPU time. */
#include "commands/export/export.h"

#define FLUSH_SIZE MIB

static void add_name(struct text *stack, const char *name)
{
    size_t start = stack->length;
    text_add_printable(stack, slice_of(name));
    if (!stack->failed && stack->length > start) {
        gtl_hide_paths(stack->bytes + start);
        text_truncate(stack, start + strlen(stack->bytes + start));
    }
    for (size_t i = start; i < stack->length; i++)
        if (stack->bytes[i] == ';')
            stack->bytes[i] = ':';
}

/* flamegraph.pl would take a number that ends the last name for a second weight. */
static void join_last_number(struct text *stack)
{
    size_t end = stack->length;
    while (end && (is_digit(stack->bytes[end - 1]) || stack->bytes[end - 1] == '.'))
        end--;
    if (end && stack->bytes[end - 1] == ' ')
        stack->bytes[end - 1] = '_';
}

static gtl_error *add_lines(struct writer *writer, const gtl_table *stacks, struct text *stack)
{
    size_t depth = 0;
    for (size_t row = 0; row < gtl_table_row_count(stacks); row++) {
        /* Names hold no ";", so those in the text tell where each level starts. */
        for (size_t wanted = (size_t)table_cell(stacks, row, "depth").integer; depth > wanted;
             depth--) {
            const char *last = memrchr(text_string(stack), ';', stack->length);
            text_truncate(stack, last ? (size_t)(last - stack->bytes) : 0);
        }
        text_add(stack, depth++ ? ";" : "");
        add_name(stack, table_cell(stacks, row, "name").text);
        CHECK_ALLOC(!stack->failed);
        if (!same_string(table_cell(stacks, row, "level").text, "kernel"))
            continue;
        join_last_number(stack);
        text_add_slice(&writer->pending, text_slice(stack));
        text_printf(&writer->pending, " %lld\n",
                    (long long)table_cell(stacks, row, "total_ns").integer);
        if (writer->pending.length > FLUSH_SIZE)
            TRY(writer_flush(writer));
    }
    return writer_flush(writer);
}

gtl_error *write_folded_stacks(struct writer *writer, const gtl_table *stacks)
{
    struct text stack = {0};
    gtl_error *error = add_lines(writer, stacks, &stack);
    text_free(&stack);
    return error;
}
