/* This file recognises tables whose columns were renamed or removed, so that the error says so. */
#include "base/pattern.h"
#include "read/common/text/sheet.h"

/* Whether three headings match `patterns`, going by their letters alone. */
static bool has_three_of(const struct sheet *sheet, const char *patterns)
{
    size_t known = 0;
    for (size_t i = 0; i < sheet->headings.count; i++) {
        struct slice heading = sheet->headings.items[i].text;
        char letters[32];
        size_t length = 0;
        for (size_t k = 0; k < heading.length && length < sizeof letters; k++)
            if (is_letter(heading.start[k]))
                letters[length++] = to_lower(heading.start[k]);
        known += any_pattern_matches(patterns, (struct slice){letters, length});
    }
    return known >= 3;
}

static int resembles_rocprof(const struct sheet *sheet)
{
    return has_three_of(sheet,
                        "kernelname|*agentid|queueid|dispatchid|correlationid|starttimestamp|"
                        "endtimestamp|beginns|endns|gpuid|countername|countervalue|calls|"
                        "totaldurationns|averagens|agenttype|simdcount|logicalnodeid");
}

static int resembles_nsys_stats(const struct sheet *sheet)
{
    return has_three_of(sheet, "grdx|blkx|strm|regtrd|corrid|tpri|durchild*|durnonchild*|lvl|"
                               "totaltimens|numcalls|instances|medns|stddevns");
}

static bool starts_with_table(const struct probe *probe, recognise_fn *resembles)
{
    struct slice start = {probe->text.start, min_size(probe->text.length, PROBE_SIZE)};
    return !probe->database && probe->is_last_try &&
           has_header(start, "kernel|time|duration|agent|start", ",;\t|", resembles);
}

static bool is_changed_rocprof(const struct probe *probe)
{
    return starts_with_table(probe, resembles_rocprof);
}

static bool is_changed_nsys_stats(const struct probe *probe)
{
    return starts_with_table(probe, resembles_nsys_stats);
}

const struct format changed_rocprof_format = {
    "rocprof", is_changed_rocprof,
    .refusal = "this looks like a table of rocprof whose columns were renamed or removed; it needs "
               "the header that rocprof wrote, with names such as Kernel_Name or TotalDurationNs"};
const struct format changed_nsys_stats_format = {
    "nsys_stats", is_changed_nsys_stats,
    .refusal = "this looks like a table of nsys stats that is not read, or whose columns were "
               "renamed or removed; give the report or its export"};
