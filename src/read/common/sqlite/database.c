/* This file opens a database, finds its tables and columns, and chooses how to scan each. */
#include "read/common/sqlite/pages.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/pattern.h"
#include "base/text.h"

/* Steps of SQLite's virtual machine. A sound table needs fewer than one for each byte. */
#define STEPS_PER_BYTE 16
#define STEPS_BETWEEN_COUNTS 10000
#define LONGEST_VALUE (64 * MIB)

struct table {
    const char *name;
    int64_t root_page;
};

struct database {
    sqlite3 *connection;
    struct page_file file;
    bool is_walkable;
    struct journal_copy copy;
    uint64_t steps; /* taken by SQLite in the current scan */
    VEC(struct table) tables;
    struct scan_options options;
    struct database_damage damage;
    struct arena arena;
};

static gtl_error *library_error(struct database *database)
{
    if (sqlite3_errcode(database->connection) == SQLITE_NOMEM)
        return out_of_memory();
    if (sqlite3_errcode(database->connection) == SQLITE_INTERRUPT)
        return error_failed(
            "the database is damaged: a table has more rows than the file can hold");
    return error_failed("the database is %s: %s",
                        database->damage.is_cut ? "cut short" : "unreadable",
                        sqlite3_errmsg(database->connection));
}

/* Interrupts SQLite, which corrupt pages that share a child would keep busy for ever. */
static int count_steps(void *context)
{
    struct database *database = context;
    return (database->steps += STEPS_BETWEEN_COUNTS) > STEPS_PER_BYTE * database->copy.bytes + MIB;
}

