/*
 * Ranges in an MPI program: mpirun -n 4 gputally record -o run -- ./ranks
 * A recording needs nothing of MPI. The gather below is only for statistics inside the program.
 */
#include <gputally/record.h>
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

static void print_stats_of_all_ranks(int rank, int ranks)
{
    size_t size = 0;
    void *own = gtl_stats_pack(&size);
    int *sizes = calloc((size_t)ranks, sizeof *sizes);
    int *offsets = calloc((size_t)ranks + 1, sizeof *offsets);
    MPI_Allgather(&(int){(int)size}, 1, MPI_INT, sizes, 1, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < ranks; i++)
        offsets[i + 1] = offsets[i] + sizes[i];
    void *all = malloc((size_t)offsets[ranks] + 1);
    MPI_Gatherv(own, (int)size, MPI_BYTE, all, sizes, offsets, MPI_BYTE, 0, MPI_COMM_WORLD);

    gtl_stats *stats = rank == 0 ? gtl_stats_merge(all, (size_t)offsets[ranks]) : NULL;
    if (stats)
        gtl_stats_print(stats, stdout);
    free(stats);
    free(all);
    free(offsets);
    free(sizes);
    free(own);
}

int main(int count, char **arguments)
{
    int rank;
    int ranks;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 0; i < 10; i++) {
        GTL_SCOPE(GTL_BASIC, "step");
        gtl_range work = gtl_begin(GTL_BASIC, "work");
        usleep(2000 * (unsigned)(rank + 1));
        gtl_end(&work);

        GTL_SCOPE(GTL_BASIC, "wait");
        MPI_Barrier(MPI_COMM_WORLD);
    }
    print_stats_of_all_ranks(rank, ranks);
    return MPI_Finalize();
}
