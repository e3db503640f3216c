#include "prune.h"

#include <stdlib.h>

// Without their signs, floats are in the order of their bits. All NaNs share the last place.
static uint32_t rank_of(float score) {
    return isnan(score) ? UINT32_MAX : kn_bits_of(fabsf(score));
}

static int compare_ranks(const void *a, const void *b) {
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

// Lists the last `kept` >= 1 of n in order of rank. Walking backwards keeps the later of equals.
static void list_survivors(int64_t *positions, int64_t kept, const float *scores, int64_t n) {
    uint32_t *sorted = kn_scope_alloc(n * sizeof *sorted);
    for (int64_t i = 0; i < n; i++)
        sorted[i] = rank_of(scores[i]);
    qsort(sorted, n, sizeof *sorted, compare_ranks);
    uint32_t least = sorted[n - kept];
    int64_t equals = 0;
    for (int64_t i = n - kept; i < n; i++)
        equals += sorted[i] == least;
    for (int64_t i = n - 1; i >= 0; i--)
        if (rank_of(scores[i]) > least || (rank_of(scores[i]) == least && equals-- > 0))
            positions[--kept] = i;
}

KnTensor *kn_survivors(const KnTensor *scores, double amount) {
    kn_require_dtype("survivors", "the scores", scores->dtype, KN_FLOAT32);
    kn_require(amount >= 0 && amount <= 1, "survivors", "the amount is %g, expected 0 to 1",
               amount);
    KnScope scope = kn_scope_open();
    int64_t n = kn_numel(scores->shape), kept = n - llrint(amount * (double)n);
    KnTensor *positions = kn_empty(KN_SHAPE(kept), KN_INT64, KN_CPU);
    if (kept > 0)
        list_survivors(kn_data(positions), kept, kn_cpu_elements(scores), n);
    return kn_scope_return(scope, kn_raw_to(positions, scores->device));
}

KnTensor *kn_magnitude_mask(const KnTensor *weight, double amount) {
    KnScope scope = kn_scope_open();
    KnTensor *kept = kn_survivors(weight, amount), *mask = kn_full_like(weight, 0);
    kn_launch_scatter_add(kn_raw_reshape(mask, KN_SHAPE(kn_numel(mask->shape))), 0, kept,
                          kn_full(kept->shape, 1, KN_FLOAT32, weight->device));
    return kn_scope_return(scope, mask);
}

static void keep_slices(KnModule *layer, const char *name, int dim, const KnTensor *kept) {
    const KnTensor *old = kn_dict_get(layer->parameters, name);
    if (!old)
        return;
    bool learns = old->requires_grad;
    KnTensor *smaller = kn_raw_index_select(old, dim, kept);
    kn_set_requires_grad(kn_register_parameter(layer, name, smaller), learns);
}

void kn_prune_neurons(KnModule *first, KnModule *second, double amount) {
    kn_require(kn_is_linear(first) && kn_is_linear(second) && first != second, "prune_neurons",
               "got a %s and a %s, expected two different Linear layers", first->type,
               second->type);
    const KnTensor *weight = kn_get_parameter(first, "weight");
    int64_t outputs = weight->shape.size[0];
    int64_t inputs = kn_get_parameter(second, "weight")->shape.size[1];
    kn_require(outputs == inputs, "prune_neurons", "%lld outputs cannot feed %lld inputs",
               (long long)outputs, (long long)inputs);
    KnScope scope = kn_scope_open();
    KnTensor *squares = kn_raw_zip(KN_MUL, weight, weight);
    KnTensor *kept = kn_survivors(kn_raw_reduce(KN_SUM, squares, KN_DIMS(1), false), amount);
    kn_require(kept->shape.size[0] > 0, "prune_neurons", "an amount of %g leaves none of %lld",
               amount, (long long)outputs);
    keep_slices(first, "weight", 0, kept);
    keep_slices(first, "bias", 0, kept);
    keep_slices(second, "weight", 1, kept);
    kn_scope_close(scope);
}
