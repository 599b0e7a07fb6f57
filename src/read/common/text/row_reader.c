#include "read/common/text/row_reader.h"

#include "base/pipeline.h"

#define MOST_MODELS 65536     /* beyond that, rows are too varied for a larger table to pay */
#define MOST_USEFUL_THREADS 8 /* more would only wait for the one that adds the rows */

void drop_pattern(struct row_reader *reader)
{
    reader->pattern_serial++;
    reader->has_pattern = false;
    reader->pattern.cells = 0;
    reader->candidate = NULL;
    intmap_free(&reader->models);
}

struct row_pattern *start_pattern(struct row_reader *reader, size_t cells)
{
    const struct sheet *sheet = reader->sheet;
    drop_pattern(reader);
    bool can_scan = sheet->separator && sheet->separator != BY_GAPS && !sheet->has_decimal_commas &&
                    cells <= MOST_PATTERN_CELLS;
    reader->pattern = (struct row_pattern){can_scan ? cells : 0, .separator = sheet->separator};
    reader->has_pattern = true;
    return &reader->pattern;
}

void make_model(struct row_reader *reader, size_t model)
{
    /* Only a name with an open bracket is split into fewer cells than the scanner found. */
    struct sheet *sheet = reader->sheet;
    if (reader->candidate && sheet->cells.count == sheet->headings.count)
        sheet->failed |= !intmap_set(&reader->models, reader->candidate->key, (uint32_t)model);
}

struct block {
    struct text buffer;
    struct slice text; /* whole lines */
    uint64_t position; /* in the file, after it was read */
    /* A copy, as the reader may change its own while threads scan. */
    struct row_pattern pattern;
    size_t pattern_serial;
    struct scanned_rows rows;
};

struct reading {
    struct row_reader *reader;
    struct source *source;
    size_t block_size;
    struct text unfinished; /* what follows the lines of the latest block */
    struct block *blocks;
    size_t window;
};

static void copy_pattern(const struct row_reader *reader, struct block *block)
{
    block->pattern = reader->pattern;
    block->pattern_serial = reader->pattern_serial;
}

/* The blocks end before the file's last line, and where a whole block has no LF. */
static gtl_error *read_block(void *context, size_t index, bool *is_last)
{
    struct reading *reading = context;
    struct block *block = &reading->blocks[index % reading->window];
    struct text *buffer = &block->buffer;
    struct text *unfinished = &reading->unfinished;
    text_truncate(buffer, 0);
    CHECK_ALLOC(text_reserve(buffer, 2 * CACHE_LINE + unfinished->length + reading->block_size));
    /* The kernel copies fastest to the start of a cache line. */
    size_t lead = CACHE_LINE + -((uintptr_t)buffer->bytes + unfinished->length) % CACHE_LINE;
    text_repeat(buffer, " ", lead);
    text_add_slice(buffer, text_slice(unfinished));
    TRY(source_read(reading->source, buffer, reading->block_size));
    block->position = source_position(reading->source);

    const char *start = buffer->bytes + lead;
    size_t length = buffer->length - lead;
    const char *last = length ? memrchr(start, '\n', length - 1) : NULL;
    *is_last = !last || length < unfinished->length + reading->block_size;
    block->text = slice_between(start, last ? last + 1 : start);
    text_truncate(unfinished, 0);
    text_add_bytes(unfinished, slice_end(block->text), length - block->text.length);
    text_truncate(buffer, lead + block->text.length);
    CHECK_ALLOC(!unfinished->failed);
    return NULL;
}

static gtl_error *scan_block(void *context, size_t index)
{
    struct reading *reading = context;
    struct block *block = &reading->blocks[index % reading->window];
    replace_hard_spaces(&block->buffer);
    block->text = slice_between(block->text.start, slice_end(text_slice(&block->buffer)));
    CHECK_ALLOC(scan_rows(&block->pattern, block->text, &block->rows));
    return NULL;
}

/* Takes the sheet's lines up to `end`, which follows an LF, the general way. */
static gtl_error *take_lines_until(struct row_reader *reader, const char *end)
{
    struct sheet *sheet = reader->sheet;
    while (!reader->is_done && sheet->lines.rest.start < end &&
           lines_next(&sheet->lines, &sheet->line))
        if (!is_blank_line(sheet->line))
            TRY(reader->take_line(reader->context));
    CHECK_ALLOC(!sheet->failed);
    return NULL;
}

