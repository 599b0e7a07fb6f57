/* This file fits the summary onto one screen, however many GPUs there are. */
#include "base/sort.h"
#include "base/utf8.h"
#include "commands/summary/rule_hint.h"
#include "commands/summary/summary.h"

#define MOST_GPUS 8 /* with more, only the busiest and idlest few are shown */
#define GPUS_AT_EACH_END 3
#define MOST_CATEGORIES 5
#define MOST_KERNELS 5
#define MOST_RANGES 10
#define MOST_NOTES 3
#define MOST_FINDINGS 3
#define WIDEST_LABEL 24
#define WIDEST_BAR 40

/* The parts of a bar add up to the span: where classes overlap, the earlier one has the time. */
enum share { COMPUTE, COMM, COPY, UNSELECTED, IDLE, SHARE_COUNT };

static const struct {
    const char *name;
    const char *glyphs[2]; /* ASCII, Unicode */
    enum style style;
} shares[SHARE_COUNT] = {
    {"compute", {"#", "█"}, STYLE_BLUE}, {"comm", {"=", "▓"}, STYLE_YELLOW},
    {"copy", {"+", "▒"}, STYLE_MAGENTA}, {"other", {"-", "░"}, STYLE_DIM},
    {"idle", {".", "·"}, STYLE_DIM},
};

struct bar {
    char label[128];
    int64_t window, run;
    double span;
    double parts[SHARE_COUNT];
};

struct screen {
    const struct page *page;
    const gtl_table *gpus;
    VEC(struct bar) bars;
    bool has_unselected;
    size_t label_width;
    size_t bar_width;
};

static bool varies(const gtl_table *table, const char *column)
{
    enum gtl_type type = table->columns.items[table_column(table, column)].type;
    for (size_t row = 1; row < gtl_table_row_count(table); row++)
        if (compare_cells(table_cell(table, 0, column), table_cell(table, row, column), type))
            return true;
    return false;
}

/* Whether window, rank and number alone tell the GPUs apart. */
static bool ranks_suffice(const gtl_table *gpus)
{
    struct pool seen = {0};
    size_t count = gtl_table_row_count(gpus);
    for (size_t row = 0; row < count; row++) {
        int64_t key[] = {
            table_cell(gpus, row, "rank").integer, table_cell(gpus, row, "device").integer,
            table_cell(gpus, row, "run").integer, table_cell(gpus, row, "window").integer};
        if (key[0] != UNKNOWN)
            pool_add_value(&seen, &key);
    }
    bool suffice = seen.entries.count == count;
    pool_free(&seen);
    return suffice;
}

/* What a bar's label must give, besides the rank and the GPU. */
struct naming {
    bool file, run, window;
};

static struct bar bar_of(const gtl_table *gpus, size_t row, struct naming naming)
{
    int64_t rank = table_cell(gpus, row, "rank").integer;
    int64_t device = table_cell(gpus, row, "device").integer;
    int64_t compute = table_cell(gpus, row, "compute_ns").integer;
    int64_t comm =
        table_cell(gpus, row, "comm_ns").integer - table_cell(gpus, row, "overlap_ns").integer;
    struct bar bar = {
        .window = table_cell(gpus, row, "window").integer,
        .run = table_cell(gpus, row, "run").integer,
        .span = (double)table_cell(gpus, row, "span_ns").integer,
        .parts = {(double)compute, (double)comm,
                  (double)(table_cell(gpus, row, "busy_ns").integer - compute - comm),
                  (double)table_cell(gpus, row, "unselected_ns").integer,
                  (double)table_cell(gpus, row, "idle_ns").integer},
    };
    struct text label = {0};
    if (naming.run)
        text_printf(&label, "run %lld ", (long long)bar.run);
    if (naming.window)
        text_printf(&label, "window %lld ", (long long)bar.window);
    if (naming.file)
        text_printf(&label, "%.*s ",
                    SLICE_ARGS(utf8_prefix(slice_of(table_cell(gpus, row, "file").text), 90)));
    else if (rank != UNKNOWN)
        text_printf(&label, "rank %lld ", (long long)rank);
    snprintf(bar.label, sizeof bar.label, device == UNKNOWN ? "%sGPU" : "%sGPU %lld",
             text_string(&label), (long long)device);
    text_free(&label);
    return bar;
}

