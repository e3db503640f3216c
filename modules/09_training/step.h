/// One step of training, on a batch that may come in several pieces. Include training.h.
///
///     KnRecipe recipe = {.loss = kn_cross_entropy, .max_grad_norm = 1};
///     KnStepResult result = kn_train_step(model, optimizer, KN_BATCHES(batch), recipe, step);
#pragma once

#include "metrics.h"
#include "optimizers.h"
#include "world.h"

/// A borrowed list of micro-batches: KN_BATCHES(a, b), or (KnBatches){count, array}.
typedef struct {
    int count;
    const KnBatch *at;
} KnBatches;

#define KN_BATCHES(...) ((KnBatches){KN_COUNT(KnBatch, __VA_ARGS__), (KnBatch[]){__VA_ARGS__}})

/// A mean loss that runs the model itself, for when a KnLoss is not enough: it may pass extras, add
/// a penalty, or ask a second model.
typedef KnTensor *KnBatchLoss(KnModule *model, KnBatch batch, void *context);

typedef struct KnRecipe KnRecipe;

/// Another way to do what kn_accumulate_gradients does: on several ranks, say.
typedef double KnAccumulate(KnModule *model, KnBatches batches, KnRecipe recipe);

/// What a step does. Give one of the two losses. The rest may be left out.
struct KnRecipe {
    KnLoss *loss; ///< is given kn_forward(model, batch.x) and batch.y
    KnBatchLoss *batch_loss;
    void *context;        ///< for batch_loss
    double max_grad_norm; ///< 0 for no clipping; a step fails if it is negative
    KnSchedule schedule;
    KnAccumulate *accumulate; ///< only kn_train_step calls it
    const KnWorld *world;     ///< for `accumulate`
};

// Exercise: accumulate

/// Returns the loss that the micro-batches would have as one big batch, and adds its gradient to
/// what the parameters hold. So each counts by its share of the total kn_count_targets.
///
/// They run in order, once each, and all that was made for one is freed before the next starts. One
/// whose count is 0 is not run. If none is run, the result is 0.
///
/// Fails unless the recipe has exactly one of its two losses.
double kn_accumulate_gradients(KnModule *model, KnBatches batches, KnRecipe recipe);

// Exercise: step

typedef struct {
    double loss;      ///< from before the update
    double grad_norm; ///< from before clipping; NaN if there is no clipping
    bool diverged;    ///< the loss, or a norm that was measured, is NaN or infinite
} KnStepResult;

/// Step number `step`, from 0, of a run:
///
///   1. Puts the model in training mode, unless model->training is true already. So a part that was
///      put in eval mode on purpose stays there.
///   2. Drops the old gradients of the optimizer's parameters, and accumulates new ones: with
///      the recipe's `accumulate` if it has one, and otherwise with kn_accumulate_gradients.
///   3. Clips those, all groups as one, unless max_grad_norm is 0. It does so whatever the loss.
///   4. Applies the schedule and updates. A step that has diverged does neither.
///
/// The gradients are still there afterwards. Fails if max_grad_norm is negative, and otherwise as
/// the functions that it calls do.
KnStepResult kn_train_step(KnModule *model, KnOptimizer *optimizer, KnBatches batches,
                           KnRecipe recipe, int64_t step);
