#include "query/sqlite/access.h"

#include "base/sort.h"

/* An older SQLite does not tell literals and lists from other values, which only costs time. */
#if SQLITE_VERSION_NUMBER < 3038000
#define sqlite3_vtab_rhs_value(offer, constraint, value) SQLITE_NOTFOUND
#define sqlite3_vtab_in(offer, constraint, handle) 0
#endif

#define SAMPLES 256
#define SEARCHES_PER_SORTED_ROW 8 /* about what a join pays to sort the matches of one row */
#define ROWS_IN_INTERVAL 16       /* a guess at how many rows lie between two bounds of a join */

static const struct bounds no_values = {INT64_MAX, INT64_MIN};

static bool limits_below(const struct term *term)
{
    return term->op != SQLITE_INDEX_CONSTRAINT_LT && term->op != SQLITE_INDEX_CONSTRAINT_LE;
}

static bool limits_above(const struct term *term)
{
    return term->op != SQLITE_INDEX_CONSTRAINT_GT && term->op != SQLITE_INDEX_CONSTRAINT_GE;
}

static bool is_equality(const struct term *term)
{
    return limits_below(term) && limits_above(term);
}

static int64_t to_integer(double whole)
{
    return whole >= 0x1p63 ? INT64_MAX : whole <= -0x1p63 ? UNKNOWN + 1 : (int64_t)whole;
}

/* The nearest values that the column can hold: `low` at or above the number, `high` at or below. */
static struct bounds around_number(const struct stored_column *column, sqlite3_value *value)
{
    double real = sqlite3_value_double(value);
    if (column->type == GTL_REAL)
        return (struct bounds){real_to_value(real), real_to_value(real)};
    if (sqlite3_value_type(value) == SQLITE_FLOAT)
        return (struct bounds){to_integer(ceil(real)), to_integer(floor(real))};
    return (struct bounds){sqlite3_value_int64(value), sqlite3_value_int64(value)};
}

bool term_bounds(const struct term *term, sqlite3_value *value, struct bounds *bounds)
{
    /* A column of numbers reads text such as '5' as a number too. */
    int type = term->column->type == GTL_TEXT ? sqlite3_value_type(value)
                                              : sqlite3_value_numeric_type(value);
    *bounds = (struct bounds){UNKNOWN, INT64_MAX};
    if (type == SQLITE_NULL) {
        *bounds =
            term->op == SQLITE_INDEX_CONSTRAINT_IS ? (struct bounds){UNKNOWN, UNKNOWN} : no_values;
    } else if (term->column->type == GTL_TEXT) {
        const char *text = type == SQLITE_TEXT ? (const char *)sqlite3_value_text(value) : NULL;
        if (!text)
            return false;
        string_id id = pool_find(&term->column->strings,
                                 (struct slice){text, (size_t)sqlite3_value_bytes(value)});
        *bounds = id ? (struct bounds){id, id} : no_values;
    } else if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
        struct bounds nearest = around_number(term->column, value);
        bounds->low = limits_below(term) ? nearest.low : UNKNOWN + 1;
        bounds->high = limits_above(term) ? nearest.high : INT64_MAX;
    } else if (limits_below(term)) {
        *bounds = no_values; /* text sorts after every number */
    }
    return true;
}

/* Evenly spaced rows could all be the same event of each step, so these are scattered. */
static size_t sampled_row(size_t sample, size_t rows)
{
    return (size_t)((uint64_t)(uint32_t)(sample * 0x9e3779b9U) * rows >> 32);
}

/* An estimate of how many different values a column has. */
static double variety(const struct stored_column *column)
{
    if (column->type == GTL_TEXT)
        return (double)max_size(column->strings.entries.count, 1);
    struct pool seen = {0};
    for (size_t i = 0; i < SAMPLES; i++)
        pool_add_value(&seen, &(int64_t){column_value(column, sampled_row(i, column->rows))});
    size_t count = max_size(seen.entries.count, 1);
    pool_free(&seen);
    return (double)(count > SAMPLES / 2 ? column->rows * count / SAMPLES : count);
}

static bool can_use(const struct stored_table *table, sqlite3_index_info *offer, int index)
{
    const struct sqlite3_index_constraint *constraint = &offer->aConstraint[index];
    /* For IN, SQLite would search once for each value, and the rows would lose their order. */
    if (!constraint->usable || constraint->iColumn < 0 || sqlite3_vtab_in(offer, index, -1))
        return false;
    bool is_text = table->fields.items[constraint->iColumn].column.type == GTL_TEXT;
    switch (constraint->op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
    case SQLITE_INDEX_CONSTRAINT_IS:
        return !is_text || !sqlite3_stricmp(sqlite3_vtab_collation(offer, index), "BINARY");
    case SQLITE_INDEX_CONSTRAINT_GT:
    case SQLITE_INDEX_CONSTRAINT_GE:
    case SQLITE_INDEX_CONSTRAINT_LT:
    case SQLITE_INDEX_CONSTRAINT_LE:
        return !is_text;
    default:
        return false;
    }
}

