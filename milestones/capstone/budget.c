#include "budget.h"

#include <stdlib.h>

#include "display/progress.h"
#include "entry.h"
#include "milestone.h"
#include "profiling.h"

enum { MEGA = 1000000 };

static int64_t budget, spent;
static KnProgress progress;

// Each pair of a query and a key that it may see has two dot products: one in q·k, one with v. The
// backward pass has two for each of those. What it works out again to save memory is not charged.
static KnCost attention_cost(const KnLaunch *launch, KnCost usual) {
    const int64_t *q = kn_tensor_argument(launch, "q")->shape.size;
    const int64_t *v = kn_tensor_argument(launch, "v")->shape.size;
    const KnAttentionOptions *options = kn_value_argument(launch, "options");
    int64_t pairs = 0;
    for (int64_t query = 0; query < q[2]; query++) {
        KnRange keys = kn_visible_keys(query, q[2], v[2], *options);
        pairs += keys.end - keys.begin;
    }
    int passes = strcmp(launch->kernel, "flash_attention") == 0 ? 1 : 2;
    usual.flops = 2 * q[0] * q[1] * pairs * (q[3] + v[3]) * passes;
    return usual;
}

static KnCost int8_cost(const KnLaunch *launch, KnCost usual) {
    usual.flops = 2 * kn_numel(kn_tensor_argument(launch, "out")->shape) *
                  kn_tensor_argument(launch, "x")->shape.size[1];
    return usual;
}

static KnCost sparse_cost(const KnLaunch *launch, KnCost usual) {
    usual.flops = 2 * kn_numel(kn_tensor_argument(launch, "values")->shape) *
                  kn_tensor_argument(launch, "x")->shape.size[0];
    return usual;
}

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
    kn_register_cost("flash_attention", attention_cost);
    kn_register_cost("flash_attention_backward", attention_cost);
    kn_register_cost("int8_matmul", int8_cost);
    kn_register_cost("sparse_matmul", sparse_cost);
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
