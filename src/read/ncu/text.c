/*
 * This file reads the text that ncu prints by default. A line names each launch, and tables follow
 * it, between rows of dashes that show where the columns are:
 *
 *     [4711] app@127.0.0.1
 *       scale(float *) (64, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 8.6
 *         Section: Occupancy
 *         ------------------ ----------- ------------
 *         Metric Name        Metric Unit Metric Value
 *         ------------------ ----------- ------------
 *         Achieved Occupancy           %        69.76
 *         ------------------ ----------- ------------
 *
 * The raw page has only the dashes under its header. Older releases print a date in place of the
 * sizes, and no header.
 */
#include "base/number.h"
#include "base/pattern.h"
#include "read/common/text/numeral.h"
#include "read/ncu/ncu.h"

#define ADVICE_INDENT 10

bool is_launch_line(struct slice line)
{
    if (!memchr(line.start, ',', line.length))
        return false;
    return (slice_find(line, ", Context ") && slice_find(line, ", Stream ")) ||
           (slice_find(line, ")x(") && slice_find(line, ", Invocations ")) ||
           (slice_find(line, ", Block Size ") && slice_ends_with(slice_trim(line), " invocations"));
}

/* Cuts `*line` before its last `mark`, and returns what followed that; or nothing. */
static struct slice cut_last(struct slice *line, const char *mark)
{
    for (size_t at = line->length; at--;) {
        struct slice rest = {line->start + at, line->length - at};
        if (rest.start[0] == mark[0] && slice_starts_with(rest, mark)) {
            line->length = at;
            return slice_between(rest.start + strlen(mark), slice_end(rest));
        }
    }
    return slice_of("");
}

static int64_t number_after(struct output *output, struct slice item, const char *word)
{
    int places;
    item = slice_between(item.start + strlen(word), slice_end(item));
    double number = read_value(&output->marks, item, false, &places);
    return number >= 0 && number <= UINT32_MAX ? llround(number) : UNKNOWN;
}

/* False if the item is not one of those that follow a kernel's name. */
static bool take_item(struct output *output, struct slice item, struct launch *launch)
{
    if (slice_starts_with(item, "Stream "))
        launch->stream = number_after(output, item, "Stream ");
    else if (slice_starts_with(item, "Device "))
        launch->device = number_after(output, item, "Device ");
    else if (slice_starts_with(item, "CC "))
        read_capability(slice_between(item.start + 3, slice_end(item)), &launch->major,
                        &launch->minor);
    else if (slice_starts_with(item, "Invocations "))
        launch->count = number_after(output, item, "Invocations ");
    else if (slice_ends_with(item, " invocations"))
        launch->count = number_after(output, (struct slice){item.start, item.length - 12}, "");
    else
        return any_pattern_matches("Context *|Block Size *|Grid Size *|20*-*-* *:*:*", item);
    return true;
}

static gtl_error *take_launch_line(struct output *output, struct slice line)
{
    struct launch launch = unknown_launch;
    launch.pid = output->text.pid;
    launch.device = output->text.device;
    launch.major = output->text.major, launch.minor = output->text.minor;
    for (struct slice rest = line; take_item(output, cut_last(&rest, ", "), &launch);)
        line = rest;
    struct slice name = line;
    struct slice block = cut_last(&name, ")x(");
    if (block.length) {
        read_dimensions(block, launch.block);
        read_dimensions(cut_last(&name, " ("), launch.grid);
    }
    output->page = TEXT;
    output->text.task_of_launch = output->text.task;
    TRY(start_printed_launch(output, name));
    launch.name = launch.count > 0 && name.length ? output->launches.current.name : 0;
    notes_count(&output->launches.profile->notes, NOTE_DAMAGED_EVENT, !launch.name);
    output->launches.current = launch;
    text_truncate(&output->text.section, 0);
    return NULL;
}

/* Rows of dashes with two columns only separate pieces of advice. */
static bool is_table_edge(struct slice line)
{
    const char *gap = slice_starts_with(line, "--") ? slice_find(line, "- -") : NULL;
    return gap && slice_find(slice_between(gap + 2, slice_end(line)), "- -");
}

/* Text that was pasted may end without a line end, after a table, a sentence or a paragraph. */
static bool is_cut_line(const struct output *output, struct slice line)
{
    if (!output->page || !output->sheet.lines.may_be_cut)
        return false;
    if (output->text.is_open)
        return !is_table_edge(line) || line.length != output->text.width;
    size_t indent = (size_t)(line.start - output->sheet.line.start);
    bool continues_prose = indent == output->text.prose_indent &&
                           output->sheet.lines.number == output->text.last_line + 1;
    return indent && !continues_prose && !slice_ends_with(line, ".");
}

