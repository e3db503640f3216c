#include "samples.h"

typedef KnTensor *Loss(KnTensor *input, KnTensor *target, KnReduction reduction);

typedef struct {
    Loss *loss;
    KnReduction reduction;
} Call;

static KnTensor *apply(KnTensors inputs, void *context) {
    const Call *call = context;
    return call->loss(inputs.at[0], inputs.at[1], call->reduction);
}

// `definition` gives one element's loss, in double and for moderate values only.
static KnTensor *defined_losses(double (*definition)(double, double), const KnTensor *input,
                                const KnTensor *target) {
    KnTensor *losses = copy_of(input);
    for (int64_t i = 0; i < elements(input->shape); i++)
        set(losses, i, definition(get(input, i), get(target, i)));
    return losses;
}

static void expect_drawn_pair(Loss *loss, double (*definition)(double, double)) {
    KnShape shape = draw_shape(0, 2);
    KnTensor *input = shown("input", draw_tensor(.shape = shape, .layout = NO_REPEATS));
    KnTensor *target =
        shown("target", draw_tensor(.shape = shape, .low = 0.2, .high = 0.9, .layout = NO_REPEATS));
    Call call = {loss, shown_reduction(draw_int(0, 3))};
    KnTensor *result = loss(input, target, call.reduction);
    expect_tensor(result, reduced(defined_losses(definition, input, target), call.reduction,
                                  elements(shape)));
    expect_gradients(apply, KN_TENSORS(input, target), &call);
}

static void expect_torch_case(Loss *loss) {
    KnTensor *input = torch_leaf("input"), *target = torch_leaf("target");
    KnTensor *result = loss(input, target, shown_reduction(torch_int("reduction")));
    expect_torch_gradients(result);
}

static void expect_pair_checked(Loss *loss) {
    KnTensor *column = shown("column", filled(KN_SHAPE(3, 1), KN_FLOAT32, 0.5));
    KnTensor *vector = shown("vector", filled(KN_SHAPE(3), KN_FLOAT32, 0.5));
    hint("silent-broadcast");
    expect_failure(loss(column, vector, KN_REDUCTION_SUM), "(3, 1)");
    expect_failure(loss(vector, scalar(1), KN_REDUCTION_SUM), "(3)");
    hint(NULL);
    expect_failure(loss(vector, ints(KN_SHAPE(3), 0, 1, 1), KN_REDUCTION_SUM), "int64");
}

static void expect_temporaries_freed(Loss *loss, bool recording) {
    KnTensor *input = filled(LARGE, KN_FLOAT32, 0.5), *target = copy_of(input);
    input->requires_grad = recording;
    given("the arguments have shape (64, 64), and %s requires a gradient",
          recording ? "the first" : "neither");
    hint("temporaries-left");
    int64_t start = live_bytes();
    loss(input, target, KN_REDUCTION_SUM);
    int64_t tensors_left_alive = large_tensors_in(live_bytes() - start);
    expect_int(tensors_left_alive, 0);
}

// reduction

EXAMPLE(reduction, "six losses in two rows have a sum, a mean and a mean per row") {
    KnTensor *losses = shown("losses", floats(KN_SHAPE(2, 3), 1, 2, 3, 4, 5, 9));
    expect_tensor(kn_reduce_loss(losses, KN_REDUCTION_SUM), scalar(24));
    expect_tensor(kn_reduce_loss(losses, KN_REDUCTION_MEAN), scalar(4));
    suspect("batch-is-not-dim-0", scalar(4));
    suspect("batch-is-not-dim-0", scalar(8));
    expect_tensor(kn_reduce_loss(losses, KN_REDUCTION_BATCHMEAN), scalar(12));
    expect(kn_reduce_loss(losses, KN_REDUCTION_NONE) == losses,
           "KN_REDUCTION_NONE should return `losses` itself");
}

EXAMPLE(reduction, "a scalar is a batch of one, and no losses have no mean") {
    expect_tensor(kn_reduce_loss(scalar(3), KN_REDUCTION_BATCHMEAN), scalar(3));
    KnTensor *none = shown("none", filled(KN_SHAPE(0, 2), KN_FLOAT32, 0));
    expect_tensor(kn_reduce_loss(none, KN_REDUCTION_SUM), scalar(0));
    expect_tensor(kn_reduce_loss(none, KN_REDUCTION_MEAN), scalar(NAN));
    expect_tensor(kn_reduce_loss(none, KN_REDUCTION_BATCHMEAN), scalar(NAN));
}

