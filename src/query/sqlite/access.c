#include "query/sqlite/access.h"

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

static bool text_bounds(const struct term *term, struct slice text, struct bounds *bounds)
{
    struct text lower = {0};
    if (term->ignores_case) {
        text_add_slice(&lower, text);
        text_to_lower(&lower);
    }
    string_id id =
        pool_find(&term->column->strings, term->ignores_case ? text_slice(&lower) : text);
    bool is_known = !lower.failed;
    if (is_known)
        *bounds = id ? (struct bounds){id, id} : no_values;
    text_free(&lower);
    return is_known;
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
        return text_bounds(term, (struct slice){text, (size_t)sqlite3_value_bytes(value)}, bounds);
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

static bool has_collation(sqlite3_index_info *offer, int index, const char *name)
{
    return sqlite3_stricmp(sqlite3_vtab_collation(offer, index), name) == 0;
}

static bool can_use(sqlite3_index_info *offer, int index, bool is_text)
{
    /* For IN, SQLite would search once for each value, and the rows would lose their order. */
    if (!offer->aConstraint[index].usable || sqlite3_vtab_in(offer, index, -1))
        return false;
    switch (offer->aConstraint[index].op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
    case SQLITE_INDEX_CONSTRAINT_IS:
        return !is_text || has_collation(offer, index, "BINARY") ||
               has_collation(offer, index, "NOCASE");
    case SQLITE_INDEX_CONSTRAINT_GT:
    case SQLITE_INDEX_CONSTRAINT_GE:
    case SQLITE_INDEX_CONSTRAINT_LT:
    case SQLITE_INDEX_CONSTRAINT_LE:
        return !is_text;
    default:
        return false;
    }
}

/* Adds either the terms whose value is a literal, or the others. */
static gtl_error *add_terms(struct access *access, struct stored_table *table,
                            sqlite3_index_info *offer, bool are_literal)
{
    for (int i = 0; i < offer->nConstraint && access->term_count < MOST_TERMS; i++) {
        int number = offer->aConstraint[i].iColumn; /* -1 for the rowid */
        const struct column *declared = number < 0 ? NULL : &table->fields.items[number].column;
        bool is_text = declared && declared->type == GTL_TEXT;
        sqlite3_value *value = NULL;
        if (!can_use(offer, i, is_text) ||
            (sqlite3_vtab_rhs_value(offer, i, &value) == SQLITE_OK) != are_literal)
            continue;
        struct term term = {.op = offer->aConstraint[i].op,
                            .ignores_case = is_text && has_collation(offer, i, "NOCASE")};
        term.column = number < 0          ? table_rowids(table)
                      : term.ignores_case ? table_in_lower_case(table, (size_t)number)
                                          : table->columns[number];
        CHECK_ALLOC(term.column);
        if (are_literal) {
            /* Such bounds are exact, so SQLite need not compare the text again. */
            offer->aConstraintUsage[i].omit =
                term_bounds(&term, value, &term.first_bounds) && is_text && !term.ignores_case;
        } else {
            term.variety = variety(term.column);
            if (declared && declared->unit == GTL_UNIT_TIME && !is_equality(&term))
                term.variety += (double)table->rows;
        }
        access->terms[access->term_count++] = term;
        offer->aConstraintUsage[i].argvIndex = (int)access->term_count;
    }
    return NULL;
}

/* An estimate of the share of the rows that pass the terms with a literal. It is never 0. */
static double share_of_literals(const struct access *access, size_t rows)
{
    double passing = 1;
    for (size_t i = 0; i < SAMPLES; i++) {
        bool passes = true;
        for (const struct term *term = access->terms; term < access->terms + access->literal_count;
             term++)
            passes &= row_passes(&(struct condition){term->column, term->first_bounds}, 1,
                                 sampled_row(i, rows));
        passing += passes;
    }
    return passing / (SAMPLES + 1);
}

static bool is_among(const struct sort_key *keys, size_t count, const struct stored_column *column)
{
    for (size_t i = 0; i < count; i++)
        if (keys[i].column == column)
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
        if (!is_equality(term) || is_among(layout->keys, layout->key_count, term->column) ||
            layout->key_count == MOST_KEYS - 1)
            continue;
        layout->keys[layout->key_count++] = (struct sort_key){.column = term->column};
        share /= term->variety;
    }
    access->equal_keys = access->searched_keys = layout->key_count;
    return share;
}

