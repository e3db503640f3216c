#include "compression.h"

KnTensor *kn_distillation_loss(KnTensor *student, KnTensor *teacher, KnTensor *targets,
                               float temperature, float alpha) {
    const char *op = "distillation_loss";
    kn_require(student->shape.ndim == 2, op, "the student's logits are %s, expected (N, classes)",
               kn_shape_text(student->shape).text);
    kn_require_shape(op, "the teacher's logits", teacher->shape, student->shape);
    kn_require(temperature > 0, op, "the temperature is %g, expected more than 0", temperature);
    kn_require(alpha >= 0 && alpha <= 1, op, "alpha is %g, expected 0 to 1", alpha);
    kn_require(targets || alpha == 1, op, "alpha is %g, which needs targets", alpha);
    KnScope scope = kn_scope_open();
    KnTensor *guess = kn_log_softmax(kn_mul_scalar(student, 1 / temperature), 1);
    KnTensor *lesson = kn_softmax(kn_mul_scalar(kn_detach(teacher), 1 / temperature), 1);
    KnTensor *loss = kn_mul_scalar(kn_kl_div(guess, lesson, KN_REDUCTION_BATCHMEAN),
                                   alpha * temperature * temperature);
    if (alpha < 1)
        loss = kn_add(loss, kn_mul_scalar(kn_cross_entropy(student, targets), 1 - alpha));
    return kn_scope_return(scope, loss);
}

typedef struct {
    const KnDict *state;
    KnError *error;
    bool damaged;
} Loading;

static KnTensor *saved(const Loading *loading, const char *path, const char *name) {
    return kn_dict_get(loading->state, kn_scope_format("%s.%s", path, name));
}

static KnModule *refuse(Loading *loading, const char *path, const char *what, KnShape weight) {
    kn_file_error(loading->error, "load_compressed", "'%s' has no valid %s for a weight of %s",
                  path, what, kn_shape_text(weight).text);
    loading->damaged = true;
    return NULL;
}

static bool holds_block(const KnTensor *t) {
    return t->dtype == KN_INT64 && t->shape.ndim == 0 &&
           kn_is_block(*(const int64_t *)kn_cpu_elements(t));
}

// A layer whose buffers have the shapes that the saved ones should. Their values come afterwards.
static KnModule *layer_to_fill(KnModule *layer, const char *path, void *loading) {
    if (!kn_is_linear(layer))
        return NULL;
    const KnTensor *weight = kn_get_parameter(layer, "weight");
    const KnTensor *bias = kn_dict_get(layer->parameters, "bias");
    const KnTensor *block = saved(loading, path, "block"), *half = saved(loading, path, "weight");
    KnCsr csr = {saved(loading, path, "values"), saved(loading, path, "columns"),
                 saved(loading, path, "row_starts")};
    if (block)
        return holds_block(block) ? kn_quantized_linear_new(weight, bias, (int64_t)kn_item(block))
                                  : refuse(loading, path, "block", weight->shape);
    if (csr.row_starts)
        return kn_csr_is_valid(csr, weight->shape)
                   ? kn_to(kn_sparse_linear_new(csr, weight->shape, bias), weight->device)
                   : refuse(loading, path, "sparse rows", weight->shape);
    return half && kn_is_half(half->dtype) ? kn_half_linear_new(weight, bias, half->dtype) : NULL;
}

static KnModule *original(KnModule *layer, const char *path, void *originals) {
    (void)layer;
    return kn_dict_get(originals, path);
}

bool kn_load_compressed(KnModule *model, const KnDict *state, KnError *error) {
    KnScope scope = kn_scope_open();
    KnDict *originals = kn_named_modules(model, true);
    Loading loading = {.state = state, .error = error};
    kn_replace_layers(model, layer_to_fill, &loading);
    bool loaded = !loading.damaged && kn_load_state_dict(model, state, error);
    if (!loaded)
        kn_replace_layers(model, original, originals);
    kn_scope_close(scope);
    return loaded;
}
