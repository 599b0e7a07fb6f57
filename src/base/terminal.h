/* This file lays out text for a terminal. Widths are counted in character cells. */
#pragma once

#include "base/text.h"

struct page {
    struct text *out;
    size_t width;
    bool colour;
    bool unicode;
    bool is_for_python; /* hints then spell options as Python does */
};

/* The values are ANSI escape codes. */
enum style {
    STYLE_PLAIN = 0,
    STYLE_BOLD = 1,
    STYLE_DIM = 2,
    STYLE_RED = 31,
    STYLE_YELLOW = 33,
    STYLE_BLUE = 34,
    STYLE_MAGENTA = 35,
    STYLE_CYAN = 36,
};

void page_style(const struct page *page, enum style style);
/* Nothing is escaped, so text from a profile has to go through page_add_fitted instead. */
__attribute__((format(printf, 3, 4))) void page_printf(const struct page *page, enum style style,
                                                       const char *format, ...);
void page_spaces(const struct page *page, size_t count);
/* Ends the line, and removes its trailing spaces. */
void page_end_line(const struct page *page);

/* The width of `text` once its control characters are escaped. */
size_t text_width(const char *text);
/* Adds `text` escaped, with its middle cut out if wider than `width`. Returns the width used. */
size_t page_add_fitted(const struct page *page, const char *text, size_t width);
/* Adds whole lines, broken between words; the first starts at `column`, the others at `indent`. */
void page_add_wrapped(const struct page *page, const char *text, size_t column, size_t indent);
