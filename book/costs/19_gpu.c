// Every rung of the GPU's ladder beside cuBLAS, and then some products and attention of real sizes.
// The ladder's figures are saved in MEASURED. The emulator has no speed to measure, so there this
// only prints RECORDED, which is a copy of that file from an H100.
#include <jansson.h>
#include <stdio.h>
#include <time.h>

#include "19_gpu_cublas.h"
#include "clock.h"
#include "formats/file.h"
#include "gpu.h"
#include "option.h"

#define FOLDER "out/costs"
#define MEASURED FOLDER "/19_gemm.json"
#define RECORDED "book/figures/19_gemm.json"

enum { SIDE = 4096, BATCHES = 5 };

typedef void Work(const void *job);

static double batch_seconds(Work *work, const void *job, int runs) {
    kn_cuda_synchronize();
    double start = kn_now();
    for (int i = 0; i < runs; i++)
        work(job);
    kn_cuda_synchronize();
    return (kn_now() - start) / runs;
}

// Of one run, in the fastest of a few batches of about 5 ms. A card slows down under a long load,
// so each measurement starts from a rest.
static double seconds_for(Work *work, const void *job) {
    nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
    batch_seconds(work, job, 1);
    double best = batch_seconds(work, job, 1);
    int runs = (int)ceil(0.005 / best);
    for (int i = 0; i < BATCHES && best < 0.05; i++)
        best = fmin(best, batch_seconds(work, job, runs));
    return best;
}

static KnTensor *random_on_gpu(KnShape shape, KnDType dtype) {
    KnTensor *t = kn_empty(shape, dtype, KN_CUDA);
    kn_uniform_cuda(t, -1, 1, kn_random_reserve(kn_numel(shape)));
    return t;
}

typedef struct {
    const char *name;
    int64_t m, n, k;
    bool a_transposed, b_transposed;
    KnDType operands, result;
} Sizes;

typedef struct {
    KnTensor *out, *a, *b;
    KnCudaMultiply *multiply;
} Product;

static KnTensor *operand(int64_t rows, int64_t columns, bool transposed, KnDType dtype) {
    return transposed ? kn_raw_transpose(random_on_gpu(KN_SHAPE(columns, rows), dtype), 0, 1)
                      : random_on_gpu(KN_SHAPE(rows, columns), dtype);
}

static Product yardstick_for(Sizes s) {
    Product p = {kn_empty(KN_SHAPE(s.m, s.n), s.result, KN_CUDA), .multiply = cublas_gemm};
    p.a = operand(s.m, s.k, s.a_transposed, s.operands);
    p.b = operand(s.k, s.n, s.b_transposed, s.operands);
    return p;
}

// Without a `multiply` it is wgmma, which takes tensors.
static void run_product(const void *job) {
    const Product *p = job;
    KnCudaProduct product = kn_cuda_product(p->out, p->a, p->b, false);
    if (p->multiply)
        p->multiply(&product);
    else
        kn_wgmma_matmul_cuda(p->out, p->a, p->b, false);
}

static double sum_of_squares(const KnTensor *t) {
    return kn_item(kn_raw_reduce(KN_SUM, kn_raw_zip(KN_MUL, t, t), KN_ALL_DIMS, false));
}

static KnTensor *as_float32(const KnTensor *t) {
    KnTensor *wide = kn_empty(t->shape, KN_FLOAT32, KN_CUDA);
    kn_cast_cuda(wide, t);
    return wide;
}

// The yardstick has run already, and a wrong result has no time.
static double seconds_beside(Product yardstick, KnCudaMultiply *multiply, const char *name) {
    KnScope scope = kn_scope_open();
    Product p = {kn_full_like(yardstick.out, 0), yardstick.a, yardstick.b, multiply};
    double seconds = seconds_for(run_product, &p);
    KnTensor *wanted = as_float32(yardstick.out);
    double error = sqrt(sum_of_squares(kn_raw_zip(KN_SUB, as_float32(p.out), wanted)) /
                        sum_of_squares(wanted));
    kn_require(error < (p.out->dtype == KN_BFLOAT16 ? 1e-2 : 1e-4), "costs",
               "%s differs from cuBLAS by %g of the result's norm", name, error);
    kn_scope_close(scope);
    return seconds;
}

typedef struct {
    const char *name;
    KnCudaMultiply *multiply;
} Rung;

static void add_figure(json_t *figures, const char *name, double seconds, double cublas) {
    json_array_append_new(
        figures, json_pack("{s:s, s:f, s:f, s:f}", "name", name, "ms", seconds * 1e3, "tflops",
                           2 * pow(SIDE, 3) / seconds / 1e12, "percent", 100 * cublas / seconds));
}

