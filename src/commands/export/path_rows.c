/* This file writes the critical path, as one more row in each process that it passes through. */
#include "base/sort.h"
#include "commands/export/export.h"
#include "model/provenance.h"

/* The sort index puts the row above the process's threads. */
static gtl_error *name_row(struct trace_file *file, struct row row)
{
    event_begin(file, "M", NULL, "thread_sort_index", row);
    event_integer_arg(file, "sort_index", 0);
    TRY(event_end(file));
    event_begin(file, "M", NULL, "thread_name", row);
    event_text_arg(file, "name", "Critical path");
    event_arg(file, "gputally");
    text_add(file->out, "{\"kind\":\"" EXPORT_PATH "\"}");
    return event_end(file);
}

static gtl_error *add_slices(struct trace_file *file, struct row row, const gtl_table *marks,
                             size_t first, size_t end, int64_t start, struct text *name)
{
    TRY(name_row(file, row));
    for (size_t i = first; i < end; i++) {
        const gtl_cell *mark = gtl_table_row(marks, i);
        bool is_merged = mark[MARK_COUNT].integer > 1;
        text_truncate(name, 0);
        text_add(name, mark[MARK_CLASS].text);
        if (mark[MARK_NAME].text) {
            text_add(name, is_merged ? ": mostly " : ": ");
            text_add(name, mark[MARK_NAME].text);
        }
        CHECK_ALLOC(!name->failed);
        start += mark[MARK_LATER].integer;
        event_begin(file, "X", EXPORT_PATH, text_string(name), row);
        event_time(file, "ts", max_i64(start + file->shift, 0));
        event_time(file, "dur", mark[MARK_DURATION].integer);
        event_integer_arg(file, "segments", is_merged ? mark[MARK_COUNT].integer : UNKNOWN);
        TRY(event_end(file));
    }
    return NULL;
}

/* The viewer's id of a process, or 0 if none of its events was written. */
static int64_t exported_id(const struct trace_file *file, const char *name, int64_t process)
{
    string_id id = pool_find(&file->names, slice_of(name));
    size_t i = items_below(file->processes.items, file->processes.count, file, id);
    for (; i < file->processes.count && file->processes.items[i].file == id; i++)
        if (file->processes.items[i].process == process)
            return file->processes.items[i].id;
    return 0;
}

gtl_error *add_path_rows(struct trace_file *file, const gtl_query *path)
{
    const gtl_table *marked = &path->tables.items[PATH_MARKED];
    struct text name = {0};
    gtl_error *error = NULL;
    for (size_t i = 0, first = 0, end; !error && i < gtl_table_row_count(marked);
         i++, first = end) {
        int64_t pid = exported_id(file, table_cell(marked, i, "file").text,
                                  table_cell(marked, i, "process").integer);
        end = first + (size_t)table_cell(marked, i, "count").integer;
        if (pid)
            error = add_slices(file, (struct row){pid, ++file->last_id},
                               &path->tables.items[PATH_MARKS], first, end,
                               table_cell(marked, i, "start_ns").integer, &name);
    }
    text_free(&name);
    return error;
}
