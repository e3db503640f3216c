/// What a capstone entry is given, and what it hands back. book/capstone.md has the rules.
#pragma once

#include "transformer.h"

typedef struct {
    KnTensor *ids;      ///< int64 (1003854): the training text, a token for each character
    int64_t vocabulary; ///< 65
    uint64_t seed;      ///< SEED; the default generator has just been given it
} Contest;

/// Builds and trains a model within the budget. It comes back in eval mode, on the CPU, and belongs
/// to the innermost scope. All that it needs to predict is in its parameters and buffers.
typedef KnLanguageModel Train(Contest contest);

Train train_entry;    ///< yours, in capstone/entry.c
Train train_baseline; ///< the course's, in baseline.c

/// What is left of the budget. A launch that needs more ends the run.
int64_t flops_left(void);

/// How many training steps on batches of this shape the rest of the budget pays for. It finds out
/// by one forward and backward pass of kn_cross_entropy, which is charged, and leaves gradients.
int64_t steps_left(KnModule *model, KnBatch batch);
