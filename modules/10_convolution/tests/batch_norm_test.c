#include "windows.h"

typedef struct {
    KnTensor *mean, *var;
} Stats;

static Stats stats_of(const KnTensor *x) {
    Stats stats = {unwritten(KN_SHAPE(x->shape.size[1])), unwritten(KN_SHAPE(x->shape.size[1]))};
    kn_batch_stats_cpu(stats.mean, stats.var, NULL, NULL, x, 0.5F);
    return stats;
}

static KnTensor *normalised(const KnTensor *x, Stats stats, const KnTensor *weight,
                            const KnTensor *bias, float eps) {
    KnTensor *out = unwritten(x->shape);
    kn_batch_norm_cpu(out, x, stats.mean, stats.var, weight, bias, eps);
    return out;
}

// (N, C, ...) with 2 or more values in each channel, and small enough for finite differences.
static KnShape draw_channels(void) {
    KnShape shape = {.ndim = draw_int(2, 4), .size = {0, 0, 1, 1}};
    shape.size[0] = draw_int(2, 3);
    shape.size[1] = draw_int(1, 2);
    shape.size[draw_int(2, 3)] = 2;
    return shape;
}

// Channel 0 holds 1, 1, 5, 5, and channel 1 holds 0, 6, 6, 0.
static KnTensor *paper_batch(void) {
    return shown("x", floats(KN_SHAPE(2, 2, 2), 1, 1, 0, 6, 5, 5, 6, 0));
}

#define pair(a, b) floats(KN_SHAPE(2), a, b)

// batch_kernels

EXAMPLE(batch_kernels, "a channel's statistics are taken over all images and positions") {
    Stats stats = stats_of(paper_batch());
    expect_tensor(stats.mean, pair(3, 3));
    suspect("which-variance", pair(16 / 3.0, 12));
    expect_tensor(stats.var, pair(4, 9));
}

EXAMPLE(batch_kernels, "the running statistics move by the momentum, to the unbiased variance") {
    KnTensor *x = paper_batch(), *running_mean = shown("running_mean", writable(pair(7, -1)));
    KnTensor *running_var = shown("running_var", writable(pair(4, 8)));
    given("momentum = 0.25");
    kn_batch_stats_cpu(unwritten(KN_SHAPE(2)), unwritten(KN_SHAPE(2)), running_mean, running_var, x,
                       0.25F);
    suspect("momentum-reversed", pair(4, 2));
    expect_tensor(running_mean, pair(6, 0));
    suspect("which-variance", pair(4, 8.25));
    expect_tensor(running_var, pair(3 + 4 / 3.0, 9));
}

EXAMPLE(batch_kernels, "each channel is centred, scaled and shifted by its own numbers") {
    KnTensor *x = paper_batch();
    Stats stats = {shown("mean", pair(3, 0)), shown("var", pair(3, 8))};
    given("eps = 1");
    KnTensor *out = normalised(x, stats, NULL, NULL, 1);
    expect_tensor(out, floats(x->shape, -1, -1, 0, 2, 1, 1, 2, 0));
    KnTensor *weight = shown("weight", pair(2, -1));
    out = normalised(x, stats, weight, shown("bias", pair(10, 20)), 1);
    expect_tensor(out, floats(x->shape, 8, 8, 20, 18, 12, 12, 18, 20));
}

EXAMPLE(batch_kernels, "a large mean does not bury the spread, and a NaN stays in its channel") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2), 1000.1F, NAN, 1002.1F, 1));
    hint("squares-before-centring");
    Stats stats = stats_of(x);
    Tolerance near = {1e-3, 0};
    expect_tensor_within(stats.var, pair(1, NAN), near);
    KnTensor *out = normalised(x, stats, NULL, NULL, 1e-5F);
    expect_tensor_within(out, floats(x->shape, -1, NAN, 1, NAN), near);
}

EXAMPLE(batch_kernels, "the variance is accurate where the mean is large and has to be rounded") {
    KnTensor *x = shown("x", floats(KN_SHAPE(3, 1), 1000, 1000, 1002));
    hint("squares-before-centring");
    expect_tensor_within(stats_of(x).var, floats(KN_SHAPE(1), 8 / 9.0), ((Tolerance){1e-3, 0}));
}

