#include "schedule.h"

double kn_warmup_factor(int64_t step, int64_t steps) {
    return step < steps ? (double)(step + 1) / (double)steps : 1;
}

double kn_cosine_factor(int64_t step, int64_t steps, double min_factor) {
    double progress = fmin((double)step / (double)steps, 1);
    double wave = (1 + cos(M_PI * progress)) / 2;
    return min_factor + (1 - min_factor) * wave;
}

static void check_schedule(KnSchedule schedule) {
    long long warmup = schedule.warmup_steps, total = schedule.total_steps;
    kn_require(warmup >= 0, "schedule", "warmup_steps is %lld, expected 0 or more", warmup);
    kn_require(total == 0 || total > warmup, "schedule",
               "total_steps is %lld, expected 0 or more than the %lld of warm-up", total, warmup);
    kn_require(schedule.min_factor >= 0 && schedule.min_factor <= 1, "schedule",
               "min_factor is %g, expected 0 to 1", schedule.min_factor);
}

double kn_schedule_factor(KnSchedule schedule, int64_t step) {
    check_schedule(schedule);
    kn_require(step >= 0, "schedule", "the step is %lld, expected 0 or more", (long long)step);
    int64_t warmup = schedule.warmup_steps;
    if (step < warmup || schedule.total_steps == 0)
        return kn_warmup_factor(step, warmup);
    return kn_cosine_factor(step - warmup, schedule.total_steps - warmup, schedule.min_factor);
}

void kn_apply_schedule(KnOptimizer *optimizer, KnSchedule schedule, int64_t step) {
    optimizer->lr_scale = kn_schedule_factor(schedule, step);
}
