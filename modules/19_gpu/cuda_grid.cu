// Yours to write. cuda_grid.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "cuda_grid.h"

// Exercise: grid

dim3 kn_grid_for(int64_t items) {
    kn_todo("kn_grid_for");
}

void kn_uniform_cuda(KnTensor *out, float low, float high, KnRandom random) {
    kn_todo("kn_uniform_cuda");
}

void kn_normal_cuda(KnTensor *out, float mean, float std, KnRandom random) {
    kn_todo("kn_normal_cuda");
}

// Exercise: optimizers

void kn_sgd_cuda(KnTensor *parameter, KnTensor *buffer, const KnTensor *grad, double lr,
                 KnSgdOptions options) {
    kn_todo("kn_sgd_cuda");
}

void kn_adam_cuda(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq,
                  const KnTensor *grad, double lr, int64_t step, KnAdamOptions options) {
    kn_todo("kn_adam_cuda");
}

// Exercise: pieces

bool kn_can_go_wide(int64_t length, KnOperands tensors) {
    kn_todo("kn_can_go_wide");
}

void kn_dropout_cuda(KnTensor *out, const KnTensor *x, float p, KnRandom random) {
    kn_todo("kn_dropout_cuda");
}
