/// A GPT learns to write, one character at a time, from Shakespeare or from any DATA= text. The
/// run resumes after an interruption, saves the model, plots, writes a sample, and checks the gate.
#pragma once

#include "transformer.h"

/// CONTEXT, BATCH and STEPS replace the sizes that are given here, VARIANT changes the layers,
/// VOCABULARY the tokens and PRECISION the products.
typedef struct {
    const char *name;          ///< the milestone's
    KnTransformerConfig model; ///< all but the vocabulary
    KnDevice device;
    bool (*autocast)(bool enabled); ///< is on for the training steps; NULL for float32
    int64_t batch, steps;
    double peak_lr;
    /// A short text that is read more often than this is learnt by heart, so it gets fewer steps.
    int64_t most_passes;
    /// What a step keeps for each token, beside three copies of its logits, and the most in all.
    int64_t bytes_a_token, most_step_bytes;
    double gate; ///< on Shakespeare's validation loss
} Plan;

/// Returns main's exit status.
int learn_to_write(Plan plan);
