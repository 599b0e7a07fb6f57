/* This file reads a report: its strings and GPUs, then its events, then thread names and ranks. */
#include "read/nsys/report.h"

#include "base/files.h"
#include "read/nsys/converter.h"

#define LARGEST_TABLE (1024 * MIB) /* of strings or schemas, unpacked */
#define SESSION_CLOCK 3
#define HOSTNAME_PROPERTY 619

/* The frame stays in the file's arena. Without one, the message is empty. */
static gtl_error *unpack_table(struct report_file *file, struct frames place, struct message *table)
{
    struct packed_frame frame;
    struct slice content = slice_of("");
    if (place.at < place.end) {
        TRY(next_packed_frame(file, &place, LARGEST_TABLE, &frame));
        char *room = arena_alloc(&file->arena, frame.size + frame.unpacked_size);
        CHECK_ALLOC(room);
        TRY(unpack_frame(file, frame, room, &content));
    }
    *table = message_of(content, &file->is_damaged);
    return place.at == place.end ? NULL : not_understood("it has frames of an unknown kind");
}

static gtl_error *read_strings(struct report_reader *reader)
{
    struct nsys_reader *nsys = &reader->nsys;
    struct message table;
    TRY(unpack_table(&reader->file, reader->file.strings, &table));
    for (struct message text; next_child(&table, 1, &text);)
        CHECK_ALLOC(vec_push(&nsys->strings,
                             (struct shared_string){message_bytes(text), .is_in_place = true}));
    if ((int64_t)nsys->strings.count != integer_at(reader->file.index, 3, 0))
        return not_understood("it does not hold as many strings as its index says");
    return NULL;
}

static struct db_value integer_cell(struct message message, uint64_t number)
{
    return db_integer_of(integer_at(message, number, UNKNOWN));
}

static struct db_value text_cell(struct message message, uint64_t number)
{
    return db_text_of(text_at(message, number));
}

/* An id that is out of range is a fault. */
static struct slice string_at(const struct nsys_reader *nsys, struct message message,
                              uint64_t number)
{
    const struct shared_string *string = shared_string(nsys, integer_cell(message, number));
    if (!string)
        reject_message(&message);
    return string && is_name(string->text) ? string->text : slice_of("");
}

static gtl_error *read_devices(struct nsys_reader *nsys, struct message devices)
{
    struct message item;
    for (struct message list = devices; next_child(&list, 7, &item);)
        TRY(take_gpu(nsys, (struct db_value[]){integer_cell(item, 1), db_integer_of(UNKNOWN),
                                               integer_cell(item, 15), text_cell(item, 2),
                                               text_cell(item, 5), text_cell(item, 3),
                                               integer_cell(item, 11), integer_cell(item, 14),
                                               integer_cell(item, 41), integer_cell(item, 42),
                                               integer_cell(item, 12)}));
    for (struct message list = devices; next_child(&list, 1, &item);)
        TRY(take_cuda_device(nsys,
                             (struct db_value[]){integer_cell(item, 25), integer_cell(item, 24),
                                                 text_cell(item, 26)}));
    for (struct message list = devices; next_child(&list, 9, &item);)
        TRY(take_cuda_device(nsys, (struct db_value[]){integer_cell(item, 3), integer_cell(item, 2),
                                                       integer_cell(item, 1)}));
    return NULL;
}

static gtl_error *add_sample_type(struct report_reader *reader, int64_t id, struct message type)
{
    CHECK_ALLOC(intmap_set(&reader->first_field, id, (uint32_t)reader->fields.count));
    int64_t position = 0;
    for (struct message item; next_child(&type, 3, &item); position++) {
        int64_t size = integer_at(item, 3, 0);
        int64_t offset = integer_at(item, 2, 0);
        int64_t number_type =
            integer_at(item, 8, integer_at(item, 4, 0) == 1 ? SIGNED_FIELD : UNSIGNED_FIELD);
        if (size < 1 || size > 8 || offset < 0 || offset > INT32_MAX || number_type < 0 ||
            number_type > DOUBLE_FIELD ||
            (number_type >= FLOAT_FIELD && size != (number_type == FLOAT_FIELD ? 4 : 8)))
            return not_understood("a GPU metric has an unknown form");
        struct sampled_field field = {NO_INDEX, (uint32_t)offset, (uint32_t)size, number_type};
        TRY(find_metric_track(&reader->nsys, id, position, string_at(&reader->nsys, item, 1),
                              &field.track));
        CHECK_ALLOC(field.track == NO_INDEX || vec_push(&reader->fields, field));
    }
    CHECK_ALLOC(vec_push(&reader->fields, (struct sampled_field){.track = NO_INDEX}));
    return NULL;
}

/* A type's id starts with that of its source. Other sources than this one sample no GPU. */
static gtl_error *read_sample_types(struct report_reader *reader)
{
    struct intmap *sources = &reader->nsys.metrics.sources;
    struct message item;
    for (struct message list = reader->file.index; next_child(&list, 13, &item);) {
        const struct shared_string *name = shared_string(&reader->nsys, integer_cell(item, 3));
        if (!name || !slice_is(name->text, "GpuMetrics"))
            continue;
        if (integer_at(item, 2, 0) != SESSION_CLOCK)
            return not_understood("its GPU metrics are on another clock");
        CHECK_ALLOC(intmap_set(sources, integer_at(item, 1, 0), 0));
    }
    for (struct message list = reader->file.index; next_child(&list, 14, &item);) {
        int64_t id = integer_at(item, 1, 0);
        if (intmap_get(sources, id & ~(int64_t)UINT32_MAX) != NO_INDEX)
            TRY(add_sample_type(reader, id, item));
    }
    return NULL;
}

