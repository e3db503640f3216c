#include "cuda_products.h"

#include "cuda/emulator/watch.h"
#include "linear.h"
#include "matmul.h"

int64_t draw_near(int64_t unit) {
    if (case_number() < 8)
        return draw_size();
    if (draw_bool())
        return draw_int(1, 2 * (int)unit + 3);
    int64_t multiple = unit * draw_int(1, 2);
    return multiple + draw_int(-1, 1);
}

Plan draw_plan(int64_t m, int64_t n, int64_t k) {
    Plan plan = {m, n, k, ANY_ORDER, ANY_ORDER, ANY_ORDER, .types = ANY_TYPES};
    plan.batch.ndim = case_number() % 4 == 2 ? draw_int(1, 2) : 0;
    for (int d = 0; d < plan.batch.ndim; d++)
        plan.batch.size[d] = draw_int(0, 3) ? 2 : 1;
    plan.bias = draw_bool();
    plan.accumulate = draw_bool();
    return plan;
}

// Writes the strides of a matrix, and returns how many elements it spans with its gaps.
static int64_t lay_out(int64_t strides[2], const int64_t size[2], Order order) {
    int inner = order == BY_ROWS || (order != BY_COLUMNS && draw_bool());
    strides[inner] = order == ANY_ORDER && draw_int(0, 4) == 0 ? 2 : 1;
    int64_t run = size[inner] * strides[inner];
    if (order == ALIGNED)
        run = 8 * (kn_parts(run, 8) + draw_int(0, 1));
    strides[!inner] = run + (order == ANY_ORDER ? draw_int(0, 2) : 0);
    return strides[!inner] * size[!inner];
}

static KnTensor *laid_out(KnShape shape, Order order, bool may_expand) {
    int64_t strides[KN_MAX_DIMS] = {0};
    int batch_dims = shape.ndim - 2;
    order = order == ANY_ORDER && draw_int(0, 2) == 0 ? ALIGNED : order;
    int64_t span = lay_out(strides + batch_dims, shape.size + batch_dims, order);
    for (int d = 0; d < batch_dims; span *= shape.size[d++]) // the first is the innermost
        strides[d] = span;
    if (may_expand && order == ANY_ORDER && draw_int(0, 3) == 0)
        strides[draw_int(0, shape.ndim - 1)] = 0;
    return strided(shape, KN_FLOAT32, strides, order == ANY_ORDER ? draw_int(0, 3) : 0);
}

static KnTensor *with_whole_numbers(KnTensor *t) {
    for (int64_t i = 0, n = elements(t->shape); i < n; i++)
        set(t, i, draw_int(-3, 3));
    return t;
}

static KnShape shape_of(KnShape batch, int64_t rows, int64_t columns) {
    batch.size[batch.ndim++] = rows;
    batch.size[batch.ndim++] = columns;
    return batch;
}

KnTensor *drawn_matrices(KnShape batch, int64_t rows, int64_t columns, Order order) {
    use_device(KN_CPU);
    return with_whole_numbers(laid_out(shape_of(batch, rows, columns), order, true));
}

Problem problem_for(Plan plan) {
    Problem p = {.accumulate = plan.accumulate, .types = plan.types};
    p.a = shown("a", drawn_matrices(plan.batch, plan.m, plan.k, plan.a));
    p.b = shown("b", drawn_matrices(plan.batch, plan.k, plan.n, plan.b));
    p.out = writable(laid_out(shape_of(plan.batch, plan.m, plan.n), plan.c, false));
    if (plan.accumulate)
        shown("c, which is added to", with_whole_numbers(p.out));
    if (plan.bias) {
        int64_t stride = draw_int(0, 3) ? 1 : 2;
        p.bias = with_whole_numbers(strided(KN_SHAPE(plan.n), KN_FLOAT32, &stride, 0));
        shown("bias", p.bias);
    }
    return p;
}

Problem two_by_two(void) {
    use_device(KN_CPU);
    Problem p = {.out = unwritten(KN_SHAPE(2, 2), KN_FLOAT32, ROW_MAJOR)};
    p.a = shown("a", floats(KN_SHAPE(2, 2), 1, 2, 3, 4));
    p.b = shown("b", floats(KN_SHAPE(2, 2), 5, 6, 7, 8));
    return p;
}

// The first reads of an operand by the first warp.
typedef struct {
    const KnStorage *storage;
    uint32_t lanes;
    uintptr_t lowest, highest;
} FirstReads;

static struct {
    Traffic traffic;
    FirstReads a, b;
    bool read, wrote; // shared memory, since the last barrier
} watch;

