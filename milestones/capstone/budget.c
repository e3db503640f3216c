#include "budget.h"

#include <stdlib.h>

#include "display/progress.h"
#include "entry.h"
#include "formulas.h"
#include "milestone.h"
#include "profiling.h"

enum { MEGA = 1000000 };

static int64_t budget, spent;
static KnProgress progress;

static void charge(void *context, const KnLaunch *launch) {
    (void)context;
    int64_t flops = kn_cost_of(launch).flops;
    if (flops > flops_left()) {
        kn_progress_clear(&progress);
        exit(report_gate(false, "a launch of %s would take training past its budget of %g GFLOP",
                         launch->kernel, 1e-9 * (double)budget));
    }
    spent += flops;
    if (flops > 0)
        kn_progress_update(&progress, spent / MEGA, "%.0f GFLOP", 1e-9 * (double)spent);
}

static KnObserver observer = {.before = charge};

void open_budget(const char *label, int64_t flops) {
    register_formulas();
    budget = flops;
    spent = 0;
    progress = kn_progress_start(label, flops / MEGA);
    kn_add_observer(&observer);
}

int64_t close_budget(void) {
    kn_remove_observer(&observer);
    kn_progress_finish(&progress);
    return spent;
}

int64_t flops_left(void) {
    return budget - spent;
}

int64_t steps_left(KnModule *model, KnBatch batch) {
    int64_t before = spent;
    kn_accumulate_gradients(model, KN_BATCHES(batch), (KnRecipe){.loss = kn_cross_entropy});
    kn_require(spent > before, "steps_left", "this model's step has no FLOPs that count");
    return flops_left() / (spent - before);
}
