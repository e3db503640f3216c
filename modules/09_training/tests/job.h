/// A world without MPI. Each rank is a thread, with its own scopes and default generator. Only one
/// runs at a time, until it has to wait for a message, so every run of a test is the same.
#pragma once

#include "runs.h"

enum { MOST_RANKS = 5 };

/// What one rank does. It may leave nothing in its scope, so the test makes the arguments first.
typedef void RankBody(const KnWorld *world, void *context);

/// The most that any one rank sent.
typedef struct {
    int messages;
    int64_t bytes;
} Traffic;

/// Runs `body` on `size` ranks, to the end. The test fails if they all wait for each other, if a
/// message is not of the size that its receiver asks for, or if it leaves the ring.
Traffic run_ranks(int size, RankBody *body, void *context);

/// 1 to MOST_RANKS, each as often as the others, and the smallest first.
int ranks_for_case(void);