static void add_title(const struct screen *screen, const gtl_table *job)
{
    const gtl_table *gpus = screen->gpus;
    size_t count = gtl_table_row_count(gpus);
    int64_t files = 0;
    int64_t ops = 0;
    for (size_t row = 0; row < count; row++) {
        files +=
            !row || table_cell(gpus, row, "file").text != table_cell(gpus, row - 1, "file").text;
        ops += table_cell(gpus, row, "gpu_ops").integer;
    }
    const char *model =
        varies(gpus, "device_name") ? NULL : table_cell(gpus, 0, "device_name").text;
    struct text title = {0};
    if (files > 1)
        text_printf(&title, "%s files: ", readable_count(files).text);
    else
        text_printf(&title, "%s: ", table_cell(gpus, 0, "file").text);
    text_printf(&title, "%s GPU operation%s", readable_count(ops).text, ops == 1 ? "" : "s");
    int64_t at_once = table_cell(job, 0, "gpus").integer;
    int64_t runs = table_cell(job, 0, "runs").integer;
    int64_t windows = table_cell(job, 0, "windows").integer;
    const char *up_to = at_once * windows > (int64_t)count ? "up to " : "";
    if (runs > 1)
        text_printf(&title, " in %s runs", readable_count(runs).text);
    if (model)
        text_printf(&title, " on %s%s x %s", up_to, readable_count(at_once).text, model);
    else if (screen->bars.count == count)
        text_printf(&title, " on %s%s GPU%s", up_to, readable_count(at_once).text,
                    at_once == 1 ? "" : "s");
    if (windows == 2 && runs == 1)
        text_add(&title, ", profiled twice");
    else if (windows > runs)
        text_printf(&title, ", profiled %s times", readable_count(windows).text);
    page_style(screen->page, STYLE_BOLD);
    page_add_fitted(screen->page, text_string(&title), screen->page->width);
    page_style(screen->page, STYLE_PLAIN);
    page_end_line(screen->page);
    text_free(&title);
}

static bool shows_share(const struct screen *screen, enum share share)
{
    return share != UNSELECTED || screen->has_unselected;
}

/* The width has room for the glyph that makes the heading a legend for the bar. */
static size_t share_width(enum share share)
{
    return 4 + strlen(shares[share].name);
}

static void add_heading(const struct screen *screen)
{
    const struct page *page = screen->page;
    page_spaces(page, screen->label_width + (screen->bar_width ? 2 + screen->bar_width : 0));
    page_printf(page, STYLE_BOLD, "%9s", "span");
    for (enum share share = 0; share < SHARE_COUNT; share++) {
        if (!shows_share(screen, share))
            continue;
        page_printf(page, shares[share].style, "  %s", shares[share].glyphs[page->unicode]);
        page_printf(page, STYLE_BOLD, " %s", shares[share].name);
    }
    page_end_line(page);
}

static void add_bar(const struct screen *screen, const struct bar *bar)
{
    const struct page *page = screen->page;
    page_spaces(page, screen->label_width - page_add_fitted(page, bar->label, screen->label_width));
    page_spaces(page, screen->bar_width ? 2 : 0);
    double reached = 0;
    size_t drawn = 0;
    for (enum share share = 0; share < SHARE_COUNT && bar->span > 0; share++) {
        reached += bar->parts[share];
        size_t end = min_size((size_t)lround(reached / bar->span * (double)screen->bar_width),
                              screen->bar_width);
        page_style(page, shares[share].style);
        text_repeat(page->out, shares[share].glyphs[page->unicode], end - drawn);
        page_style(page, STYLE_PLAIN);
        drawn = end;
    }
    page_spaces(page, screen->bar_width - drawn);
    page_printf(page, STYLE_PLAIN, "%9s", readable_ns(bar->span).text);
    for (enum share share = 0; share < SHARE_COUNT; share++)
        if (shows_share(screen, share))
            page_printf(page, STYLE_PLAIN, "%*s", (int)share_width(share),
                        bar->span > 0 ? readable_percent(100 * bar->parts[share] / bar->span).text
                                      : "-");
    page_end_line(page);
}

