// Yours to write. wgmma_matmul.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "wgmma_matmul.h"

// Exercise: wgmma_matmul

void kn_gemm_wgmma(const KnTile *t, KnEpilogue epilogue, KnWgmmaPlan plan) {
    kn_todo("kn_gemm_wgmma");
}

void kn_wgmma_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    kn_todo("kn_wgmma_matmul_cuda");
}

void kn_wgmma_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias) {
    kn_todo("kn_wgmma_linear_cuda");
}

// Exercise: epilogues

void kn_gemm_then(const KnTile *t, KnEpilogue epilogue) {
    kn_todo("kn_gemm_then");
}
