#include "write/distinct_names.h"

#include "base/sort.h"

#define MOST_TELLING_WORDS 5
#define LONGEST_WORD 28 /* a longer identifier is taken in pieces */
#define NARROWEST_TAG 3
#define DEEPEST_INDENT 16
#define EARLY_ROWS 4096

/* Rows with equal keys are meant to look alike. A table has one pointer for each distinct text. */
struct name_key {
    const char *text;
    const char *full; /* the kernel's whole name, if `text` is its short name; or NULL */
    size_t indent;
};

struct name {
    struct name_key key;
    const char *shown;
    string_id look;         /* equal for names that are shown alike */
    struct slice word;      /* the latest of its words: those of `text`, and then those of `full` */
    const char *pieces_end; /* up to here, identifiers are taken in pieces */
    bool is_in_full;
    struct text tag; /* the words that tell it from the others */
};

struct fitter {
    struct name_column column;
    struct arena *arena;
    VEC(struct name) names;
    struct pool looks;
    struct text line;
    size_t last_number;
};

static bool is_name_byte(char c)
{
    return is_word_char(c) || c & 0x80 || c == '-' || c == '*';
}

/* Steps over a piece of an identifier, such as "Causal", "tilesize" or "128x64". */
static const char *past_piece(const char *at)
{
    if (is_digit(*at)) {
        while (is_digit(*at) || (*at == 'x' && is_digit(at[1])))
            at++;
        return at;
    }
    while (to_lower(*at) != *at)
        at++;
    while (is_name_byte(*at) && to_lower(*at) == *at && !is_digit(*at) && *at != '_')
        at++;
    return at;
}

/* Moves on to the next word, which is empty at the end. */
static void advance(struct name *name)
{
    const char *at = slice_end(name->word);
    for (;;) {
        bool in_pieces = !name->is_in_full || at < name->pieces_end;
        if (!*at && !name->is_in_full && name->key.full) {
            name->is_in_full = true;
            at = name->pieces_end =
                name->key.full + (starts_with(name->key.full, "void ") ? strlen("void ") : 0);
        } else if (*at && (!is_name_byte(*at) || (in_pieces && *at == '_'))) {
            at++;
        } else if (in_pieces || !*at) {
            name->word = slice_between(at, past_piece(at));
            return;
        } else {
            const char *end = at;
            while (is_name_byte(*end))
                end++;
            name->word = slice_between(at, end);
            if (end - at <= LONGEST_WORD)
                return;
            name->pieces_end = end;
        }
    }
}

/* Moves from a namespace to the name in it, as from c10 to Half. */
static void leave_namespaces(struct name *name)
{
    while (name->is_in_full && name->word.length && starts_with(slice_end(name->word), "::"))
        advance(name);
}

/* Half and float say more than c10 and float, but a::Run and b::Run differ only in a and b. */
static void prefer_inner_names(struct name **names, size_t count)
{
    struct name first = *names[0];
    leave_namespaces(&first);
    bool differ = false;
    for (size_t i = 1; i < count; i++) {
        struct name other = *names[i];
        leave_namespaces(&other);
        differ |= !slices_equal(first.word, other.word);
    }
    for (size_t i = 0; differ && i < count; i++)
        leave_namespaces(names[i]);
}

static bool word_before(const void *a, const void *b, const void *context)
{
    struct slice left = (*(struct name *const *)a)->word;
    struct slice right = (*(struct name *const *)b)->word;
    (void)context;
    return left.length != right.length ? left.length < right.length
                                       : memcmp(left.start, right.start, left.length) < 0;
}

/* Tags names with the first word in which they differ, then goes on among those that share it. */
static bool tag_names(struct name **names, size_t count, int depth)
{
    bool differ = false;
    while (!differ) {
        if (count < 2 || depth == MOST_TELLING_WORDS)
            return true;
        for (size_t i = 0; i < count; i++) {
            advance(names[i]);
            differ |= !slices_equal(names[i]->word, names[0]->word);
        }
        if (!differ && !names[0]->word.length)
            return true;
    }
    prefer_inner_names(names, count);
    bool has_memory = sort_items(names, count, sizeof(struct name *), word_before, NULL);
    for (size_t first = 0, end = 0; has_memory && first < count; first = end) {
        struct slice word = names[first]->word;
        for (; end < count && slices_equal(names[end]->word, word); end++) {
            if (!word.length || slice_is(word, names[end]->key.text))
                continue;
            text_add(&names[end]->tag, names[end]->tag.length ? " " : "");
            text_add_slice(&names[end]->tag, word);
        }
        has_memory = tag_names(names + first, end - first, depth + 1);
    }
    return has_memory;
}

