/* This file finds out what the terminal can show, and draws the progress bar. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/number.h"
#include "base/system.h"
#include "cli/cli.h"

#define FIRST_DRAW_NS 500000000
#define REDRAW_NS 100000000
#define BAR_WIDTH 24

static int64_t next_draw; /* of the progress bar, on the monotonic clock, in nanoseconds */
static bool is_drawn;

static bool is_capable_terminal(FILE *file)
{
    return isatty(fileno(file)) && !(variable("TERM") && same_string(variable("TERM"), "dumb"));
}

void describe_terminal(FILE *file, gtl_output *output)
{
    struct winsize size;
    int64_t columns = variable("COLUMNS") ? parse_integer(slice_of(variable("COLUMNS"))) : UNKNOWN;
    if (columns > 0 && columns <= UINT16_MAX)
        output->width = (unsigned)columns;
    else if (ioctl(fileno(file), TIOCGWINSZ, &size) == 0)
        output->width = size.ws_col;
    output->colour = is_capable_terminal(file) && !variable("NO_COLOR");
    const char *locale = variable("LC_ALL")     ? variable("LC_ALL")
                         : variable("LC_CTYPE") ? variable("LC_CTYPE")
                                                : variable("LANG");
    output->unicode = locale && (strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"));
}

void progress_bar_clear(void)
{
    if (is_drawn)
        fputs("\r\033[K", stderr);
    is_drawn = false;
}

static bool draw(void *context, uint64_t done, uint64_t total)
{
    static const char full[BAR_WIDTH + 1] = "########################";
    (void)context;
    if (done >= total) {
        progress_bar_clear();
    } else if (monotonic_now() >= next_draw) {
        double share = (double)done / (double)total;
        fprintf(stderr, "\rreading [%-*.*s] %d%%", BAR_WIDTH, (int)(share * BAR_WIDTH), full,
                (int)(share * 100));
        next_draw = monotonic_now() + REDRAW_NS;
        is_drawn = true;
    }
    return true;
}

void progress_bar_attach(gtl_run *run)
{
    next_draw = monotonic_now() + FIRST_DRAW_NS;
    if (is_capable_terminal(stderr))
        gtl_run_on_progress(run, draw, NULL);
}
