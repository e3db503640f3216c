#include "clip.h"

void kn_add_squares_cpu(KnTensor *total, const KnTensor *x) {
    const float *values = kn_data(x);
    int64_t n = kn_numel(x->shape);
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < n; i++)
        sum += (double)values[i] * values[i];
    *(double *)kn_data(total) += sum;
}

// The total stays on the device until the end, so a GPU is waited for only once.
static double gradient_norm(KnTensors parameters) {
    KnScope scope = kn_scope_open();
    KnTensor *total = NULL;
    for (int i = 0; i < parameters.count; i++) {
        const KnTensor *grad = parameters.at[i]->grad;
        if (!grad)
            continue;
        if (!total)
            total = kn_full(KN_SCALAR, 0, KN_FLOAT64, grad->device);
        kn_launch_add_squares(total, grad);
    }
    double norm = total ? sqrt(kn_item(total)) : 0;
    kn_scope_close(scope);
    return norm;
}

static void scale_gradients(KnTensors parameters, float factor) {
    for (int i = 0; i < parameters.count; i++) {
        KnTensor *grad = parameters.at[i]->grad;
        if (grad)
            kn_launch_map(KN_MUL_SCALAR, grad, grad, factor);
    }
}

double kn_clip_grad_norm(KnTensors parameters, double max_norm) {
    kn_check_parameters("clip_grad_norm", parameters);
    kn_require(max_norm > 0, "clip_grad_norm", "max_norm is %g, expected above 0", max_norm);
    double norm = gradient_norm(parameters);
    double factor = max_norm / (norm + 1e-6);
    if (isfinite(norm) && factor < 1)
        scale_gradients(parameters, (float)factor);
    return norm;
}
