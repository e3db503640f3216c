// Yours to write. vector_math.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "vector_math.h"

// Exercise: exp

KnVec kn_vec_exp(KnVec x) {
    kn_todo("kn_vec_exp");
}

double kn_exp_sum(float *out, const float *x, float shift, int64_t n) {
    kn_todo("kn_exp_sum");
}

// Exercise: tanh

KnVec kn_vec_tanh(KnVec x) {
    kn_todo("kn_vec_tanh");
}

// Exercise: activations

KnVec kn_vec_activation(KnActivation activation, KnVec x) {
    kn_todo("kn_vec_activation");
}

KnVec kn_vec_activation_grad(KnActivation activation, KnVec grad, KnVec saved) {
    kn_todo("kn_vec_activation_grad");
}

void kn_fast_activation_cpu(KnActivation activation, KnTensor *out, const KnTensor *x) {
    kn_todo("kn_fast_activation_cpu");
}

void kn_fast_activation_backward_cpu(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                     const KnTensor *saved) {
    kn_todo("kn_fast_activation_backward_cpu");
}