SEEDED(batch_kernels, "every channel comes out with mean 0 and variance var / (var + eps)") {
    use_device(KN_CPU);
    KnShape shape = draw_channels();
    shape.size[shape.ndim - 1] += case_number() % 8 == 7 ? 17 : draw_int(0, 2);
    KnTensor *x = drawn("x", shape);
    given("eps = 0.5");
    Stats stats = stats_of(x);
    KnTensor *out = emit("out", normalised(x, stats, NULL, NULL, 0.5F));
    int64_t channels = shape.size[1], m = elements(shape) / channels;
    KnTensor *mean_of_out = filled(KN_SHAPE(channels), KN_FLOAT32, 0),
             *zeros = copy_of(mean_of_out);
    KnTensor *var_of_out = copy_of(zeros), *wanted = copy_of(zeros);
    for (int64_t i = 0; i < elements(shape); i++) {
        int64_t c = index_of(shape, i).at[1];
        set(mean_of_out, c, get(mean_of_out, c) + get(out, i) / (double)m);
        set(var_of_out, c, get(var_of_out, c) + get(out, i) * get(out, i) / (double)m);
        set(wanted, c, get(stats.var, c) / (get(stats.var, c) + 0.5));
    }
    expect_tensor(mean_of_out, zeros);
    expect_tensor(var_of_out, wanted);
}

// batch_gradient

typedef struct {
    KnTensor *x, *weight, *bias;
} Gradients;

static Gradients gradients_for(const KnTensor *grad, const KnTensor *x, Stats stats,
                               const KnTensor *weight, bool training, float eps) {
    Gradients grads = {unwritten(x->shape), unwritten(stats.mean->shape),
                       unwritten(stats.mean->shape)};
    kn_batch_norm_backward_cpu(grads.x, grads.weight, grads.bias, grad, x, stats.mean, stats.var,
                               weight, training, eps);
    return grads;
}

static Gradients paper_gradients(bool training) {
    KnTensor *x = shown("x", floats(KN_SHAPE(4, 1), 1, 1, 5, 5));
    KnTensor *grad = shown("grad", floats(x->shape, 4, 0, 0, 0));
    given("mean = [3], var = [4], weight = [3], eps = 1e-9, training = %s",
          training ? "true" : "false");
    Stats stats = {floats(KN_SHAPE(1), 3), floats(KN_SHAPE(1), 4)};
    Gradients gradient = gradients_for(grad, x, stats, floats(KN_SHAPE(1), 3), training, 1e-9F);
    expect_tensor(gradient.bias, floats(KN_SHAPE(1), 4));
    expect_tensor(gradient.weight, floats(KN_SHAPE(1), -4));
    return gradient;
}

EXAMPLE(batch_gradient, "in evaluation, x's gradient is only scaled") {
    Gradients gradient = paper_gradients(false);
    suspect("gradient-and-mode", floats(KN_SHAPE(4, 1), 3, -3, 0, 0));
    expect_tensor(gradient.x, floats(KN_SHAPE(4, 1), 6, 0, 0, 0));
}

EXAMPLE(batch_gradient, "in training, it also flows through the mean and the variance") {
    Gradients gradient = paper_gradients(true);
    suspect("gradient-and-mode", floats(KN_SHAPE(4, 1), 6, 0, 0, 0));
    expect_tensor(gradient.x, floats(KN_SHAPE(4, 1), 3, -3, 0, 0));
}

EXAMPLE(batch_gradient, "with no images, the weight's and the bias's are zeros") {
    KnTensor *x = shown("x", counting(KN_SHAPE(0, 2, 3)));
    Gradients gradient = gradients_for(x, x, (Stats){pair(0, 0), pair(1, 1)}, NULL, false, 1);
    expect_tensor(gradient.weight, pair(0, 0));
    expect_tensor(gradient.bias, pair(0, 0));
}

TORCH(batch_gradient, "batch_norm", "the gradients match PyTorch") {
    KnTensor *x = torch_contiguous("x"), *weight = torch_optional("weight");
    bool training = torch_int("training");
    Stats stats = training
                      ? stats_of(x)
                      : (Stats){torch_contiguous("running_mean"), torch_contiguous("running_var")};
    Gradients gradient = gradients_for(torch_contiguous("upstream"), x, stats, weight, training,
                                       (float)torch_number("eps"));
    expect_torch(gradient.x, "grad_x");
    if (weight)
        expect_torch(gradient.weight, "grad_weight");
    if (torch_has("bias"))
        expect_torch(gradient.bias, "grad_bias");
}

