/* This file pairs the beginnings and ends of a process's ranges. */
#include "read/recording/process.h"

static int64_t stack_key(uint32_t thread, uint32_t domain)
{
    return (int64_t)((uint64_t)thread << 32 | domain);
}

static gtl_error *begin_range(struct process_file *file, struct recorded_stream *stream,
                              const struct recorded_name *name, enum word_tag tag)
{
    struct profile *profile = file->profile;
    uint32_t index = name ? (uint32_t)profile->ranges.count : NO_INDEX;
    CHECK_ALLOC(tag == WORD_PUSH || vec_push(&stream->started, index));
    if (!name)
        return NULL;
    uint32_t domain = name->domain ? intmap_get(&file->domains, name->domain) : 0;
    struct range range = {stream->time,
                          stream->time,
                          name->text,
                          domain == NO_INDEX ? 0 : domain,
                          .thread = stream->thread,
                          .is_open = true,
                          .is_task = tag == WORD_START_TASK};
    struct range_origin origin = {(uint32_t)(stream - file->streams.items), NO_INDEX};
    if (tag == WORD_PUSH) {
        origin.below = intmap_get(&file->stack_tops, stack_key(stream->thread, name->domain));
        CHECK_ALLOC(intmap_set(&file->stack_tops, stack_key(stream->thread, name->domain), index));
    }
    CHECK_ALLOC(vec_push(&profile->ranges, range) && vec_push(&file->origins, origin));
    return NULL;
}

static void end_range(struct process_file *file, uint32_t index, int64_t time, uint32_t thread)
{
    struct range *range = index == NO_INDEX ? NULL : &file->profile->ranges.items[index];
    if (!range || !range->is_open)
        return;
    range->end = max_i64(time, range->start);
    range->is_open = false;
    range->ended_on_other_thread = thread != range->thread;
}

static uint32_t started_range(const struct recorded_stream *stream, uint64_t position)
{
    return position < stream->started.count ? stream->started.items[position] : NO_INDEX;
}

/* An end without a beginning is of a range from before a fork, or before the recording. */
gtl_error *take_range_word(struct process_file *file, struct recorded_stream *stream,
                           struct chunk *chunk, const struct word *word)
{
    chunk->is_damaged =
        word->tag == WORD_NONE || word->tag > WORD_END || stream->time > TIME_LIMIT - word->step;
    if (chunk->is_damaged)
        return NULL;
    stream->time += word->step;
    see_event(file, word->tag == WORD_POP || word->tag == WORD_END ? INT64_MAX : stream->time,
              stream->time);
    if (!(file->parts & PART_RANGES) || stream->thread == NO_INDEX)
        return NULL;
    if (word->tag == WORD_END) {
        end_range(file, started_range(stream, stream->started.count - 1 - word->argument),
                  stream->time, stream->thread);
    } else if (word->tag == WORD_POP) {
        int64_t key = stack_key(stream->thread, word->argument);
        uint32_t top = intmap_get(&file->stack_tops, key);
        if (top == NO_INDEX || top < stream->trusted_from)
            return NULL;
        end_range(file, top, stream->time, stream->thread);
        CHECK_ALLOC(
            intmap_set(&file->stack_tops, key, file->origins.items[top - file->first_range].below));
    } else {
        return begin_range(file, stream, name_in_slot(stream, chunk, word->argument), word->tag);
    }
    return NULL;
}

gtl_error *finish_ranges(struct process_file *file, bool is_whole)
{
    struct profile *profile = file->profile;
    for (size_t i = 0; i < file->distant_ends.count; i++) {
        const struct distant_end *end = &file->distant_ends.items[i];
        uint32_t index =
            intmap_get(&file->stream_of_number, (int64_t)(end->record.id >> RANGE_INDEX_BITS));
        const struct recorded_stream *stream =
            index == NO_INDEX ? NULL : &file->streams.items[index];
        uint64_t number = end->record.id % ((uint64_t)1 << RANGE_INDEX_BITS);
        if (stream)
            end_range(file, started_range(stream, number - 1 - stream->first_start),
                      end->record.time, end->thread);
    }
    const struct file_header *header = file->header;
    int64_t last = max_i64(file->last_event, max_i64(header->ended, header->last_seen));
    size_t kept = file->first_range;
    for (size_t i = file->first_range; file->streams.items && i < profile->ranges.count; i++) {
        struct range range = profile->ranges.items[i];
        const struct recorded_stream *stream =
            &file->streams.items[file->origins.items[i - file->first_range].stream];
        /* Its end may be among what was lost. */
        if (range.is_open && header->interruptions)
            note_missed(&profile->notes, header, 1);
        if (range.is_open && (header->interruptions || i < stream->trusted_from))
            continue;
        /* Where a part is lost, a range is known to be open only until its thread's last word. */
        if (range.is_open)
            range.end = max_i64(is_whole && !header->stopped ? last : stream->time, range.start);
        notes_count(&profile->notes, NOTE_OPEN_RANGE, range.is_open);
        profile->ranges.items[kept++] = range;
    }
    profile->ranges.count = kept;
    return NULL;
}
