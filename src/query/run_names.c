/* This file puts runs, windows and ranks into words, notes and columns. */
#include "query/analysis.h"

#define MOST_RANK_SPANS 6

void add_window_columns(gtl_table *table)
{
    table_add_column(table, (struct column)ID_COLUMN("run", SHOW_IF_VARIED));
    table_add_column(table, (struct column)ID_COLUMN("window", SHOW_IF_VARIED));
}

void add_window_cells(gtl_table *table, const struct runs *runs, uint32_t window)
{
    table_add_integer(table, window == NO_INDEX ? UNKNOWN : runs->windows[window].run);
    table_add_integer(table, window == NO_INDEX ? UNKNOWN : runs->windows[window].number);
}

void add_window_name(struct text *text, const struct runs *runs, const struct window *window)
{
    bool has_windows = runs->window_count > runs->run_count;
    if (has_windows)
        text_printf(text, "window %lld", (long long)window->number);
    if (runs->run_count > 1)
        text_printf(text, "%srun %lld", has_windows ? " of " : "", (long long)window->run);
}

void add_rank_list(struct text *text, const int64_t *ranks, size_t count)
{
    text_add(text, count == 1 ? "rank " : "ranks ");
    for (size_t first = 0, last = 0, spans = 0; first < count; first = ++last) {
        if (spans++ == MOST_RANK_SPANS) {
            text_printf(text, " and %zu more", count - first);
            return;
        }
        while (last + 1 < count && ranks[last + 1] - 1 == ranks[last])
            last++;
        text_printf(text, "%s%lld", first ? ", " : "", (long long)ranks[first]);
        if (last > first)
            text_printf(text, "-%lld", (long long)ranks[last]);
    }
}

static gtl_error *add_note_with(gtl_table *notes, enum note_kind kind, int64_t count,
                                struct text *detail)
{
    gtl_error *error =
        detail->failed ? out_of_memory() : add_note(notes, kind, count, NULL, text_string(detail));
    text_free(detail);
    return error;
}

static gtl_error *note_missing_ranks(const struct runs *runs, gtl_table *notes)
{
    struct text detail = {0};
    int64_t count = 0;
    for (const struct window *window = runs->windows; window < runs->windows + runs->window_count;
         window++) {
        if (!window->missing_ranks || count++)
            continue;
        if (runs->window_count == 1)
            text_add(&detail, "the input");
        add_window_name(&detail, runs, window);
        text_add(&detail, " has only ");
        add_rank_list(&detail, window->ranks, window->rank_count);
        text_printf(&detail, " of a world of %lld", (long long)window->world_size);
    }
    return count ? add_note_with(notes, NOTE_MISSING_RANKS, count, &detail) : NULL;
}

gtl_error *note_runs(const struct runs *runs, gtl_table *notes)
{
    struct text detail = {0};
    TRY(note_missing_ranks(runs, notes));
    if (runs->window_count < 2)
        return NULL;
    text_add(&detail, "they are ");
    if (runs->window_count > runs->run_count)
        text_printf(&detail, "%zu windows of ", runs->window_count);
    text_printf(&detail, runs->run_count > 1 ? "%zu runs" : "one run", runs->run_count);
    return add_note_with(notes, NOTE_SEVERAL_RUNS, 1, &detail);
}