SEEDED(batch_gradient, "a gradient is the same when the other two are NULL") {
    use_device(KN_CPU);
    KnTensor *x = drawn("x", draw_channels()), *grad = drawn("grad", x->shape);
    KnTensor *weight = drawn("weight", KN_SHAPE(x->shape.size[1]));
    bool training = draw_bool();
    given("training = %s, eps = 0.5", training ? "true" : "false");
    Stats stats = stats_of(x);
    Gradients all = gradients_for(grad, x, stats, weight, training, 0.5F);
    Gradients alone = {unwritten(x->shape), unwritten(weight->shape), unwritten(weight->shape)};
    for (int i = 0; i < 3; i++)
        kn_batch_norm_backward_cpu(i == 0 ? alone.x : NULL, i == 1 ? alone.weight : NULL,
                                   i == 2 ? alone.bias : NULL, grad, x, stats.mean, stats.var,
                                   weight, training, 0.5F);
    expect_tensor(alone.x, emit("grad_x", all.x));
    expect_tensor(alone.weight, emit("grad_weight", all.weight));
    expect_tensor(alone.bias, emit("grad_bias", all.bias));
    double sum_of_weight_times_grad_weight = dot(weight, all.weight);
    expect_number_within(sum_of_weight_times_grad_weight,
                         dot(grad, normalised(x, stats, weight, NULL, 0.5F)), LONG_SUM);
}

// batch_op

EXAMPLE(batch_op, "training uses the batch's statistics, and updates the running ones") {
    KnTensor *x = leaf(paper_batch()), *running_mean = shown("running_mean", writable(pair(1, 1)));
    KnTensor *running_var = writable(pair(1, 1));
    given("momentum = 0.5");
    KnTensor *out = kn_batch_norm(x, running_mean, running_var, NULL, NULL, true, 0.5F, 1e-9F);
    expect_tensor(out, floats(x->shape, -1, -1, -1, 1, 1, 1, 1, -1));
    expect_one_node(out);
    expect_tensor(running_mean, pair(2, 2));
    given("and again, with recording off");
    kn_set_grad_enabled(false);
    kn_batch_norm(x, running_mean, running_var, NULL, NULL, true, 0.5F, 1e-9F);
    kn_set_grad_enabled(true);
    expect_tensor(running_mean, pair(2.5, 2.5));
}

EXAMPLE(batch_op, "a later update of the running statistics does not disturb backward") {
    KnTensor *x = leaf(shown("x", floats(KN_SHAPE(2, 2), 1, 2, 3, 4)));
    KnTensor *mean = shown("running_mean", writable(pair(1, 0)));
    KnTensor *var = shown("running_var", writable(pair(3, 15)));
    given("eps = 1; a call in evaluation, one in training, and then the first one's backward");
    KnTensor *out = kn_batch_norm(x, mean, var, NULL, NULL, false, 1, 1);
    expect_tensor(out, floats(x->shape, 0, 0.5, 1, 1));
    kn_batch_norm(x, mean, var, NULL, NULL, true, 1, 1);
    hint("running-statistics-saved");
    backward_from(out, filled(x->shape, KN_FLOAT32, 4));
    expect_tensor(gradient_of(x), floats(x->shape, 2, 1, 2, 1));
    KnTensor *none = counting(KN_SHAPE(0, 2));
    expect_tensor(kn_batch_norm(none, mean, var, NULL, NULL, false, 1, 1), none);
}

EXAMPLE(batch_op, "no copy or unwanted gradient takes up memory") {
    KnTensor *x = zeros_named("x", KN_SHAPE(2, 2, 1000)), *out = NULL;
    KnTensor *weight = leaf(kn_ones(KN_SHAPE(2))), *transposed = kn_raw_transpose(x, 0, 1);
    given("only the weight requires a gradient");
    hint("saves-too-much");
    expect_peak(4000, out = kn_batch_norm(x, NULL, NULL, weight, NULL, true, 0, 1));
    expect_peak(0, kn_backward_with(out, x));
    expect_graph_keeps(0, kn_batch_norm(x, NULL, NULL, weight, NULL, true, 0, 1));
    expect_kept(4000, kn_batch_norm(transposed, NULL, NULL, NULL, NULL, true, 0, 1));
}

