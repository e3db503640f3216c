/// Module 09: training. The chapter is book/09_training.md.
///
///     KnTrainer *trainer = kn_trainer((KnTrainerOptions){
///         .model = model, .optimizer = optimizer, .loader = loader,
///         .recipe = {.loss = kn_cross_entropy}, .epochs = 10,
///         .checkpoint_path = "run.safetensors", .checkpoint_every = 500});
///     KnError error;
///     if (!kn_fit(trainer, &error))   // after a crash, the same program carries on
///         fprintf(stderr, "%s\n", error.message);
///
/// Write metrics.c, step.c, trainer.c, state.c, checkpoint.c and training.c (this header), in that
/// order. The rules at the top of tensor.h hold, and no function here leaves anything but its
/// result in the caller's scope, even after an error. There are no new kernels: to look at
/// elements, bring them to the CPU.
#pragma once

#include "checkpoint.h"

// Exercise: fit

/// Advances the trainer until its step is total_steps or more, or after_step returns false, and
/// then returns true. It may be called again, to go on. Memory does not grow from step to step, and
/// after_step runs in a scope that closes before the next one.
///
/// With a checkpoint_path:
///   - At step 0, it first loads the file if there is one. If not, it saves one, so that a bad
///     path is found out at once. To start afresh, delete the file. Past step 0, it loads nothing.
///   - It saves after each step whose count, report.step, is a multiple of checkpoint_every, and
///     after the last step, whichever way the run ends. It does so once after_step has returned.
///
/// It returns false at once, with `error` filled, if loading or saving fails. A file that could not
/// be loaded is left as it is. It also returns false if a step diverges, with "diverged" and
/// report.step in the message and "fit" as its path. That step gets no after_step and no save.
bool kn_fit(KnTrainer *trainer, KnError *error);

// The stretch exercises are in ring.c and replicas.c.
#include "replicas.h"
