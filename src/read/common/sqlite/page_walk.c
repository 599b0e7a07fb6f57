/* This file finds the leaf pages of a table, and decodes them in parallel batches. */
#include "read/common/sqlite/pages.h"

#include <assert.h>

#include "base/pipeline.h"

#define FILE_HEADER_SIZE 100
#define INTERIOR_HEADER_SIZE 12
#define MOST_LAYOUTS 256
#define BATCH_BYTES (128 * KIB) /* pages and their decoded rows stay in a core's own cache */
#define MOST_THREADS 8          /* one thread takes the rows, so more would only wait */

gtl_error *page_file_read_header(struct page_file *file, bool *is_walkable, bool *is_cut)
{
    enum { PAGE_SIZE = 16, RESERVED = 20, CHANGES = 24, PAGES = 28, ENCODING = 56, VALID_FOR = 92 };
    uint8_t header[FILE_HEADER_SIZE];
    struct stat status;
    size_t got;
    TRY(read_at(file->fd, header, sizeof header, 0, &got));
    if (fstat(file->fd, &status) != 0)
        return error_errno("cannot read");
    if (got < sizeof header)
        return error_failed("the database is cut short inside its header");

    uint32_t size = big_endian_16(header + PAGE_SIZE);
    file->page_size = size == 1 ? 65536 : size;
    file->usable_size = file->page_size - header[RESERVED];
    if (file->page_size < 512 || (size & (size - 1)) || file->usable_size < 480)
        return error_failed("the header of the database is corrupt");
    file->page_count = (uint32_t)min_i64(status.st_size / file->page_size, UINT32_MAX - 1);
    *is_walkable = big_endian_32(header + ENCODING) <= 1;
    *is_cut = big_endian_32(header + CHANGES) == big_endian_32(header + VALID_FOR) &&
              big_endian_32(header + PAGES) > file->page_count;
    return NULL;
}

static uint64_t page_offset(const struct page_file *file, uint32_t page)
{
    return (uint64_t)(page - 1) * file->page_size;
}

uint8_t page_type(const struct page_file *file, uint32_t page)
{
    uint8_t type = 0;
    size_t got;
    gtl_error_destroy(read_at(file->fd, &type, 1, page_offset(file, page), &got));
    return type;
}

struct batch {
    uint8_t *pages;
    struct leaf_decoder decoder;
    int64_t bad_pages;
    uint32_t first_bad_page;
};

typedef VEC(uint32_t) page_list;

struct walk {
    const struct page_file *file;
    const struct scan_options *options;
    struct page_scan *scan;
    struct arena arena;
    uint8_t *seen; /* a bit for each page, to stop at cycles in a corrupt tree */
    page_list level;
    page_list next_level;
    size_t batch_pages;
    size_t window;
    struct batch *batches;
};

static void add_bad_pages(int64_t *count, uint32_t *first, int64_t more, uint32_t page)
{
    if (!*count)
        *first = page;
    *count += more;
}

static gtl_error *add_child(struct walk *walk, uint32_t page)
{
    if (page < 2 || page > walk->file->page_count || walk->seen[page / 8] >> page % 8 & 1) {
        add_bad_pages(&walk->scan->bad_pages, &walk->scan->first_bad_page, 1, page);
        return NULL;
    }
    walk->seen[page / 8] |= (uint8_t)(1 << page % 8);
    CHECK_ALLOC(vec_push(&walk->next_level, page));
    return NULL;
}

static gtl_error *add_children(struct walk *walk, uint32_t number, uint8_t *page)
{
    const struct page_file *file = walk->file;
    size_t got;
    TRY(read_at(file->fd, page, file->page_size, page_offset(file, number), &got));
    size_t cells = big_endian_16(page + 3);
    size_t first_content = INTERIOR_HEADER_SIZE + 2 * cells;
    bool is_sound =
        got == file->page_size && page[0] == TABLE_INTERIOR && first_content <= file->usable_size;
    for (size_t cell = 0; is_sound && cell < cells; cell++) {
        size_t offset = big_endian_16(page + INTERIOR_HEADER_SIZE + 2 * cell);
        is_sound = offset >= first_content && offset + 4 <= file->usable_size;
        if (is_sound)
            TRY(add_child(walk, big_endian_32(page + offset)));
    }
    if (is_sound)
        return add_child(walk, big_endian_32(page + 8));
    add_bad_pages(&walk->scan->bad_pages, &walk->scan->first_bad_page, 1, number);
    return NULL;
}

/* All leaves are at the same depth, so the first valid page gives the type of its whole level. */
static bool level_is_interior(const struct walk *walk)
{
    for (size_t i = 0; i < walk->level.count; i++) {
        uint8_t type = page_type(walk->file, walk->level.items[i]);
        if (type == TABLE_INTERIOR || type == TABLE_LEAF)
            return type == TABLE_INTERIOR;
    }
    return false;
}

/* Fills `level` with the table's leaf pages, in the order of their rows. */
static gtl_error *find_leaves(struct walk *walk)
{
    uint8_t *page = arena_alloc(&walk->arena, walk->file->page_size);
    walk->seen = arena_alloc(&walk->arena, walk->file->page_count / 8 + 1);
    CHECK_ALLOC(page && walk->seen);
    TRY(add_child(walk, walk->scan->root_page));
    for (;;) {
        page_list spare = walk->level;
        walk->level = walk->next_level;
        walk->next_level = spare;
        walk->next_level.count = 0;
        if (!level_is_interior(walk))
            return NULL;
        for (size_t i = 0; i < walk->level.count; i++)
            TRY(add_children(walk, walk->level.items[i], page));
    }
}