/* Fits the text, the tag if there is one, and the number unless it is 0, into the column. */
static const char *fitted(struct fitter *fitter, const struct name *name, size_t number)
{
    struct page page = {&fitter->line, .unicode = fitter->column.unicode};
    char ending[24] = "";
    if (number)
        snprintf(ending, sizeof ending, " #%zu", number);
    size_t room = fitter->column.width - min_size(strlen(ending), fitter->column.width);
    size_t indent = min_size(name->key.indent, room / 2);
    room -= indent;
    size_t kept = min_size(text_width(name->key.text), room / 3) + strlen(" []");
    size_t tag_room = room - min_size(kept, room);
    size_t tag_width = text_width(text_string(&name->tag));
    tag_width =
        tag_width > tag_room && tag_room < NARROWEST_TAG ? 0 : min_size(tag_width, tag_room);

    text_truncate(&fitter->line, 0);
    page_spaces(&page, indent);
    page_add_fitted(&page, name->key.text, tag_width ? room - tag_width - strlen(" []") : room);
    if (tag_width) {
        text_add(&fitter->line, " [");
        page_add_fitted(&page, text_string(&name->tag), tag_width);
        text_add(&fitter->line, "]");
    }
    text_add(&fitter->line, ending);
    const char *shown = same_string(text_string(&fitter->line), name->key.text)
                            ? name->key.text
                            : arena_copy(fitter->arena, text_slice(&fitter->line));
    fitter->line.failed |= !shown || name->tag.failed;
    return shown;
}

/* What can be seen of the latest line, which is not the spaces at its end. */
static struct slice visible_line(const struct fitter *fitter)
{
    struct slice line = text_slice(&fitter->line);
    while (slice_ends_with(line, " "))
        line.length--;
    return line;
}

static void show(struct fitter *fitter, struct name *name, size_t number)
{
    name->shown = fitted(fitter, name, number);
    name->look = pool_add(&fitter->looks, visible_line(fitter));
}

static bool look_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return (*(struct name *const *)a)->look < (*(struct name *const *)b)->look;
}

static bool is_mangled(const struct name *name)
{
    return name->key.full && starts_with(name->key.full, "_Z");
}

static bool demangled_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return is_mangled(*(struct name *const *)a) < is_mangled(*(struct name *const *)b);
}

/* The words of a name that could not be demangled compare only with those of others like it. */
static bool show_tags(struct fitter *fitter, struct name **alike, size_t count)
{
    size_t demangled = 0;
    for (size_t i = 0; i < count; i++)
        demangled += !is_mangled(alike[i]);
    for (size_t i = 0; demangled && i < count; i++)
        text_add(&alike[i]->tag, is_mangled(alike[i]) ? "mangled" : "");
    if (!sort_items(alike, count, sizeof(struct name *), demangled_before, NULL) ||
        !tag_names(alike, demangled, 0) || !tag_names(alike + demangled, count - demangled, 0))
        return false;
    for (size_t i = 0; i < count; i++)
        show(fitter, alike[i], 0);
    return true;
}

/* A number is passed over if it would give the look of another name. */
static bool show_numbers(struct fitter *fitter, struct name **alike, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t known;
        do {
            known = pool_id_limit(&fitter->looks);
            show(fitter, alike[i], ++fitter->last_number);
        } while (alike[i]->look < known && !fitter->looks.failed && !fitter->line.failed);
    }
    return true;
}

/* Calls `mend` for each group of names that look alike. */
static bool mend_alike(struct fitter *fitter, struct name **order,
                       bool (*mend)(struct fitter *, struct name **, size_t))
{
    size_t count = fitter->names.count;
    for (size_t i = 0; i < count; i++)
        order[i] = &fitter->names.items[i];
    bool has_memory = sort_items(order, count, sizeof(struct name *), look_before, NULL);
    for (size_t first = 0, end = 0; has_memory && first < count; first = end) {
        while (end < count && order[end]->look == order[first]->look)
            end++;
        has_memory = end - first < 2 || mend(fitter, order + first, end - first);
    }
    return has_memory;
}

