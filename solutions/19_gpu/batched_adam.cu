#include "batched_adam.h"

enum { THREADS = 256, EACH = 4, CHUNK = THREADS * EACH };

typedef struct {
    float *weight, *exp_avg, *exp_avg_sq;
    const float *grad;
    int64_t count;
    KnAdamFactors factors;
    int first_block; // its chunks are this block's and the next ones'
} Update;

typedef struct {
    int count, blocks;
    Update at[KN_MOST_UPDATES];
} Batch;

// It retains nothing: whatever next uses a freed tensor's memory is launched after the batch.
static Batch waiting;

// All the loads come before the first store, so that they are in flight together.
static __device__ __forceinline__ void update_chunk(Update u, int64_t first) {
    KnAdamElement elements[EACH];
    float grads[EACH];
    for (int k = 0; k < EACH; k++) {
        int64_t i = first + k * THREADS < u.count ? first + k * THREADS : first;
        KnAdamElement element = {u.weight[i], u.exp_avg[i], u.exp_avg_sq[i]};
        elements[k] = element;
        grads[k] = u.grad[i];
    }
    for (int k = 0; k < EACH; k++) {
        int64_t i = first + k * THREADS;
        KnAdamElement after = kn_adam_formula(u.factors, elements[k], grads[k]);
        if (i < u.count) {
            u.weight[i] = after.weight;
            u.exp_avg[i] = after.exp_avg;
            u.exp_avg_sq[i] = after.exp_avg_sq;
        }
    }
}

static __global__ void update_all(Batch batch) {
    int own = batch.count - 1;
    while (batch.at[own].first_block > (int)blockIdx.x)
        own--;
    int64_t first = (int64_t)(blockIdx.x - batch.at[own].first_block) * CHUNK + threadIdx.x;
    if (first < batch.at[own].count)
        update_chunk(batch.at[own], first);
}

static void launch_waiting(void) {
    KN_LAUNCH(update_all, kn_dim3(waiting.blocks, 1, 1), kn_dim3(THREADS, 1, 1), waiting);
    waiting.count = waiting.blocks = 0;
}

static bool is_waiting(const float *weight) {
    for (int i = 0; i < waiting.count; i++)
        if (waiting.at[i].weight == weight)
            return true;
    return false;
}

void kn_batched_adam_cuda(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq,
                          const KnTensor *grad, double lr, int64_t step, KnAdamOptions options) {
    int64_t count = kn_numel(parameter->shape);
    if (count == 0)
        return;
    if (waiting.count == KN_MOST_UPDATES || is_waiting((float *)kn_data(parameter)))
        kn_cuda_flush();
    if (waiting.count == 0)
        kn_cuda_defer(launch_waiting);
    Update update = {.weight = (float *)kn_data(parameter),
                     .exp_avg = (float *)kn_data(exp_avg),
                     .exp_avg_sq = (float *)kn_data(exp_avg_sq),
                     .grad = (const float *)kn_data(grad),
                     .count = count,
                     .factors = kn_adam_factors(lr, step, options),
                     .first_block = waiting.blocks};
    waiting.at[waiting.count++] = update;
    waiting.blocks += (int)((count + CHUNK - 1) / CHUNK);
}
