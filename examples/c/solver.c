/* Ranges and statistics in a C program. Try it with GPUTALLY_LEVEL=api and GPUTALLY_OUTPUT=run. */
#include <gputally/record.h>
#include <stdlib.h>

enum { CELLS = 100000, STEPS = 200 };

static double cells[CELLS];

static void relax(int parity)
{
    GTL_SCOPE(GTL_API, "relax");
    for (int i = 1 + parity; i + 1 < CELLS; i += 2)
        cells[i] = (cells[i - 1] + cells[i + 1]) / 2;
}

int main(void)
{
    cells[0] = 1;
    for (int i = 0; i < STEPS; i++) {
        gtl_range step = gtl_begin(GTL_BASIC, "step");
        relax(0);
        relax(1);
        gtl_end(&step);
    }

    gtl_stats *stats = gtl_stats_take();
    if (stats)
        gtl_stats_print(stats, stdout);
    free(stats);
    return cells[1] > 0 ? 0 : 1;
}
