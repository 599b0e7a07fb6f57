/* This file turns SQLite's rows, where each value has its own type, into typed columns. */
#include "base/pattern.h"
#include "commands/sql/sql.h"

/* A column gets the widest type that any of its values has. These go from narrow to wide. */
enum value_type { VALUE_NULL, VALUE_INTEGER, VALUE_REAL, VALUE_TEXT };

struct collector {
    gtl_table *table;
    VEC(uint8_t) types;  /* by cell */
    VEC(uint8_t) widest; /* by column */
    struct text scratch;
};

static const char *keep_scratch(struct collector *collector)
{
    struct pool *strings = &collector->table->strings;
    const char *text =
        pool_string(strings, pool_add_clean(strings, text_slice(&collector->scratch)));
    collector->table->failed |= strings->failed || collector->scratch.failed;
    text_truncate(&collector->scratch, 0);
    return text;
}

/* Results need distinct names, so the second "name" becomes "name:2". */
static void add_column(struct collector *collector, const char *name, size_t namesakes)
{
    gtl_table *table = collector->table;
    for (size_t twin = 1 + namesakes;; twin++) {
        text_add(&collector->scratch, name);
        if (twin > 1)
            text_printf(&collector->scratch, ":%zu", twin);
        const char *unique = keep_scratch(collector);
        if (!unique || table_column(table, unique) == NO_INDEX) {
            table_add_column(table, (struct column){.name = unique, .null_text = "-"});
            return;
        }
    }
}

static gtl_error *add_value(struct collector *collector, sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    enum value_type kept = type == SQLITE_NULL ? VALUE_NULL : VALUE_TEXT;
    gtl_cell cell = {0};
    /* The smallest integer would read as null, and a double holds it exactly. */
    if (type == SQLITE_INTEGER && sqlite3_value_int64(value) != UNKNOWN) {
        kept = VALUE_INTEGER;
        cell.integer = sqlite3_value_int64(value);
    } else if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
        kept = VALUE_REAL;
        cell.real = sqlite3_value_double(value);
    } else if (type != SQLITE_NULL) {
        /* Unlike sqlite3_column_text, this never copies the text to end it with a NUL. */
        const char *bytes = sqlite3_value_blob(value);
        struct slice text = {bytes ? bytes : "", (size_t)sqlite3_value_bytes(value)};
        struct pool *strings = &collector->table->strings;
        cell.text = type == SQLITE_TEXT ? pool_string(strings, pool_find(strings, text)) : NULL;
        if (type == SQLITE_TEXT && !cell.text)
            text_add_bytes(&collector->scratch, text.start, text.length);
        for (size_t i = 0; type == SQLITE_BLOB && i < text.length; i++)
            text_printf(&collector->scratch, "%02X", (uint8_t)text.start[i]);
        if (!cell.text)
            cell.text = keep_scratch(collector);
    }
    CHECK_ALLOC(vec_push(&collector->table->cells, cell) &&
                vec_push(&collector->types, (uint8_t)kept));
    return NULL;
}

static gtl_cell converted(struct collector *collector, gtl_cell cell, enum value_type from,
                          enum gtl_type to)
{
    if (to == GTL_INTEGER)
        return from ? cell : (gtl_cell){.integer = UNKNOWN};
    if (to == GTL_REAL)
        return from == VALUE_REAL ? cell : (gtl_cell){.real = from ? (double)cell.integer : NAN};
    if (from == VALUE_TEXT || from == VALUE_NULL)
        return cell;
    char digits[32];
    if (from == VALUE_REAL)
        sqlite3_snprintf(sizeof digits, digits, "%!.15g", cell.real);
    else
        snprintf(digits, sizeof digits, "%lld", (long long)cell.integer);
    text_add(&collector->scratch, digits);
    return (gtl_cell){.text = keep_scratch(collector)};
}

