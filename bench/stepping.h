/// What differs between the devices. The build takes it from cpu/ or, with DEVICE=cuda, from cuda/.
#pragma once

#include "subject.h"
#include "training.h"

enum { BATCHES = 4 };

typedef struct {
    KnModule *model;
    KnTensor *x, *y; ///< (BATCHES, batch, ...)
    KnBatch batches[BATCHES];
    KnOptimizer *optimizer;
    int64_t steps;
    void *device; ///< for the functions below
} Training;

/// Comes before the first step, when all but `device` is set.
void prepare_steps(Training *self, const json_t *work);

/// A KnWork: one step on the next batch, which may still be running when this returns.
void take_step(void *training);

double latest_loss(const Training *self);

/// The same work with as little as can be left for the host to do: on a GPU, as a graph.
Subject without_host(Subject subject);

/// Returns when all the work so far is done.
void wait_for_device(void);
