#include "lookup.h"

void kn_embedding_cpu(KnTensor *out, const KnTensor *ids, const KnTensor *weight) {
    int64_t count = weight->shape.size[0], width = weight->shape.size[1];
    const int64_t *id = kn_data(ids);
    const float *table = kn_data(weight);
    float *to = kn_data(out);
    for (int64_t i = 0, n = kn_numel(ids->shape); i < n; i++) {
        kn_require(id[i] >= 0 && id[i] < count, "embedding",
                   "id %lld is out of range for a table of %lld rows", (long long)id[i],
                   (long long)count);
        memcpy(to + i * width, table + id[i] * width, width * sizeof *to);
    }
}

void kn_embedding_backward_cpu(KnTensor *grad_weight, const KnTensor *ids, const KnTensor *grad) {
    int64_t width = grad_weight->shape.size[1];
    const int64_t *id = kn_data(ids);
    const float *from = kn_data(grad);
    float *restrict table = kn_data(grad_weight);
    for (int64_t i = 0, n = kn_numel(ids->shape); i < n; i++)
        for (int64_t c = 0; c < width; c++)
            table[id[i] * width + c] += from[i * width + c];
}

static void check_embedding(const KnTensor *ids, const KnTensor *weight) {
    kn_require_dtype("embedding", "ids", ids->dtype, KN_INT64);
    kn_require_dtype("embedding", "the weight", weight->dtype, KN_FLOAT32);
    kn_require(weight->shape.ndim == 2, "embedding", "the weight is %s, expected a matrix",
               kn_shape_text(weight->shape).text);
    kn_require(ids->shape.ndim < KN_MAX_DIMS, "embedding",
               "ids is %s, which leaves no dimension for the rows", kn_shape_text(ids->shape).text);
}

KnTensor *kn_embedding(KnTensor *ids, KnTensor *weight) {
    check_embedding(ids, weight);
    KnScope scope = kn_scope_open();
    KnShape shape = ids->shape;
    shape.size[shape.ndim++] = weight->shape.size[1];
    KnTensor *out = kn_empty(shape, kn_activation_dtype(weight->device), weight->device);
    KnTensor *list = kn_raw_contiguous(ids);
    kn_launch_embedding(out, list, kn_raw_contiguous(weight));
    kn_record(out, (KnRecord){"embedding", kn_embedding_backward, .inputs = KN_TENSORS(weight),
                              .saved = KN_TENSORS(list)});
    return kn_scope_return(scope, out);
}

void kn_embedding_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    grads[0] = kn_full(node->inputs[0].shape, 0, KN_FLOAT32, grad->device);
    kn_launch_embedding_backward(grads[0], kn_saved(node, 0), kn_raw_contiguous(grad));
}

static KnTensor *embedding_forward(KnModule *self, KnTensor *ids, KnExtras extras) {
    (void)extras;
    return kn_embedding(ids, kn_get_parameter(self, "weight"));
}

KnModule *kn_embedding_new(int64_t count, int64_t width) {
    kn_require(count >= 1 && width >= 1, "embedding_new",
               "got %lld rows of width %lld, expected 1 or more of each", (long long)count,
               (long long)width);
    KnScope scope = kn_scope_open();
    KnModule *layer = kn_module_new(sizeof *layer, "Embedding", embedding_forward, NULL);
    kn_register_parameter(layer, "weight", kn_randn(KN_SHAPE(count, width)));
    return kn_scope_return(scope, layer);
}

// A Linear keeps its sizes only in its weight, so the smallest one will do to start from.
KnModule *kn_tied_head_new(KnModule *embedding) {
    KnTensor *table = kn_get_parameter(embedding, "weight");
    bool learns = table->requires_grad;
    KnModule *head = kn_linear_new(1, 1, false);
    kn_set_requires_grad(kn_register_parameter(head, "weight", table), learns);
    return head;
}