static void note_read(Reads *reads, FirstReads *first, KnSighting seen) {
    if (seen.address - (uintptr_t)first->storage->data >= first->storage->bytes)
        return;
    watch.traffic.seen = true;
    reads->bytes += (int64_t)seen.bytes;
    reads->narrow += seen.bytes < 16;
    if (watch.traffic.blocks > 1 || seen.thread >= KN_WARP || first->lanes >> seen.thread & 1)
        return;
    first->lanes |= 1U << seen.thread;
    first->lowest = seen.address < first->lowest ? seen.address : first->lowest;
    first->highest = seen.address > first->highest ? seen.address : first->highest;
    reads->span = (int64_t)((first->highest - first->lowest) / sizeof(float)) + 1;
}

static void note(KnSighting seen) {
    Traffic *t = &watch.traffic;
    t->launches += seen.event == KN_SAW_LAUNCH;
    t->blocks += seen.event == KN_SAW_BLOCK;
    t->shuffles += seen.event == KN_SAW_SHUFFLE;
    if (seen.event == KN_SAW_SHARED_READ) {
        t->shared_bytes_read += (int64_t)seen.bytes;
        watch.read = true;
    } else if (seen.event == KN_SAW_SHARED_WRITE) {
        watch.wrote = true;
    } else if (seen.event == KN_SAW_DEVICE_READ) {
        note_read(&t->a, &watch.a, seen);
        note_read(&t->b, &watch.b, seen);
    } else {
        t->overlaps += seen.event == KN_SAW_BARRIER && watch.read && watch.wrote;
        watch.read = watch.wrote = false;
    }
}

static Twins twins_for(Problem p) {
    KnTensor *c = p.out;
    Twins twins = {RESULTS(c), INPUTS(p.a, p.b, p.bias), .tolerance = EXACT};
    if (p.types == ALL_FLOAT32)
        return twins;
    twins.draws_bf16 = p.types == ANY_TYPES;
    twins.bf16[0] = p.a;
    twins.bf16[1] = p.b;
    twins.bf16[2] = twins.draws_bf16 || draw_bool() ? c : NULL;
    twins.bf16[3] = twins.draws_bf16 || draw_bool() ? p.bias : NULL;
    return twins;
}

static void multiply_on_cpu(Problem p) {
    kn_matmul_cpu(p.out, p.a, p.b, p.accumulate);
    float *out = p.out->storage->data;
    for (int64_t i = 0, n = p.bias ? elements(p.out->shape) : 0; i < n; i++)
        out[position_of(p.out, i)] += (float)get(p.bias, i % p.bias->shape.size[0]);
}

static void multiply_on_gpu(KnCudaMultiply *rung, Problem p, bool watched) {
    KnCudaProduct product = kn_cuda_product(p.out, p.a, p.b, p.accumulate);
    product.first.bias = (KnCudaMatrix){kn_floats(p.bias), 0, p.bias ? p.bias->strides[0] : 0};
    watch.a = (FirstReads){p.a->storage, .lowest = UINTPTR_MAX};
    watch.b = (FirstReads){p.b->storage, .lowest = UINTPTR_MAX};
    kn_emulator_watch(watched ? note : NULL);
    rung(&product);
    kn_emulator_watch(NULL);
}

Traffic expect_rung(KnCudaMultiply *rung, Problem problem) {
    Twins twins = twins_for(problem);
    watch.traffic = (Traffic){0};
    for (int run = 0; next_cuda_twin(&twins, SITE("the GPU's product")); run++)
        twins.fast ? multiply_on_gpu(rung, problem, run == 1) : multiply_on_cpu(problem);
    return watch.traffic;
}

void expect_matmul(Matmul *matmul, Plan plan) {
    plan.bias = false;
    Problem p = problem_for(plan);
    Twins twins = twins_for(p);
    while (next_cuda_twin(&twins, SITE("matmul")))
        (twins.fast ? matmul : kn_matmul_cpu)(p.out, p.a, p.b, p.accumulate);
}

void expect_linear(Linear *linear, Plan plan) {
    plan.batch.ndim = 0;
    plan.accumulate = false;
    plan.c = BY_ROWS;
    Problem p = problem_for(plan);
    given("x is a, and the weight is b transposed");
    p.b = kn_raw_transpose(p.b, 0, 1);
    Twins twins = twins_for(p);
    while (next_cuda_twin(&twins, SITE("linear")))
        (twins.fast ? linear : kn_linear_cpu)(p.out, p.a, p.b, p.bias);
}
