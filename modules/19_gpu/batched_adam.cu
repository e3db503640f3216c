// Yours to write. batched_adam.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "batched_adam.h"

// Exercise: batched_adam

void kn_batched_adam_cuda(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq,
                          const KnTensor *grad, double lr, int64_t step, KnAdamOptions options) {
    kn_todo("kn_batched_adam_cuda");
}
