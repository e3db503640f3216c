// Yours to write. cuda_ladder.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "cuda_ladder.h"

// Exercise: naive

void kn_gemm_naive(const KnCudaProduct *p) {
    kn_todo("kn_gemm_naive");
}

// Exercise: coalesced

void kn_gemm_coalesced(const KnCudaProduct *p) {
    kn_todo("kn_gemm_coalesced");
}

// Exercise: shared_tiles

void kn_gemm_shared(const KnCudaProduct *p) {
    kn_todo("kn_gemm_shared");
}

// Exercise: register_tiles

void kn_gemm_registers(const KnCudaProduct *p) {
    kn_todo("kn_gemm_registers");
}

// Exercise: pipelined

void kn_gemm_pipelined(const KnCudaProduct *p) {
    kn_todo("kn_gemm_pipelined");
}
