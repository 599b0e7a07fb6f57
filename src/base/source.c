#include "base/source.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/files.h"

#define PACKED_BLOCK (64 * KIB)
#define ENCODED_BLOCK (16 * KIB)
#define ZSTD_LONGEST_HEADER 18

/* This limit stops bombs. Real profiles inflate by under 100 to 1; zstd can reach 32,000. */
#define LARGEST_INFLATION 500
#define SMALLEST_BOMB (256 * MIB)

struct gzip {
    struct inflate_state state;
    uint8_t packed[PACKED_BLOCK];
};

struct zstd {
    ZSTD_DStream *stream;
    ZSTD_inBuffer in;
    bool is_in_frame;
    uint8_t packed[PACKED_BLOCK];
};

struct source {
    int fd;
    uint64_t file_size;
    uint64_t position;
    size_t mark_length; /* of a UTF-8 byte-order mark */
    struct gzip *gzip;
    struct zstd *zstd;
    uint64_t inflated;
    bool ended;
    bool cut;
    bool converts;
    iconv_t converter;
    struct text encoded; /* read, but not yet converted */
    struct text ready;   /* converted, but not yet handed out */
};

static gtl_error *refill_packed(struct source *source)
{
    struct gzip *gzip = source->gzip;
    size_t got;
    TRY(read_at(source->fd, gzip->packed, PACKED_BLOCK, source->position, &got));
    source->position += got;
    gzip->state.next_in = gzip->packed;
    gzip->state.avail_in = (uint32_t)got;
    return NULL;
}

/* A gzip file may hold several members, and tape-style padding of zeros after the last. */
static gtl_error *start_next_member(struct source *source)
{
    struct inflate_state *state = &source->gzip->state;
    source->position -= state->avail_in;
    isal_inflate_reset(state);
    state->crc_flag = ISAL_GZIP;
    TRY(refill_packed(source));
    source->ended = state->avail_in == 0 || state->next_in[0] == 0;
    return NULL;
}

static gtl_error *inflate_gzip(struct source *source, char *buffer, size_t size, size_t *got)
{
    struct inflate_state *state = &source->gzip->state;
    for (*got = 0; *got < size && !source->ended;) {
        if (!state->avail_in)
            TRY(refill_packed(source));
        bool starved = !state->avail_in;
        state->next_out = (uint8_t *)buffer + *got;
        state->avail_out = (uint32_t)(size - *got);
        int status = isal_inflate(state);
        if (status != ISAL_DECOMP_OK)
            return error_failed("the gzip data is corrupt before byte %llu (%s)",
                                (unsigned long long)(source->position - state->avail_in),
                                status == ISAL_INCORRECT_CHECKSUM ? "wrong checksum"
                                                                  : "invalid block");
        *got = size - state->avail_out;
        if (state->block_state == ISAL_BLOCK_FINISH)
            TRY(start_next_member(source));
        else if (starved && state->avail_out)
            source->cut = source->ended = true;
    }
    return NULL;
}

static gtl_error *refuse_zstd(const struct source *source, size_t status)
{
    const ZSTD_inBuffer *in = &source->zstd->in;
    switch (ZSTD_getErrorCode(status)) {
    case ZSTD_error_memory_allocation:
        return out_of_memory();
    case ZSTD_error_frameParameter_windowTooLarge:
        return error_failed("its zstd window is over the limit of 128 MiB; unpack it with "
                            "unzstd --long=31");
    case ZSTD_error_dictionary_wrong:
        return error_failed("it was compressed with a zstd dictionary; unpack it with "
                            "unzstd -D DICTIONARY");
    default:
        return error_failed("the zstd data is corrupt near byte %llu (%s)",
                            (unsigned long long)(source->position - (in->size - in->pos)),
                            ZSTD_getErrorName(status));
    }
}

