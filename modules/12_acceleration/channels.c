// Yours to write. channels.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "channels.h"

// Exercise: batch_norm

void kn_fast_batch_stats_cpu(KnTensor *mean, KnTensor *var, KnTensor *running_mean,
                             KnTensor *running_var, const KnTensor *x, float momentum) {
    kn_todo("kn_fast_batch_stats_cpu");
}

void kn_fast_batch_norm_cpu(KnTensor *out, const KnTensor *x, const KnTensor *mean,
                            const KnTensor *var, const KnTensor *weight, const KnTensor *bias,
                            float eps) {
    kn_todo("kn_fast_batch_norm_cpu");
}

void kn_fast_batch_norm_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                                     const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                                     const KnTensor *var, const KnTensor *weight, bool training,
                                     float eps) {
    kn_todo("kn_fast_batch_norm_backward_cpu");
}