static bool is_busier(const void *a, const void *b, const void *context)
{
    const struct bar *left = a;
    const struct bar *right = b;
    (void)context;
    return left->parts[IDLE] / fmax(left->span, 1) < right->parts[IDLE] / fmax(right->span, 1);
}

static struct bar mean_bar(const struct screen *screen)
{
    struct bar mean = {.span = 0};
    double count = (double)screen->bars.count;
    snprintf(mean.label, sizeof mean.label, "mean of %s", readable_count((int64_t)count).text);
    for (size_t i = 0; i < screen->bars.count; i++) {
        mean.span += screen->bars.items[i].span / count;
        for (enum share share = 0; share < SHARE_COUNT; share++)
            mean.parts[share] += screen->bars.items[i].parts[share] / count;
    }
    return mean;
}

static void choose_widths(struct screen *screen, const struct bar *mean)
{
    size_t used = 9;
    screen->has_unselected = mean->parts[UNSELECTED] > 0;
    for (enum share share = 0; share < SHARE_COUNT; share++)
        used += shows_share(screen, share) ? share_width(share) : 0;
    size_t room = screen->page->width - min_size(used, screen->page->width);
    size_t label = screen->bars.count > 1 ? text_width(mean->label) : 0;
    for (size_t i = 0; i < screen->bars.count; i++)
        label = max_size(label, text_width(screen->bars.items[i].label));
    screen->label_width = min_size(label, min_size(WIDEST_LABEL, max_size(2 * room / 3, 14)));
    room -= min_size(room, screen->label_width + 2);
    screen->bar_width = room < 8 ? 0 : min_size(room, WIDEST_BAR);
}

static void add_bars(struct screen *screen)
{
    size_t count = screen->bars.count;
    struct bar mean = mean_bar(screen);
    choose_widths(screen, &mean);
    add_heading(screen);
    if (count > MOST_GPUS)
        screen->page->out->failed |= !sort_vec(&screen->bars, is_busier, NULL);
    for (size_t i = 0; i < count; i++) {
        if (count <= MOST_GPUS || i < GPUS_AT_EACH_END || i >= count - GPUS_AT_EACH_END)
            add_bar(screen, &screen->bars.items[i]);
        else if (i == GPUS_AT_EACH_END)
            page_printf(screen->page, STYLE_DIM, "  (%s more, from least to most idle)\n",
                        readable_count((int64_t)(count - 2 * (size_t)GPUS_AT_EACH_END)).text);
    }
    if (count > 1)
        add_bar(screen, &mean);
}

static void add_top_rows(const struct page *page, const gtl_table *table, size_t most,
                         const char *noun)
{
    size_t count = gtl_table_row_count(table) + table->omitted;
    char heading[64];
    if (!count)
        return;
    snprintf(heading, sizeof heading, count > most ? "%s (top %zu of %s)" : "%s", noun, most,
             readable_count((int64_t)count).text);
    page_end_line(page);
    add_grid(page, table, (struct grid_options){.most_rows = most, .first_heading = heading});
}

