// Yours to write. schedule.h says what each function must do,
// and `make check MODULE=07` grades them.
#include "schedule.h"

// Exercise: schedule

double kn_warmup_factor(int64_t step, int64_t steps) {
    kn_todo("kn_warmup_factor");
}

double kn_cosine_factor(int64_t step, int64_t steps, double min_factor) {
    kn_todo("kn_cosine_factor");
}

double kn_schedule_factor(KnSchedule schedule, int64_t step) {
    kn_todo("kn_schedule_factor");
}

void kn_apply_schedule(KnOptimizer *optimizer, KnSchedule schedule, int64_t step) {
    kn_todo("kn_apply_schedule");
}