EXAMPLE(reduction, "a pair is two float32 tensors of one shape") {
    KnTensor *column = shown("column", counting(KN_SHAPE(3, 1)));
    KnTensor *vector = shown("vector", counting(KN_SHAPE(3)));
    KnTensor *labels = shown("labels", ints(KN_SHAPE(3), 0, 1, 1));
    kn_require_pair("my_loss", vector, vector);
    expect_failure(kn_require_pair("my_loss", vector, labels), "int64");
    expect_failure(kn_require_pair("my_loss", labels, vector), "int64");
    expect_failure(kn_require_pair("my_loss", labels, labels), "my_loss");
    expect_failure(kn_reduce_loss(vector, (KnReduction)7), "");
    hint("silent-broadcast");
    expect_failure(kn_require_pair("my_loss", column, vector), "(3, 1)");
    expect_failure(kn_require_pair("my_loss", column, vector), "(3)");
    expect_failure(kn_require_pair("my_loss", vector, column), "my_loss");
    expect_failure(kn_require_pair("my_loss", column, counting(KN_SHAPE(1, 3))), "(1, 3)");
}

static KnTensor *apply_reduction(KnTensors inputs, void *reduction) {
    return kn_reduce_loss(kn_clone(inputs.at[0]), *(KnReduction *)reduction);
}

SEEDED(reduction, "every reduction passes gradients back") {
    KnTensor *losses =
        shown("losses", draw_tensor(.shape = draw_shape(0, 3), .layout = NO_REPEATS));
    KnReduction reduction = shown_reduction(draw_int(0, 3));
    expect_tensor(kn_reduce_loss(losses, reduction),
                  reduced(losses, reduction, elements(losses->shape)));
    hint("raw-op-in-loss");
    expect_gradients(apply_reduction, KN_TENSORS(losses), &reduction);
}

// mse

static double squared_error(double input, double target) {
    return pow(input - target, 2);
}

EXAMPLE(mse, "errors of 1 and -3 have a mean square of 5") {
    KnTensor *input = leaf(shown("input", VECTOR(2, 1))), *target = shown("target", VECTOR(1, 4));
    suspect("default-is-not-mean", scalar(10));
    suspect("half-square", scalar(2.5));
    expect_tensor(kn_mse_loss(input, target), scalar(5));
    backward_from(kn_mse_loss(input, target), scalar(1));
    expect_tensor(input->grad, VECTOR(1, -3));
}

EXAMPLE(mse, "kn_mse_loss_with refuses a pair that would broadcast") {
    expect_pair_checked(kn_mse_loss_with);
}

EXAMPLE(mse, "the errors and their squares do not outlive the call") {
    expect_temporaries_freed(kn_mse_loss_with, false);
}

TORCH(mse, "mse", "the squared error and its gradients match PyTorch") {
    expect_torch_case(kn_mse_loss_with);
}

SEEDED(mse, "the squared error takes any layout and reduction") {
    expect_drawn_pair(kn_mse_loss_with, squared_error);
}

// bce

static double surprise(double logit, double target) {
    double p = 1 / (1 + exp(-logit));
    return -target * log(p) - (1 - target) * log(1 - p);
}

static KnTensor *bce_kernel(KnTensor *logits, KnTensor *targets) {
    forget_given();
    KnTensor *out = writable(draw_tensor(.shape = logits->shape, .layout = NO_REPEATS));
    shown("logits", logits);
    kn_bce_cpu(out, logits, shown("targets", targets));
    return out;
}

EXAMPLE(bce, "saying 3/4 costs log(4/3) if the answer is yes, and log 4 if it is no") {
    KnTensor *losses = bce_kernel(VECTOR(log(3), log(3), -log(3)), VECTOR(1, 0, 1));
    expect_tensor(losses, VECTOR(log(4.0 / 3), log(4), log(4)));
}

EXAMPLE(bce, "a confident mistake costs its logit, and a confident success nothing") {
    hint("log-of-sigmoid");
    KnTensor *losses = bce_kernel(VECTOR(20, -20, 20, -20), VECTOR(0, 1, 1, 0));
    expect_tensor(losses, VECTOR(20, 20, 0, 0));
    hint("positive-exponent");
    losses = bce_kernel(VECTOR(1e4, -1e4, 1e4, -1e4, 3e38, -3e38), VECTOR(0, 1, 1, 0, 1, 1));
    expect_tensor(losses, VECTOR(1e4, 1e4, 0, 0, 0, 3e38));
    hint(NULL);
    losses = bce_kernel(VECTOR(NAN, NAN, 1), VECTOR(0, 1, NAN));
    expect_tensor(losses, VECTOR(NAN, NAN, NAN));
}

