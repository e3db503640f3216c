// Yours to write. gemm.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "gemm.h"

// Exercise: gemm

void kn_gemm_chosen(const KnProduct *p) {
    kn_todo("kn_gemm_chosen");
}

void kn_gemm(KnMatrix c, KnMatrix a, KnMatrix b, float alpha, bool accumulate) {
    kn_todo("kn_gemm");
}

void kn_parallel_gemm(KnMatrix c, KnMatrix a, KnMatrix b, float alpha, bool accumulate) {
    kn_todo("kn_parallel_gemm");
}

// Exercise: matmul

void kn_matmul_by(KnMultiply *next, KnTensor *out, const KnTensor *a, const KnTensor *b,
                  bool accumulate) {
    kn_todo("kn_matmul_by");
}

void kn_linear_by(KnMultiply *next, KnTensor *out, const KnTensor *x, const KnTensor *weight,
                  const KnTensor *bias) {
    kn_todo("kn_linear_by");
}

void kn_fast_matmul_cpu(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    kn_todo("kn_fast_matmul_cpu");
}

void kn_fast_linear_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                        const KnTensor *bias) {
    kn_todo("kn_fast_linear_cpu");
}
