#include "costs.h"
#include "embeddings.h"

static KnTensor *new_leaf(const KnTensor *values) {
    return kn_set_requires_grad(kn_detach(values), true);
}

static KnTensor *by_one_hot(const KnTensor *ids, KnTensor *weight) {
    KnTensor *hits = kn_compare(KN_EQ, kn_raw_unsqueeze(ids, 1), kn_arange(weight->shape.size[0]));
    return kn_matmul(kn_cast(hits, KN_FLOAT32), weight);
}

static KnTensor *rotary_from_parts(KnTensor *x, KnTensor *waves) {
    KnTensor *a = kn_slice(x, -1, 0, 32, 1), *b = kn_slice(x, -1, 32, 64, 1);
    KnTensor *sine = kn_slice(waves, -1, 0, 32, 1), *cosine = kn_slice(waves, -1, 32, 64, 1);
    KnTensor *first = kn_sub(kn_mul(a, cosine), kn_mul(b, sine));
    return kn_cat(KN_TENSORS(first, kn_add(kn_mul(a, sine), kn_mul(b, cosine))), -1);
}

int main(void) {
    KnTensor *ids = kn_arange(512), *weight = kn_randn(KN_SHAPE(4096, 128));
    KnTensor *grad = kn_randn(KN_SHAPE(512, 128));
    MEASURE("lookup, by one-hot", kn_backward_with(by_one_hot(ids, new_leaf(weight)), grad));
    MEASURE("lookup, by rows", kn_backward_with(kn_embedding(ids, new_leaf(weight)), grad));

    KnTensor *x = kn_randn(KN_SHAPE(9, 512, 64)), *waves = kn_sinusoids(ids, 64, 10000);
    MEASURE("rotary, from parts", kn_backward_with(rotary_from_parts(new_leaf(x), waves), x));
    MEASURE("rotary, fused", kn_backward_with(kn_rotary(new_leaf(x), waves), x));
    MEASURE("its sinusoids", kn_sinusoids(ids, 64, 10000));
}
