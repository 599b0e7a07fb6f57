/* This file reads the files of recorded processes. Those that share a GPU make one profile. */
#include "read/recording/process.h"

#include "read/common/emit_nvtx.h"

static gtl_error *find_stream(struct process_file *file, const struct chunk_header *header,
                              struct recorded_stream **found)
{
    uint32_t index = intmap_get(&file->stream_of_number, header->stream);
    if (index == NO_INDEX) {
        struct recorded_stream fresh = {arena_array(&file->arena, struct recorded_name, NAME_SLOTS),
                                        .thread = NO_INDEX};
        /* A thread that was interrupted goes on in a new stream, and may have missed some pops. */
        fresh.trusted_from = file->header->interruptions ? file->profile->ranges.count : 0;
        index = (uint32_t)file->streams.count;
        CHECK_ALLOC(fresh.names && vec_push(&file->streams, fresh) &&
                    intmap_set(&file->stream_of_number, header->stream, index));
    }
    struct recorded_stream *stream = *found = &file->streams.items[index];
    /* The lost chunk may have given a slot another name, or ended a range. */
    if (header->sequence != stream->next_sequence) {
        notes_add(&file->profile->notes, NOTE_DAMAGED_EVENT, 1, "a part of the recording is lost");
        memset(stream->names, 0, NAME_SLOTS * sizeof *stream->names);
        stream->started.count = 0;
        stream->first_start = header->starts;
        stream->trusted_from = file->profile->ranges.count;
    }
    stream->next_sequence = header->sequence + 1;
    stream->time = header->time;
    return NULL;
}

static void take_name(struct process_file *file, struct recorded_stream *stream,
                      struct chunk *chunk, struct word *word)
{
    struct name_record record;
    if (!TAKE_FIXED(chunk, word, &record) || (chunk->is_damaged = record.slot >= NAME_SLOTS))
        return;
    stream->names[record.slot] = (struct recorded_name){
        profile_add_text(file->profile, word->body.length ? word->body : slice_of("[unnamed]")),
        record.domain};
}

static gtl_error *take_thread(struct process_file *file, struct recorded_stream *stream,
                              struct chunk *chunk, struct word *word)
{
    struct profile *profile = file->profile;
    struct thread_record record;
    if (!TAKE_FIXED(chunk, word, &record))
        return NULL;
    uint32_t thread = profile_thread(profile, file->process, record.tid, record.tid);
    CHECK_ALLOC(thread != NO_INDEX);
    if (word->body.length)
        profile->threads.items[thread].name = profile_add_text(profile, word->body);
    if (word->argument == RECORD_THREAD)
        stream->thread = thread;
    return NULL;
}

static gtl_error *take_record(struct process_file *file, struct recorded_stream *stream,
                              struct chunk *chunk, struct word *word)
{
    struct domain_record domain;
    struct distant_end end = {.thread = stream->thread};
    int64_t time;
    switch (word->argument) {
    case RECORD_TIME:
        if (TAKE_FIXED(chunk, word, &time) && !(chunk->is_damaged = !is_valid_span(0, time)))
            stream->time = time;
        return NULL;
    case RECORD_NAME:
        take_name(file, stream, chunk, word);
        return NULL;
    case RECORD_DOMAIN:
        CHECK_ALLOC(
            !TAKE_FIXED(chunk, word, &domain) ||
            intmap_set(&file->domains, domain.number, profile_add_text(file->profile, word->body)));
        return NULL;
    case RECORD_THREAD:
    case RECORD_THREAD_NAME:
        return take_thread(file, stream, chunk, word);
    case RECORD_END:
        if (!TAKE_FIXED(chunk, word, &end.record) ||
            (chunk->is_damaged = !is_valid_span(0, end.record.time)))
            return NULL;
        see_event(file, INT64_MAX, end.record.time);
        CHECK_ALLOC(!(file->parts & PART_RANGES) || vec_push(&file->distant_ends, end));
        return NULL;
    default:
        return take_gpu_record(file, stream, chunk, word);
    }
}

static gtl_error *take_chunk(void *context, struct chunk *chunk)
{
    struct process_file *file = context;
    struct recorded_stream *stream;
    TRY(find_stream(file, &chunk->header, &stream));
    for (struct word word; next_word(chunk, &word);)
        TRY(word.tag == WORD_RECORD ? take_record(file, stream, chunk, &word)
                                    : take_range_word(file, stream, chunk, &word));
    stream->next_sequence -= chunk->is_damaged;
    return NULL;
}

static gtl_error *read_file(struct process_file *file, const struct read_request *request,
                            const struct recorded_file *recorded)
{
    struct profile *profile = file->profile;
    const struct file_header *header = file->header;
    bool is_whole;
    file->process = profile_process(profile, (int64_t)recorded_process_key(header), header->pid);
    CHECK_ALLOC(file->process != NO_INDEX);
    struct process *process = &profile->processes.items[file->process];
    process->rank = header->rank >= 0 ? header->rank : process->rank;
    process->world_size = header->world_size > 0 ? header->world_size : process->world_size;
    TRY(walk_chunks(request, recorded, &profile->notes, take_chunk, file, &is_whole));
    int64_t open_before = profile->notes.counts[NOTE_OPEN_RANGE];
    TRY(finish_ranges(file, is_whole));
    note_recording_losses(&profile->notes, header);
    /* A pool ends its idle workers with a signal, which is worth a note only if one was at work. */
    if (!header->ended &&
        (profile->notes.counts[NOTE_OPEN_RANGE] > open_before || file->has_untimed_work))
        notes_add(&profile->notes, NOTE_UNFINISHED_PROCESS, 1, "pid %lld", (long long)header->pid);
    return finish_gpu_ops(file);
}

static void free_file(struct process_file *file)
{
    for (size_t i = 0; i < file->streams.count; i++)
        vec_free(&file->streams.items[i].started);
    vec_free(&file->streams);
    vec_free(&file->origins);
    vec_free(&file->distant_ends);
    vec_free(&file->devices);
    vec_free(&file->device_names);
    intmap_free(&file->stream_of_number);
    intmap_free(&file->stack_tops);
    intmap_free(&file->domains);
    arena_free(&file->arena);
}

static gtl_error *read_processes(const struct read_request *request, struct profile *profile)
{
    struct recorded_file *files;
    size_t count;
    TRY(list_recorded_files(request, profile, &files, &count));
    for (size_t i = 0; i < count; i++) {
        struct process_file file = {profile, &files[i].header, request->parts,
                                    .first_range = profile->ranges.count,
                                    .first_op = profile->ops.count};
        for (size_t k = 0; k < i; k++)
            if (files[k].header.pid == files[i].header.pid && files[k].header.gpu_count)
                file.correlation_base += (int64_t)1 << 32;
        gtl_error *error = read_file(&file, request, &files[i]);
        free_file(&file);
        TRY(error);
    }
    return name_nvtx_operators(profile);
}

static bool probe_process(const struct probe *probe)
{
    return has_recording_role(probe, ROLE_OF_PROCESS);
}

const struct format recording_format = {"recording",
                                        probe_process,
                                        .read = read_processes,
                                        .extensions = ".gtl",
                                        .group = group_processes,
                                        .is_anonymous = true};
