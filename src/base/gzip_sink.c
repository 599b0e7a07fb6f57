#include "base/gzip_sink.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>

#define LARGEST_PIECE (256 * MIB) /* ISA-L counts in 32 bits */

struct gzip_sink {
    FILE *file;
    struct isal_zstream stream;
    uint8_t tables[ISAL_DEF_LVL2_DEFAULT];
    uint8_t packed[256 * KIB];
};

struct gzip_sink *gzip_sink_create(FILE *file)
{
    struct gzip_sink *sink = calloc(1, sizeof *sink);
    if (!sink)
        return NULL;
    sink->file = file;
    isal_deflate_init(&sink->stream);
    sink->stream.gzip_flag = IGZIP_GZIP;
    sink->stream.level = 2;
    sink->stream.level_buf = sink->tables;
    sink->stream.level_buf_size = sizeof sink->tables;
    return sink;
}

gtl_error *gzip_sink_write(struct gzip_sink *sink, struct slice bytes, bool is_last)
{
    struct isal_zstream *stream = &sink->stream;
    do {
        size_t offered = min_size(bytes.length, LARGEST_PIECE);
        stream->next_in = (uint8_t *)bytes.start;
        stream->avail_in = (uint32_t)offered;
        stream->end_of_stream = is_last && offered == bytes.length;
        stream->next_out = sink->packed;
        stream->avail_out = sizeof sink->packed;
        if (isal_deflate(stream) != COMP_OK)
            return error_failed("cannot compress the output");
        size_t size = sizeof sink->packed - stream->avail_out;
        if (fwrite(sink->packed, 1, size, sink->file) < size || fflush(sink->file) != 0)
            return error_errno("cannot write the output");
        bytes = slice_between(bytes.start + offered - stream->avail_in, slice_end(bytes));
    } while (bytes.length || (is_last && stream->internal_state.state != ZSTATE_END));
    return NULL;
}
