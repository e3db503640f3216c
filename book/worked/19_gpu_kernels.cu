#include "19_gpu_kernels.h"

static __global__ void halve(float *x, int64_t n) {
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        x[i] /= 2;
}

void launch_halve(float *x, int64_t n) {
    KN_LAUNCH(halve, kn_dim3((n + 255) / 256, 1, 1), kn_dim3(256, 1, 1), x, n);
}

static __global__ void one_round(float *v, int d) {
    float own = v[threadIdx.x];
    v[threadIdx.x] = own + __shfl_xor_sync(KN_ALL_LANES, own, d);
}

void launch_round(float *v, int d) {
    KN_LAUNCH(one_round, kn_dim3(1, 1, 1), kn_dim3(KN_WARP, 1, 1), v, d);
}

static __global__ void deal(float *takers, int64_t n) {
    KN_FOR_GRID(i, n) takers[i] = (float)(blockIdx.x * blockDim.x + threadIdx.x);
}

void launch_deal(float *takers, int64_t n, int blocks, int threads) {
    KN_LAUNCH(deal, kn_dim3(blocks, 1, 1), kn_dim3(threads, 1, 1), takers, n);
}
