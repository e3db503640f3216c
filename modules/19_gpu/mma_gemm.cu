// Yours to write. mma_gemm.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "mma_gemm.h"

// Exercise: fragments

KN_HOST_DEVICE KnSpot kn_sum_spot(int lane, int index) {
    kn_todo("kn_sum_spot");
}

KN_HOST_DEVICE KnSpot kn_chunk_spot(int lane, bool along_k, bool is_b) {
    kn_todo("kn_chunk_spot");
}

KN_HOST_DEVICE int kn_swizzled_chunk(int run, int chunk, int chunks) {
    kn_todo("kn_swizzled_chunk");
}

// Exercise: fetchable

bool kn_can_fetch_a(const KnCudaProduct *p) {
    kn_todo("kn_can_fetch_a");
}

KnCudaProduct kn_with_fetchable_a(const KnCudaProduct *p) {
    kn_todo("kn_with_fetchable_a");
}

// Exercise: mma_gemm

void kn_gemm_mma(const KnCudaProduct *p) {
    kn_todo("kn_gemm_mma");
}

void kn_mma_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    kn_todo("kn_mma_matmul_cuda");
}

void kn_mma_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                        const KnTensor *bias) {
    kn_todo("kn_mma_linear_cuda");
}
