#include "read/common/text/lines.h"

#define BLOCK_SIZE (64 * KIB)

gtl_error *lines_open(struct lines *lines, const char *path, const struct read_request *request)
{
    *lines = (struct lines){.request = request, .rest = slice_of("")};
    lines->block_size = request && request->block_size ? request->block_size : BLOCK_SIZE;
    return source_open(path, &lines->source);
}

bool has_odd_ends(struct slice text)
{
    return memchr(text.start, '\r', text.length) || memchr(text.start, '\0', text.length);
}

struct lines lines_of(struct slice text)
{
    return (struct lines){.rest = text, .has_odd_ends = has_odd_ends(text), .is_last_block = true};
}

gtl_error *lines_close(struct lines *lines)
{
    source_close(lines->source);
    text_free(&lines->buffer);
    return lines->error;
}

void replace_hard_spaces(struct text *text)
{
    char *to = text->length ? memchr(text->bytes, '\xc2', text->length) : NULL;
    if (!to)
        return;
    for (const char *at = to, *end = text->bytes + text->length; at < end; at++) {
        bool is_hard_space = *at == '\xc2' && at + 1 < end && at[1] == '\xa0';
        *to++ = (char)(is_hard_space ? ' ' : *at);
        at += is_hard_space;
    }
    text_truncate(text, (size_t)(to - text->bytes));
}

static void split_buffer(struct lines *lines)
{
    replace_hard_spaces(&lines->buffer);
    lines->rest = text_slice(&lines->buffer);
    lines->has_odd_ends = has_odd_ends(lines->rest);
}

void lines_go_on_from(struct lines *lines, struct text unread)
{
    text_free(&lines->buffer);
    lines->buffer = unread;
    split_buffer(lines);
}

static gtl_error *refill(struct lines *lines)
{
    if (lines->rest.length > LONGEST_LINE)
        return error_failed("line %zu is longer than the limit of 16 MiB", lines->number + 1);
    /* Reading as much again keeps a long line from costing quadratic time. */
    size_t wanted = max_size(lines->block_size, lines->rest.length);
    text_drop(&lines->buffer, lines->buffer.length - lines->rest.length);
    TRY(source_read(lines->source, &lines->buffer, wanted));
    lines->is_last_block = lines->buffer.length - lines->rest.length < wanted;
    lines->refills++;
    split_buffer(lines);
    return request_advance_to(lines->request, source_position(lines->source), &lines->reported);
}

static const char *find_line_end(const struct lines *lines)
{
    const char *end = slice_end(lines->rest);
    if (!lines->has_odd_ends)
        return memchr(lines->rest.start, '\n', lines->rest.length);
    const char *at = lines->rest.start;
    while (at < end && ((unsigned char)*at > '\r' || (*at != '\n' && *at != '\r' && *at)))
        at++;
    /* The LF of a CR LF may not have been read yet. */
    return at == end || (at + 1 == end && *at == '\r' && !lines->is_last_block) ? NULL : at;
}

bool lines_next(struct lines *lines, struct slice *line)
{
    const char *end;
    lines->may_be_torn = false;
    for (;;) {
        for (; lines->rest.length && !lines->rest.start[0]; lines->may_be_torn = true)
            lines->rest = slice_between(lines->rest.start + 1, slice_end(lines->rest));
        end = find_line_end(lines);
        if (end || lines->is_last_block)
            break;
        lines->error = refill(lines);
        if (lines->error)
            return false;
    }
    if (!lines->rest.length)
        return false;
    lines->number++;
    lines->may_be_cut = !end || !*end;
    *line = end ? slice_between(lines->rest.start, end) : lines->rest;
    const char *next = slice_end(*line) + !lines->may_be_cut;
    next += end && *end == '\r' && next < slice_end(lines->rest) && *next == '\n';
    lines->rest = slice_between(next, slice_end(lines->rest));
    return true;
}
