#include "read/snapshot/records.h"

#include "base/pattern.h"
#include "model/frame_names.h"

static const struct record no_record = {UNKNOWN, UNKNOWN, .device = UNKNOWN, .time_us = UNKNOWN};

/* This is a key of `frame_keys`, so it has no padding. */
struct frame {
    string_id filename;
    string_id name;
    int64_t line;
};

static ALWAYS_INLINE int64_t content_if(pickle_value value, enum pickle_kind kind,
                                        int64_t otherwise)
{
    return pickle_kind(value) == kind ? pickle_content(value) : otherwise;
}

#define INTEGER_IN(value) content_if(value, PICKLE_INTEGER, UNKNOWN)
#define STRING_IN(value) ((string_id)content_if(value, PICKLE_STRING, 0))
#define LIST_IN(value) ((container_id)content_if(value, PICKLE_LIST, 0))

/* The only C++ frames that help a user are those of autograd's nodes, such as MmBackward0. */
static void name_native_frame(struct records *records, struct slice name, struct container *named)
{
    static const char prefix[] = "torch::autograd::generated::";
    const char *end = slice_starts_with(name, prefix) ? slice_find(name, "::apply(") : NULL;
    if (!end || end <= name.start + strlen(prefix))
        return;
    named->rank = BACKWARD_NODE;
    named->source =
        profile_add_text(records->profile, slice_between(name.start + strlen(prefix), end));
}

/* A script may have no extension. Of native code, only the headers of C++ have none. */
static bool is_bare_script(struct slice file, int64_t line)
{
    size_t length = file.length;
    while (length && !strchr("./\\?", file.start[length - 1]))
        length--;
    return line > 0 && length < file.length && (!length || file.start[length - 1] != '.') &&
           !slice_find(file, "/c++/");
}

/* Spells a Python frame as PyTorch's profiler does. */
static gtl_error *name_frame(struct records *records, struct frame frame, struct container *named)
{
    const struct pool *strings = &records->builder.strings;
    struct slice file = pool_slice(strings, frame.filename);
    struct slice name = pool_slice(strings, frame.name);
    bool is_script = !any_pattern_matches("*.py|*.pyw|*.ipynb|<*>", file);
    *named = (struct container){.is_frame = true};
    if (is_script && !is_bare_script(file, frame.line)) {
        name_native_frame(records, name, named);
        return NULL;
    }
    struct text full = {0};
    struct text shown = {0};
    for (size_t i = 0; i < file.length; i++)
        text_add_char(&full, (char)(file.start[i] == '\\' ? '/' : file.start[i]));
    text_printf(&full, "(%lld): ", (long long)max_i64(frame.line, 0));
    text_add_slice(&full, name);
    enum frame_origin origin = frame_origin(text_slice(&full));
    if (origin != ORIGIN_RUNTIME) {
        /* The top level of a script may only start an installed program, as bin/vllm does. */
        bool may_be_launcher = is_script && slice_is(name, "<module>");
        named->rank = origin == ORIGIN_USER && !may_be_launcher ? USER_LINE : LIBRARY_LINE;
        add_frame_name(&shown, text_slice(&full));
        named->source = profile_add_text(records->profile, text_slice(&shown));
    }
    bool has_failed = full.failed || shown.failed;
    text_free(&full);
    text_free(&shown);
    CHECK_ALLOC(!has_failed);
    return NULL;
}

/* Older releases write a new dict for each use of a frame, so equal ones are named once. */
static gtl_error *take_frame(struct records *records, struct frame frame, struct container *dict)
{
    enum { LONGEST_PART = 4 * KIB }; /* of a Python frame; C++ names can be far longer */
    const struct pool *strings = &records->builder.strings;
    *dict = (struct container){.is_frame = true};
    if (pool_slice(strings, frame.filename).length > LONGEST_PART ||
        pool_slice(strings, frame.name).length > LONGEST_PART)
        return NULL;
    size_t id = pool_add_value(&records->frame_keys, &frame);
    CHECK_ALLOC(id);
    if (id > records->frames.count) {
        TRY(name_frame(records, frame, dict));
        CHECK_ALLOC(vec_push(&records->frames, *dict));
    }
    *dict = records->frames.items[id - 1];
    return NULL;
}