/* Only a plain column name implies a unit: "count(*) / sum(duration_ns)" is not a time. */
static enum gtl_unit unit_named(const char *name, enum gtl_type type)
{
    static const struct {
        const char *patterns;
        enum gtl_unit unit;
    } units[] = {{"*_per_*", GTL_UNIT_NONE},  {"*start_ns|end_ns|time_ns", GTL_UNIT_TIME},
                 {"*_ns", GTL_UNIT_NS},       {"bytes|*_bytes", GTL_UNIT_BYTES},
                 {"*_pct", GTL_UNIT_PERCENT}, {"*_w", GTL_UNIT_WATTS},
                 {"*_j", GTL_UNIT_JOULES}};
    for (const char *at = name; *at; at++)
        if (!is_word_char(*at) || type == GTL_TEXT)
            return GTL_UNIT_NONE;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (any_pattern_matches(units[i].patterns, slice_of(name)))
            return units[i].unit == GTL_UNIT_TIME && type == GTL_REAL ? GTL_UNIT_NS : units[i].unit;
    return GTL_UNIT_NONE;
}

void set_result_type(struct column *column, enum gtl_type type)
{
    column->type = type;
    column->unit = unit_named(column->name, type);
}

/* `declared` is the type of the table's column that it shows, or NULL. */
static void settle_column(struct collector *collector, size_t index, const char *declared)
{
    gtl_table *table = collector->table;
    struct column *column = &table->columns.items[index];
    uint8_t widest = collector->widest.items[index];
    if (widest == VALUE_NULL && declared)
        widest = same_string(declared, "TEXT")   ? VALUE_TEXT
                 : same_string(declared, "REAL") ? VALUE_REAL
                                                 : VALUE_INTEGER;
    set_result_type(column, widest == VALUE_TEXT   ? GTL_TEXT
                            : widest == VALUE_REAL ? GTL_REAL
                                                   : GTL_INTEGER);
}

static gtl_error *run_statement(struct collector *collector, struct store *store,
                                sqlite3_stmt *statement)
{
    gtl_table *table = collector->table;
    int columns = sqlite3_column_count(statement);
    int status;
    CHECK_ALLOC(vec_extend_to(&collector->widest, (size_t)columns));
    while ((status = sqlite3_step(statement)) == SQLITE_ROW)
        for (int i = 0; i < columns; i++) {
            TRY(add_value(collector, sqlite3_column_value(statement, i)));
            if (*vec_last(&collector->types) > collector->widest.items[i])
                collector->widest.items[i] = *vec_last(&collector->types);
        }
    if (status != SQLITE_DONE)
        return store_error(store);
    for (int i = 0; i < columns; i++)
        settle_column(collector, (size_t)i, sqlite3_column_decltype(statement, i));
    for (size_t cell = 0; cell < table->cells.count;)
        for (int i = 0; i < columns; i++, cell++)
            table->cells.items[cell] =
                converted(collector, table->cells.items[cell], collector->types.items[cell],
                          table->columns.items[i].type);
    CHECK_ALLOC(!table->failed);
    return NULL;
}

gtl_error *add_result_columns(sqlite3_stmt *statement, gtl_table *table)
{
    struct collector collector = {.table = table};
    for (int i = 0; i < sqlite3_column_count(statement) && !table->failed; i++) {
        const char *name = sqlite3_column_name(statement, i);
        size_t namesakes = 0;
        table->failed = !name;
        for (int k = 0; name && k < i; k++)
            namesakes += !strcmp(name, sqlite3_column_name(statement, k));
        if (name)
            add_column(&collector, name, namesakes);
    }
    text_free(&collector.scratch);
    CHECK_ALLOC(!table->failed);
    return NULL;
}

gtl_error *collect_result(struct store *store, sqlite3_stmt *statement, gtl_table *table)
{
    struct collector collector = {.table = table};
    gtl_error *error = run_statement(&collector, store, statement);
    vec_free(&collector.types);
    vec_free(&collector.widest);
    text_free(&collector.scratch);
    return error;
}
