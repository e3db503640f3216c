// Yours to write. bf16.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "bf16.h"

// Exercise: pairs

KnVec kn_vec_pair(KnVec first, KnVec second) {
    kn_todo("kn_vec_pair");
}

KnMatrix kn_paired(float *buffer, KnMatrix m) {
    kn_todo("kn_paired");
}

// Exercise: pair_tile

void kn_pair_tile(const KnProduct *p) {
    kn_todo("kn_pair_tile");
}

// Exercise: bf16_gemm

void kn_bf16_gemm(const KnProduct *p) {
    kn_todo("kn_bf16_gemm");
}

// Exercise: bf16_matmul

bool kn_allow_bf16(bool allowed) {
    kn_todo("kn_allow_bf16");
}

void kn_bf16_matmul_cpu(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    kn_todo("kn_bf16_matmul_cpu");
}

void kn_bf16_linear_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                        const KnTensor *bias) {
    kn_todo("kn_bf16_linear_cpu");
}
