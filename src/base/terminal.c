#include "base/terminal.h"

#include <wchar.h>

#include "base/utf8.h"

void page_style(const struct page *page, enum style style)
{
    if (page->colour)
        text_printf(page->out, "\033[%dm", style);
}

void page_printf(const struct page *page, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (style)
        page_style(page, style);
    text_vprintf(page->out, format, arguments);
    if (style)
        page_style(page, STYLE_PLAIN);
    va_end(arguments);
}

void page_spaces(const struct page *page, size_t count)
{
    text_repeat(page->out, " ", count);
}

void page_end_line(const struct page *page)
{
    size_t length = page->out->length;
    while (length && page->out->bytes[length - 1] == ' ')
        length--;
    text_truncate(page->out, length);
    text_add_char(page->out, '\n');
}

/* Steps over one character and returns its width. Controls are shown as \x1b or \u009b. */
static size_t take_width(const char **at, const char *end)
{
    uint32_t code = utf8_next(at, end);
    if (code == UTF8_INVALID || is_control_code(code))
        return code == UTF8_INVALID || code < 0x80 ? 4 : 6;
    int width = code < 0x80 ? 1 : wcwidth((wchar_t)code);
    return width < 0 ? 1 : (size_t)width;
}

static size_t slice_width(struct slice text)
{
    size_t width = 0;
    for (const char *at = text.start; at < slice_end(text);)
        width += take_width(&at, slice_end(text));
    return width;
}

size_t text_width(const char *text)
{
    return slice_width(slice_of(text));
}

static size_t add_fitted(const struct page *page, struct slice text, size_t width)
{
    const char *end = slice_end(text);
    size_t whole = slice_width(text);
    if (whole <= width) {
        text_add_printable(page->out, text);
        return whole;
    }
    /* Kernels of one family differ at the ends of their names, so some of the end is kept. */
    size_t mark = page->unicode ? 1 : 2;
    size_t room = width - min_size(width, mark);
    size_t head = 0;
    const char *cut = text.start;
    for (const char *next = cut;; cut = next) {
        size_t more = take_width(&next, end);
        if (head + more > room - room / 3)
            break;
        head += more;
    }
    size_t tail = whole - head;
    const char *rest = cut;
    while (head + tail > room)
        tail -= take_width(&rest, end);
    text_add_printable(page->out, slice_between(text.start, cut));
    text_add(page->out, page->unicode ? "…" : "..");
    text_add_printable(page->out, slice_between(rest, end));
    return head + mark + tail;
}

size_t page_add_fitted(const struct page *page, const char *text, size_t width)
{
    return add_fitted(page, slice_of(text), width);
}

void page_add_wrapped(const struct page *page, const char *text, size_t column, size_t indent)
{
    struct slice word;
    bool starts_line = true;
    for (struct slice rest = slice_of(text); slice_split(&rest, ' ', &word); starts_line = false) {
        if (!starts_line && column + 1 + slice_width(word) > page->width) {
            page_end_line(page);
            page_spaces(page, column = indent);
        } else if (!starts_line) {
            page_spaces(page, 1);
            column++;
        }
        column += add_fitted(page, word, page->width - min_size(column, page->width));
    }
    page_end_line(page);
}
