#include "arithmetic.h"

void kn_identity_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    for (int i = 0; i < node->n_inputs; i++)
        grads[i] = grad;
}

KnTensor *kn_add(KnTensor *a, KnTensor *b) {
    return kn_record(kn_raw_zip(KN_ADD, a, b),
                     (KnRecord){"add", kn_identity_backward, .inputs = KN_TENSORS(a, b)});
}

KnTensor *kn_add_scalar(KnTensor *x, float scalar) {
    return kn_record(kn_raw_map(KN_ADD_SCALAR, x, scalar),
                     (KnRecord){"add_scalar", kn_identity_backward, .inputs = KN_TENSORS(x)});
}

KnTensor *kn_mul_scalar(KnTensor *x, float scalar) {
    return kn_record(kn_raw_map(KN_MUL_SCALAR, x, scalar),
                     (KnRecord){"mul_scalar", kn_mul_scalar_backward, .inputs = KN_TENSORS(x),
                                .args = KN_ARGS(scalar)});
}

void kn_mul_scalar_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const float *scalar = node->args;
    grads[0] = kn_mul_scalar(grad, *scalar);
}

KnTensor *kn_neg(KnTensor *x) {
    return kn_mul_scalar(x, -1);
}

KnTensor *kn_sub(KnTensor *a, KnTensor *b) {
    return kn_record(kn_raw_zip(KN_SUB, a, b),
                     (KnRecord){"sub", kn_sub_backward, .inputs = KN_TENSORS(a, b)});
}

void kn_sub_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    grads[0] = grad;
    if (kn_input_needs_grad(node, 1))
        grads[1] = kn_neg(grad);
}

// In a product, each factor is read only for the gradient of the other.
static KnTensor *record_product(KnTensor *out, const char *name, KnBackward *backward, KnTensor *a,
                                KnTensor *b) {
    KnTensors saved = KN_TENSORS(kn_needs_grad(b) ? a : NULL, kn_needs_grad(a) ? b : NULL);
    return kn_record(out, (KnRecord){name, backward, .inputs = KN_TENSORS(a, b), .saved = saved});
}

KnTensor *kn_mul(KnTensor *a, KnTensor *b) {
    return record_product(kn_raw_zip(KN_MUL, a, b), "mul", kn_mul_backward, a, b);
}

void kn_mul_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    for (int i = 0; i < 2; i++)
        if (kn_input_needs_grad(node, i))
            grads[i] = kn_mul(grad, kn_saved(node, 1 - i));
}

KnTensor *kn_div(KnTensor *a, KnTensor *b) {
    return kn_record(kn_raw_zip(KN_DIV, a, b),
                     (KnRecord){"div", kn_div_backward, .inputs = KN_TENSORS(a, b),
                                .saved = KN_TENSORS(kn_needs_grad(b) ? a : NULL, b)});
}

// d(a/b) = da / b - (a/b) db / b. Dividing twice keeps b * b from overflowing.
void kn_div_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    KnTensor *a = kn_saved(node, 0), *b = kn_saved(node, 1);
    grads[0] = kn_div(grad, b);
    if (kn_input_needs_grad(node, 1))
        grads[1] = kn_neg(kn_mul(grads[0], kn_div(a, b)));
}

KnTensor *kn_exp(KnTensor *x) {
    KnTensor *out = kn_raw_map(KN_EXP, x, 0);
    return kn_record(
        out, (KnRecord){"exp", kn_exp_backward, .inputs = KN_TENSORS(x), .saved = KN_TENSORS(out)});
}

void kn_exp_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    grads[0] = kn_mul(grad, kn_saved(node, 0));
}

KnTensor *kn_log(KnTensor *x) {
    return kn_record(
        kn_raw_map(KN_LOG, x, 0),
        (KnRecord){"log", kn_log_backward, .inputs = KN_TENSORS(x), .saved = KN_TENSORS(x)});
}

void kn_log_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    grads[0] = kn_div(grad, kn_saved(node, 0));
}

KnTensor *kn_sqrt(KnTensor *x) {
    KnTensor *out = kn_raw_map(KN_SQRT, x, 0);
    return kn_record(out, (KnRecord){"sqrt", kn_sqrt_backward, .inputs = KN_TENSORS(x),
                                     .saved = KN_TENSORS(out)});
}

void kn_sqrt_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    grads[0] = kn_div(grad, kn_mul_scalar(kn_saved(node, 0), 2));
}

KnTensor *kn_pow(KnTensor *x, float exponent) {
    return kn_record(kn_raw_map(KN_POW, x, exponent),
                     (KnRecord){"pow", kn_pow_backward, .inputs = KN_TENSORS(x),
                                .saved = KN_TENSORS(x), .args = KN_ARGS(exponent)});
}

void kn_pow_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    float exponent = *(const float *)node->args;
    if (exponent == 0) // the formula would give 0 * infinity at x = 0
        grads[0] = kn_full_like(grad, 0);
    else
        grads[0] = kn_mul(grad, kn_mul_scalar(kn_pow(kn_saved(node, 0), exponent - 1), exponent));
}