static void add_gpu_work(const struct page *page, const gtl_table *tables)
{
    struct screen screen = {.page = page, .gpus = &tables[SUMMARY_GPUS]};
    bool names_file = varies(screen.gpus, "file") && !ranks_suffice(screen.gpus);
    struct naming naming = {names_file, !names_file && varies(screen.gpus, "run"),
                            !names_file && varies(screen.gpus, "window")};
    for (size_t row = 0; row < gtl_table_row_count(screen.gpus); row++)
        if (table_cell(screen.gpus, row, "span_ns").integer != UNKNOWN)
            page->out->failed |= !vec_push(&screen.bars, bar_of(screen.gpus, row, naming));
    page->out->failed |=
        !names_file && !(sort_by_member(screen.bars.items, screen.bars.count, window) &&
                         sort_by_member(screen.bars.items, screen.bars.count, run));
    add_title(&screen, &tables[SUMMARY_JOB]);
    add_step_lines(page, &tables[SUMMARY_STEPS]);
    page_end_line(page);
    if (screen.bars.count)
        add_bars(&screen);
    else if (gtl_table_row_count(&tables[SUMMARY_KERNELS]))
        page_add_wrapped(
            page, "The input holds totals but no timeline, so busy and idle time are unknown.", 0,
            0);
    else
        page_add_wrapped(
            page, "The input holds counters but no times. `gputally metrics` shows them.", 0, 0);
    vec_free(&screen.bars);
    add_top_rows(page, &tables[SUMMARY_CATEGORIES], MOST_CATEGORIES, "category");
    add_top_rows(page, &tables[SUMMARY_KERNELS], MOST_KERNELS, "kernel");
    add_rule_hint(page, &tables[SUMMARY_RULE_HINT]);
}

static void add_logged_gpus(const struct page *page, const gtl_table *devices, size_t most)
{
    size_t count = gtl_table_row_count(devices);
    if (!count)
        return;
    if (page->out->length)
        page_end_line(page);
    add_grid(page, devices, (struct grid_options){.most_rows = most});
    page_printf(page, STYLE_DIM, "`gputally devices` shows %s over time\n",
                count > most ? "all GPUs, and each" : "each");
}

static void add_snapshots(const struct page *page, const gtl_table *snapshots, size_t most)
{
    if (!gtl_table_row_count(snapshots))
        return;
    if (page->out->length)
        page_end_line(page);
    add_grid(page, snapshots, (struct grid_options){.most_rows = most});
    page_printf(page, STYLE_DIM, "`gputally memory --live` shows which lines hold the memory\n");
}

static const char *describe_no_work(const gtl_table *notes)
{
    for (size_t row = 0; row < gtl_table_row_count(notes); row++)
        if (note_may_hide_work(note_kind_named(table_cell(notes, row, "kind").text)))
            return "Whether a GPU was used cannot be told, because some events are of an unknown "
                   "kind.";
    return "No GPU work was recorded. `gputally ranges` and `gputally calls` show the host's time.";
}

void render_summary(const struct page *page, const struct printout *printout)
{
    const gtl_table *tables = printout->tables;
    bool has_work = gtl_table_row_count(&tables[SUMMARY_GPUS]);
    bool has_snapshots = gtl_table_row_count(&tables[SUMMARY_SNAPSHOTS]);
    if (has_work) {
        add_gpu_work(page, tables);
    } else if (!has_snapshots && (gtl_table_row_count(&tables[SUMMARY_RANGES]) ||
                                  !gtl_table_row_count(&tables[SUMMARY_DEVICES]))) {
        add_step_lines(page, &tables[SUMMARY_STEPS]);
        page_add_wrapped(page, describe_no_work(printout->notes), 0, 0);
        add_top_rows(page, &tables[SUMMARY_RANGES], MOST_RANGES, "range");
    }
    add_snapshots(page, &tables[SUMMARY_SNAPSHOTS], has_work ? MOST_GPUS / 2 : 2 * MOST_GPUS);
    add_logged_gpus(page, &tables[SUMMARY_DEVICES], has_work ? MOST_GPUS / 2 : 2 * MOST_GPUS);
    add_note_lines(page, printout->notes, MOST_NOTES);
    if (gtl_table_row_count(&tables[SUMMARY_FINDINGS])) {
        page_end_line(page);
        add_findings(page, &tables[SUMMARY_FINDINGS], MOST_FINDINGS);
    } else if (gtl_table_row_count(&tables[SUMMARY_CHECKED])) {
        char line[160];
        snprintf(line, sizeof line, "%s `gputally findings` says what was checked.",
                 describe_silence(&tables[SUMMARY_LARGEST], printout->notes));
        page_end_line(page);
        page_add_wrapped(page, line, 0, 0);
    }
}
