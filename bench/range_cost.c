/*
 * Prints the nanoseconds of CPU time that a begin and its end take, and how many pairs it timed.
 * usage: range_cost clock|own|nvtx|filtered
 */
#include <gputally/record.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define PAIRS 3000000

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

#define TIME(pair)                                              \
    do {                                                        \
        double start = cpu_ns();                                \
        for (int i = 0; i < PAIRS; i++) {                       \
            pair;                                               \
        }                                                       \
        printf("%.2f %d\n", (cpu_ns() - start) / PAIRS, PAIRS); \
    } while (0)

int main(int count, char **arguments)
{
    const char *kind = count > 1 ? arguments[1] : "own";
    struct timespec now;
    if (strcmp(kind, "clock") == 0)
        TIME(clock_gettime(CLOCK_MONOTONIC, &now); clock_gettime(CLOCK_MONOTONIC, &now));
    else if (strcmp(kind, "nvtx") == 0)
        TIME(nvtxRangePushA("assemble_matrix"); nvtxRangePop());
    else if (strcmp(kind, "filtered") == 0)
        TIME(GTL_SCOPE(GTL_FULL, "assemble_matrix"));
    else
        TIME(GTL_SCOPE(GTL_BASIC, "assemble_matrix"));
    return 0;
}