static void take_dashes(struct output *output, struct slice line)
{
    struct text_table *table = &output->text;
    bool is_under_header = table->is_open && table->rows == 1 && table->may_be_header;
    table->is_open = !table->is_open || is_under_header;
    table->rows = is_under_header ? 2 : 0;
    table->columns = 0;
    table->width = line.length;
    if (!table->is_open || (is_under_header && table->is_foreign))
        return;
    size_t columns = 0;
    struct slice run;
    for (struct slice rest = line; columns <= MOST_TEXT_COLUMNS && slice_split(&rest, ' ', &run);)
        if (slice_starts_with(run, "-"))
            table->starts[columns++] = (size_t)(run.start - line.start);
    table->columns = columns == 3 || columns == MOST_TEXT_COLUMNS ? columns : 0;
}

/* Columns count characters, and some locales put one of several bytes between thousands. */
static struct slice take_columns(struct slice *rest, size_t width, bool is_ascii)
{
    size_t length = min_size(width, rest->length);
    if (!is_ascii)
        for (length = 0;
             length < rest->length && ((rest->start[length] & 0xc0) == 0x80 || width--);)
            length++;
    struct slice cell = {rest->start, length};
    *rest = slice_between(slice_end(cell), slice_end(*rest));
    return without_padding(cell);
}

static gtl_error *take_row(struct output *output, struct slice line)
{
    struct text_table *table = &output->text;
    struct slice cells[MOST_TEXT_COLUMNS];
    struct printed_metric metric;
    size_t last = table->columns ? table->columns - 1 : 0;
    bool is_ascii = table->columns == 3 || !memchr(line.start, '\xe2', line.length);
    for (size_t i = 0; i < last; i++)
        cells[i] = take_columns(&line, table->starts[i + 1] - table->starts[i], is_ascii);
    cells[last] = without_padding(line);
    if (!table->rows++) {
        table->may_be_header = !starts_as_number(cells[last]) && !slice_find(cells[last], "n/a");
        table->is_foreign = !slice_starts_with(cells[0], "Metric Name");
        if (!table->is_foreign)
            return NULL;
    }
    if (!last || !output->launches.current.name)
        return NULL;
    output->rows++;
    if (slice_is(cells[0], "device__attribute_display_name"))
        output->launches.current.gpu_name = profile_add_text(output->launches.profile, cells[last]);
    TRY(find_printed_metric(output, text_slice(&table->section), cells[0], cells[1], &metric));
    return take_values(output, metric, (struct slice[]){cells[last], cells[2], cells[last - 1]},
                       last - 1);
}

/* These lines stand above the launches of one process, and in a summary of one GPU. */
static void take_heading(struct output *output, struct slice line)
{
    if (line.start[0] == '[' && slice_find(line, "] ") && slice_find(line, "@"))
        output->text.pid = parse_integer(take_digits_after(&line, "["));
    if (slice_starts_with(line, "Device ") && is_digit(slice_end(line)[-1])) {
        read_capability(cut_last(&line, ", CC "), &output->text.major, &output->text.minor);
        output->text.device = number_after(output, line, "Device ");
    }
}

gtl_error *take_text_line(struct output *output)
{
    struct slice line = slice_trim(output->sheet.line);
    if (!line.length)
        return NULL;
    struct text_table *table = &output->text;
    if (table->is_open && table->has_header_above && line.length != table->width &&
        output->sheet.lines.number > table->last_line + 1)
        table->is_open = false;
    if (is_cut_line(output, line)) {
        output->is_cut = true;
        return NULL;
    }
    table->last_line = output->sheet.lines.number;
    table->prose_indent = 0;
    bool is_dashes = is_table_edge(line);
    if (output->page && is_dashes && table->task != table->task_of_launch)
        return error_failed("line %zu: the tables of several tasks are mixed line by line; give "
                            "each task a file",
                            table->last_line);
    bool is_section = slice_starts_with(line, "Section: ");
    bool is_row = table->is_open && line.length == table->width;
    if (is_section || (!is_dashes && !is_row && is_launch_line(line))) {
        notes_count(&output->launches.profile->notes, NOTE_DAMAGED_EVENT,
                    table->is_open && table->columns && table->rows && !table->has_header_above);
        table->has_header_above = false;
        table->is_open = false;
        if (!is_section)
            return take_launch_line(output, line);
        text_truncate(&table->section, 0);
        text_add_slice(&table->section, slice_between(line.start + 9, slice_end(line)));
        table->awaits_table = true;
    } else if (is_dashes && output->page) {
        table->awaits_table = false;
        take_dashes(output, line);
    } else if (table->is_open) {
        return table->task == table->task_of_launch ? take_row(output, line) : NULL;
    } else {
        table->awaits_table = false;
        table->has_header_above = slice_starts_with(line, "Metric Name");
        if (!table->has_header_above)
            table->prose_indent = (size_t)(line.start - output->sheet.line.start);
        take_heading(output, line);
        /* Advice is much of the text, and is indented further than any header. */
        if (table->prose_indent < ADVICE_INDENT)
            note_second_profiler(&output->launches.profile->notes, line, NSIGHT_COMPUTE);
    }
    return NULL;
}