static ALWAYS_INLINE void take_key(struct records *records, string_id key, pickle_value value,
                                   struct record *record, struct frame *frame)
{
    switch (key) {
    case WORD_addr:
    case WORD_address:
        record->address = content_if(value, PICKLE_WIDE_INTEGER, INTEGER_IN(value));
        break;
    case WORD_size:
    case WORD_total_size:
        record->size = INTEGER_IN(value);
        break;
    case WORD_device:
    case WORD_device_free:
        record->device = INTEGER_IN(value);
        break;
    case WORD_requested_size:
    case WORD_real_size:
    case WORD_time_us:
        record->time_us = INTEGER_IN(value);
        break;
    case WORD_action:
    case WORD_state:
    case WORD_stage:
        record->word = STRING_IN(value);
        break;
    case WORD_name:
        record->name = frame->name = STRING_IN(value);
        break;
    case WORD_filename:
        frame->filename = STRING_IN(value);
        break;
    case WORD_line:
        frame->line = INTEGER_IN(value);
        break;
    case WORD_frames:
        record->frames = LIST_IN(value);
        break;
    case WORD_blocks:
    case WORD_history:
        record->parts = LIST_IN(value);
        break;
    case WORD_segments:
        records->snapshots += LIST_IN(value) != 0;
        records->segments = LIST_IN(value);
        break;
    case WORD_device_traces:
        records->device_traces = LIST_IN(value);
        break;
    case WORD_external_annotations:
        records->annotations = LIST_IN(value);
        break;
    default:
        break;
    }
}

static gtl_error *fill_dict(struct records *records, struct container *dict,
                            const pickle_value *items, size_t count)
{
    bool is_new = !dict->record;
    CHECK_ALLOC(!is_new || vec_push(&records->all, no_record));
    dict->record = is_new ? (uint32_t)records->all.count : dict->record;
    struct record *record = &records->all.items[dict->record - 1];
    struct frame frame = {0};
    for (size_t i = 0; i < count; i += 2)
        take_key(records, STRING_IN(items[i]), items[i + 1], record, &frame);
    if (!frame.filename)
        return NULL;
    records->all.count -= is_new;
    return take_frame(records, frame, dict);
}

/*
 * A stack starts with its innermost frame, and is reduced to the first one with the highest rank.
 * Other lists keep their items.
 */
static gtl_error *fill_list(struct records *records, struct container *list,
                            const pickle_value *items, size_t count)
{
    const struct container *all = records->containers.items;
    for (size_t i = 0; i < count && list->rank != USER_LINE; i++) {
        container_id id = (container_id)content_if(items[i], PICKLE_DICT, LIST_IN(items[i]));
        if (!all[id].is_frame) {
            CHECK_ALLOC(vec_push(&records->links, (struct link){id, 0}));
            *(list->last ? &records->links.items[list->last - 1].next : &list->first) =
                (uint32_t)records->links.count;
            list->last = (uint32_t)records->links.count;
        } else if (all[id].rank > list->rank) {
            list->rank = all[id].rank;
            list->source = all[id].source;
        }
    }
    return NULL;
}

static bool add_new_containers(struct records *records)
{
    return vec_extend_to(&records->containers, (size_t)records->builder.container_count + 1);
}

static gtl_error *fill(struct pickle_builder *builder, pickle_value container,
                       const pickle_value *items, size_t count)
{
    struct records *records = (struct records *)builder;
    CHECK_ALLOC(add_new_containers(records));
    struct container *filled = &records->containers.items[pickle_content(container)];
    return pickle_kind(container) == PICKLE_DICT ? fill_dict(records, filled, items, count)
                                                 : fill_list(records, filled, items, count);
}

gtl_error *read_records(const struct read_request *request, struct profile *profile,
                        struct records *records)
{
#define WORD_TEXT(word) #word,
    static const char *const words[] = {WORDS(WORD_TEXT)};
    *records = (struct records){.builder.fill = fill, .profile = profile};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        CHECK_ALLOC(pool_add_string(&records->builder.strings, words[i]));
    pickle_value root;
    TRY(decode_pickle(request, &records->builder, &profile->notes, &root));
    CHECK_ALLOC(add_new_containers(records));
    if (records->snapshots > 1)
        return error_failed("this pickle holds %zu snapshots; dump each to a file of its own",
                            records->snapshots);
    /* torch.cuda.memory_snapshot() gives the segments alone. */
    if (!records->snapshots)
        records->segments = LIST_IN(root);
    return NULL;
}

void free_records(struct records *records)
{
    pool_free(&records->builder.strings);
    pool_free(&records->frame_keys);
    vec_free(&records->containers);
    vec_free(&records->all);
    vec_free(&records->links);
    vec_free(&records->frames);
}

gtl_error *open_list(struct records *records, container_id list, uint32_t *cursor)
{
    struct container *container = &records->containers.items[list];
    *cursor = container->first;
    if (*cursor && container->was_walked)
        return error_failed("one list of blocks or events stands in several places, which is so "
                            "in no snapshot that PyTorch writes");
    container->was_walked = true;
    return NULL;
}

const struct record *record_of(const struct records *records, container_id id)
{
    uint32_t record = records->containers.items[id].record;
    return record ? &records->all.items[record - 1] : &no_record;
}

const struct record *first_record(const struct records *records, container_id list)
{
    uint32_t first = records->containers.items[list].first;
    return record_of(records, first ? records->links.items[first - 1].item : 0);
}