/* Divides the leaves into equal parts, and keeps the middle one of each. */
static void sample_leaves(page_list *leaves)
{
    enum { ONE_IN = 64, FEWEST = 64, MOST = 256 };
    size_t count = min_size(max_size(leaves->count / ONE_IN, FEWEST), MOST);
    if (count >= leaves->count)
        return;
    for (size_t i = 0; i < count; i++)
        leaves->items[i] = leaves->items[(2 * i + 1) * leaves->count / count / 2];
    leaves->count = count;
}

static size_t pages_in_batch(const struct walk *walk, size_t item)
{
    return min_size(walk->batch_pages, walk->level.count - item * walk->batch_pages);
}

static gtl_error *decode_batch(void *context, size_t item)
{
    struct walk *walk = context;
    const struct page_file *file = walk->file;
    struct batch *batch = &walk->batches[item % walk->window];
    const uint32_t *numbers = &walk->level.items[item * walk->batch_pages];
    size_t count = pages_in_batch(walk, item);
    for (size_t first = 0, run; first < count; first += run) {
        for (run = 1; first + run < count && numbers[first + run] == numbers[first] + run;)
            run++;
        uint8_t *pages = batch->pages + first * file->page_size;
        size_t got;
        TRY(read_at(file->fd, pages, run * file->page_size, page_offset(file, numbers[first]),
                    &got));
        if (got < run * file->page_size)
            return error_failed("the file shrank while it was being read");
    }
    for (size_t i = 0; i < count; i++) {
        bool is_sound;
        TRY(decode_leaf(&batch->decoder, batch->pages + i * file->page_size, &is_sound));
        if (!is_sound)
            add_bad_pages(&batch->bad_pages, &batch->first_bad_page, 1, numbers[i]);
    }
    return NULL;
}

static gtl_error *take_batch(void *context, size_t item)
{
    struct walk *walk = context;
    struct page_scan *scan = walk->scan;
    struct batch *batch = &walk->batches[item % walk->window];
    for (size_t i = 0; i < batch->decoder.values.count; i += scan->column_count)
        TRY(scan->take_row(scan->context, &batch->decoder.values.items[i]));
    add_bad_pages(&scan->bad_pages, &scan->first_bad_page, batch->bad_pages, batch->first_bad_page);
    batch->bad_pages = 0;
    batch->decoder.values.count = 0;
    arena_free(&batch->decoder.spilled);
    const struct scan_options *options = walk->options;
    uint64_t bytes = pages_in_batch(walk, item) * walk->file->page_size;
    return options->advance ? options->advance(options->context, bytes) : NULL;
}

static gtl_error *read_leaves(struct walk *walk)
{
    const struct page_file *file = walk->file;
    if (!walk->level.count)
        return NULL;
    walk->batch_pages = min_size(BATCH_BYTES / file->page_size, walk->level.count);
    assert(walk->batch_pages);
    struct pipeline pipeline = {
        .context = walk,
        .count = (walk->level.count + walk->batch_pages - 1) / walk->batch_pages,
        .produce = decode_batch,
        .consume = take_batch,
    };
    /* A thread takes longer to start than a few batches take to read. */
    pipeline.threads =
        min_size(min_size(walk->options->threads, MOST_THREADS), 1 + pipeline.count / 4);
    pipeline.window = pipeline.threads == 1 ? 1 : 2 * pipeline.threads;
    walk->batches = arena_array(&walk->arena, struct batch, pipeline.window);
    CHECK_ALLOC(walk->batches);
    walk->window = pipeline.window;
    for (size_t i = 0; i < walk->window; i++) {
        struct batch *batch = &walk->batches[i];
        /* A small table would spend longer touching the memory than it saves. */
        size_t layouts = pipeline.count > MOST_LAYOUTS / 16 ? MOST_LAYOUTS : 8;
        batch->decoder = (struct leaf_decoder){
            file, walk->scan, .spill_allowance = (uint64_t)file->page_count * file->page_size,
            .layouts = arena_array(&walk->arena, struct record_layout, layouts),
            .layout_mask = layouts - 1};
        uint8_t *room = arena_alloc(&walk->arena, walk->batch_pages * file->page_size +
                                                      PAGE_PADDING + CACHE_LINE);
        CHECK_ALLOC(room && batch->decoder.layouts);
        batch->pages = room + -(uintptr_t)room % CACHE_LINE; /* see text_reserve_aligned */
    }
    return pipeline_run(&pipeline);
}

gtl_error *walk_pages(const struct page_file *file, const struct scan_options *options,
                      struct page_scan *scan)
{
    struct walk walk = {.file = file, .options = options, .scan = scan};
    gtl_error *error = find_leaves(&walk);
    if (scan->is_sample)
        sample_leaves(&walk.level);
    if (!error)
        error = read_leaves(&walk);
    for (size_t i = 0; i < walk.window; i++) {
        vec_free(&walk.batches[i].decoder.values);
        arena_free(&walk.batches[i].decoder.spilled);
    }
    vec_free(&walk.level);
    vec_free(&walk.next_level);
    arena_free(&walk.arena);
    return error;
}