static gtl_error *connect(struct database *database, const char *path)
{
    struct text uri = {0};
    text_add(&uri, "file:");
    for (const char *at = path; *at; at++)
        text_printf(&uri, is_word_char(*at) ? "%c" : "%%%02x", (unsigned char)*at);
    /* "immutable" takes no locks and makes no -shm file. */
    text_add(&uri, database->copy.folder ? "" : "?immutable=1");
    int access = database->copy.folder ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
    int status = uri.failed ? SQLITE_NOMEM
                            : sqlite3_open_v2(uri.bytes, &database->connection,
                                              access | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    text_free(&uri);
    if (status != SQLITE_OK)
        return library_error(database);
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_limit(database->connection, SQLITE_LIMIT_LENGTH, LONGEST_VALUE);
    sqlite3_progress_handler(database->connection, STEPS_BETWEEN_COUNTS, count_steps, database);
    /* This also lets the library open a file that is shorter than its header says. */
    if (database->damage.is_cut)
        sqlite3_db_config(database->connection, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
    return NULL;
}

/* Views and virtual tables run code from the file, so they are left out. */
static gtl_error *list_tables(struct database *database)
{
    sqlite3_stmt *statement = NULL;
    int status = sqlite3_prepare_v2(
        database->connection,
        "SELECT name, rootpage FROM sqlite_master WHERE type = 'table' AND rootpage > 0", -1,
        &statement, NULL);
    bool has_room = true;
    while (statement && has_room && (status = sqlite3_step(statement)) == SQLITE_ROW) {
        const char *name = (const char *)sqlite3_column_text(statement, 0);
        struct table table = {arena_copy(&database->arena, slice_of(name ? name : "")),
                              sqlite3_column_int64(statement, 1)};
        has_room = table.name && vec_push(&database->tables, table);
    }
    gtl_error *error = has_room && status != SQLITE_DONE ? library_error(database) : NULL;
    sqlite3_finalize(statement);
    CHECK_ALLOC(has_room);
    return error;
}

static gtl_error *open_file(struct database *database, const char *path)
{
    TRY(copy_if_journal_pending(&database->arena, path, &database->copy));
    if (!database->copy.folder) {
        database->file.fd = open(path, O_RDONLY | O_CLOEXEC);
        if (database->file.fd < 0)
            return error_errno("cannot open");
        TRY(page_file_read_header(&database->file, &database->is_walkable,
                                  &database->damage.is_cut));
    }
    TRY(connect(database, database->copy.path));
    return list_tables(database);
}

gtl_error *database_open(const char *path, struct database **database)
{
    *database = calloc(1, sizeof **database);
    CHECK_ALLOC(*database);
    (*database)->file.fd = -1;
    (*database)->options.threads = 1;
    gtl_error *error = open_file(*database, path);
    if (error) {
        database_close(*database);
        *database = NULL;
    }
    return error;
}

void database_close(struct database *database)
{
    if (!database)
        return;
    sqlite3_close(database->connection);
    if (database->file.fd >= 0)
        close(database->file.fd);
    if (database->copy.folder)
        remove_folder(database->copy.folder);
    vec_free(&database->tables);
    arena_free(&database->arena);
    free(database);
}

void database_configure(struct database *database, struct scan_options options)
{
    database->options = options;
}

const struct database_damage *database_damage(const struct database *database)
{
    return &database->damage;
}

static const struct table *find_table(const struct database *database, const char *pattern)
{
    for (size_t i = 0; i < database->tables.count; i++) {
        struct slice name = slice_of(database->tables.items[i].name);
        if (slice_is_any_case(name, pattern) || pattern_matches(slice_of(pattern), name))
            return &database->tables.items[i];
    }
    return NULL;
}

bool database_has_table(struct database *database, const char *pattern)
{
    return find_table(database, pattern) != NULL;
}

const char *database_table_at(const struct database *database, size_t index)
{
    return index < database->tables.count ? database->tables.items[index].name : NULL;
}

gtl_error *database_list_columns(struct database *database, const char *table, struct pool *names)
{
    sqlite3_stmt *statement = NULL;
    int status = sqlite3_prepare_v2(database->connection, "SELECT name FROM pragma_table_info(?)",
                                    -1, &statement, NULL);
    if (status == SQLITE_OK)
        status = sqlite3_bind_text(statement, 1, table, -1, SQLITE_STATIC);
    while (status == SQLITE_OK && sqlite3_step(statement) == SQLITE_ROW)
        pool_add_string(names, (const char *)sqlite3_column_text(statement, 0));
    gtl_error *error = status == SQLITE_OK ? NULL : library_error(database);
    sqlite3_finalize(statement);
    return error || !names->failed ? error : out_of_memory();
}

/* Where a scan's columns lie in the table. */
struct placement {
    struct page_scan walk;
    bool is_present[MOST_SCANNED_COLUMNS];
    bool needs_library;
    int key_columns;
    int integer_key; /* the wanted column that is an INTEGER PRIMARY KEY, or -1 */
};

static struct slice column_name(const char *requested)
{
    return (struct slice){requested, strcspn(requested, "!")};
}

static void place_column(struct placement *placement, const struct scan *scan, sqlite3_stmt *info)
{
    enum { POSITION, NAME, TYPE, NOT_NULL, DEFAULT, KEY, HIDDEN };
    enum { COMPUTED = 2 };
    const char *name = (const char *)sqlite3_column_text(info, NAME);
    const char *type = (const char *)sqlite3_column_text(info, TYPE);
    bool is_key = sqlite3_column_int(info, KEY);
    placement->key_columns += is_key;
    placement->needs_library |= sqlite3_column_int(info, HIDDEN) != 0;
    /* A column that is computed when it is read would run code from the file. */
    if (sqlite3_column_int(info, HIDDEN) == COMPUTED)
        return;
    for (size_t i = 0; name && i < placement->walk.column_count; i++) {
        if (placement->is_present[i] || !slice_is_any_case(column_name(scan->columns[i]), name))
            continue;
        placement->is_present[i] = true;
        placement->walk.stored[placement->walk.stored_count++] =
            (struct stored_column){sqlite3_column_int(info, POSITION), (int)i};
        /* Rows older than an added column take its default, which only the library evaluates. */
        placement->needs_library |= sqlite3_column_type(info, DEFAULT) != SQLITE_NULL;
        if (is_key && type && slice_is_any_case(slice_of("integer"), type))
            placement->integer_key = (int)i;
    }
}

static gtl_error *place_columns(struct database *database, const struct scan *scan,
                                struct placement *placement)
{
    struct page_scan *walk = &placement->walk;
    while (scan->columns[walk->column_count])
        walk->column_count++;

    sqlite3_stmt *info;
    if (sqlite3_prepare_v2(database->connection, "SELECT * FROM pragma_table_xinfo(?)", -1, &info,
                           NULL) != SQLITE_OK)
        return library_error(database);
    sqlite3_bind_text(info, 1, scan->table, -1, SQLITE_STATIC);
    while (sqlite3_step(info) == SQLITE_ROW)
        place_column(placement, scan, info);
    if (sqlite3_finalize(info) != SQLITE_OK)
        return library_error(database);

    walk->row_id_column = placement->key_columns == 1 ? placement->integer_key : -1;
    for (size_t i = 0; i < walk->column_count; i++)
        if (!placement->is_present[i] && strchr(scan->columns[i], '!'))
            return error_failed("the table %s has no column %.*s", scan->table,
                                SLICE_ARGS(column_name(scan->columns[i])));
    return NULL;
}

static void add_damage(struct database *database, const struct scan *scan, int64_t pages,
                       uint32_t first)
{
    if (scan->is_sample)
        return;
    struct database_damage *damage = &database->damage;
    if (pages && !damage->pages) {
        snprintf(damage->first_table, sizeof damage->first_table, "%s", scan->table);
        damage->first_page = first;
    }
    damage->pages += pages;
}

static struct db_value library_value(sqlite3_stmt *statement, int column)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
        return (struct db_value){.integer = sqlite3_column_int64(statement, column),
                                 .type = DB_INTEGER};
    case SQLITE_FLOAT:
        return (struct db_value){.real = sqlite3_column_double(statement, column), .type = DB_REAL};
    case SQLITE_NULL:
        return (struct db_value){.type = DB_NULL};
    default: {
        const char *text = (const char *)sqlite3_column_text(statement, column);
        return (struct db_value){.text = text ? text : "",
                                 .length = (uint32_t)sqlite3_column_bytes(statement, column),
                                 .type = DB_TEXT};
    }
    }
}

