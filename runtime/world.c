#include "world.h"

#include "error.h"

static void require_other(const KnWorld *world, const char *op, int other) {
    kn_require(other >= 0 && other < world->size && other != world->rank, op,
               "rank %d named rank %d, expected another rank from 0 to %d", world->rank, other,
               world->size - 1);
}

void kn_send_receive(const KnWorld *world, KnExchange exchange) {
    require_other(world, "send", exchange.to);
    require_other(world, "receive", exchange.from);
    world->exchange(world, exchange);
}

void kn_send(const KnWorld *world, int to, const void *data, size_t bytes) {
    require_other(world, "send", to);
    world->exchange(world, (KnExchange){to, data, bytes, .from = KN_NO_RANK});
}

void kn_receive(const KnWorld *world, int from, void *data, size_t bytes) {
    require_other(world, "receive", from);
    world->exchange(world, (KnExchange){KN_NO_RANK, .from = from, .in = data, .in_bytes = bytes});
}

// mpi/world.c takes its place in a program that is linked with MPI.
__attribute__((weak)) const KnWorld *kn_world(void) {
    static const KnWorld alone = {.size = 1};
    return &alone;
}

void kn_leave_world(void) {
    if (kn_world()->leave)
        kn_world()->leave();
}
