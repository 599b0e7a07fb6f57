/* This file makes the errors that base.h declares, and gives them to the public interface. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/base.h"
#include "base/text.h"

struct gtl_error {
    enum gtl_error_kind kind;
    char *message;
};

const gtl_error no_memory_error = {GTL_ERROR_NO_MEMORY, "out of memory"};

/* Frees `raw`. Messages quote names from profiles, so control characters are escaped here. */
static gtl_error *error_from(enum gtl_error_kind kind, struct text *raw, const char *lines)
{
    struct text safe = {0};
    text_add_printable(&safe, text_slice(raw));
    text_add(&safe, lines);
    gtl_error *error = raw->failed || safe.failed ? NULL : malloc(sizeof *error);
    text_free(raw);
    if (!error) {
        text_free(&safe);
        return out_of_memory();
    }
    *error = (gtl_error){kind, safe.bytes};
    return error;
}

gtl_error *error_new(enum gtl_error_kind kind, const char *format, ...)
{
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    return error_from(kind, &message, "");
}

gtl_error *error_errno(const char *format, ...)
{
    char buffer[128];
    const char *cause = strerror_r(errno, buffer, sizeof buffer);
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    text_printf(&message, ": %s", cause);
    return error_from(GTL_ERROR_FAILED, &message, "");
}

gtl_error *error_with_lines(const struct text *lines, const char *format, ...)
{
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    return error_from(GTL_ERROR_FAILED, &message, text_string(lines));
}

gtl_error *error_at(const char *place, gtl_error *error)
{
    if (!error)
        return NULL;
    gtl_error *placed = error_new(error->kind, "%s: %s", place, error->message);
    gtl_error_destroy(error);
    return placed;
}

enum gtl_error_kind gtl_error_get_kind(const gtl_error *error)
{
    return error->kind;
}

const char *gtl_error_message(const gtl_error *error)
{
    return error->message ? error->message : "";
}

void gtl_error_destroy(gtl_error *error)
{
    if (!error || error == out_of_memory())
        return;
    free(error->message);
    free(error);
}