/* A zstd file may hold several frames, and like gzip may be padded with zeros. */
static gtl_error *inflate_zstd(struct source *source, void *buffer, size_t size, size_t *got)
{
    struct zstd *zstd = source->zstd;
    ZSTD_inBuffer *in = &zstd->in;
    ZSTD_outBuffer out = {buffer, size, 0};
    while (out.pos < size && !source->ended) {
        if (in->pos == in->size) {
            *in = (ZSTD_inBuffer){zstd->packed, 0, 0};
            TRY(read_at(source->fd, zstd->packed, PACKED_BLOCK, source->position, &in->size));
            source->position += in->size;
        }
        bool starved = in->pos == in->size;
        source->ended = !zstd->is_in_frame && (starved || !zstd->packed[in->pos]);
        if (source->ended)
            break;
        size_t status = ZSTD_decompressStream(zstd->stream, &out, in);
        if (ZSTD_isError(status))
            return refuse_zstd(source, status);
        zstd->is_in_frame = status != 0;
        source->cut = source->ended = zstd->is_in_frame && starved && out.pos < size;
    }
    *got = out.pos;
    return NULL;
}

static gtl_error *inflate_into(struct source *source, char *buffer, size_t size, size_t *got)
{
    TRY(source->gzip ? inflate_gzip(source, buffer, size, got)
                     : inflate_zstd(source, buffer, size, got));
    source->inflated += *got;
    if (source->inflated > SMALLEST_BOMB && source->inflated / LARGEST_INFLATION > source->position)
        return error_failed("it inflates by more than the limit of %d to 1", LARGEST_INFLATION);
    return NULL;
}

/* Appends up to `size` bytes, inflated but not converted. */
static gtl_error *read_bytes(struct source *source, struct text *text, size_t size)
{
    size_t got;
    CHECK_ALLOC(text_reserve(text, size));
    if (source_compression(source)) {
        TRY(inflate_into(source, text->bytes + text->length, size, &got));
    } else {
        /* Not asking past the end saves a system call for each of many small files. */
        if (source->file_size)
            size =
                min_size(size, source->file_size - min_size(source->position, source->file_size));
        TRY(read_at(source->fd, text->bytes + text->length, size, source->position, &got));
        source->position += got;
    }
    text->length += got;
    return NULL;
}

static gtl_error *convert_until(struct source *source, size_t size)
{
    struct text *encoded = &source->encoded;
    struct text *ready = &source->ready;
    for (bool more = true; more && ready->length < size;) {
        size_t before = encoded->length;
        TRY(read_bytes(source, encoded, ENCODED_BLOCK));
        more = encoded->length > before;
        size_t in_left = encoded->length;
        size_t out_left = 2 * in_left;
        CHECK_ALLOC(text_reserve(ready, out_left));
        char *in = encoded->bytes;
        char *out = ready->bytes + ready->length;
        if (iconv(source->converter, &in, &in_left, &out, &out_left) == (size_t)-1 &&
            errno != EINVAL)
            return error_failed("the text is not in the encoding that its byte-order mark names");
        ready->length = (size_t)(out - ready->bytes);
        text_drop(encoded, encoded->length - in_left);
    }
    return NULL;
}

gtl_error *source_read(struct source *source, struct text *text, size_t size)
{
    if (source->converts)
        TRY(convert_until(source, size));
    size_t ready = min_size(size, source->ready.length);
    CHECK_ALLOC(text_reserve(text, size));
    text_add_bytes(text, source->ready.bytes, ready);
    text_drop(&source->ready, ready);
    if (!source->converts)
        TRY(read_bytes(source, text, size - ready));
    text_pad(text);
    return NULL;
}

static gtl_error *read_byte_order_mark(struct source *source)
{
    TRY(read_bytes(source, &source->ready, 4));
    struct slice start = text_slice(&source->ready);
    if (slice_starts_with(start, "\xef\xbb\xbf")) {
        source->mark_length = 3;
        text_drop(&source->ready, 3);
    } else if (slice_starts_with(start, "\xff\xfe") || slice_starts_with(start, "\xfe\xff")) {
        bool wide = start.length == 4 && !start.start[2] && !start.start[3];
        source->converter = iconv_open("UTF-8", wide ? "UTF-32" : "UTF-16");
        if ((intptr_t)source->converter == -1)
            return error_errno("cannot convert UTF-16 text");
        source->converts = true;
        source->encoded = source->ready;
        source->ready = (struct text){0};
    }
    return NULL;
}