/* Of the columns with a bound on that side, the one that is likely to narrow most; or NULL. */
static const struct stored_column *best_bounded(const struct access *access,
                                                bool (*limits)(const struct term *term))
{
    const struct term *best = NULL;
    for (size_t i = access->literal_count; i < access->term_count; i++) {
        const struct term *term = &access->terms[i];
        if (is_equality(term) || !limits(term) ||
            is_among(access->layout.keys, access->equal_keys, term->column))
            continue;
        if (!best || (term->has_changed != best->has_changed ? term->has_changed
                                                             : term->variety > best->variety))
            best = term;
    }
    return best ? best->column : NULL;
}

/* The column to sort by for the bounds, and the one whose reach is kept. Either may be NULL. */
static const struct stored_column *choose_bounded(const struct access *access,
                                                  const struct stored_column **reach)
{
    const struct stored_column *capped = best_bounded(access, limits_above);
    const struct stored_column *floored = best_bounded(access, limits_below);
    *reach = capped && floored != capped ? floored : NULL;
    return capped ? capped : floored;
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
        if (!is_among(layout.keys, layout.key_count, column))
            layout.keys[layout.key_count++] =
                (struct sort_key){column, order->desc, column->type == GTL_TEXT};
    }
    if (!offer->nOrderBy || (bounded && layout.keys[access->equal_keys].column != bounded))
        return;
    access->layout = layout;
    access->is_ordered = true;
}

gtl_error *choose_access(struct access *access, struct stored_table *table,
                         sqlite3_index_info *offer)
{
    TRY(add_terms(access, table, offer, true));
    size_t literal_count = access->literal_count = access->term_count;
    TRY(add_terms(access, table, offer, false));
    double rows =
        (double)table->rows * share_of_literals(access, table->rows) * add_equal_keys(access);
    double visited = rows;

    const struct stored_column *bounded = choose_bounded(access, &access->layout.reach);
    add_order(access, table, offer, bounded);
    if (bounded) {
        if (!access->is_ordered)
            access->layout.keys[access->layout.key_count++] = (struct sort_key){.column = bounded};
        access->searched_keys++;
        /*
         * Two bounds may be a join's, with few rows between them, or a window's, with many. So the
         * search is called cheap, but its result large, which makes SQLite index what follows.
         */
        bool is_closed = best_bounded(access, limits_above) && best_bounded(access, limits_below);
        rows /= is_closed ? 4 : 2;
        visited = is_closed ? fmin(rows, ROWS_IN_INTERVAL) : rows;
    }
    offer->orderByConsumed = access->is_ordered;
    /* SQLite puts the table with fewer rows outside, and may overlook the sort that this saves. */
    if (access->is_ordered && !access->searched_keys)
        rows /= SEARCHES_PER_SORTED_ROW;
    offer->estimatedRows = (sqlite3_int64)ceil(rows);
    /* A scan that tests literals itself is faster than SQLite's, but two such scans are not. */
    offer->estimatedCost = access->searched_keys
                               ? log2((double)table->rows) + visited
                               : (double)table->rows * (access->term_count ? 0.75 : 1);
    /* Of two accesses that cost the same, SQLite would drop the one that uses more of a join. */
    offer->estimatedCost *= pow(0.8, (double)(access->term_count - literal_count));
    return NULL;
}

gtl_error *update_index(struct access *access, const struct condition *conditions, size_t rows)
{
    struct index_layout *layout = &access->layout;
    bool has_news = false;
    for (size_t i = access->literal_count; i < access->term_count; i++) {
        struct term *term = &access->terms[i];
        if (!term->has_changed && (term->first_bounds.low != conditions[i].bounds.low ||
                                   term->first_bounds.high != conditions[i].bounds.high))
            has_news = term->has_changed = true;
    }
    if (has_news && !access->is_ordered && access->searched_keys > access->equal_keys) {
        const struct stored_column *reach;
        const struct stored_column *bounded = choose_bounded(access, &reach);
        access->has_index &=
            bounded == layout->keys[access->equal_keys].column && reach == layout->reach;
        layout->keys[access->equal_keys].column = bounded;
        layout->reach = reach;
    }
    if (access->has_index)
        return NULL;
    access->has_index = true;
    return index_build(&access->index, layout, rows, conditions, access->literal_count);
}
