#include "layers.h"
#include "worked.h"

static const char *listed(const KnTensor *t) {
    return elements(t, "%.3g", ", ");
}

static const char *paths(KnModule *model) {
    const KnDict *named = kn_named_parameters(model);
    const char *text = named->entries[0].name;
    for (int i = 1; i < named->count; i++)
        text = kn_scope_format("%s, %s", text, named->entries[i].name);
    return text;
}

static void opening(void) {
    KnTensor *images = kn_rand(KN_SHAPE(4, 784));

    KnModule *hidden = kn_linear_new(784, 32, true);
    KnModule *head = kn_linear_new(32, 10, true);
    KnModule *model = kn_sequential_new(KN_MODULES(hidden, kn_activation_new(kn_relu), head));
    KnTensor *scores = kn_forward(model, images);

    says("gets scores of shape %s", kn_shape_text(scores->shape).text);
    says("can list them: %s.", paths(model));
}

static void tree(void) {
    KnModule *model = kn_module_new(sizeof *model, "Residual", NULL, NULL);
    KnModule *linear = kn_linear_new(1, 1, true);
    kn_register_module(model, "body",
                       kn_sequential_new(KN_MODULES(linear, kn_activation_new(kn_relu))));
    kn_register_parameter(model, "gain", kn_ones(KN_SCALAR));
    says("with the paths %s]", paths(model));
    says("saves %.0f million", 50257 * 768 / 1e6);
}

static void linear(void) {
    KnTensor *x = leaf((float[]){1, 2}, KN_SHAPE(2)), *bias = leaf((float[]){10, 20}, KN_SHAPE(2));
    KnTensor *weight = leaf((float[]){1, 0, 3, -1}, KN_SHAPE(2, 2));
    KnTensor *y = kn_linear(x, weight, bias);
    says("1 × 1 + 2 × 0 + 10 = %g", kn_at(y, KN_INDEX(0)));
    says("1 × 3 + 2 × -1 + 20 = %g", kn_at(y, KN_INDEX(1)));
    kn_backward_with(y, kn_tensor((float[]){1, 10}, KN_SHAPE(2), KN_FLOAT32));
    says("dX = (%s) and db = (%s), and the rows of dW are (%s) and (%s)", listed(x->grad),
         listed(bias->grad), listed(kn_select(weight->grad, 0, 0)),
         listed(kn_select(weight->grad, 0, 1)));
}

static void starting_values(void) {
    double fan = 256, kaiming = sqrt(2 / fan), deviations[] = {0.01, kaiming, 1};
    for (int i = 0; i < 3; i++) {
        double factor = sqrt(fan * deviations[i] * deviations[i] / 2);
        says("%.2g | %.2g | %.1g |", deviations[i], factor, pow(factor, 20));
    }
    says("1/%.0f of Kaiming's", kaiming * kaiming / (1 / fan / 3));
    says("3 × 5 × 5 = %d products, and an input feeds 16 × 5 × 5 = %d",
         (int)kn_fan(KN_SHAPE(16, 3, 5, 5), KN_FAN_IN),
         (int)kn_fan(KN_SHAPE(16, 3, 5, 5), KN_FAN_OUT));
}

static void dropout(void) {
    KnTensor *x = kn_tensor((float[]){3, 6, 9, 12}, KN_SHAPE(4), KN_FLOAT32);
    kn_manual_seed(0);
    says("| draw | %s |", elements(kn_rand(x->shape), "%.2f", " | "));
    kn_manual_seed(0);
    says("| out | %s |", elements(kn_dropout(x, 0.25F, true), "%.3g", " | "));
    says("those %zu bytes", sizeof(KnRandom));
}

static void norm(void) {
    KnTensor *x = leaf((float[]){1, 1, 5, 5}, KN_SHAPE(4)), *z = kn_empty_like(x);
    KnTensor *mean = kn_zeros(KN_SCALAR), *rstd = kn_zeros(KN_SCALAR);
    kn_launch_row_norm(z, mean, rstd, x, NULL, NULL, 1e-9F);
    says("has the mean %g and the variance %.3g, so rstd is %.3g and z is (%s)", kn_item(mean),
         pow(kn_item(rstd), -2), kn_item(rstd), listed(z));

    KnTensor *g = kn_tensor((float[]){8, 0, 0, 0}, KN_SHAPE(4), KN_FLOAT32);
    kn_backward_with(kn_layer_norm(x, NULL, NULL, 1e-9F), g);
    says("those means are %s and %s, and dx = (%s)", listed(kn_mean(g, KN_ALL_DIMS, false)),
         listed(kn_mean(kn_mul(g, z), KN_ALL_DIMS, false)), elements(x->grad, "%.0f", ", "));
}

static void large_mean(void) {
    int squares = (9999 * 9999 + 10001 * 10001) / 2;
    says("The two terms are %d,%03d,%03d and", squares / 1000000, squares / 1000 % 1000,
         squares % 1000);
    says("that size are %g apart", nextafterf((float)squares, INFINITY) - (float)squares);
}

static void chains(void) {
    KnTensor *x = kn_tensor((float[]){-3, 5, 2, -1}, KN_SHAPE(4), KN_FLOAT32);
    KnTensor *largest = kn_amax(x, KN_ALL_DIMS, false);
    says("─► %s ─► %g", elements(kn_relu(x), "%g", " "),
         kn_item(kn_amax(kn_relu(x), KN_ALL_DIMS, false)));
    says("─► %g ─► %g", kn_item(largest), kn_item(kn_relu(largest)));
}

void work(void) {
    opening();
    tree();
    linear();
    starting_values();
    dropout();
    norm();
    large_mean();
    chains();
}