static gtl_error *step_rows(struct database *database, const struct scan *scan,
                            sqlite3_stmt *statement)
{
    struct db_value row[MOST_SCANNED_COLUMNS];
    const struct scan_options *options = &database->options;
    uint64_t bytes = 0; /* roughly, since the last report */
    int status;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        for (int i = 0; scan->columns[i]; i++) {
            row[i] = library_value(statement, i);
            bytes += row[i].type == DB_TEXT ? row[i].length + 1 : 4;
        }
        TRY(scan->take_row(scan->context, row));
        if (bytes >= MIB && options->advance) {
            TRY(options->advance(options->context, bytes));
            bytes = 0;
        }
    }
    if (status == SQLITE_CORRUPT)
        add_damage(database, scan, 1, 0);
    return status == SQLITE_DONE || status == SQLITE_CORRUPT ? NULL : library_error(database);
}

/* Some names come from the file itself. */
static void add_quoted_name(struct text *sql, struct slice name)
{
    text_add_char(sql, '`');
    for (size_t i = 0; i < name.length; i++) {
        text_add_char(sql, name.start[i]);
        text_add(sql, name.start[i] == '`' ? "`" : "");
    }
    text_add_char(sql, '`');
}

static gtl_error *scan_with_library(struct database *database, const struct scan *scan,
                                    const struct placement *placement)
{
    struct text sql = {0};
    for (size_t i = 0; scan->columns[i]; i++) {
        text_add(&sql, i ? ", " : "SELECT ");
        if (!placement->is_present[i])
            text_add(&sql, "NULL");
        else
            add_quoted_name(&sql, column_name(scan->columns[i]));
    }
    text_add(&sql, " FROM ");
    add_quoted_name(&sql, slice_of(scan->table));
    text_add(&sql, " NOT INDEXED");
    sqlite3_stmt *statement = NULL;
    int status = sqlite3_prepare_v2(database->connection, text_string(&sql), -1, &statement, NULL);
    gtl_error *error = sql.failed            ? out_of_memory()
                       : status == SQLITE_OK ? step_rows(database, scan, statement)
                                             : library_error(database);
    sqlite3_finalize(statement);
    text_free(&sql);
    return error;
}

gtl_error *database_scan(struct database *database, const struct scan *scan)
{
    const struct table *table = find_table(database, scan->table);
    if (!table)
        return NULL;
    database->steps = 0;
    struct placement placement = {
        .walk = {.root_page = (uint32_t)table->root_page,
                 .take_row = scan->take_row,
                 .context = scan->context,
                 .is_sample = scan->is_sample},
        .integer_key = -1,
    };
    TRY(place_columns(database, scan, &placement));
    /* A WITHOUT ROWID table is stored as an index, which only the library reads. */
    uint8_t root = database->is_walkable ? page_type(&database->file, placement.walk.root_page) : 0;
    if (!database->is_walkable || database->options.library_only || placement.needs_library ||
        root == INDEX_INTERIOR || root == INDEX_LEAF)
        return scan_with_library(database, scan, &placement);
    gtl_error *error = walk_pages(&database->file, &database->options, &placement.walk);
    add_damage(database, scan, placement.walk.bad_pages, placement.walk.first_bad_page);
    return error;
}
