/// A trainer holds all the parts of a run, and knows how far it has come. Include training.h, which
/// shows how to use one.
#pragma once

#include "step.h"

typedef struct KnTrainer KnTrainer;

typedef struct {
    KnStepResult result;
    int64_t step;    ///< how many steps are done, this one included
    int64_t epoch;   ///< that this step's batches came from, counted from 0
    bool ends_epoch; ///< they included its last
} KnStepReport;

/// Called by kn_fit after each step. It returns false to stop the run.
typedef bool KnAfterStep(KnTrainer *trainer, KnStepReport report, void *context);

typedef struct {
    KnModule *model;
    KnOptimizer *optimizer;
    KnLoader *loader;
    KnRecipe recipe;
    int64_t steps, epochs; ///< the length of the whole run: give one of the two

    // These may be left out.
    int micro_batches; ///< how many of the loader's batches make one step; 0 means 1
    KnAfterStep *after_step;
    void *context; ///< for after_step
    const char *checkpoint_path;
    int64_t checkpoint_every; ///< in steps; 0 saves only at the start and the end
} KnTrainerOptions;

/// A counted object. Read its fields freely.
struct KnTrainer {
    KnObject object;
    /// As they were passed, but micro_batches is at least 1. The model, the optimizer and the
    /// loader are retained, and checkpoint_path is the trainer's own copy.
    KnTrainerOptions options;
    int64_t total_steps; ///< options.steps, or the steps in options.epochs
    int64_t step;        ///< how many are done
};

// Exercise: trainer

/// The number of steps in an epoch. A step never spans two epochs, so the last one may have fewer
/// than `micro_batches` batches. Here too, 0 means 1.
int64_t kn_steps_per_epoch(const KnLoader *loader, int micro_batches);

/// The first place in `list` that holds the pointer t, or -1.
int kn_find_tensor(KnTensors list, const KnTensor *t);

/// A trainer at step 0. It trains nothing and touches no file yet. Fails:
///   - if the model, the optimizer or the loader is NULL, or the loader has no batches;
///   - if one of the four numbers is negative, or unless just one of steps and epochs is above 0;
///   - if checkpoint_every is given with no checkpoint_path;
///   - if the optimizer has a parameter that the model lacks, which no checkpoint would hold.
KnTrainer *kn_trainer(KnTrainerOptions options);

// Exercise: advance

/// One kn_train_step, as number trainer->step, on the loader's next `micro_batches` batches, or on
/// those that the epoch has left. If it has none left, the step starts the next epoch.
///
/// It adds 1 to trainer->step, even if the step diverges or is past total_steps, and leaves the
/// loader just after the last batch that it used, still in that epoch.
/// It calls no after_step and saves nothing.
KnStepReport kn_advance(KnTrainer *trainer);
