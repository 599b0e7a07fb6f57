#include "read/nsys/ruler.h"

bool take_ruler(struct ruler *ruler, struct sheet *sheet)
{
    struct slice line = sheet->line;
    for (size_t i = 0; i < line.length; i++)
        if (line.start[i] != '-' && line.start[i] != ' ')
            return false;
    ruler->columns.count = 0;
    for (size_t start = 0, end = 0; start < line.length; start = end + 1) {
        for (end = start; end < line.length && line.start[end] == '-';)
            end++;
        sheet->failed |=
            end > start && !vec_push(&ruler->columns, (struct ruled_column){start, end});
    }
    if (ruler->columns.count != sheet->headings.count)
        ruler->columns.count = 0;
    return true;
}

static bool is_ascii(struct slice text)
{
    unsigned char bits = 0;
    for (size_t i = 0; i < text.length; i++)
        bits |= (unsigned char)text.start[i];
    return bits < 0x80;
}

static ALWAYS_INLINE const char *skip_characters(const char *at, const char *end, size_t count,
                                                 bool is_one_byte_each)
{
    if (is_one_byte_each)
        return at + min_size(count, (size_t)(end - at));
    for (; count && at < end; count--)
        for (at++; at < end && (*at & 0xc0) == 0x80;)
            at++;
    return at;
}

static bool fill_cells(const struct ruler *ruler, struct sheet *sheet)
{
    const char *at = sheet->line.start;
    const char *end = slice_end(sheet->line);
    bool is_one_byte_each = is_ascii(sheet->line);
    size_t count = ruler->columns.count;
    size_t filled = 0;
    for (size_t i = 0, place = 0; i < count; place = ruler->columns.items[i++].end) {
        const struct ruled_column *column = &ruler->columns.items[i];
        for (; place < column->start && at < end; place++)
            if (*at++ != ' ')
                return false;
        const char *start = at;
        /* Old releases let the last cell run past its dashes. */
        at = i + 1 < count ? skip_characters(at, end, column->end - column->start, is_one_byte_each)
                           : end;
        sheet->cells.items[i] = without_padding(slice_between(start, at));
        filled = sheet->cells.items[i].length ? i + 1 : filled;
        if (at == end)
            break;
    }
    sheet->cells.count = filled;
    return count;
}

void split_by_ruler(const struct ruler *ruler, struct sheet *sheet)
{
    sheet->cells.count = 0;
    sheet->failed |= !vec_reserve(&sheet->cells, ruler->columns.count);
    if (sheet->failed || fill_cells(ruler, sheet))
        return;
    sheet->separator = BY_GAPS;
    sheet_split(sheet);
    sheet->separator = 0;
}
