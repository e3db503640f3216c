/// Several copies of one program that share no memory, and the messages between them. Each copy is
/// a *rank*, and together they are the *world*.
///
///     if (world->rank == 0)
///         kn_send(world, 1, values, sizeof values);
///     else if (world->rank == 1)
///         kn_receive(world, 0, values, sizeof values);
///
/// A message is bytes in the CPU's memory, and may be empty. The receiver names the sender and the
/// exact size, and messages from one rank arrive in the order in which they were sent.
///
/// Receiving waits for the message, and sending *may* wait until it has been received. MPI's does
/// only for long messages, so a program that counts on the opposite hangs once its model has grown.
/// In the tests it always does.
#pragma once

#include <stddef.h>
#include <stdint.h>

/// Stands for the missing half of the exchange that kn_send or kn_receive asks a world for.
enum { KN_NO_RANK = -1 };

/// One message out and one in. They may not overlap.
typedef struct {
    int to;
    const void *out;
    size_t out_bytes;
    int from;
    void *in;
    size_t in_bytes;
} KnExchange;

typedef struct KnWorld KnWorld;

struct KnWorld {
    int rank; ///< this copy's number, from 0 to size - 1
    int size;

    // For whoever provides the world.
    void (*exchange)(const KnWorld *world, KnExchange exchange);
    void (*library_all_reduce)(float *values, int64_t count); ///< a yardstick; NULL without MPI
    void (*leave)(void);                                      ///< may be NULL
};

/// Sends and receives at the same time, and returns when both are done. Like MPI_Sendrecv. Fails if
/// `to` or `from` is no rank of this world, or is this rank itself.
void kn_send_receive(const KnWorld *world, KnExchange exchange);

/// Each half by itself. Like MPI_Send and MPI_Recv.
void kn_send(const KnWorld *world, int to, const void *data, size_t bytes);
void kn_receive(const KnWorld *world, int from, void *data, size_t bytes);

/// This program's world: MPI's if make started it with RANKS=, and otherwise this rank alone.
const KnWorld *kn_world(void);

/// Every rank calls this after its last message. One that exits without it has died, and MPI then
/// ends all the others.
void kn_leave_world(void);