static void climb(json_t *figures, KnDType dtype, const Rung *rungs, int count) {
    KnScope scope = kn_scope_open();
    Product yardstick = yardstick_for((Sizes){NULL, SIDE, SIDE, SIDE, .operands = dtype, dtype});
    double cublas = seconds_for(run_product, &yardstick);
    for (const Rung *rung = rungs; rung < rungs + count; rung++)
        add_figure(figures, rung->name, seconds_beside(yardstick, rung->multiply, rung->name),
                   cublas);
    add_figure(figures, kn_scope_format("cuBLAS %s", kn_dtype_name(dtype)), cublas, cublas);
    kn_scope_close(scope);
}

// They are stretch exercises, so a student's are measured only with STRETCH=1.
static bool with_tensor_cores(void) {
    return kn_cuda_capability() >= 80 && kn_option_number("STRETCH", 1, 0, 1);
}

static json_t *measure_ladder(void) {
    static const Rung plain[] = {{"naive", kn_gemm_naive},
                                 {"coalesced", kn_gemm_coalesced},
                                 {"shared tiles", kn_gemm_shared},
                                 {"register tiles", kn_gemm_registers},
                                 {"pipelined", kn_gemm_pipelined}};
    static const Rung tensor_cores[] = {{"mma.sync", kn_gemm_mma}, {"wgmma", NULL}};
    json_t *figures = json_array();
    climb(figures, KN_FLOAT32, plain, sizeof plain / sizeof *plain);
    if (with_tensor_cores())
        climb(figures, KN_BFLOAT16, tensor_cores, kn_cuda_capability() == 90 ? 2 : 1);
    return json_pack("{s:s, s:o}", "device", kn_cuda_name(), "rungs", figures);
}

static void print_ladder(const json_t *ladder) {
    const json_t *rungs = json_object_get(ladder, "rungs");
    printf("%d³ on %s\n%-16s %9s %9s %9s\n", SIDE,
           json_string_value(json_object_get(ladder, "device")), "", "ms", "TFLOP/s", "of cuBLAS");
    for (size_t i = 0; i < json_array_size(rungs); i++) {
        const char *name;
        double ms, tflops, percent;
        int failed = json_unpack(json_array_get(rungs, i), "{s:s, s:F, s:F, s:F}", "name", &name,
                                 "ms", &ms, "tflops", &tflops, "percent", &percent);
        kn_require(!failed, "costs", "rung %zu lacks a name or a figure", i + 1);
        printf("%-16s %9.3g %9.3g %8.0f%%\n", name, ms, tflops, percent);
    }
}

static void print_heading(const char *title) {
    printf("\n%-30s %21s %12s %12s\n", title, "m, n, k", "Kindling", "cuBLAS");
}

static void measure_product(Sizes s, KnCudaMultiply *multiply) {
    KnScope scope = kn_scope_open();
    Product yardstick = yardstick_for(s);
    double cublas = seconds_for(run_product, &yardstick);
    printf("%-30s %7lld%7lld%7lld %9.1f µs %9.1f µs\n", s.name, (long long)s.m, (long long)s.n,
           (long long)s.k, 1e6 * seconds_beside(yardstick, multiply, s.name), 1e6 * cublas);
    kn_scope_close(scope);
}

static void measure_products(void) {
    static const Sizes products[] = {
        {"decoding, float32", 1, 50257, 768, false, true, KN_FLOAT32, KN_FLOAT32},
        {"a small layer, float32", 768, 512, 128, false, true, KN_FLOAT32, KN_FLOAT32},
        {"a weight's gradient, float32", 384, 384, 16384, true, false, KN_FLOAT32, KN_FLOAT32},
        {"a head of 65, bfloat16", 16384, 65, 384, false, true, KN_BFLOAT16, KN_BFLOAT16},
        {"its input's gradient", 16384, 384, 65, false, false, KN_BFLOAT16, KN_BFLOAT16},
        {"its weight's gradient", 65, 384, 16384, true, false, KN_BFLOAT16, KN_FLOAT32}};
    print_heading("");
    for (const Sizes *s = products; s < products + sizeof products / sizeof *products; s++) {
        if (s->operands == KN_FLOAT32)
            measure_product(*s, kn_gemm_cuda);
        else if (with_tensor_cores())
            measure_product(*s, kn_gemm_mma);
    }
}

static void run_with_gelu(const void *job) {
    const Product *p = job;
    KnCudaProduct product = kn_cuda_product(p->out, p->a, p->b, false);
    kn_gemm_then(&product.first, (KnEpilogue){KN_THEN_GELU, .out = kn_data(p->out)});
}