// `grad` where the mask equals `wanted`, and 0 elsewhere.
static KnTensor *masked(KnTensor *grad, KnTensor *mask, bool wanted) {
    KnTensor *zero = kn_full(KN_SCALAR, 0, KN_FLOAT32, grad->device);
    return wanted ? kn_raw_where(mask, grad, zero) : kn_raw_where(mask, zero, grad);
}

KnTensor *kn_where(KnTensor *condition, KnTensor *a, KnTensor *b) {
    return kn_record(kn_raw_where(condition, a, b),
                     (KnRecord){"where", kn_where_backward, .inputs = KN_TENSORS(a, b),
                                .saved = KN_TENSORS(condition)});
}

void kn_where_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    for (int i = 0; i < 2; i++)
        if (kn_input_needs_grad(node, i))
            grads[i] = masked(grad, kn_saved(node, 0), i == 0);
}

KnTensor *kn_maximum(KnTensor *a, KnTensor *b) {
    return kn_record(kn_raw_zip(KN_MAXIMUM, a, b),
                     (KnRecord){"maximum", kn_maximum_backward, .inputs = KN_TENSORS(a, b),
                                .saved = KN_TENSORS(a, b)});
}

void kn_maximum_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    KnTensor *a = kn_saved(node, 0), *b = kn_saved(node, 1);
    KnTensor *share = kn_where(kn_compare(KN_EQ, a, b), kn_mul_scalar(grad, 0.5F), grad);
    for (int i = 0; i < 2; i++)
        if (kn_input_needs_grad(node, i))
            grads[i] = masked(share, kn_compare(i == 0 ? KN_LT : KN_GT, a, b), false);
}

// A reduction's result or gradient with the reduced dimensions back, at size 1, so that it
// broadcasts against the input. The node's args are the dims.
static KnTensor *with_kept_dims(const KnNode *node, KnTensor *t) {
    const KnDims *dims = node->args;
    return kn_raw_reshape(t, kn_reduced_shape(node->name, node->inputs[0].shape, *dims, true));
}

KnTensor *kn_sum(KnTensor *x, KnDims dims, bool keepdim) {
    return kn_record(
        kn_raw_reduce(KN_SUM, x, dims, keepdim),
        (KnRecord){"sum", kn_sum_backward, .inputs = KN_TENSORS(x), .args = KN_ARGS(dims)});
}

void kn_sum_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    grads[0] = kn_raw_expand(with_kept_dims(node, grad), node->inputs[0].shape);
}

KnTensor *kn_mean(KnTensor *x, KnDims dims, bool keepdim) {
    KnTensor *sum = kn_sum(x, dims, keepdim);
    double share = (double)kn_numel(sum->shape) / (double)kn_numel(x->shape);
    return kn_mul_scalar(sum, (float)share);
}

KnTensor *kn_amax(KnTensor *x, KnDims dims, bool keepdim) {
    KnTensor *out = kn_raw_reduce(KN_MAX, x, dims, keepdim);
    return kn_record(out, (KnRecord){"amax", kn_amax_backward, .inputs = KN_TENSORS(x),
                                     .saved = KN_TENSORS(x, out), .args = KN_ARGS(dims)});
}

void kn_amax_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const KnDims *dims = node->args;
    KnTensor *wins = kn_compare(KN_EQ, kn_saved(node, 0), with_kept_dims(node, kn_saved(node, 1)));
    KnTensor *winners = kn_sum(kn_cast(wins, KN_FLOAT32), *dims, true);
    grads[0] = masked(kn_div(with_kept_dims(node, grad), winners), wins, true);
}

KnTensor *kn_matmul(KnTensor *a, KnTensor *b) {
    return record_product(kn_raw_matmul(a, b), "matmul", kn_matmul_backward, a, b);
}

// The transpose of a factor. A vector stood for a matrix with size 1 in `missing`.
static KnTensor *transposed(KnTensor *factor, int missing) {
    if (factor->shape.ndim == 1)
        factor = kn_raw_unsqueeze(factor, missing);
    return kn_raw_transpose(factor, -1, -2);
}

// With C = A B:  dA = dC Bᵀ  and  dB = Aᵀ dC.
void kn_matmul_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    bool a_is_vector = node->inputs[0].shape.ndim == 1;
    bool b_is_vector = node->inputs[1].shape.ndim == 1;
    if (b_is_vector)
        grad = kn_raw_unsqueeze(grad, -1);
    if (a_is_vector)
        grad = kn_raw_unsqueeze(grad, -2);
    if (kn_input_needs_grad(node, 0))
        grads[0] = kn_raw_matmul(grad, transposed(kn_saved(node, 1), -1));
    if (kn_input_needs_grad(node, 1))
        grads[1] = kn_raw_matmul(transposed(kn_saved(node, 0), -2), grad);
    if (grads[1] && b_is_vector) // a's extra dimension is in front, where unbroadcasting drops it
        grads[1] = kn_raw_select(grads[1], -1, 0);
}
