#include "batched.h"

enum { THREADS = 256, EACH = 4, CHUNK = THREADS * EACH };

// A step of Adam or, if `narrow` is not NULL, a cast of `weight`.
typedef struct {
    float *weight, *exp_avg, *exp_avg_sq;
    const float *grad;
    uint16_t *narrow;
    int64_t count;
    KnAdamFactors factors;
    int first_block; // its chunks are this block's and the next ones'
} Item;

typedef struct {
    int count, blocks;
    Item at[KN_MOST_IN_BATCH];
} Batch;

// It retains nothing: whatever next uses a freed tensor's memory conflicts, or comes afterwards.
static Batch waiting;
static KnTouch touches[4 * KN_MOST_IN_BATCH];
static int n_touches;

// A thread's element number k. Past the end it is the first again, which is then read and ignored.
static __device__ __forceinline__ int64_t place(Item item, int64_t first, int64_t k) {
    return first + k * THREADS < item.count ? first + k * THREADS : first;
}

// All the loads come before the first store, so that they are in flight together.
static __device__ __forceinline__ void update_chunk(Item item, int64_t first) {
    KnAdamElement elements[EACH];
    for (int k = 0; k < EACH; k++) {
        int64_t i = place(item, first, k);
        KnAdamElement before = {item.weight[i], item.exp_avg[i], item.exp_avg_sq[i]};
        elements[k] = kn_adam_formula(item.factors, before, item.grad[i]);
    }
    for (int k = 0; k < EACH; k++) {
        int64_t i = first + (int64_t)k * THREADS;
        if (i < item.count) {
            item.weight[i] = elements[k].weight;
            item.exp_avg[i] = elements[k].exp_avg;
            item.exp_avg_sq[i] = elements[k].exp_avg_sq;
        }
    }
}

static __device__ __forceinline__ void cast_chunk(Item item, int64_t first) {
    float values[EACH];
    for (int k = 0; k < EACH; k++)
        values[k] = item.weight[place(item, first, k)];
    for (int k = 0; k < EACH; k++)
        item.narrow[place(item, first, k)] = (uint16_t)kn_pack_bf16(values[k], 0);
}

// The last item that starts at or before this block.
static __device__ __forceinline__ int own_item(const Batch *batch) {
    int own = 0;
    for (int step = 32; step > 0; step /= 2)
        if (own + step < batch->count && batch->at[own + step].first_block <= (int)blockIdx.x)
            own += step;
    return own;
}

static __global__ void update_all(Batch batch) {
    Item item = batch.at[own_item(&batch)];
    int64_t first = (int64_t)(blockIdx.x - item.first_block) * CHUNK + threadIdx.x;
    if (first >= item.count)
        return;
    if (item.narrow)
        cast_chunk(item, first);
    else
        update_chunk(item, first);
}

static void launch_waiting(void) {
    for (int i = 0; i < n_touches; i++)
        kn_cuda_touch_bytes(touches[i].start, touches[i].bytes, touches[i].written);
    KN_LAUNCH(update_all, kn_dim3(waiting.blocks, 1, 1), kn_dim3(THREADS, 1, 1), waiting);
    waiting.count = waiting.blocks = n_touches = 0;
}

static KnTouch touch_of(const KnTensor *t, bool written) {
    KnTouch touch = {(const char *)kn_data(t), kn_numel(t->shape) * kn_dtype_size(t->dtype),
                     written};
    return touch;
}

static void add_item(Item item, const KnTouch *own, int n_own) {
    if (item.count == 0)
        return;
    KnTouches earlier = {n_touches, touches}, later = {n_own, own};
    if (waiting.count == KN_MOST_IN_BATCH || kn_conflict(earlier, later))
        kn_cuda_flush();
    kn_cuda_defer(launch_waiting);
    memcpy(touches + n_touches, own, n_own * sizeof *own);
    n_touches += n_own;
    item.first_block = waiting.blocks;
    waiting.at[waiting.count++] = item;
    waiting.blocks += (int)((item.count + CHUNK - 1) / CHUNK);
}

void kn_batched_adam_cuda(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq,
                          const KnTensor *grad, double lr, int64_t step, KnAdamOptions options) {
    Item item = {.weight = (float *)kn_data(parameter),
                 .exp_avg = (float *)kn_data(exp_avg),
                 .exp_avg_sq = (float *)kn_data(exp_avg_sq),
                 .grad = (const float *)kn_data(grad),
                 .count = kn_numel(parameter->shape),
                 .factors = kn_adam_factors(lr, step, options)};
    KnTouch own[] = {touch_of(parameter, true), touch_of(exp_avg, true), touch_of(exp_avg_sq, true),
                     touch_of(grad, false)};
    add_item(item, own, 4);
}

void kn_batched_cast_cuda(KnTensor *out, const KnTensor *x) {
    if (x->dtype != KN_FLOAT32 || out->dtype != KN_BFLOAT16 || !kn_is_contiguous(x) ||
        !kn_is_contiguous(out)) {
        kn_below_batched_cast(out, x);
        return;
    }
    Item item = {.weight = (float *)kn_data(x),
                 .narrow = (uint16_t *)kn_data(out),
                 .count = kn_numel(x->shape)};
    KnTouch own[] = {touch_of(out, true), touch_of(x, false)};
    add_item(item, own, 2);
}