/* Adds the terms with a literal, and gives their conditions; or, without `literals`, the others. */
static void add_terms(struct access *access, const struct stored_table *table,
                      sqlite3_index_info *offer, struct condition *literals)
{
    for (int i = 0; i < offer->nConstraint && access->term_count < MOST_TERMS; i++) {
        sqlite3_value *value = NULL;
        if (!can_use(table, offer, i) ||
            (sqlite3_vtab_rhs_value(offer, i, &value) == SQLITE_OK) != (literals != NULL))
            continue;
        struct term term = {table->columns[offer->aConstraint[i].iColumn],
                            offer->aConstraint[i].op};
        if (literals) {
            literals[access->term_count].column = term.column;
            /* Bounds on text are exact, so SQLite need not compare it again. */
            offer->aConstraintUsage[i].omit =
                term_bounds(&term, value, &literals[access->term_count].bounds) &&
                term.column->type == GTL_TEXT;
        }
        access->terms[access->term_count++] = term;
        offer->aConstraintUsage[i].argvIndex = (int)access->term_count;
    }
}

static bool has_key(const struct index_layout *layout, const struct stored_column *column)
{
    for (size_t i = 0; i < layout->key_count; i++)
        if (layout->keys[i].column == column)
            return true;
    return false;
}

/* Returns the share of the rows that those keys leave. */
static double add_equal_keys(struct access *access)
{
    struct index_layout *layout = &access->layout;
    double share = 1;
    for (size_t i = access->literal_count; i < access->term_count; i++) {
        const struct term *term = &access->terms[i];
        if (!is_equality(term) || has_key(layout, term->column) ||
            layout->key_count == MOST_KEYS - 1)
            continue;
        layout->keys[layout->key_count++] = (struct sort_key){.column = term->column};
        share /= variety(term->column);
    }
    access->equal_keys = access->searched_keys = layout->key_count;
    return share;
}

/* Of the columns with a changing bound on that side, the one that narrows most; or NULL. */
static const struct stored_column *best_bounded(const struct access *access,
                                                const struct stored_table *table,
                                                bool (*limits)(const struct term *term))
{
    const struct stored_column *best = NULL;
    double best_score = 0;
    for (size_t i = access->literal_count; i < access->term_count; i++) {
        const struct term *term = &access->terms[i];
        if (is_equality(term) || !limits(term) || has_key(&access->layout, term->column))
            continue;
        double score = variety(term->column);
        for (size_t k = 0; k < table->fields.count; k++)
            if (table->columns[k] == term->column &&
                table->fields.items[k].column.unit == GTL_UNIT_TIME)
                score += (double)table->rows;
        if (score > best_score) {
            best = term->column;
            best_score = score;
        }
    }
    return best;
}

/* Takes on the order that SQLite wants, unless a search by `bounded` would then be impossible. */
static void add_order(struct access *access, const struct stored_table *table,
                      const sqlite3_index_info *offer, const struct stored_column *bounded)
{
    struct index_layout layout = access->layout;
    for (int i = 0; i < offer->nOrderBy; i++) {
        const struct sqlite3_index_orderby *order = &offer->aOrderBy[i];
        if (order->iColumn < 0 || layout.key_count == MOST_KEYS)
            return;
        const struct stored_column *column = table->columns[order->iColumn];
        if (!has_key(&layout, column))
            layout.keys[layout.key_count++] =
                (struct sort_key){column, order->desc, column->type == GTL_TEXT};
    }
    if (!offer->nOrderBy || (bounded && layout.keys[access->equal_keys].column != bounded))
        return;
    access->layout = layout;
    access->is_ordered = true;
}

void choose_access(struct access *access, const struct stored_table *table,
                   sqlite3_index_info *offer)
{
    struct condition literals[MOST_TERMS];
    add_terms(access, table, offer, literals);
    access->literal_count = access->term_count;
    add_terms(access, table, offer, NULL);

    double passing = 1;
    for (size_t i = 0; i < SAMPLES; i++)
        passing += row_passes(literals, access->literal_count, sampled_row(i, table->rows));
    double rows = (double)table->rows * passing / (SAMPLES + 1) * add_equal_keys(access);

    const struct stored_column *capped = best_bounded(access, table, limits_above);
    const struct stored_column *floored = best_bounded(access, table, limits_below);
    const struct stored_column *bounded = capped ? capped : floored;
    add_order(access, table, offer, bounded);
    if (bounded) {
        if (!access->is_ordered)
            access->layout.keys[access->layout.key_count++] = (struct sort_key){.column = bounded};
        access->searched_keys++;
        access->layout.reach = floored != bounded ? floored : NULL;
        rows = capped && floored ? fmin(rows / 4, ROWS_IN_INTERVAL) : rows / 2;
    }
    offer->orderByConsumed = access->is_ordered;
    /* SQLite puts the table with fewer rows outside, and may overlook the sort that this saves. */
    offer->estimatedRows = (sqlite3_int64)ceil(
        access->is_ordered && !access->searched_keys ? rows / SEARCHES_PER_SORTED_ROW : rows);
    /* A scan that tests literals itself is faster than SQLite's, but two such scans are not. */
    offer->estimatedCost = access->searched_keys
                               ? log2((double)table->rows) + rows
                               : (double)table->rows * (access->term_count ? 0.75 : 1);
}