EXAMPLE(batch_op, "bad arguments fail, and leave the running statistics as they were") {
    KnTensor *x = paper_batch(), *mean = writable(pair(0, 0)), *var = writable(pair(1, 1));
    KnTensor *three = counting(KN_SHAPE(3)), *integers = ints(KN_SHAPE(2), 1, 1);
    KnTensor *gapped = kn_raw_slice(kn_ones(KN_SHAPE(4)), 0, 0, 4, 2);
    given("mean and var are (2), `three` is (3), and `gapped` has a stride of 2");
    expect_failure(kn_batch_norm(pair(1, 2), NULL, NULL, NULL, NULL, true, 1, 1), "(2)");
    expect_failure(kn_batch_norm(counting(KN_SHAPE(1, 2, 1)), mean, var, NULL, NULL, true, 1, 1),
                   "");
    expect_failure(kn_batch_norm(filled(x->shape, KN_INT64, 1), mean, var, NULL, NULL, true, 1, 1),
                   "");
    expect_failure(kn_batch_norm(x, three, var, NULL, NULL, true, 1, 1), "(3)");
    expect_failure(kn_batch_norm(x, mean, three, NULL, NULL, true, 1, 1), "(3)");
    expect_failure(kn_batch_norm(x, mean, var, three, NULL, true, 1, 1), "(3)");
    expect_failure(kn_batch_norm(x, mean, var, NULL, three, true, 1, 1), "(3)");
    expect_failure(kn_batch_norm(x, mean, var, integers, NULL, true, 1, 1), "");
    expect_failure(kn_batch_norm(x, mean, NULL, NULL, NULL, true, 1, 1), "");
    expect_failure(kn_batch_norm(x, NULL, var, NULL, NULL, true, 1, 1), "");
    expect_failure(kn_batch_norm(x, NULL, NULL, NULL, NULL, false, 1, 1), "");
    expect_failure(kn_batch_norm(x, mean, gapped, NULL, NULL, true, 1, 1), "");
    expect_failure(kn_batch_norm(x, gapped, var, NULL, NULL, true, 1, 1), "");
    expect_failure(kn_batch_norm(x, mean, var, NULL, NULL, true, 1.5F, 1), "");
    expect_failure(kn_batch_norm(x, mean, var, NULL, NULL, true, -0.5F, 1), "");
    expect_failure(kn_batch_norm(x, mean, var, NULL, NULL, true, 1, 0), "");
    expect_tensor(mean, pair(0, 0));
    expect_tensor(var, pair(1, 1));
    hint("empty-images");
    expect_failure(kn_batch_norm(counting(KN_SHAPE(2, 2, 0)), mean, var, NULL, NULL, false, 1, 1),
                   "");
    hint("nan-passes-check");
    expect_failure(kn_batch_norm(x, mean, var, NULL, NULL, true, NAN, 1), "");
    expect_failure(kn_batch_norm(x, mean, var, NULL, NULL, true, 1, NAN), "");
}

TORCH(batch_op, "batch_norm", "the values, gradients and running statistics match PyTorch") {
    KnTensor *x = torch_leaf("x"), *weight = torch_leaf("weight"), *bias = torch_leaf("bias");
    KnTensor *running_mean = shown("running_mean", writable(torch_tensor("running_mean")));
    KnTensor *running_var = shown("running_var", writable(torch_tensor("running_var")));
    KnTensor *out = kn_batch_norm(x, running_mean, running_var, weight, bias, torch_int("training"),
                                  (float)torch_number("momentum"), (float)torch_number("eps"));
    expect_torch_gradients(out);
    expect_torch(running_mean, "out_running_mean");
    expect_torch(running_var, "out_running_var");
}

static KnTensor *batch_norm_of(KnTensors inputs, void *context) {
    const Stats *running = context;
    return kn_batch_norm(inputs.at[0], running->mean, running->var, inputs.at[1], inputs.at[2],
                         !running->mean, 0.1F, 0.5F);
}

EXAMPLE(batch_op, "whatever the strides, both passes give the kernels contiguous tensors") {
    KnTensor *x = gapped_leaf("x", floats(KN_SHAPE(2, 2), 1, 2, 3, 5));
    KnTensor *weight = gapped_leaf("weight", pair(2, 3)), *bias = gapped_leaf("bias", pair(4, 5));
    hint("strides-reach-kernel");
    expect_contiguous_launches("batch_", batch_norm_of, KN_TENSORS(x, weight, bias), &(Stats){0});
}

SEEDED(batch_op, "any layout gives the same result, and gradients that fit it") {
    KnTensor *x = drawn_strided("x", draw_channels());
    KnShape channels = KN_SHAPE(x->shape.size[1]);
    KnTensor *weight = drawn_strided("weight", channels), *bias = drawn_strided("bias", channels);
    Stats running = {0};
    if (draw_bool())
        running =
            (Stats){drawn("running_mean", channels), shown("running_var", counting(channels))};
    given("training = %s, eps = 0.5", running.mean ? "false" : "true");
    KnTensor *out = emit("out", batch_norm_of(KN_TENSORS(x, weight, bias), &running));
    expect_tensor(out,
                  batch_norm_of(KN_TENSORS(copy_of(x), copy_of(weight), copy_of(bias)), &running));
    if (elements(x->shape) <= 6) // finite differences are slow
        expect_gradients(batch_norm_of, KN_TENSORS(x, weight, bias), &running);
}

