#include <stdio.h>

#include "compression.h"
#include "costs.h"
#include "option.h"

// The first call is not timed, since it may have to get its memory from the system.
static void measure_layer(const char *kind, KnModule *layer, KnTensor *x) {
    kn_forward(layer, x);
    MEASURE(kn_scope_format("  %s", kind), kn_forward(layer, x));
}

static void compare_layers(int64_t rows, int64_t in, int64_t out) {
    KnScope scope = kn_scope_open();
    KnModule *dense = kn_linear_new(in, out, true);
    KnTensor *weight = kn_get_parameter(dense, "weight"), *bias = kn_get_parameter(dense, "bias");
    KnTensor *x = kn_randn(KN_SHAPE(rows, in));
    printf("batch %lld, %lld to %lld\n", (long long)rows, (long long)in, (long long)out);
    measure_layer("float32", dense, x);
    measure_layer("bfloat16", kn_half_linear_new(weight, bias, KN_BFLOAT16), x);
    measure_layer("int8, blocks of 32", kn_quantized_linear_new(weight, bias, 32), x);
    measure_layer("int8, blocks of 64", kn_quantized_linear_new(weight, bias, 64), x);
    measure_layer("int8, per row", kn_quantized_linear_new(weight, bias, KN_PER_ROW), x);
    // The weights are uniform within 1/√in, so this keeps the largest tenth without a sort.
    KnTensor *cut = kn_full(KN_SCALAR, 0.81 / (double)in, KN_FLOAT32, KN_CPU);
    KnTensor *large = kn_compare(KN_GT, kn_raw_zip(KN_MUL, weight, weight), cut);
    KnCsr csr = kn_to_csr(kn_raw_where(large, weight, kn_zeros(KN_SCALAR)));
    measure_layer("90% sparse", kn_sparse_linear_new(csr, weight->shape, bias), x);
    if (kn_option_stretch()) {
        measure_layer("int4", kn_int4_linear_new(weight, bias), x);
        measure_layer("rank 32", kn_low_rank_linear_new(weight, bias, 32), x);
    }
    kn_scope_close(scope);
}

static void run_each(const KnDict *layers, KnTensor *x) {
    for (int i = 0; i < layers->count; i++)
        kn_forward(layers->entries[i].value, x);
}

// As many weights as GPT-2 has, so that they come from memory and not from a cache.
static void compare_few_rows(void) {
    enum { LAYERS = 52 };
    KnScope scope = kn_scope_open();
    KnTensor *weight = kn_randn(KN_SHAPE(3072, 768));
    KnDict *int8 = kn_dict_new(), *int4 = kn_dict_new();
    for (int i = 0; i < LAYERS; i++) {
        const char *name = kn_scope_format("%d", i);
        kn_dict_set(int8, name, kn_quantized_linear_new(weight, NULL, KN_DEFAULT_BLOCK));
        kn_dict_set(int4, name, kn_int4_linear_new(weight, NULL));
    }
    printf("%d layers of 768 to 3072\n", LAYERS);
    for (int rows = 1; rows <= 16; rows *= 2) {
        KnTensor *x = kn_randn(KN_SHAPE(rows, 768));
        MEASURE(kn_scope_format("  int8, batch %d", rows), run_each(int8, x));
        MEASURE(kn_scope_format("  int4, batch %d", rows), run_each(int4, x));
    }
    kn_scope_close(scope);
}

static void measure_decompositions(void) {
    KnTensor *small = kn_randn(KN_SHAPE(64, 64)), *middle = kn_randn(KN_SHAPE(256, 784));
    KnTensor *large = kn_randn(KN_SHAPE(3072, 768));
    MEASURE("svd of 64 by 64", kn_svd(small));
    MEASURE("svd of 256 by 784", kn_svd(middle));
    MEASURE("52 vectors of 256 by 784, in 4 rounds", kn_svd_lowrank(middle, 52, 4));
    MEASURE("92 vectors of 3072 by 768, in 4 rounds", kn_svd_lowrank(large, 92, 4));
}

int main(void) {
    kn_set_grad_enabled(false);
    KnTensor *x = kn_randn(KN_SHAPE(256, 256)), *half = kn_convert(x, KN_FLOAT16);
    MEASURE("65,536 floats to bfloat16", kn_convert(x, KN_BFLOAT16));
    MEASURE("65,536 floats to float16", kn_convert(x, KN_FLOAT16));
    MEASURE("and back", kn_convert(half, KN_FLOAT32));
    MEASURE("65,536 floats to int8", kn_quantize(x, KN_DEFAULT_BLOCK, 0));
    MEASURE("and packed", kn_pack_weight(x, KN_DEFAULT_BLOCK));

    compare_layers(1, 784, 256);
    compare_layers(128, 784, 256);
    compare_layers(1, 768, 3072);
    compare_layers(128, 768, 3072);
    compare_layers(1, 768, 50257);
    if (kn_option_stretch()) {
        compare_few_rows();
        measure_decompositions();
    }
}
