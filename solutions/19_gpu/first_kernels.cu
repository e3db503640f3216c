#include "first_kernels.h"

enum { THREADS = 256, BLOCKS_PER_MULTIPROCESSOR = 8 };

float *kn_upload(const float *values, int64_t count) {
    size_t bytes = (size_t)count * sizeof *values;
    float *block = (float *)kn_device_alloc(KN_CUDA, bytes);
    kn_device_copy(block, KN_CUDA, values, KN_CPU, bytes);
    return block;
}

void kn_download_and_free(float *values, float *block, int64_t count) {
    kn_device_copy(values, KN_CPU, block, KN_CUDA, (size_t)count * sizeof *values);
    kn_device_free(KN_CUDA, block);
}

// Each thread steps by the size of the whole grid, so at every step neighbouring threads touch
// neighbouring elements.
static __global__ void add_vectors(float *out, const float *a, const float *b, int64_t count) {
    int64_t first = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    int64_t step = (int64_t)gridDim.x * blockDim.x;
    for (int64_t i = first; i < count; i += step)
        out[i] = a[i] + b[i];
}

void kn_vector_add_on(float *out, const float *a, const float *b, int64_t count, int blocks,
                      int threads) {
    KN_LAUNCH(add_vectors, kn_dim3(blocks, 1, 1), kn_dim3(threads, 1, 1), out, a, b, count);
}

// A grid that fills the GPU is enough for any count. The sum goes over the copy of `a`.
void kn_vector_add(float *out, const float *a, const float *b, int64_t count) {
    float *sum = kn_upload(a, count), *other = kn_upload(b, count);
    int blocks = BLOCKS_PER_MULTIPROCESSOR * kn_cuda_multiprocessors();
    kn_vector_add_on(sum, sum, other, count, blocks, THREADS);
    kn_device_free(KN_CUDA, other);
    kn_download_and_free(out, sum, count);
}
