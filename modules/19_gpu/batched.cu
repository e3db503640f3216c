// Yours to write. batched.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "batched.h"

// Exercise: batched_adam

void kn_batched_adam_cuda(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq,
                          const KnTensor *grad, double lr, int64_t step, KnAdamOptions options) {
    kn_todo("kn_batched_adam_cuda");
}

// Exercise: batched_cast

void kn_batched_cast_cuda(KnTensor *out, const KnTensor *x) {
    kn_todo("kn_batched_cast_cuda");
}
