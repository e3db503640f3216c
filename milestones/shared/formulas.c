#include "formulas.h"

#include "profiling.h"

#if __has_include("attention.h") // only in a milestone that links module 17
#include "attention.h"
#define HAS_ATTENTION
#endif

// The usual rule would charge each batch for the whole dataset that it is picked from.
static KnCost gather_cost(const KnLaunch *launch, KnCost usual) {
    usual.bytes = 2 * kn_touched_bytes(kn_tensor_argument(launch, "out")) +
                  kn_touched_bytes(kn_tensor_argument(launch, "index"));
    return usual;
}

// Likewise, only the elements that the index names are touched.
static KnCost scatter_add_cost(const KnLaunch *launch, KnCost usual) {
    const KnTensor *index = kn_tensor_argument(launch, "index");
    usual.bytes += kn_numel(index->shape) * (int64_t)sizeof(float) -
                   kn_touched_bytes(kn_tensor_argument(launch, "out"));
    return usual;
}

// Module 14's products. In int8 and int4, each output is a sum over a whole row of codes.
static KnCost int8_matmul_cost(const KnLaunch *launch, KnCost usual) {
    int64_t terms = kn_tensor_argument(launch, "x")->shape.size[1];
    usual.flops = 2 * kn_numel(kn_tensor_argument(launch, "out")->shape) * terms;
    return usual;
}

// Each row of x meets each stored entry once. The zeros that are skipped count for nothing.
static KnCost sparse_matmul_cost(const KnLaunch *launch, KnCost usual) {
    int64_t rows = kn_tensor_argument(launch, "x")->shape.size[0];
    usual.flops = 2 * rows * kn_numel(kn_tensor_argument(launch, "values")->shape);
    return usual;
}

// Module 16's lookup reads only the rows that the ids name, and its backward adds only to those.
static KnCost embedding_cost(const KnLaunch *launch, KnCost usual) {
    usual.bytes += kn_touched_bytes(kn_tensor_argument(launch, "out")) -
                   kn_touched_bytes(kn_tensor_argument(launch, "weight"));
    return usual;
}

static KnCost embedding_backward_cost(const KnLaunch *launch, KnCost usual) {
    usual.bytes += kn_touched_bytes(kn_tensor_argument(launch, "grad")) -
                   kn_touched_bytes(kn_tensor_argument(launch, "grad_weight"));
    return usual;
}

#ifdef HAS_ATTENTION
// A query meets each key that `causal` and `window` let it see, and that key's value.
static KnCost flash_attention_cost(const KnLaunch *launch, KnCost usual) {
    const int64_t *q = kn_tensor_argument(launch, "q")->shape.size;
    const int64_t *v = kn_tensor_argument(launch, "v")->shape.size;
    const KnAttentionOptions *options = kn_value_argument(launch, "options");
    int64_t pairs = 0;
    for (int64_t query = 0; query < q[2]; query++)
        pairs += kn_length(kn_visible_keys(query, q[2], v[2], *options));
    usual.flops = 2 * q[0] * q[1] * pairs * (q[3] + v[3]);
    return usual;
}

// Two products for each of the forward pass's. Making the scores again counts for nothing.
static KnCost flash_attention_backward_cost(const KnLaunch *launch, KnCost usual) {
    usual.flops = 2 * flash_attention_cost(launch, usual).flops;
    return usual;
}
#endif

void register_formulas(void) {
    kn_register_cost("gather", gather_cost);
    kn_register_cost("scatter_add", scatter_add_cost);
    kn_register_cost("int8_matmul", int8_matmul_cost);
    kn_register_cost("int4_matmul", int8_matmul_cost);
    kn_register_cost("sparse_matmul", sparse_matmul_cost);
    kn_register_cost("embedding", embedding_cost);
    kn_register_cost("embedding_backward", embedding_backward_cost);
#ifdef HAS_ATTENTION
    kn_register_cost("flash_attention", flash_attention_cost);
    kn_register_cost("flash_attention_backward", flash_attention_backward_cost);
#endif
}
