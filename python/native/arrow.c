/*
 * This file exports a table through Arrow's C data interface. The data is copied, and each schema
 * or array owns its memory, because consumers may move children out and release them on any thread.
 */
#include "analyse.h"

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

static bool describe_table(struct arrow_schema *schema, const Table *table)
{
    static const char *const formats[] = {
        [GTL_TEXT] = "U", [GTL_INTEGER] = "l", [GTL_REAL] = "g", [GTL_BOOLEAN] = "b"};
    bool is_done = make_schema(schema, "+s", "", table->column_count);
    for (size_t i = 0; is_done && i < table->column_count; i++) {
        const struct column *column = &table->table->columns.items[table->columns[i]];
        is_done = make_schema(schema->children[i], formats[column->type], column->name, 0);
    }
    return is_done;
}

static bool make_array(struct arrow_array *array, size_t rows, int64_t buffers, size_t children)
{
    struct arena *arena = calloc(1, sizeof *arena);
    *array = (struct arrow_array){(int64_t)rows, .n_buffers = buffers, .release = release_array,
                                  .private_data = arena};
    if (!arena || !(array->buffers = arena_array(arena, const void *, (size_t)buffers)) ||
        !(array->children = arena_array(arena, struct arrow_array *, children)))
        return false;
    for (; (size_t)array->n_children < children; array->n_children++)
        if (!(array->children[array->n_children] = arena_array(arena, struct arrow_array, 1)))
            return false;
    return true;
}

static bool copy_texts(struct arrow_array *array, const gtl_table *table, size_t column,
                       const int64_t *offsets)
{
    char *bytes = arena_alloc(array->private_data, (size_t)offsets[array->length] + 1);
    for (int64_t row = 0; bytes && row < array->length; row++)
        if (offsets[row + 1] > offsets[row])
            memcpy(bytes + offsets[row], gtl_table_row(table, (size_t)row)[column].text,
                   (size_t)(offsets[row + 1] - offsets[row]));
    return (array->buffers[2] = bytes);
}

static bool copy_column(struct arrow_array *array, const gtl_table *table, size_t column)
{
    enum gtl_type type = table->columns.items[column].type;
    size_t rows = gtl_table_row_count(table);
    if (!make_array(array, rows, type == GTL_TEXT ? 3 : 2, 0))
        return false;
    uint8_t *valid = arena_alloc(array->private_data, rows / 8 + 1);
    int64_t *values =
        arena_array(array->private_data, int64_t, (type == GTL_BOOLEAN ? rows / 64 : rows) + 1);
    if (!valid || !values)
        return false;
    array->buffers[0] = valid;
    array->buffers[1] = values;
    for (size_t row = 0; row < rows; row++) {
        gtl_cell cell = gtl_table_row(table, row)[column];
        bool is_null = cell_is_null(cell, type);
        array->null_count += is_null;
        valid[row / 8] |= (uint8_t)(!is_null << row % 8);
        if (type == GTL_TEXT)
            values[row + 1] = values[row] + (is_null ? 0 : (int64_t)strlen(cell.text));
        else if (type == GTL_BOOLEAN)
            ((uint8_t *)values)[row / 8] |= (uint8_t)((!is_null && cell.integer) << row % 8);
        else
            values[row] = cell.integer;
    }
    return type != GTL_TEXT || copy_texts(array, table, column, values);
}

static bool copy_table(struct arrow_array *array, const Table *table)
{
    bool is_done = make_array(array, gtl_table_row_count(table->table), 1, table->column_count);
    for (size_t i = 0; is_done && i < table->column_count; i++)
        is_done = copy_column(array->children[i], table->table, table->columns[i]);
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
    PyObject *capsule = *export ? PyCapsule_New(*export, name, destroy_capsule) : PyErr_NoMemory();
    if (!capsule)
        free(*export);
    return capsule;
}

PyObject *arrow_schema(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    union export *export;
    PyObject *capsule = new_capsule("arrow_schema", &export);
    return completed(
        capsule, capsule && (describe_table(&export->schema, (Table *)self) || PyErr_NoMemory()));
}

PyObject *arrow_array(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    union export *export;
    PyObject *capsule = new_capsule("arrow_array", &export);
    return completed(capsule,
                     capsule && (copy_table(&export->array, (Table *)self) || PyErr_NoMemory()));
}

PyObject *arrow_stream(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    union export *export;
    PyObject *capsule = new_capsule("arrow_array_stream", &export);
    if (!capsule)
        return NULL;
    struct batch *batch = calloc(1, sizeof *batch);
    export->stream =
        (struct arrow_stream){get_schema, get_next, get_last_error, release_stream, batch};
    bool is_done = batch && describe_table(&batch->schema, (Table *)self) &&
                   copy_table(&batch->array, (Table *)self);
    return completed(capsule, is_done || PyErr_NoMemory());
}