EXAMPLE(bce, "the gradient of a logit is its probability minus its target") {
    KnTensor *logits = leaf(shown("logits", VECTOR(log(3), 0)));
    KnTensor *targets = leaf(shown("targets", VECTOR(1, 0)));
    KnTensor *loss = kn_binary_cross_entropy_with_logits(logits, targets);
    suspect("default-is-not-mean", scalar(log(8.0 / 3)));
    expect_tensor(loss, scalar(log(8.0 / 3) / 2));
    backward_from(loss, scalar(1));
    suspect("grad-ignored", VECTOR(-0.25, 0.5));
    expect_tensor(gradient_of(logits), VECTOR(-0.125, 0.25));
    suspect("target-gets-nothing", VECTOR(0, 0));
    expect_tensor(gradient_of(targets), VECTOR(-log(3) / 2, 0));
}

EXAMPLE(bce, "binary cross-entropy refuses a pair that would broadcast") {
    expect_pair_checked(kn_binary_cross_entropy_with_logits_with);
}

EXAMPLE(bce, "binary cross-entropy keeps only its arguments for backward") {
    expect_temporaries_freed(kn_binary_cross_entropy_with_logits_with, true);
}

TORCH(bce, "bce", "binary cross-entropy and its gradients match PyTorch") {
    expect_torch_case(kn_binary_cross_entropy_with_logits_with);
}

SEEDED(bce, "the kernel takes any shape and strides") {
    use_device(KN_CPU);
    KnTensor *logits = draw_tensor(.shape = draw_shape_or_empty(0, 3), .low = -9, .high = 9);
    KnTensor *targets = draw_tensor(.shape = logits->shape, .low = 0, .high = 1);
    KnTensor *losses = emit("losses", bce_kernel(logits, targets));
    expect_tensor(losses, defined_losses(surprise, logits, targets));
}

SEEDED(bce, "binary cross-entropy takes any layout and reduction") {
    expect_drawn_pair(kn_binary_cross_entropy_with_logits_with, surprise);
}

// kl_div

static double divergence(double input, double target) {
    return target * log(target / exp(input));
}

EXAMPLE(kl_div, "taking a fair coin for one of 1/4 and 3/4 costs 0.144") {
    KnTensor *input = shown("input", floats(KN_SHAPE(1, 2), log(0.25), log(0.75)));
    KnTensor *target = shown("target", floats(KN_SHAPE(1, 2), 0.5, 0.5));
    suspect("kl-reversed", scalar(0.130812));
    suspect("kl-reversed", scalar(-0.143841));
    suspect("entropy-left-out", scalar(0.836988));
    expect_tensor(kn_kl_div(input, target, KN_REDUCTION_BATCHMEAN), scalar(0.143841));
    expect_tensor(kn_kl_div(input, target, KN_REDUCTION_MEAN), scalar(0.143841 / 2));
}

EXAMPLE(kl_div, "a class that never happens adds nothing, forward or backward") {
    KnTensor *input = leaf(shown("input", VECTOR(-1, -2, -INFINITY)));
    KnTensor *target = leaf(shown("target", VECTOR(1, 0, 0)));
    hint("zero-log-zero");
    KnTensor *losses = kn_kl_div(input, target, KN_REDUCTION_NONE);
    expect_tensor(losses, VECTOR(1, 0, 0));
    hint("nan-masked-too-late");
    backward_from(losses, VECTOR(1, 1, 1));
    expect_tensor(gradient_of(input), VECTOR(-1, 0, 0));
    expect_tensor(gradient_of(target), VECTOR(2, 0, 0));
}

EXAMPLE(kl_div, "only a target of exactly 0 is left out") {
    KnTensor *input = shown("input", VECTOR(-INFINITY, -INFINITY, -1, -1, NAN));
    KnTensor *target = shown("target", VECTOR(0.5, 1e-30, -0.5, NAN, 0.5));
    hint("more-than-zero-masked");
    expect_tensor(kn_kl_div(input, target, KN_REDUCTION_NONE),
                  VECTOR(INFINITY, INFINITY, NAN, NAN, NAN));
}

EXAMPLE(kl_div, "kn_kl_div refuses a pair that would broadcast") {
    expect_pair_checked(kn_kl_div);
}

EXAMPLE(kl_div, "the logarithms and products do not outlive the call") {
    expect_temporaries_freed(kn_kl_div, false);
}

TORCH(kl_div, "kl_div", "kn_kl_div and its gradients match PyTorch") {
    expect_torch_case(kn_kl_div);
}

SEEDED(kl_div, "kn_kl_div takes any layout and reduction") {
    expect_drawn_pair(kn_kl_div, divergence);
}
