#include "op_table.h"

#include "convolution.h"
#include "transformer.h"

static const KnAttentionOptions causal = {.causal = true};

// Each entry becomes a function and a row of the table. peers/ops.py has the same list.
// clang-format off
#define OPS(OP) \
    OP(add, kn_add(x[0], x[1])) \
    OP(add_scalar, kn_add_scalar(x[0], 1.5F)) \
    OP(amax, kn_amax(x[0], KN_DIMS(1), false)) \
    OP(argmax, kn_argmax(x[0], 1, false)) \
    OP(attention, kn_scaled_dot_product_attention(x[0], x[1], x[2], NULL, causal)) \
    OP(avg_pool2d, kn_avg_pool2d(x[0], KN_SQUARE(2), (KnPoolOptions){0})) \
    OP(batch_norm, kn_batch_norm(x[0], NULL, NULL, x[1], x[2], true, 0.1F, 1e-5F)) \
    OP(bce_with_logits, kn_binary_cross_entropy_with_logits(x[0], x[1])) \
    OP(cast, kn_cast(x[0], KN_FLOAT32)) \
    OP(cat, kn_cat(KN_TENSORS(x[0], x[1]), 1)) \
    OP(clone, kn_clone(x[0])) \
    OP(compare, kn_compare(KN_LT, x[0], x[1])) \
    OP(contiguous, kn_contiguous(x[0])) \
    OP(conv2d, kn_conv2d(x[0], x[1], x[2], (KnConvOptions){.padding = {1, 1}})) \
    OP(cross_entropy, kn_cross_entropy(x[0], x[1])) \
    OP(div, kn_div(x[0], x[1])) \
    OP(dropout, kn_dropout(x[0], 0.1F, true)) \
    OP(embedding, kn_embedding(x[0], x[1])) \
    OP(exp, kn_exp(x[0])) \
    OP(expand, kn_expand(x[0], KN_SHAPE(2, -1, -1))) \
    OP(flash_attention, kn_flash_attention(x[0], x[1], x[2], NULL, causal)) \
    OP(gather, kn_gather(x[0], 1, x[1])) \
    OP(gelu, kn_gelu(x[0])) \
    OP(gelu_tanh, kn_gelu_tanh(x[0])) \
    OP(global_avg_pool2d, kn_global_avg_pool2d(x[0])) \
    OP(index_select, kn_index_select(x[0], 0, x[1])) \
    OP(kl_div, kn_kl_div(x[0], x[1], KN_REDUCTION_BATCHMEAN)) \
    OP(layer_norm, kn_layer_norm(x[0], x[1], x[2], 1e-5F)) \
    OP(linear, kn_linear(x[0], x[1], x[2])) \
    OP(log, kn_log(x[0])) \
    OP(log_softmax, kn_log_softmax(x[0], 1)) \
    OP(matmul, kn_matmul(x[0], x[1])) \
    OP(max_pool2d, kn_max_pool2d(x[0], KN_SQUARE(2), (KnPoolOptions){0})) \
    OP(maximum, kn_maximum(x[0], x[1])) \
    OP(mean, kn_mean(x[0], KN_DIMS(1), false)) \
    OP(mse_loss, kn_mse_loss(x[0], x[1])) \
    OP(mul, kn_mul(x[0], x[1])) \
    OP(mul_scalar, kn_mul_scalar(x[0], 1.5F)) \
    OP(neg, kn_neg(x[0])) \
    OP(permute, kn_permute(x[0], KN_DIMS(2, 0, 1))) \
    OP(pow, kn_pow(x[0], 1.7F)) \
    OP(relu, kn_relu(x[0])) \
    OP(reshape, kn_reshape(x[0], KN_SHAPE(-1))) \
    OP(rms_norm, kn_rms_norm(x[0], x[1], 1e-5F)) \
    OP(rotary, kn_rotary(x[0], x[1])) \
    OP(select, kn_select(x[0], 0, 1)) \
    OP(sigmoid, kn_sigmoid(x[0])) \
    OP(silu, kn_silu(x[0])) \
    OP(slice, kn_slice(x[0], 1, 1, KN_END, 2)) \
    OP(softmax, kn_softmax(x[0], 1)) \
    OP(softmax_columns, kn_softmax(x[0], 0)) \
    OP(sqrt, kn_sqrt(x[0])) \
    OP(square, kn_pow(x[0], 2)) \
    OP(sub, kn_sub(x[0], x[1])) \
    OP(sum, kn_sum(x[0], KN_ALL_DIMS, false)) \
    OP(sum_columns, kn_sum(x[0], KN_DIMS(0), false)) \
    OP(sum_rows, kn_sum(x[0], KN_DIMS(1), false)) \
    OP(tanh, kn_tanh(x[0])) \
    OP(transpose, kn_transpose(x[0], 0, 1)) \
    OP(unsqueeze, kn_unsqueeze(x[0], 1)) \
    OP(where, kn_where(x[0], x[1], x[2]))
// clang-format on

#define FUNCTION(name, call)                                                                       \
    static KnTensor *call_##name(KnTensor *const *x) {                                             \
        return call;                                                                               \
    }
OPS(FUNCTION)

#define ROW(name, call) {#name, call_##name},
static const struct {
    const char *name;
    Op *op;
} table[] = {OPS(ROW)};

Op *op_named(const char *name) {
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        if (strcmp(table[i].name, name) == 0)
            return table[i].op;
    kn_fail("bench", "op_table.c has no op called %s", name);
}
