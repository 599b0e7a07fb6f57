#include "record/warn.h"

#include <stdarg.h>
#include <unistd.h>

void warn(const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *c = line; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    dprintf(STDERR_FILENO, "gputally: %s\n", line);
}
