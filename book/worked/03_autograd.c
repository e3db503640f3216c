#include "autograd.h"
#include "worked.h"

static KnTensor *scalar(double value) {
    return leaf((float[]){(float)value}, KN_SCALAR);
}

static void opening(void) {
    KnTensor *w = kn_set_requires_grad(kn_tensor((float[]){2}, KN_SCALAR, KN_FLOAT32), true);
    KnTensor *b = kn_set_requires_grad(kn_tensor((float[]){-4}, KN_SCALAR, KN_FLOAT32), true);
    KnTensor *x = kn_tensor((float[]){3}, KN_SCALAR, KN_FLOAT32);
    KnTensor *loss = kn_pow(kn_add(kn_mul(w, x), b), 2);
    kn_backward(loss);

    says("`w->grad` holds %g and `b->grad` holds %g", kn_item(w->grad), kn_item(b->grad));
    says("the loss becomes %.3f", kn_item(kn_pow(kn_add(kn_mul(scalar(2.001), x), b), 2)));

    bool was_enabled = kn_set_grad_enabled(false);
    KnTensor *prediction = kn_add(kn_mul(w, x), b);
    kn_set_grad_enabled(was_enabled);
    HOLDS(!prediction->node);

    // Only leaves keep their gradients, so p and s each start a graph of their own.
    KnTensor *p = scalar(kn_item(kn_mul(w, x))), *s = scalar(kn_item(prediction));
    kn_backward(kn_pow(s, 2));
    kn_backward(kn_pow(kn_add(p, kn_detach(b)), 2));
    says("p = %g, s = %g and the loss is %g", kn_item(p), kn_item(s), kn_item(loss));
    says("for s: 1 × %g = %g |", 2 * kn_item(s), kn_item(s->grad));
    says("for p: %g × 1 = %g |", kn_item(s->grad), kn_item(p->grad));
    says("for b: %g × 1 = %g |", kn_item(s->grad), kn_item(b->grad));
    says("for w: %g × %g = %g |", kn_item(p->grad), kn_item(x), kn_item(w->grad));
}

static void weights(void) {
    int widths[] = {784, 256, 128, 10}, count = 0;
    for (int i = 0; i < 3; i++)
        count += (widths[i] + 1) * widths[i + 1];
    says("has %d,%03d weights", count / 1000, count % 1000);
}

static void scaled_cube_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const float *scale = node->args;
    KnTensor *slope = kn_mul_scalar(kn_pow(kn_saved(node, 0), 2), 3 * *scale);
    grads[0] = kn_mul(grad, slope);
}

static KnTensor *scaled_cube(KnTensor *x, float scale) {
    KnTensor *out = kn_raw_map(KN_MUL_SCALAR, kn_raw_map(KN_POW, x, 3), scale);
    KnRecord record = {
        .name = "scaled_cube",
        .backward = scaled_cube_backward,
        .inputs = KN_TENSORS(x),
        .saved = KN_TENSORS(x),
        .args = KN_ARGS(scale),
    };
    return kn_record(out, record);
}

static void own_op(void) {
    KnTensor *x = scalar(2), *y = scaled_cube(x, 5);
    kn_backward(y);
    says("the value is %g and the gradient is %g", kn_item(y), kn_item(x->grad));
}

static void sums(void) {
    KnTensor *grad = kn_tensor((float[]){0, 1, 2, 3, 4, 5}, KN_SHAPE(2, 3), KN_FLOAT32);
    says("are summed to %s]", elements(kn_unbroadcast(grad, KN_SHAPE(3)), "%g", " "));
    says("the column (%s)", elements(kn_unbroadcast(grad, KN_SHAPE(2, 1)), "%g", ", "));

    KnTensor *a = scalar(3);
    kn_backward(kn_add(kn_mul(a, a), a));
    says("their total is %g", kn_item(a->grad));

    KnTensor *x = leaf((float[4]){0}, KN_SHAPE(2, 2));
    KnTensor *of_rows = kn_tensor((float[]){10, 20}, KN_SHAPE(2), KN_FLOAT32);
    kn_backward_with(kn_sum(x, KN_DIMS(1), false), of_rows);
    const char *wrong = elements(of_rows, "%g", " ");
    says("wrong %s %s %s %s", elements(kn_select(x->grad, 0, 0), "%g", " "), wrong,
         elements(kn_select(x->grad, 0, 1), "%g", " "), wrong);
}

static void product(void) {
    KnTensor *a = leaf((float[]){1, 2}, KN_SHAPE(1, 2)), *b = leaf((float[]){3, 4}, KN_SHAPE(2, 1));
    KnTensor *c = kn_matmul(a, b);
    kn_backward_with(c, kn_full_like(c, 10));
    says("whose product is %g. If dC is 10, then dA is (%s) and dB is (%s)", kn_item(c),
         elements(a->grad, "%g", ", "), elements(b->grad, "%g", ", "));
}

static KnTensor *exponential(KnTensors inputs, void *context) {
    (void)context;
    return kn_exp(inputs.at[0]);
}

static void checking(void) {
    HOLDS(kn_gradcheck(exponential, KN_TENSORS(scalar(1)), NULL, 0.01F) < 0.001);
}

void work(void) {
    opening();
    weights();
    own_op();
    sums();
    product();
    checking();
}