/* Takes the rows that were scanned from the sheet's remaining lines, until the pattern changes. */
static gtl_error *take_scanned_rows(struct row_reader *reader, const struct scanned_rows *rows)
{
    struct lines *lines = &reader->sheet->lines;
    const struct slice text = lines->rest;
    size_t serial = reader->pattern_serial;
    size_t taken = 0;
    for (size_t word = 0; word < rows->words.count; word += rows->stride) {
        const struct scanned_row *row = (const struct scanned_row *)&rows->words.items[word];
        uint32_t model = intmap_get(&reader->models, row->key);
        if (model != NO_INDEX && reader->take_like(reader->context, model, row)) {
            lines->number++;
            taken = row->end;
            continue;
        }
        lines->rest = slice_between(text.start + taken, slice_end(text));
        lines->has_odd_ends =
            has_odd_ends(slice_between(text.start + taken, text.start + row->end));
        bool is_new = row->key && model == NO_INDEX && reader->models.count < MOST_MODELS;
        reader->candidate = is_new ? row : NULL;
        TRY(take_lines_until(reader, text.start + row->end));
        reader->candidate = NULL;
        taken = row->end;
        if (reader->pattern_serial != serial || reader->is_done)
            break;
    }
    lines->rest = slice_between(text.start + taken, slice_end(text));
    return NULL;
}

static gtl_error *take_block(void *context, size_t index)
{
    struct reading *reading = context;
    struct row_reader *reader = reading->reader;
    struct block *block = &reading->blocks[index % reading->window];
    struct lines *lines = &reader->sheet->lines;
    lines->rest = block->text;
    if (reader->is_done)
        return NULL;
    if (block->pattern_serial != reader->pattern_serial) {
        copy_pattern(reader, block);
        CHECK_ALLOC(scan_rows(&block->pattern, block->text, &block->rows));
    }
    TRY(take_scanned_rows(reader, &block->rows));
    lines->has_odd_ends = has_odd_ends(lines->rest);
    TRY(take_lines_until(reader, slice_end(block->text)));
    return request_advance_to(lines->request, block->position, &lines->reported);
}

/* Leaves what follows the last block in the sheet's lines. */
static gtl_error *read_blocks(struct row_reader *reader)
{
    struct lines *lines = &reader->sheet->lines;
    const struct read_request *request = lines->request;
    /* Threads take longer to start than a few blocks take to read. */
    bool is_long = source_size(lines->source) > 4 * lines->block_size;
    size_t threads =
        request && is_long ? min_size(max_size(request->threads, 1), MOST_USEFUL_THREADS) : 1;
    struct arena arena = {0};
    struct reading reading = {reader, lines->source, 2 * lines->block_size,
                              .window = 4 * threads - 3};
    CHECK_ALLOC(reading.blocks = arena_array(&arena, struct block, reading.window));
    for (size_t i = 0; i < reading.window; i++)
        copy_pattern(reader, &reading.blocks[i]);
    text_add_slice(&reading.unfinished, lines->rest);
    gtl_error *error = pipeline_run(&(struct pipeline){&reading, SIZE_MAX, threads, reading.window,
                                                       read_block, scan_block, take_block});
    for (size_t i = 0; i < reading.window; i++) {
        text_free(&reading.blocks[i].buffer);
        vec_free(&reading.blocks[i].rows.words);
    }
    arena_free(&arena);
    reader->sheet->line = slice_of("");
    reader->sheet->cells.count = 0;
    lines_go_on_from(lines, reading.unfinished);
    return error;
}

gtl_error *read_rows(struct row_reader *reader)
{
    struct sheet *sheet = reader->sheet;
    gtl_error *error = NULL;
    size_t tried_at = 0; /* so that text without LFs is tried only once for each refill */
    while (!error && !reader->is_done && sheet_next_line(sheet)) {
        error = reader->take_line(reader->context);
        if (error || reader->is_done || !reader->pattern.cells || sheet->lines.is_last_block ||
            sheet->lines.may_be_cut || sheet->lines.refills == tried_at)
            continue;
        error = read_blocks(reader);
        tried_at = sheet->lines.refills;
    }
    drop_pattern(reader);
    return error;
}
