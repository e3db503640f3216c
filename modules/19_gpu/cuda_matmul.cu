// Yours to write. cuda_matmul.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "cuda_matmul.h"

// Exercise: warp_dots

void kn_gemm_warps(const KnCudaProduct *p) {
    kn_todo("kn_gemm_warps");
}

// Exercise: split_k

int64_t kn_slice_depth(int64_t k, int64_t tiles, int64_t wanted, int64_t least) {
    kn_todo("kn_slice_depth");
}

void kn_gemm_split(const KnCudaProduct *p, int64_t depth, KnCudaMultiply *next) {
    kn_todo("kn_gemm_split");
}

// Exercise: matmul

void kn_gemm_cuda(const KnCudaProduct *p) {
    kn_todo("kn_gemm_cuda");
}

void kn_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    kn_todo("kn_matmul_cuda");
}

void kn_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight, const KnTensor *bias) {
    kn_todo("kn_linear_cuda");
}