/* The column of the whole names behind a column of short names, if it has them all; or NO_INDEX. */
static size_t column_of_full_names(const struct name_column *column)
{
    const gtl_table *table = column->table;
    size_t full = table_column(table, "name");
    if (column->column != table_column(table, "short_name") || full == NO_INDEX ||
        table->columns.items[full].type != GTL_TEXT)
        return NO_INDEX;
    for (size_t row = 0; row < column->rows; row++)
        if (!gtl_table_row(table, row)[full].text)
            return NO_INDEX;
    return full;
}

static struct name_key key_of_row(const struct name_column *column, size_t full, size_t row)
{
    const gtl_cell *cells = gtl_table_row(column->table, row);
    int64_t depth = column->is_indented ? table_cell(column->table, row, "depth").integer : 0;
    return (struct name_key){cells[column->column].text, full == NO_INDEX ? NULL : cells[full].text,
                             2 * (size_t)min_i64(depth, DEEPEST_INDENT)};
}

/* Fills `texts` with little memory if each row has a look of its own; else returns false. */
static bool fit_unlike_rows(struct fitter *fitter, const char **texts)
{
    VEC(int64_t) looks = {0}; /* their hashes */
    bool differ = true;
    for (size_t row = 0; differ && row < fitter->column.rows; row++) {
        struct name name = {.key = key_of_row(&fitter->column, NO_INDEX, row)};
        if (!name.key.text)
            continue;
        texts[row] = fitted(fitter, &name, 0);
        differ = vec_push(&looks, (int64_t)(hash_bytes(visible_line(fitter), 0) >> 1));
        /* Most columns with repeats show one early. */
        if (differ && looks.count == EARLY_ROWS)
            differ = count_distinct(looks.items, looks.count) == looks.count;
    }
    differ = differ && count_distinct(looks.items, looks.count) == looks.count;
    vec_free(&looks);
    return differ;
}

/* Gives each row its name's index plus one, or 0 for a null cell. */
static bool list_names(struct fitter *fitter, string_id *name_of_row)
{
    const struct name_column *column = &fitter->column;
    size_t full = column_of_full_names(column);
    struct pool keys = {0};
    for (size_t row = 0; row < column->rows && !keys.failed; row++) {
        struct name_key key = key_of_row(column, full, row);
        name_of_row[row] = key.text ? pool_add_value(&keys, &key) : 0;
        if (name_of_row[row] > fitter->names.count)
            keys.failed |= !vec_push(&fitter->names, (struct name){key, .word = {key.text, 0}});
    }
    bool has_memory = !keys.failed;
    pool_free(&keys);
    return has_memory;
}

static bool fit(struct fitter *fitter, const char **texts)
{
    size_t rows = fitter->column.rows;
    if (fit_unlike_rows(fitter, texts))
        return !fitter->line.failed;
    string_id *name_of_row = arena_array(fitter->arena, string_id, rows);
    if (!name_of_row || !list_names(fitter, name_of_row))
        return false;
    for (size_t i = 0; i < fitter->names.count; i++)
        show(fitter, &fitter->names.items[i], 0);
    struct name **order = arena_array(fitter->arena, struct name *, fitter->names.count);
    if (!order || !mend_alike(fitter, order, show_tags) || !mend_alike(fitter, order, show_numbers))
        return false;
    for (size_t row = 0; row < rows; row++)
        texts[row] = name_of_row[row] ? fitter->names.items[name_of_row[row] - 1].shown : NULL;
    return !fitter->looks.failed && !fitter->line.failed;
}

const char **fit_names(struct name_column column, struct arena *arena)
{
    struct fitter fitter = {column, .arena = arena};
    const char **texts = arena_array(arena, const char *, column.rows);
    bool has_memory = texts && fit(&fitter, texts);
    for (size_t i = 0; i < fitter.names.count; i++)
        text_free(&fitter.names.items[i].tag);
    vec_free(&fitter.names);
    pool_free(&fitter.looks);
    text_free(&fitter.line);
    return has_memory ? texts : NULL;
}
