/*
 * This file exports a table through Arrow's C data interface. The data is copied, and each schema
 * or array owns its memory, because consumers may move children out and release them on any thread.
 */
#include "columns.h"

#include <errno.h>

/* Arrow's specification defines these layouts. */
struct arrow_schema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct arrow_schema **children, *dictionary;
    void (*release)(struct arrow_schema *);
    void *private_data;
};

struct arrow_array {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct arrow_array **children, *dictionary;
    void (*release)(struct arrow_array *);
    void *private_data;
};

struct arrow_stream {
    int (*get_schema)(struct arrow_stream *, struct arrow_schema *);
    int (*get_next)(struct arrow_stream *, struct arrow_array *);
    const char *(*get_last_error)(struct arrow_stream *);
    void (*release)(struct arrow_stream *);
    void *private_data;
};

#define NULLABLE 2

/* A short text lies in its view, from `prefix` on. A longer one lies in a buffer. */
struct arrow_view {
    int32_t length;
    char prefix[4];
    int32_t buffer, offset;
};

#define LONGEST_TEXT_IN_VIEW 12

enum { VALIDITY, VALUES, TEXT_BYTES, TEXT_SIZES, BUFFERS_OF_VIEWS };

static void free_arena(struct arena *arena)
{
    if (arena)
        arena_free(arena);
    free(arena);
}

static void release_schema(struct arrow_schema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release)
            schema->children[i]->release(schema->children[i]);
    free_arena(schema->private_data);
    schema->release = NULL;
}

static void release_array(struct arrow_array *array)
{
    for (int64_t i = 0; i < array->n_children; i++)
        if (array->children[i]->release)
            array->children[i]->release(array->children[i]);
    free_arena(array->private_data);
    array->release = NULL;
}

/* The children are left zeroed. The caller must release the schema even if this fails. */
static bool make_schema(struct arrow_schema *schema, const char *format, const char *name,
                        size_t children)
{
    struct arena *arena = calloc(1, sizeof *arena);
    *schema = (struct arrow_schema){format, .flags = children ? 0 : NULLABLE,
                                    .release = release_schema, .private_data = arena};
    if (!arena || !(schema->name = arena_copy(arena, slice_of(name))) ||
        !(schema->children = arena_array(arena, struct arrow_schema *, children)))
        return false;
    for (; (size_t)schema->n_children < children; schema->n_children++)
        if (!(schema->children[schema->n_children] = arena_array(arena, struct arrow_schema, 1)))
            return false;
    return true;
}

/* `array` is the table's, if it may have columns of views; or NULL. */
static bool describe_table(struct arrow_schema *schema, const Table *table,
                           const struct arrow_array *array)
{
    static const char *const formats[] = {
        [GTL_TEXT] = "U", [GTL_INTEGER] = "l", [GTL_REAL] = "g", [GTL_BOOLEAN] = "b"};
    bool is_done = make_schema(schema, "+s", "", table->column_count);
    for (size_t i = 0; is_done && i < table->column_count; i++) {
        const struct column *column = column_at(table, i);
        bool has_views = array && array->children[i]->n_buffers == BUFFERS_OF_VIEWS;
        is_done = make_schema(schema->children[i], has_views ? "vu" : formats[column->type],
                              column->name, 0);
    }
    return is_done || no_memory();
}

static bool make_array(struct arrow_array *array, size_t rows, size_t children)
{
    struct arena *arena = calloc(1, sizeof *arena);
    *array = (struct arrow_array){(int64_t)rows, .n_buffers = 1, .release = release_array,
                                  .private_data = arena};
    if (!arena || !(array->buffers = arena_array(arena, const void *, BUFFERS_OF_VIEWS)) ||
        !(array->children = arena_array(arena, struct arrow_array *, children)))
        return false;
    for (; (size_t)array->n_children < children; array->n_children++)
        if (!(array->children[array->n_children] = arena_array(arena, struct arrow_array, 1)))
            return false;
    return true;
}

static void *add_buffer(struct arrow_array *array, size_t size)
{
    void *buffer = arena_alloc(array->private_data, size);
    array->buffers[array->n_buffers++] = buffer;
    return buffer;
}

