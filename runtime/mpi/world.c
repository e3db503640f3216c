// The world on MPI. This is the one file that needs it, and it is built only for RANKS=. An error
// inside MPI ends every rank, so no call's result is looked at.
#include "world.h"

#include <limits.h>
#include <mpi.h>

#include "error.h"

static int count_of(size_t count) {
    kn_require(count <= INT_MAX, "mpi", "a message of %zu is over MPI's limit of %d", count,
               INT_MAX);
    return (int)count;
}

static int peer(int rank) {
    return rank == KN_NO_RANK ? MPI_PROC_NULL : rank;
}

static void exchange(const KnWorld *world, KnExchange e) {
    MPI_Status status;
    int received;
    MPI_Sendrecv(e.out, count_of(e.out_bytes), MPI_BYTE, peer(e.to), 0, e.in, count_of(e.in_bytes),
                 MPI_BYTE, peer(e.from), 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &received);
    kn_require((size_t)received == e.in_bytes, "receive",
               "rank %d expected %zu bytes from rank %d, which sent %d", world->rank, e.in_bytes,
               e.from, received);
}

static void all_reduce(float *values, int64_t count) {
    MPI_Allreduce(MPI_IN_PLACE, values, count_of(count), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static void leave(void) {
    MPI_Finalize();
}

// Only the main thread sends and receives, though kernels start others.
const KnWorld *kn_world(void) {
    static KnWorld world = {.exchange = exchange, .library_all_reduce = all_reduce, .leave = leave};
    if (world.size == 0) {
        int provided;
        MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
        MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
        MPI_Comm_size(MPI_COMM_WORLD, &world.size);
    }
    return &world;
}