static gtl_error *read_thread_names(struct report_reader *reader)
{
    int64_t count = 0;
    for (struct message list = reader->file.thread_names, item; next_child(&list, 1, &item);
         count++)
        TRY(take_thread_name(&reader->nsys,
                             (struct db_value[]){integer_cell(item, 4),
                                                 db_text_of(string_at(&reader->nsys, item, 2))}));
    if (count != integer_at(reader->file.index, 5, 0))
        return not_understood("it does not name as many threads as its index says");
    return NULL;
}

static void read_host_name(struct report_reader *reader)
{
    for (struct message list = child_at(child_at(reader->file.session, 1), 2), property;
         next_child(&list, 1, &property);)
        if (integer_at(property, 1, 0) == HOSTNAME_PROPERTY)
            set_host_name(reader->nsys.profile, text_at(property, 2));
}

static gtl_error *read_report_itself(struct report_reader *reader)
{
    struct nsys_reader *nsys = &reader->nsys;
    struct report_file *file = &reader->file;
    struct message schemas;
    TRY(open_report(reader->request->path, file));
    TRY(read_strings(reader));
    for (struct message list = file->target, machine; next_child(&list, 1, &machine);)
        TRY(read_devices(nsys, child_at(machine, 2)));
    if (reader->parts & PART_SAMPLES)
        TRY(read_sample_types(reader));
    TRY(read_batches(reader));
    TRY(settle_ranges(nsys, integer_at(file->session, 17, 0), integer_at(file->session, 18, 0)));
    TRY(read_thread_names(reader));
    TRY(unpack_table(file, file->schemas, &schemas));
    TRY(read_ranks(reader, schemas));
    read_host_name(reader);
    nsys->profile->origin = session_start_of(file);
    notes_count(&nsys->profile->notes, NOTE_NEWER_CAPTURE, file->is_newer);
    return file->is_damaged ? not_understood("its description of the capture is damaged") : NULL;
}

static gtl_error *read_through_nsys(struct read_request request, struct profile *profile,
                                    const char *reason)
{
    struct arena arena = {0};
    const char *folder = NULL;
    gtl_error *error = export_report(&arena, request.path, &folder, &request.path);
    if (error) {
        gtl_error *cause = error;
        error = error_failed("gputally cannot decode this report: %s. %s", reason,
                             gtl_error_message(cause));
        gtl_error_destroy(cause);
    } else {
        /* Progress counts bytes of the report, so those of its export must not be reported. */
        request.advance = NULL;
        error = read_nsys_export(&request, profile);
        notes_add(&profile->notes, NOTE_THROUGH_NSYS, 1, "%s", reason);
    }
    if (folder)
        remove_folder(folder);
    arena_free(&arena);
    return error;
}

static gtl_error *decode_report(const struct read_request *request, struct profile *profile,
                                bool only_checks)
{
    struct report_reader reader = {new_nsys_reader(profile, request->parts), .request = request,
                                   .parts = parts_to_read(request->parts),
                                   .only_checks = only_checks};
    gtl_error *error = read_report_itself(&reader);
    free_nsys_reader(&reader.nsys);
    close_report(&reader.file);
    vec_free(&reader.fields);
    intmap_free(&reader.first_field);
    intmap_free(&reader.environments);
    intmap_free(&reader.gpu_pid_index);
    vec_free(&reader.gpu_pids);
    return error;
}

bool is_decodable(const char *path)
{
    struct profile profile;
    profile_init(&profile);
    gtl_error *error =
        decode_report(&(struct read_request){path, .parts = ~0U, .threads = 1}, &profile, true);
    profile_free(&profile);
    gtl_error_destroy(error);
    return !error;
}

static gtl_error *read_report(const struct read_request *request, struct profile *profile)
{
    gtl_error *fault = decode_report(request, profile, false);
    if (!fault || gtl_error_get_kind(fault) != GTL_ERROR_FORMAT)
        return fault;
    profile_free(profile);
    profile_init(profile);
    gtl_error *error = read_through_nsys(*request, profile, gtl_error_message(fault));
    gtl_error_destroy(fault);
    return error;
}

bool identify_report(const char *path, struct capture_identity *identity)
{
    struct report_file file;
    gtl_error *error = open_report(path, &file);
    *identity = (struct capture_identity){0};
    if (!error) {
        identity->start = session_start_of(&file);
        identity->stop = integer_at(file.session, 18, 0);
        for (struct message item; next_child(&file.thread_names, 1, &item);)
            add_thread_to_identity(identity, (struct db_value[]){integer_cell(item, 4)});
    }
    close_report(&file);
    gtl_error_destroy(error);
    return !error;
}

static bool is_report(const struct probe *probe)
{
    return slice_starts_with(probe->head, REPORT_MAGIC);
}

const struct format nsys_report_format = {"nsys_report",
                                          is_report,
                                          .read = read_report,
                                          .title = "Nsight Systems",
                                          .extensions = ".nsys-rep, .qdrep",
                                          .needs_plain_file = true};