/* Packs a bit for each cell, which is set if `is_set` holds. Returns how many are. */
static inline int64_t pack_bits(uint64_t *words, const gtl_cell *cells, size_t rows,
                                bool (*is_set)(gtl_cell))
{
    int64_t count = 0;
    for (size_t first = 0; first < rows; first += 64) {
        uint64_t word = 0;
        for (size_t bit = min_size(64, rows - first); bit-- > 0;)
            word = word << 1 | is_set(cells[first + bit]);
        words[first / 64] = word;
        count += __builtin_popcountll(word);
    }
    return count;
}

static bool is_known_integer(gtl_cell cell)
{
    return cell.integer != GTL_NULL;
}

static bool is_known_real(gtl_cell cell)
{
    return !isnan(cell.real);
}

static bool is_not_zero(gtl_cell cell)
{
    return cell.integer;
}

/* Each id is replaced by its text's offset, and the cell after the last gets the end. */
static bool spell_out_texts(struct arrow_array *array, const struct column_copy *copy)
{
    size_t size = 0;
    for (int64_t row = 0; row < array->length; row++)
        size += pool_slice(&copy->texts, (string_id)copy->cells[row].integer).length;
    char *bytes = add_buffer(array, size);
    size_t offset = 0;
    for (int64_t row = 0; bytes && row <= array->length; row++) {
        struct slice text = pool_slice(&copy->texts, (string_id)copy->cells[row].integer);
        memcpy(bytes + offset, text.start, text.length);
        copy->cells[row].integer = (int64_t)offset;
        offset += text.length;
    }
    return bytes;
}

/* The rows share one copy of each text. `size` is that of all the distinct texts. */
static bool view_texts(struct arrow_array *array, const struct column_copy *copy, size_t size)
{
    struct arrow_view *views =
        arena_array(array->private_data, struct arrow_view, (size_t)array->length);
    struct arrow_view *of_ids = calloc(pool_id_limit(&copy->texts), sizeof *of_ids);
    char *bytes = add_buffer(array, size);
    int64_t *used = add_buffer(array, sizeof *used);
    bool is_done = views && of_ids && bytes && used;
    for (string_id id = 1; is_done && id < pool_id_limit(&copy->texts); id++) {
        struct slice text = pool_slice(&copy->texts, id);
        bool is_short = text.length <= LONGEST_TEXT_IN_VIEW;
        of_ids[id] =
            (struct arrow_view){(int32_t)text.length, .offset = is_short ? 0 : (int32_t)*used};
        memcpy((char *)&of_ids[id] + offsetof(struct arrow_view, prefix), text.start,
               is_short ? text.length : sizeof views->prefix);
        memcpy(bytes + *used, text.start, text.length);
        *used += (int64_t)text.length;
    }
    for (int64_t row = 0; is_done && row < array->length; row++)
        views[row] = of_ids[copy->cells[row].integer];
    array->buffers[VALUES] = views;
    free(of_ids);
    return is_done;
}

struct export_job {
    const Table *table;
    struct arrow_array *array;
    bool uses_views;
};

/* Turns the cells, which are the array's values so far, into Arrow's form. */
static bool finish_array(void *context, size_t position, const struct column_copy *copy)
{
    const struct export_job *job = context;
    struct arrow_array *array = job->array->children[position];
    enum gtl_type type = column_at(job->table, position)->type;
    size_t rows = (size_t)array->length;
    uint64_t *valid = arena_array(array->private_data, uint64_t, rows / 64 + 1);
    if (!(array->buffers[VALIDITY] = valid))
        return false;
    array->null_count =
        array->length - (type == GTL_TEXT ? pack_bits(valid, copy->cells, rows, is_not_zero)
                         : type == GTL_REAL
                             ? pack_bits(valid, copy->cells, rows, is_known_real)
                             : pack_bits(valid, copy->cells, rows, is_known_integer));
    if (type == GTL_BOOLEAN)
        pack_bits((uint64_t *)copy->cells, copy->cells, rows, is_not_zero);
    if (type != GTL_TEXT)
        return true;
    size_t size = 0;
    for (string_id id = 1; id < pool_id_limit(&copy->texts); id++)
        size += pool_slice(&copy->texts, id).length;
    return job->uses_views && size <= INT32_MAX ? view_texts(array, copy, size)
                                                : spell_out_texts(array, copy);
}

