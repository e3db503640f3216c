// Yours to write. arithmetic.h says what each function must do,
// and `make check MODULE=03` grades them.
#include "arithmetic.h"

// Exercise: add

void kn_identity_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_identity_backward");
}

KnTensor *kn_add(KnTensor *a, KnTensor *b) {
    kn_todo("kn_add");
}

KnTensor *kn_add_scalar(KnTensor *x, float scalar) {
    kn_todo("kn_add_scalar");
}

KnTensor *kn_mul_scalar(KnTensor *x, float scalar) {
    kn_todo("kn_mul_scalar");
}

void kn_mul_scalar_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_mul_scalar_backward");
}

KnTensor *kn_neg(KnTensor *x) {
    kn_todo("kn_neg");
}

KnTensor *kn_sub(KnTensor *a, KnTensor *b) {
    kn_todo("kn_sub");
}

void kn_sub_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_sub_backward");
}

// Exercise: mul

KnTensor *kn_mul(KnTensor *a, KnTensor *b) {
    kn_todo("kn_mul");
}

void kn_mul_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_mul_backward");
}

KnTensor *kn_div(KnTensor *a, KnTensor *b) {
    kn_todo("kn_div");
}

void kn_div_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_div_backward");
}

// Exercise: exp

KnTensor *kn_exp(KnTensor *x) {
    kn_todo("kn_exp");
}

void kn_exp_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_exp_backward");
}

KnTensor *kn_log(KnTensor *x) {
    kn_todo("kn_log");
}

void kn_log_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_log_backward");
}

KnTensor *kn_sqrt(KnTensor *x) {
    kn_todo("kn_sqrt");
}

void kn_sqrt_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_sqrt_backward");
}

KnTensor *kn_pow(KnTensor *x, float exponent) {
    kn_todo("kn_pow");
}

void kn_pow_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_pow_backward");
}

// Exercise: where

KnTensor *kn_where(KnTensor *condition, KnTensor *a, KnTensor *b) {
    kn_todo("kn_where");
}

void kn_where_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_where_backward");
}

KnTensor *kn_maximum(KnTensor *a, KnTensor *b) {
    kn_todo("kn_maximum");
}

void kn_maximum_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_maximum_backward");
}

// Exercise: reductions

KnTensor *kn_sum(KnTensor *x, KnDims dims, bool keepdim) {
    kn_todo("kn_sum");
}

void kn_sum_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_sum_backward");
}

KnTensor *kn_mean(KnTensor *x, KnDims dims, bool keepdim) {
    kn_todo("kn_mean");
}

KnTensor *kn_amax(KnTensor *x, KnDims dims, bool keepdim) {
    kn_todo("kn_amax");
}

void kn_amax_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_amax_backward");
}

// Exercise: matmul

KnTensor *kn_matmul(KnTensor *a, KnTensor *b) {
    kn_todo("kn_matmul");
}

void kn_matmul_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_matmul_backward");
}
