#include "commands/export/database.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"

#define COPY_SIZE MIB

gtl_error *database_file_prepare(struct database_file *file, gtl_query *query)
{
    file->fd = -1;
    TRY(store_init(&file->store, query));
    for (size_t i = 0; i < MODEL_TABLE_COUNT; i++)
        file->store.tables[i].used = UINT64_MAX;
    store_declare_needs(&file->store);
    return NULL;
}

/* SQLite needs a file that it can seek in, and the output may be a pipe. */
static gtl_error *open_database(struct database_file *file)
{
    struct store *store = &file->store;
    struct text script = {0};
    char *path = arena_printf(&store->query->arena, "%s/gputally-export-XXXXXX", temporary_root());
    CHECK_ALLOC(path);
    file->fd = mkostemp(path, O_CLOEXEC);
    if (file->fd < 0)
        return error_errno("cannot make a file in %s", temporary_root());
    gtl_error *error = store_open(store, path, "temp");
    unlink(path);
    TRY(error);
    text_add(&script, "BEGIN;");
    for (size_t i = 0; i < MODEL_TABLE_COUNT; i++) {
        text_printf(&script, "CREATE TABLE %s ", model_tables[i].name);
        describe_columns(&script, &store->tables[i].fields);
        text_add(&script, ";");
    }
    return store_execute(store, &script);
}

gtl_error *database_file_add(struct database_file *file, struct view *view)
{
    struct text script = {0};
    if (!file->store.database)
        TRY(open_database(file));
    TRY(store_add(&file->store, view));
    TRY(store_finish(&file->store, NULL));
    for (size_t i = 0; i < MODEL_TABLE_COUNT; i++)
        if (file->store.tables[i].rows)
            text_printf(&script, "INSERT INTO main.%s SELECT * FROM temp.%s;", model_tables[i].name,
                        model_tables[i].name);
    gtl_error *error = store_execute(&file->store, &script);
    store_clear(&file->store);
    return error;
}

static gtl_error *add_notes(struct store *store, const gtl_table *notes)
{
    struct text script = {0};
    text_add(&script, "CREATE TABLE notes (kind TEXT, count INTEGER, file TEXT, message TEXT);");
    for (size_t row = 0; row < gtl_table_row_count(notes); row++) {
        const gtl_cell *cells = gtl_table_row(notes, row);
        char *insert = sqlite3_mprintf("INSERT INTO notes VALUES (%Q, nullif(%lld, %lld), %Q, %Q);",
                                       cells[0].text, (long long)cells[1].integer,
                                       (long long)UNKNOWN, cells[2].text, cells[3].text);
        script.failed |= !insert;
        text_add(&script, insert ? insert : "");
        sqlite3_free(insert);
    }
    text_add(&script, "COMMIT;");
    return store_execute(store, &script);
}

gtl_error *database_file_finish(struct database_file *file, const gtl_table *notes,
                                struct writer *writer)
{
    struct text *out = &writer->pending;
    TRY(add_notes(&file->store, notes));
    CHECK_ALLOC(text_reserve(out, COPY_SIZE));
    size_t got = COPY_SIZE;
    for (uint64_t offset = 0; got == COPY_SIZE; offset += got) {
        TRY(read_at(file->fd, out->bytes, COPY_SIZE, offset, &got));
        out->length = got;
        TRY(writer_flush(writer));
    }
    return NULL;
}

void database_file_free(struct database_file *file)
{
    store_close(&file->store);
    if (file->fd >= 0)
        close(file->fd);
}