static bool copy_table(struct arrow_array *array, const Table *table, bool uses_views)
{
    size_t rows = gtl_table_row_count(table->table);
    struct column_copy *copies = calloc(table->column_count + 1, sizeof *copies);
    bool is_done = copies && make_array(array, rows, table->column_count);
    for (size_t i = 0; is_done && i < table->column_count; i++)
        is_done = make_array(array->children[i], rows, 0) &&
                  (copies[i].cells = add_buffer(array->children[i], (rows + 1) * sizeof(gtl_cell)));
    is_done = is_done ? copy_columns(table, copies, finish_array,
                                     &(struct export_job){table, array, uses_views})
                      : (bool)no_memory();
    for (size_t i = 0; copies && i < table->column_count; i++)
        pool_free(&copies[i].texts);
    free(copies);
    return is_done;
}

/* A stream delivers the whole table as this one batch. */
struct batch {
    struct arrow_schema schema;
    struct arrow_array array;
};

static int get_schema(struct arrow_stream *stream, struct arrow_schema *out)
{
    const struct arrow_schema *own = &((struct batch *)stream->private_data)->schema;
    bool is_done = make_schema(out, own->format, own->name, (size_t)own->n_children);
    for (int64_t i = 0; is_done && i < own->n_children; i++)
        is_done =
            make_schema(out->children[i], own->children[i]->format, own->children[i]->name, 0);
    if (!is_done)
        release_schema(out);
    return is_done ? 0 : ENOMEM;
}

static int get_next(struct arrow_stream *stream, struct arrow_array *out)
{
    struct batch *batch = stream->private_data;
    *out = batch->array;
    batch->array.release = NULL;
    return 0;
}

static const char *get_last_error(struct arrow_stream *Py_UNUSED(stream))
{
    return NULL;
}

static void release_stream(struct arrow_stream *stream)
{
    struct batch *batch = stream->private_data;
    if (batch && batch->schema.release)
        release_schema(&batch->schema);
    if (batch && batch->array.release)
        release_array(&batch->array);
    free(batch);
    stream->release = NULL;
}

union export
{
    struct arrow_schema schema;
    struct arrow_array array;
    struct arrow_stream stream;
};

/* A consumer that takes ownership of the struct sets its `release` to NULL. */
static void destroy_capsule(PyObject *capsule)
{
    const char *name = PyCapsule_GetName(capsule);
    union export *export = PyCapsule_GetPointer(capsule, name);
    if (same_string(name, "arrow_schema") && export->schema.release)
        release_schema(&export->schema);
    else if (same_string(name, "arrow_array") && export->array.release)
        release_array(&export->array);
    else if (same_string(name, "arrow_array_stream") && export->stream.release)
        release_stream(&export->stream);
    free(export);
}

static PyObject *new_capsule(const char *name, union export **export)
{
    *export = calloc(1, sizeof **export);
    PyObject *capsule = *export ? PyCapsule_New(*export, name, destroy_capsule) : no_memory();
    if (!capsule)
        free(*export);
    return capsule;
}

PyObject *arrow_schema(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    union export *export;
    PyObject *capsule = new_capsule("arrow_schema", &export);
    return completed(capsule, capsule && describe_table(&export->schema, (Table *)self, NULL));
}

PyObject *arrow_array(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    union export *export;
    PyObject *capsule = new_capsule("arrow_array", &export);
    return completed(capsule, capsule && copy_table(&export->array, (Table *)self, false));
}

/* With `uses_views`, texts are string views, which Polars takes as they are. */
PyObject *arrow_stream(PyObject *self, PyObject *uses_views)
{
    union export *export;
    PyObject *capsule = new_capsule("arrow_array_stream", &export);
    if (!capsule)
        return NULL;
    struct batch *batch = calloc(1, sizeof *batch);
    export->stream =
        (struct arrow_stream){get_schema, get_next, get_last_error, release_stream, batch};
    return completed(capsule, (batch || no_memory()) &&
                                  copy_table(&batch->array, (Table *)self, uses_views == Py_True) &&
                                  describe_table(&batch->schema, (Table *)self, &batch->array));
}