static void measure_hopper(void) {
    static const Sizes products[] = {
        {"gpt-baby's MLP, up", 16384, 1536, 384, false, true, KN_BFLOAT16, KN_BFLOAT16},
        {"and down", 16384, 384, 1536, false, true, KN_BFLOAT16, KN_BFLOAT16},
        {"the gradient of its q's weight", 384, 384, 16384, true, false, KN_BFLOAT16, KN_FLOAT32},
        {"that of GPT-2's down", 768, 3072, 16384, true, false, KN_BFLOAT16, KN_FLOAT32},
        {"GPT-2's logits", 16384, 50304, 768, false, true, KN_BFLOAT16, KN_BFLOAT16}};
    print_heading("wgmma");
    for (const Sizes *s = products; s < products + sizeof products / sizeof *products; s++)
        measure_product(*s, NULL);
    Product first = yardstick_for(products[0]);
    printf("the first, with a GELU as its epilogue: %.1f µs\n",
           1e6 * seconds_for(run_with_gelu, &first));
}

typedef struct {
    KnTensor *q, *k, *v, *out, *log_sums, *grad, *grad_q, *grad_k, *grad_v;
} Heads;

static const KnAttentionOptions causal = {.causal = true, .scale = 0.125F};

static void run_forward(const void *job) {
    const Heads *h = job;
    (h->q->dtype == KN_BFLOAT16 ? kn_tile_attention_cuda : kn_flash_attention_cuda)(
        h->out, h->log_sums, h->q, h->k, h->v, NULL, causal, (KnRandom){0});
}

static void run_backward(const void *job) {
    const Heads *h = job;
    (h->q->dtype == KN_BFLOAT16 ? kn_tile_attention_backward_cuda
                                : kn_flash_attention_backward_cuda)(
        h->grad_q, h->grad_k, h->grad_v, h->grad, h->out, h->log_sums, h->q, h->k, h->v, NULL,
        causal, (KnRandom){0});
}

typedef struct {
    const char *name;
    int64_t batch, queries;
    KnDType dtype;
    bool gaps; // between the sequences, which Hopper's copy engine cannot take
} Attention;

// GPT-2's 12 heads of 64.
static KnTensor *random_heads(Attention a, int64_t tokens) {
    KnTensor *all = random_on_gpu(KN_SHAPE(a.batch, 12 + a.gaps, tokens, 64), a.dtype);
    return kn_raw_slice(all, 1, 0, 12, 1);
}

static void measure_attention(Attention a) {
    KnScope scope = kn_scope_open();
    Heads h = {.log_sums = kn_empty(KN_SHAPE(a.batch, 12, a.queries), KN_FLOAT32, KN_CUDA)};
    KnTensor **of_queries[] = {&h.q, &h.out, &h.grad, &h.grad_q};
    KnTensor **of_keys[] = {&h.k, &h.v, &h.grad_k, &h.grad_v};
    for (int i = 0; i < 4; i++) {
        *of_queries[i] = random_heads(a, a.queries);
        *of_keys[i] = random_heads(a, 1024);
    }
    printf("%s attention, q of %s: forward %.0f µs", a.name, kn_shape_text(h.q->shape).text,
           1e6 * seconds_for(run_forward, &h));
    printf(", backward %.0f µs\n", 1e6 * seconds_for(run_backward, &h));
    kn_scope_close(scope);
}

static void measure_real_sizes(void) {
    KnScope scope = kn_scope_open();
    bool hopper = with_tensor_cores() && kn_cuda_capability() == 90;
    measure_products();
    if (hopper)
        measure_hopper();
    putchar('\n');
    measure_attention((Attention){"float32", .batch = 1, .queries = 1, KN_FLOAT32});
    measure_attention((Attention){"float32", .batch = 16, .queries = 1024, KN_FLOAT32});
    if (with_tensor_cores())
        measure_attention(
            (Attention){"mma.sync", .batch = 16, .queries = 1024, KN_BFLOAT16, .gaps = true});
    if (hopper)
        measure_attention((Attention){"wgmma", .batch = 16, .queries = 1024, KN_BFLOAT16});
    kn_scope_close(scope);
}

static json_t *recorded_ladder(void) {
    json_error_t error;
    json_t *ladder = json_load_file(RECORDED, 0, &error);
    kn_require(ladder, "costs", "%s: %s", RECORDED, error.text);
    puts("There is no GPU to measure. These are the figures in " RECORDED ".");
    return ladder;
}

static void save_ladder(const json_t *ladder) {
    KnError error;
    kn_require(kn_make_folders(FOLDER, &error), "costs", "%s", error.message);
    int failed = json_dump_file(ladder, MEASURED, JSON_INDENT(2) | JSON_REAL_PRECISION(4));
    kn_require(!failed, "costs", "cannot write %s", MEASURED);
}

int main(void) {
    json_t *ladder = kn_cuda_is_emulated() ? recorded_ladder() : measure_ladder();
    print_ladder(ladder);
    if (!kn_cuda_is_emulated()) {
        save_ladder(ladder);
        measure_real_sizes();
    }
    json_decref(ladder);
}
