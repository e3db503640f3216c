#include "costs.h"
#include "optimizers.h"

// Adam without decay or bias correction, put together from module 02's kernels.
static void unfused_adam(KnTensor *w, KnTensor *m, KnTensor *v) {
    const KnTensor *g = w->grad;
    kn_launch_map(KN_MUL_SCALAR, m, m, 0.9F);
    kn_launch_zip(KN_ADD, m, m, kn_raw_map(KN_MUL_SCALAR, g, 0.1F));
    kn_launch_map(KN_MUL_SCALAR, v, v, 0.999F);
    kn_launch_zip(KN_ADD, v, v, kn_raw_map(KN_MUL_SCALAR, kn_raw_zip(KN_MUL, g, g), 0.001F));
    KnTensor *size = kn_raw_map(KN_ADD_SCALAR, kn_raw_map(KN_SQRT, v, 0), 1e-8F);
    kn_launch_zip(KN_SUB, w, w, kn_raw_map(KN_MUL_SCALAR, kn_raw_zip(KN_DIV, m, size), 1e-3F));
}

static void measure_steps(const char *label, KnOptimizer *optimizer) {
    kn_step(optimizer); // makes the state
    MEASURE(label, kn_step(optimizer));
}

int main(void) {
    KnTensor *w = kn_randn(KN_SHAPE(1000, 1000));
    w->grad = kn_retain(kn_randn(w->shape));
    measure_steps("SGD", kn_sgd(KN_TENSORS(w), 1e-3, (KnSgdOptions){0}));
    measure_steps("SGD with momentum",
                  kn_sgd(KN_TENSORS(w), 1e-3, (KnSgdOptions){.momentum = 0.9}));
    measure_steps("AdamW", kn_adamw(KN_TENSORS(w), 1e-3, KN_ADAMW_DEFAULTS));
    KnTensor *m = kn_zeros(w->shape), *v = kn_zeros(w->shape);
    MEASURE("Adam from module 02's ops", unfused_adam(w, m, v));
    MEASURE("the gradient's norm", kn_clip_grad_norm(KN_TENSORS(w), INFINITY));
    double limit = 100; // lowered each time, so that there is always something to clip
    MEASURE("the norm, then clipping", kn_clip_grad_norm(KN_TENSORS(w), limit *= 0.9999));
}
