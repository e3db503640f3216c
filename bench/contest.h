/// Times one workload on every side, in interleaved rounds, once the sides agree on its result.
#pragma once

#include "worker.h"

enum { MOST_PYTHONS = 8, MOST_ROUNDS = 1000 };

/// The same for a whole run.
typedef struct {
    const char *self; ///< this program's path
    int rounds;
    int n_pythons; ///< 0 without PEER=1
    const char *pythons[MOST_PYTHONS];
    Worker *torch[MOST_PYTHONS], *llama; ///< started when they are first needed
} Contest;

/// Kindling's facts (subject.h) and these, of which the last four only where they apply:
///
///     "ms", "low_ms", "high_ms"   of one call: the median over the rounds, and its interval
///     "peers"                     a list with the same for each variant of each peer
///     "best_peer", "ratio"        the fastest of them, and its time over Kindling's
///     "tenth"                     Kindling on a tenth of the work
///
/// Fails if a peer's "check" is not Kindling's.
json_t *run_contest(Contest *contest, json_t *work);

/// Runs Kindling alone for about a second with the profiler watching, which prints its table.
void profile_workload(const Contest *contest, json_t *work, double ms);

void end_contest(Contest *contest);