/* pzstd starts its files with a frame that readers skip. */
static bool is_zstd_magic(uint32_t magic)
{
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static gtl_error *start_reading(struct source *source, const char *path)
{
    struct stat status;
    source->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (source->fd < 0 || fstat(source->fd, &status) != 0)
        return error_errno("cannot open");
    source->file_size = (uint64_t)status.st_size;

    uint32_t magic = 0;
    size_t got;
    TRY(read_at(source->fd, &magic, sizeof magic, 0, &got));
    if (slice_starts_with((struct slice){(const char *)&magic, got}, "\x1f\x8b")) {
        source->gzip = malloc(sizeof *source->gzip);
        CHECK_ALLOC(source->gzip);
        isal_inflate_init(&source->gzip->state);
        source->gzip->state.crc_flag = ISAL_GZIP;
    } else if (is_zstd_magic(le32toh(magic))) {
        CHECK_ALLOC(source->zstd = calloc(1, sizeof *source->zstd));
        CHECK_ALLOC(source->zstd->stream = ZSTD_createDStream());
    }
    return read_byte_order_mark(source);
}

gtl_error *source_open(const char *path, struct source **source)
{
    *source = calloc(1, sizeof **source);
    CHECK_ALLOC(*source);
    gtl_error *error = start_reading(*source, path);
    if (error) {
        source_close(*source);
        *source = NULL;
    }
    return error;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    if (source->fd >= 0)
        close(source->fd);
    if (source->converts)
        iconv_close(source->converter);
    text_free(&source->encoded);
    text_free(&source->ready);
    if (source->zstd)
        ZSTD_freeDStream(source->zstd->stream);
    free(source->zstd);
    free(source->gzip);
    free(source);
}

bool source_is_plain(const struct source *source)
{
    return !source_compression(source) && !source->converts;
}

gtl_error *source_read_at(const struct source *source, struct text *text, size_t size,
                          uint64_t offset)
{
    size_t got;
    CHECK_ALLOC(text_reserve_aligned(text, size));
    TRY(read_at(source->fd, text->bytes + text->length, size, offset + source->mark_length, &got));
    text->length += got;
    text_pad(text);
    return NULL;
}

uint64_t source_size(const struct source *source)
{
    return source->file_size - min_size(source->mark_length, source->file_size);
}

uint64_t source_position(const struct source *source)
{
    return source->position;
}

const char *source_compression(const struct source *source)
{
    return source->gzip ? "gzip" : source->zstd ? "zstd" : NULL;
}

bool source_was_cut(const struct source *source)
{
    return source->cut;
}

/* Whether gzip's trailer or the header of zstd's first frame states `size`. */
static bool states_size(const struct source *source, uint64_t size)
{
    uint32_t trailer;
    char header[ZSTD_LONGEST_HEADER];
    if (source->gzip)
        return pread(source->fd, &trailer, 4, (off_t)source->file_size - 4) == 4 &&
               le32toh(trailer) == (uint32_t)size;
    ssize_t got = pread(source->fd, header, sizeof header, 0);
    return got > 0 && ZSTD_getFrameContentSize(header, (size_t)got) == size;
}

bool source_inflates_to(struct source *source, uint64_t size)
{
    if (!source_compression(source))
        return false;
    if (states_size(source, size))
        return true;
    /* Files that were compressed from a stream, or in parts, do not state their size. */
    char skipped[PACKED_BLOCK];
    size_t got;
    gtl_error *error = NULL;
    while (!error && !source->ended && source->inflated <= size)
        error = inflate_into(source, skipped, sizeof skipped, &got);
    bool matches = !error && source->inflated == size;
    gtl_error_destroy(error);
    return matches;
}

gtl_error *read_file_start(const char *path, size_t limit, struct text *text)
{
    struct source *source;
    TRY(source_open(path, &source));
    gtl_error *error = source_read(source, text, limit);
    source_close(source);
    return error;
}
