/// Stretch: data parallelism. Each rank holds a *replica* of the whole run, and works out the
/// gradient for its own part of each batch. Include training.h.
///
///     KnTrainer *trainer = kn_trainer(options);   // the same on every rank
///     bool finished = kn_fit_parallel(trainer, kn_world(), &error);
///
/// The rules at the top of ring.h hold. The replicas are made alike, with the same names, shapes,
/// settings and data, but their weights may differ at first.
#pragma once

#include "checkpoint.h"
#include "ring.h"

// Exercise: average_gradients

/// Gives each parameter the gradient sum(share × grad), and returns sum(share × loss), both over
/// all the ranks and to the same bits on each. The loss may be rounded to a float.
///
///   - `share` is 0 or more. A rank with a share of 0 adds nothing, even if it has NaNs, and nor
///     does a `grad` that is NULL. A parameter to which no rank adds keeps the `grad` that it has.
///   - A parameter that does not require a gradient is left alone, and its elements are not sent.
///   - The parameters are as kn_check_parameter wants them, each on any device, and still are
///     afterwards. Their gradients may be replaced, by views of one storage.
///
/// It sends as many messages as one kn_all_reduce, however many parameters there are.
double kn_average_gradients(const KnWorld *world, KnTensors parameters, double loss, double share);

// Exercise: parallel_step

/// A KnAccumulate for the ranks of recipe.world, which all pass the same `batches`. Each gets the
/// loss and the gradients of kn_accumulate_gradients, up to rounding. But it runs the model only on
/// its own kn_part of each micro-batch, cut along dimension 0, and not on one that has no targets.
///
/// Gradients that the parameters hold beforehand are the same on every rank, or NULL on all.
///
/// What the model draws, for dropout say, is a function of the rank and of the state of rank 0's
/// default generator. It is unrelated to the draws of any other rank or call. Afterwards each
/// rank's generator is just one draw further on than it was.
double kn_accumulate_parallel(KnModule *model, KnBatches batches, KnRecipe recipe);

// Exercise: parallel_fit

/// Gives every rank's trainer what a checkpoint of rank 0's would: the model's and the optimizer's
/// state, the step, the loader's position and the default generator's state.
void kn_sync_trainer(KnTrainer *trainer, const KnWorld *world);

/// kn_fit, with kn_accumulate_parallel in each step. Like a loop around DistributedDataParallel.
///
///   - Only rank 0 reads and writes the checkpoint, and only its after_step is called. That may
///     stop the run, but may not change the weights. The other ranks' paths and lengths are
///     ignored.
///   - The replicas start from rank 0's state, once that has loaded its checkpoint. After each step
///     they all have the same parameters, bit for bit. Buffers are each rank's own.
///   - However the run ends, every rank returns, with rank 0's result and error.
///   - The checkpoint says nothing of the ranks, so any number of them, or kn_fit, can resume it.
///     With the same number, the run continues bit for bit.
///
/// Afterwards the trainer's options are as they were.
bool kn_fit_parallel(KnTrainer *trainer, const KnWorld *world, KnError *error);
