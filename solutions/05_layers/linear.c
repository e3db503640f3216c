#include "linear.h"

void kn_linear_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight, const KnTensor *bias) {
    KnScope scope = kn_scope_open();
    if (bias) // the product is then added on top
        kn_launch_copy(out, kn_raw_expand(bias, out->shape));
    kn_launch_matmul(out, x, kn_raw_transpose(weight, 0, 1), bias != NULL);
    kn_scope_close(scope);
}

static void check_linear(const KnTensor *x, const KnTensor *weight, const KnTensor *bias) {
    kn_require_float("linear", "x", x);
    kn_require_dtype("linear", "the weight", weight->dtype, KN_FLOAT32);
    kn_require(x->shape.ndim >= 1 && weight->shape.ndim == 2 &&
                   x->shape.size[x->shape.ndim - 1] == weight->shape.size[1],
               "linear", "x is %s and the weight is %s, expected (..., in) and (out, in)",
               kn_shape_text(x->shape).text, kn_shape_text(weight->shape).text);
    if (bias) {
        kn_require_dtype("linear", "the bias", bias->dtype, KN_FLOAT32);
        kn_require_shape("linear", "the bias", bias->shape, KN_SHAPE(weight->shape.size[0]));
    }
}

// (..., n) as (rows, n). A matrix stays where it lies, since the kernel reads any strides. The rows
// are counted here because reshape cannot work out a -1 when n is 0.
static KnTensor *as_rows(KnTensor *t) {
    KnShape leading = t->shape;
    int64_t n = leading.size[--leading.ndim];
    return leading.ndim == 1 ? t : kn_raw_reshape(t, KN_SHAPE(kn_numel(leading), n));
}

KnTensor *kn_linear(KnTensor *x, KnTensor *weight, KnTensor *bias) {
    check_linear(x, weight, bias);
    KnScope scope = kn_scope_open();
    KnShape shape = x->shape;
    shape.size[shape.ndim - 1] = weight->shape.size[0];
    KnTensor *rows = as_rows(x), *out = kn_empty(shape, kn_activation_dtype(x->device), x->device);
    kn_launch_linear(as_rows(out), rows, weight, bias);
    KnTensors saved =
        KN_TENSORS(kn_needs_grad(weight) ? rows : NULL, kn_needs_grad(x) ? weight : NULL);
    kn_record(out, (KnRecord){"linear", kn_linear_backward, .inputs = KN_TENSORS(x, weight, bias),
                              .saved = saved});
    return kn_scope_return(scope, out);
}

// dX has X's shape, and nothing reads X after dW, so dX may take its place.
static KnTensor *grad_of_x(const KnNode *node, KnTensor *rows) {
    KnTensor *x = kn_saved(node, 0), *weight = kn_saved(node, 1);
    if (!x)
        return kn_raw_matmul(rows, weight);
    KnTensor *out = kn_recycle(x);
    kn_launch_matmul(out, rows, weight, false);
    return out;
}

// With Y = X Wᵀ + b:  dX = dY W,  dW = dYᵀ X,  and db is the sum of dY's rows.
void kn_linear_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    KnTensor *rows = as_rows(grad);
    if (kn_input_needs_grad(node, 1)) {
        KnScope scope = kn_scope_open(); // a view of X that stayed would make it look shared
        grads[1] = kn_raw_matmul(kn_raw_transpose(rows, 0, 1), kn_saved(node, 0));
        kn_scope_return(scope, grads[1]);
    }
    if (kn_input_needs_grad(node, 2)) // straight after dW, which has just read the same rows
        grads[2] = kn_raw_reduce(KN_SUM, rows, KN_DIMS(0), false);
    if (kn_input_needs_grad(node, 0))
        grads[0] = kn_raw_reshape(grad_of_x(node, rows), node->inputs[0].shape);
}

static KnTensor *linear_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    return kn_linear(x, kn_get_parameter(self, "weight"), kn_dict_get(self->parameters, "bias"));
}

static void add_uniform(KnModule *layer, const char *name, KnShape shape, float bound) {
    KnTensor *t = kn_empty(shape, KN_FLOAT32, KN_CPU);
    kn_register_parameter(layer, name, kn_init_uniform(t, -bound, bound));
}

KnModule *kn_linear_new(int64_t in_features, int64_t out_features, bool bias) {
    kn_require(in_features >= 1 && out_features >= 1, "linear_new",
               "got %lld inputs and %lld outputs, expected 1 or more of each",
               (long long)in_features, (long long)out_features);
    KnScope scope = kn_scope_open(); // so that a parameter goes when it is replaced
    KnModule *layer = kn_module_new(sizeof *layer, "Linear", linear_forward, NULL);
    float bound = 1 / sqrtf((float)in_features);
    add_uniform(layer, "weight", KN_SHAPE(out_features, in_features), bound);
    if (bias)
        add_uniform(layer, "bias", KN_SHAPE(out_features), bound);
    return kn_scope_return(scope, layer);
}
