/* This file has what the launcher says on standard error once the command has ended. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"
#include "base/table.h"
#include "base/units.h"
#include "cli/record/launcher.h"
#include "read/recording/walk.h"
#include "record/file.h"
#include "record/warn.h"

/* Larger recordings get no figures, so that the prompt is back in a second or two. */
#define LARGEST_SUMMARISED (200 * MIB)
#define MOST_MEMORY "512MB" /* which millions of names would pass */
#define MOST_LINES 4

struct stock {
    size_t processes;
    size_t gpus;
    uint64_t bytes;
    struct notes losses;
};

static void take_stock(const struct capture *capture, struct stock *stock)
{
    /* Where ranks share the folder, each launcher answers for its own processes. */
    bool is_shared = capture->job.rank != UNKNOWN;
    DIR *listing = opendir(capture->folder.path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char path[PATH_MAX + NAME_MAX];
        struct file_header header;
        if (!slice_ends_with(slice_of(entry->d_name), ".gtl") ||
            (is_shared && !is_named_for_host(&capture->folder, entry->d_name)))
            continue;
        snprintf(path, sizeof path, "%s/%s", capture->folder.path, entry->d_name);
        gtl_error *unreadable = read_recording_header(path, &header);
        gtl_error_destroy(unreadable);
        if (unreadable || (is_shared && header.launcher != getpid()))
            continue;
        stock->processes += header.role == ROLE_OF_PROCESS;
        stock->gpus += header.gpu_count;
        stock->bytes += header.size;
        note_recording_losses(&stock->losses, &header);
    }
    if (listing)
        closedir(listing);
}

static void add_gpus(struct text *out, const gtl_table *gpus)
{
    size_t count = gtl_table_row_count(gpus);
    for (size_t row = 0; row < min_size(count, MOST_LINES); row++) {
        int64_t rank = table_cell(gpus, row, "rank").integer;
        text_add(out, "  ");
        if (rank != UNKNOWN)
            text_printf(out, "rank %lld ", (long long)rank);
        text_printf(out, "GPU %lld: %s operations, busy %s of %s\n",
                    (long long)table_cell(gpus, row, "device").integer,
                    readable_count(table_cell(gpus, row, "gpu_ops").integer).text,
                    readable_ns((double)table_cell(gpus, row, "busy_ns").integer).text,
                    readable_ns((double)table_cell(gpus, row, "span_ns").integer).text);
    }
    if (count > MOST_LINES)
        text_printf(out, "  and %zu more GPUs\n", count - MOST_LINES);
}

/* Where no GPU is known as the job's own, the samples are of other people's work. */
static void add_energy(struct text *out, const gtl_table *devices, const gtl_table *job)
{
    double joules = table_cell(job, 0, "energy_j").real;
    if (joules > 0 && table_cell(devices, 0, "own").integer != UNKNOWN)
        text_printf(out, "  GPU energy: %s\n", readable_joules(joules).text);
}

static void add_ranges(struct text *out, const gtl_table *ranges)
{
    for (size_t row = 0; row < min_size(gtl_table_row_count(ranges), MOST_LINES); row++) {
        struct slice name = slice_of(table_cell(ranges, row, "name").text);
        text_printf(out, "  %9s in %s x ",
                    readable_ns((double)table_cell(ranges, row, "total_ns").integer).text,
                    readable_count(table_cell(ranges, row, "count").integer).text);
        text_add_printable(out, (struct slice){name.start, min_size(name.length, 100)});
        text_add(out, "\n");
    }
}

static const gtl_table *table_named(const gtl_query *query, const char *name)
{
    size_t index = 0;
    while (!same_string(gtl_table_name(gtl_query_table(query, index)), name))
        index++;
    return gtl_query_table(query, index);
}

static gtl_error *add_figures(struct text *out, gtl_run *run, const char *folder)
{
    gtl_query *summary;
    TRY(gtl_run_add_input(run, folder));
    TRY(gtl_run_set(run, "max-memory", MOST_MEMORY));
    TRY(gtl_run_ask(run, "summary", &summary));
    TRY(gtl_run_execute(run));
    add_gpus(out, table_named(summary, "rows"));
    add_energy(out, table_named(summary, "devices"), table_named(summary, "job"));
    add_ranges(out, table_named(summary, "ranges"));
    return NULL;
}

static void add_overview(struct text *out, const struct capture *capture, const struct stock *stock)
{
    text_printf(out, "gputally: recorded %s to ",
                readable_ns((double)(capture->stopped - capture->started)).text);
    text_add_printable(out, slice_of(capture->shown_folder));
    text_add(out, "\n");
    /* Other ranks may still be running, and a report of nsys takes long to convert. */
    bool is_ready = capture->job.rank == UNKNOWN && !capture->options.uses_nsys;
    bool has_gpu_work = stock->gpus;
    gtl_run *run = NULL;
    if (is_ready && !stock->processes)
        text_add(out, "  No process used CUDA or ranges. If the job runs under sudo, ssh or in a\n"
                      "  container, put gputally record inside that.\n");
    else if (is_ready && stock->bytes <= LARGEST_SUMMARISED) {
        gtl_error *error = gtl_run_create(&run);
        gtl_error_destroy(error ? error : add_figures(out, run, capture->folder.path));
    }
    gtl_run_destroy(run);
    text_printf(out, "  See more with: gputally%s",
                is_ready && !stock->processes ? " devices"
                : has_gpu_work || !is_ready   ? ""
                                              : " ranges");
    add_shell_word(out, slice_of(capture->shown_folder));
    text_add(out, "\n");
}

void print_closing_summary(const struct capture *capture)
{
    struct stock stock = {0};
    struct text out = {0};
    take_stock(capture, &stock);
    if (!capture->options.is_quiet && capture->job.rank <= 0)
        add_overview(&out, capture, &stock);
    fputs(text_string(&out), stderr);
    for (size_t kind = 0; kind < NOTE_KIND_COUNT; kind++)
        if (stock.losses.details[kind])
            warn("%s: %s", note_types[kind].message, stock.losses.details[kind]);
    notes_free(&stock.losses);
    text_free(&out);
}
