#include "19_gpu_cublas.h"

#ifdef __CUDACC__

#include <cublas_v2.h>

static void check(cublasStatus_t status) {
    kn_require(status == CUBLAS_STATUS_SUCCESS, "cublas", "%s", cublasGetStatusString(status));
}

static cudaDataType type_of(KnCudaMatrix m) {
    return m.floats.bf16 ? CUDA_R_16BF : CUDA_R_32F;
}

// cuBLAS is column-major, so it is asked for cᵀ = bᵀ aᵀ.
static cublasOperation_t turn_of(KnCudaMatrix m) {
    return m.across == 1 ? CUBLAS_OP_N : CUBLAS_OP_T;
}

static int stride_of(KnCudaMatrix m) {
    return (int)(m.across == 1 ? m.down : m.across);
}

void cublas_gemm(const KnCudaProduct *p) {
    static cublasHandle_t handle;
    if (!handle) {
        check(cublasCreate(&handle));
        check(cublasSetStream(handle, kn_cuda_stream()));
    }
    KnTile t = p->first;
    const float one = 1, zero = 0;
    check(cublasGemmEx(handle, turn_of(t.b), turn_of(t.a), (int)t.n, (int)t.m, (int)t.k, &one,
                       t.b.floats.data, type_of(t.b), stride_of(t.b), t.a.floats.data, type_of(t.a),
                       stride_of(t.a), &zero, t.c.floats.data, type_of(t.c), stride_of(t.c),
                       CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

#else

void cublas_gemm(const KnCudaProduct *p) {
    (void)p;
    kn_fail("cublas", "it needs a GPU");
}

#endif
