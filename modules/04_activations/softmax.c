// Yours to write. softmax.h says what each function must do,
// and `make check MODULE=04` grades them.
#include "softmax.h"

// Exercise: line

float kn_line_max(const float *x, KnLine line) {
    kn_todo("kn_line_max");
}

void kn_softmax_line(float *out, const float *x, KnLine line) {
    kn_todo("kn_softmax_line");
}

void kn_softmax_grad_line(float *out, const float *grad, const float *y, KnLine line) {
    kn_todo("kn_softmax_grad_line");
}

// Exercise: softmax

void kn_softmax_cpu(KnTensor *out, const KnTensor *x, int dim, bool take_log) {
    kn_todo("kn_softmax_cpu");
}

void kn_softmax_backward_cpu(KnTensor *out, const KnTensor *grad, const KnTensor *y, int dim,
                             bool take_log) {
    kn_todo("kn_softmax_backward_cpu");
}

KnTensor *kn_softmax(KnTensor *x, int dim) {
    kn_todo("kn_softmax");
}

void kn_softmax_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_softmax_backward");
}

// Exercise: log_softmax

double kn_line_log_sum(const float *x, float shift, KnLine line) {
    kn_todo("kn_line_log_sum");
}

void kn_log_softmax_line(float *out, const float *x, KnLine line) {
    kn_todo("kn_log_softmax_line");
}

void kn_log_softmax_grad_line(float *out, const float *grad, const float *y, KnLine line) {
    kn_todo("kn_log_softmax_grad_line");
}

KnTensor *kn_log_softmax(KnTensor *x, int dim) {
    kn_todo("kn_log_softmax");
}
