/// Kindling's side of each kind of workload. A worker (worker.h) loads one, and then times it.
#pragma once

#include "fields.h"
#include "profiling.h"

/// It lasts as long as the process.
typedef struct {
    KnWork *call; ///< what is timed
    void *context;
    json_t *facts; ///< the variant, as worker.h has it, and whatever else is worth reporting
} Subject;

Subject load_training(const json_t *work);
Subject load_op(const json_t *work);
Subject load_attention(const json_t *work);
Subject load_decoding(const json_t *work);

/// Answers requests until the driver hangs up.
void serve(void);

/// Saves the weights or inputs that the peers start from, if the workload names a "file" for them.
void share_with_peers(const json_t *work, const KnDict *tensors);

/// Adds a number to a variant's "check". Fails unless it is finite.
void add_check(json_t *facts, double value);

/// A mean magnitude with uneven weights, so that the order of the elements matters too.
double fingerprint(const KnTensor *t);

/// The shape of one of a workload's "inputs".
KnShape shape_of(const json_t *input);

/// Random int64 values from 0 to bound - 1.
KnTensor *random_ids(KnShape shape, int64_t bound);