// batch_layer

#define BUFFERS "running_mean, running_var, num_batches_tracked"

EXAMPLE(batch_layer, "a new layer has PyTorch's state dict and settings") {
    KnModule *layer = kn_batch_norm_new(2, (KnNormOptions){0});
    expect_text(layer->type, "BatchNorm");
    expect_text(state_names(layer), "weight, bias, " BUFFERS);
    expect_text(state_names(kn_batch_norm_new(2, (KnNormOptions){.no_bias = true})),
                "weight, " BUFFERS);
    expect_text(state_names(kn_batch_norm_new(2, (KnNormOptions){.no_affine = true})), BUFFERS);
    expect_tensor(kn_get_parameter(layer, "weight"), pair(1, 1));
    expect_tensor(kn_get_parameter(layer, "bias"), pair(0, 0));
    expect_tensor(kn_get_buffer(layer, "running_mean"), pair(0, 0));
    expect_tensor(kn_get_buffer(layer, "running_var"), pair(1, 1));
    expect_tensor(kn_get_buffer(layer, "num_batches_tracked"), ints(KN_SCALAR, 0));
    const KnBatchNorm *norm = (const KnBatchNorm *)layer;
    expect_number_within(norm->eps, 1e-5F, EXACT);
    expect_number(norm->momentum, 0.1);
}

EXAMPLE(batch_layer, "evaluation uses the running statistics and changes nothing") {
    KnModule *layer = kn_eval(kn_batch_norm_new(2, (KnNormOptions){.eps = 3}));
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2), 2, 4, 6, 8));
    given("a new layer with eps = 3, after kn_eval");
    hint("mode-ignored");
    expect_tensor(kn_forward(layer, x), floats(x->shape, 1, 2, 3, 4));
    expect_tensor(kn_get_buffer(layer, "running_mean"), pair(0, 0));
    expect_tensor(kn_get_buffer(layer, "num_batches_tracked"), ints(KN_SCALAR, 0));
}

EXAMPLE(batch_layer, "no channels, or a negative eps, fail") {
    expect_failure(kn_batch_norm_new(0, (KnNormOptions){0}), "");
    expect_failure(kn_batch_norm_new(1, (KnNormOptions){.eps = -1}), "");
}

TORCH(batch_layer, "batch_layer", "two batches of training and one of evaluation match PyTorch") {
    KnModule *layer = kn_to(kn_batch_norm_new(2, (KnNormOptions){0}), test_device());
    KnTensor *num_batches_tracked = kn_scope_keep(kn_get_buffer(layer, "num_batches_tracked"));
    kn_forward(layer, torch_input("first"));
    kn_forward(layer, torch_input("second"));
    KnTensor *out = kn_forward(kn_eval(layer), torch_input("x"));
    expect_torch(kn_get_buffer(layer, "running_mean"), "out_running_mean");
    expect_torch(kn_get_buffer(layer, "running_var"), "out_running_var");
    expect_torch(num_batches_tracked, "out_num_batches_tracked");
    expect_torch(out, "out");
}

SEEDED(batch_layer, "the layer uses the momentum, parameters and buffers that it has now") {
    KnTensor *x = drawn("x", draw_channels());
    KnShape channels = KN_SHAPE(x->shape.size[1]);
    KnNormOptions options = {.eps = 0.5F, .no_affine = draw_bool()};
    KnModule *layer = kn_to(kn_batch_norm_new(channels.size[0], options), test_device());
    float momentum = ((KnBatchNorm *)layer)->momentum = (float)draw_int(0, 2) / 2;
    given("eps = 0.5, and the momentum is set to %g; these are then registered:", momentum);
    KnTensor *bias = kn_register_parameter(layer, "bias", drawn("bias", channels));
    KnTensor *running_mean = writable(drawn("running_mean", channels));
    KnTensor *wanted = writable(copy_of(kn_register_buffer(layer, "running_mean", running_mean)));
    KnTensor *weight =
        draw_bool() ? kn_register_parameter(layer, "weight", drawn("weight", channels)) : NULL;
    KnTensor *out = emit("out", kn_forward(layer, x));
    expect_tensor(out, kn_batch_norm(x, wanted, writable(counting(channels)), weight, bias, true,
                                     momentum, 0.5F));
    expect_tensor(running_mean, wanted);
}
