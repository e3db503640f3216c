/// Learning rates that change over a run. A schedule gives a *factor* for each step, counted from
/// 0. It remembers nothing, so a resumed run needs only its step number.
///
///     KnSchedule schedule = {.warmup_steps = 100, .total_steps = 2000, .min_factor = 0.1};
///     kn_apply_schedule(optimizer, schedule, step);
///     kn_step(optimizer);
#pragma once

#include "groups.h"

/// A warm-up, then a cosine decay. Either may be left out: (KnSchedule){0} is always 1.
typedef struct {
    int64_t warmup_steps; ///< 0 for no warm-up
    int64_t total_steps;  ///< where the decay ends, the warm-up included; 0 for no decay
    double min_factor;    ///< what the decay ends at
} KnSchedule;

// Exercise: schedule

/// (step + 1) / steps, but at most 1; and 1 if `steps` is 0. Neither argument is negative.
double kn_warmup_factor(int64_t step, int64_t steps);

/// Half a cosine wave from 1 at step 0 down to `min_factor` at step `steps`, where it then stays.
/// Up to there it is like torch.optim.lr_scheduler.CosineAnnealingLR. step >= 0 and steps >= 1.
double kn_cosine_factor(int64_t step, int64_t steps, double min_factor);

/// The warm-up's factor while step < warmup_steps. From then on it is the cosine's, which has its
/// step 0 at `warmup_steps` and its end at `total_steps`, or 1 if there is no decay.
///
/// Fails if `step` or warmup_steps is negative, if total_steps is neither 0 nor above
/// warmup_steps, or unless 0 <= min_factor <= 1.
double kn_schedule_factor(KnSchedule schedule, int64_t step);

/// Sets the optimizer's `lr_scale` to that factor. The groups' `lr` stay as they are, and so do the
/// ratios between them.
void kn_apply_schedule(KnOptimizer *optimizer, KnSchedule schedule, int64_t step);
