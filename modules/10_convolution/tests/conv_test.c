#include "windows.h"

typedef __typeof__(kn_conv2d_cpu) Convolve;

typedef struct {
    KnTensor *x, *weight, *bias;
    KnConvGeometry geometry;
} Problem;

static KnShape out_shape_of(KnConvGeometry g) {
    return output_shape(g.batch, g.out_channels, g.window);
}

static KnTensor *convolved(Convolve *kernel, Problem p) {
    KnTensor *out = unwritten(out_shape_of(p.geometry));
    int64_t before = live_bytes();
    kernel(out, p.x, p.weight, p.bias, p.geometry);
    expect(live_bytes() == before, "the kernel left memory in the caller's scope");
    return out;
}

static Problem draw_problem(int most_in, KnTensor *(*draw)(const char *, KnShape)) {
    KnConvGeometry g = {.window = draw_window(most_in, false)};
    g.batch = draw_batch();
    g.groups = draw_int(1, 2);
    g.in_channels = g.groups * draw_int(1, 2);
    g.out_channels = g.groups * draw_int(1, 2);
    given("groups = %d", (int)g.groups);
    Problem p = {draw("x", input_shape(g.batch, g.in_channels, g.window)), .geometry = g};
    p.weight = draw("weight", KN_SHAPE(g.out_channels, g.in_channels / g.groups,
                                       g.window.height.kernel, g.window.width.kernel));
    p.bias = draw_bool() ? draw("bias", KN_SHAPE(g.out_channels)) : NULL;
    return p;
}

static Problem torch_problem(void) {
    Problem p = {.x = torch_contiguous("x")};
    p.weight = torch_contiguous("weight");
    p.bias = torch_optional("bias");
    const int64_t *x = p.x->shape.size, *w = p.weight->shape.size;
    KnWindow window = torch_window(p.x->shape, (KnPair){(int)w[2], (int)w[3]});
    p.geometry = (KnConvGeometry){x[0], x[1], w[0], torch_int("groups"), window};
    return p;
}

static Problem paper_problem(void) {
    Problem p = {.x = shown("x", image(3, 3, 1, 2, 3, 4, 5, 6, 7, 8, 9))};
    p.weight = shown("weight", image(2, 2, 1, 0, 0, 2));
    p.geometry = (KnConvGeometry){1, 1, 1, 1, square_window(3, 2, 1, 0)};
    return p;
}

static void expect_paper_result(Convolve *kernel) {
    Problem p = paper_problem();
    suspect("filter-flipped", image(2, 2, 7, 10, 16, 19));
    KnTensor *out = convolved(kernel, p);
    expect_tensor(out, image(2, 2, 11, 14, 20, 23));
    p.bias = shown("bias", floats(KN_SHAPE(1), 100));
    suspect("product-overwrites-bias", out);
    KnTensor *out_with_bias = convolved(kernel, p);
    expect_tensor(out_with_bias, image(2, 2, 111, 114, 120, 123));
}

static void expect_groups_apart(Convolve *kernel) {
    Problem p = {.x = shown("x", floats(KN_SHAPE(1, 2, 1, 1), 1, 10))};
    p.weight = shown("weight", floats(KN_SHAPE(4, 1, 1, 1), 1, 2, 3, 4));
    p.geometry = (KnConvGeometry){1, 2, 4, 2, square_window(1, 1, 1, 0)};
    given("groups = 2");
    suspect("groups-interleaved", floats(KN_SHAPE(1, 4, 1, 1), 1, 20, 3, 40));
    KnTensor *out = convolved(kernel, p);
    expect_tensor(out, floats(KN_SHAPE(1, 4, 1, 1), 1, 2, 30, 40));
}

// Four images whose columns are 18 × 256 each.
static Problem large_problem(void) {
    Problem p = {.x = zeros_named("x", KN_SHAPE(4, 2, 16, 16))};
    p.weight = zeros_named("weight", KN_SHAPE(1, 2, 3, 3));
    p.geometry = (KnConvGeometry){4, 2, 1, 1, square_window(16, 3, 1, 1)};
    return p;
}

enum { ONE_IMAGES_COLUMNS = 18 * 256 };

static void count_product(void *count, const KnLaunch *launch) {
    *(int *)count += strcmp(launch->kernel, "matmul") == 0;
}

static int products;
static KnObserver product_counter = {.before = count_product, .context = &products};

#define expect_product(kernel, ...)                                                                \
    do {                                                                                           \
        products = 0;                                                                              \
        kn_add_observer(&product_counter);                                                         \
        kernel(__VA_ARGS__);                                                                       \
        kn_remove_observer(&product_counter);                                                      \
        expect(products > 0, #kernel " did not call kn_launch_matmul");                            \
    } while (0)

// direct

EXAMPLE(direct, "each output is the filter times what lies under it, plus the bias") {
    expect_paper_result(kn_direct_conv2d_cpu);
}

EXAMPLE(direct, "padding is 0, and not the end of the row before") {
    Problem p = {.x = shown("x", image(2, 2, 1, 2, 3, 4))};
    p.weight = shown("weight", image(3, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1));
    p.geometry = (KnConvGeometry){1, 1, 1, 1, square_window(2, 3, 1, 1)};
    hint("rows-wrap-round");
    KnTensor *out = convolved(kn_direct_conv2d_cpu, p);
    expect_tensor(out, image(2, 2, 10, 10, 10, 10));
}

EXAMPLE(direct, "a filter sees only the channels of its own group") {
    expect_groups_apart(kn_direct_conv2d_cpu);
}

EXAMPLE(direct, "it allocates nothing") {
    Problem p = paper_problem();
    KnTensor *out = unwritten(out_shape_of(p.geometry));
    int64_t before = allocated_bytes();
    kn_direct_conv2d_cpu(out, p.x, p.weight, NULL, p.geometry);
    int64_t bytes_allocated = allocated_bytes() - before;
    expect_int(bytes_allocated, 0);
}

TORCH(direct, "conv", "the values match PyTorch") {
    KnTensor *out = convolved(kn_direct_conv2d_cpu, torch_problem());
    expect_torch(out, "out");
}

SEEDED(direct, "a filter with a single 1 copies what that tap sees") {
    use_device(KN_CPU);
    Problem p = draw_problem(5, drawn);
    KnConvGeometry g = p.geometry;
    emit("out", convolved(kn_direct_conv2d_cpu, p));
    int64_t taps = taps_in(g.window), positions = positions_in(g.window);
    int64_t channels = g.in_channels / g.groups,
            one = draw_int(0, (int)elements(p.weight->shape) - 1);
    int64_t f = one / (channels * taps);
    int64_t c = f / (g.out_channels / g.groups) * channels + one / taps % channels;
    given("now with no bias, and a weight of zeros but for a 1 at element number %d", (int)one);
    p.weight = filled(p.weight->shape, KN_FLOAT32, 0);
    p.bias = NULL;
    set(p.weight, one, 1);
    KnTensor *out = convolved(kn_direct_conv2d_cpu, p), *wanted = filled(out->shape, KN_FLOAT32, 0);
    for (int64_t i = 0; i < g.batch * positions; i++) {
        int64_t n = i / positions, pixel = pixel_under(g.window, i % positions, one % taps);
        if (pixel >= 0)
            set(wanted, (n * g.out_channels + f) * positions + i % positions,
                get(p.x, (n * g.in_channels + c) * pixels_in(g.window) + pixel));
    }
    expect_tensor(out, wanted);
}

// conv_kernel

EXAMPLE(conv_kernel, "the filters times the columns give the definition's result") {
    expect_paper_result(kn_conv2d_cpu);
}

EXAMPLE(conv_kernel, "each group has its own filters and its own channels") {
    expect_groups_apart(kn_conv2d_cpu);
}

EXAMPLE(conv_kernel, "kn_launch_matmul writes the result") {
    Problem p = paper_problem();
    KnTensor *out = unwritten(out_shape_of(p.geometry));
    int64_t version = out->storage->version;
    hint("matmul-not-launched");
    expect_product(kn_conv2d_cpu, out, p.x, p.weight, NULL, p.geometry);
    expect(out->storage->version > version, "no launcher wrote to out");
}

EXAMPLE(conv_kernel, "only one image's columns exist at a time") {
    Problem p = large_problem();
    KnTensor *out = kn_zeros(out_shape_of(p.geometry));
    hint("columns-pile-up");
    expect_peak(ONE_IMAGES_COLUMNS, kn_conv2d_cpu(out, p.x, p.weight, NULL, p.geometry));
}

TORCH(conv_kernel, "conv", "the values match PyTorch") {
    KnTensor *out = convolved(kn_conv2d_cpu, torch_problem());
    expect_torch(out, "out");
}

SEEDED(conv_kernel, "it agrees with kn_direct_conv2d_cpu") {
    use_device(KN_CPU);
    Problem p = draw_problem(5, drawn);
    KnTensor *out = emit("out", convolved(kn_conv2d_cpu, p));
    expect_tensor(out, convolved(kn_direct_conv2d_cpu, p));
}

// conv_gradients

EXAMPLE(conv_gradients, "a pixel's gradient has a term from each window that covers it") {
    Problem p = paper_problem();
    KnTensor *grad = shown("grad", image(2, 2, 1, 10, 100, 1000)), *grad_x = unwritten(p.x->shape);
    suspect("gradient-not-cleared", unwritten(p.x->shape));
    kn_conv2d_grad_input_cpu(grad_x, grad, p.weight, p.geometry);
    expect_tensor(grad_x, image(3, 3, 1, 10, 0, 100, 1002, 20, 0, 200, 2000));
}

EXAMPLE(conv_gradients, "the weight's and the bias's are summed over images and positions") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 1, 2, 2), 1, 2, 3, 4, 5, 6, 7, 8));
    KnTensor *grad = shown("grad", floats(x->shape, 1, 0, 0, 1, 0, 10, 0, 0));
    KnConvGeometry geometry = {2, 1, 1, 1, square_window(2, 1, 1, 0)};
    KnTensor *grad_weight = unwritten(KN_SHAPE(1, 1, 1, 1)), *grad_bias = unwritten(KN_SHAPE(1));
    kn_conv2d_grad_weight_cpu(grad_weight, NULL, grad, x, geometry);
    suspect("last-image-only", image(1, 1, 60));
    suspect("gradient-not-cleared", image(1, 1, NAN));
    expect_tensor(grad_weight, image(1, 1, 65));
    given("now with grad_weight and x NULL");
    kn_conv2d_grad_weight_cpu(NULL, grad_bias, grad, NULL, geometry);
    expect_tensor(grad_bias, floats(KN_SHAPE(1), 12));
}

EXAMPLE(conv_gradients, "kn_launch_matmul does the products of both kernels") {
    Problem p = paper_problem();
    KnTensor *grad = shown("grad", counting(out_shape_of(p.geometry)));
    KnTensor *grad_x = unwritten(p.x->shape), *grad_weight = unwritten(p.weight->shape);
    hint("matmul-not-launched");
    expect_product(kn_conv2d_grad_input_cpu, grad_x, grad, p.weight, p.geometry);
    expect_product(kn_conv2d_grad_weight_cpu, grad_weight, NULL, grad, p.x, p.geometry);
}

EXAMPLE(conv_gradients, "only one image's columns exist at a time, and none afterwards") {
    Problem p = large_problem();
    KnTensor *grad = kn_zeros(out_shape_of(p.geometry)), *grad_x = kn_zeros(p.x->shape);
    KnTensor *grad_weight = kn_zeros(p.weight->shape);
    int64_t before = live_bytes();
    hint("columns-pile-up");
    expect_peak(ONE_IMAGES_COLUMNS, kn_conv2d_grad_input_cpu(grad_x, grad, p.weight, p.geometry));
    expect_peak(ONE_IMAGES_COLUMNS,
                kn_conv2d_grad_weight_cpu(grad_weight, NULL, grad, p.x, p.geometry));
    expect(live_bytes() == before, "a kernel left memory in the caller's scope");
}

// The gradients of p's x, weight and bias, in those fields.
static Problem gradients_for(Problem p, const KnTensor *grad) {
    Problem grads = {unwritten(p.x->shape), unwritten(p.weight->shape),
                     p.bias ? unwritten(p.bias->shape) : NULL, p.geometry};
    kn_conv2d_grad_input_cpu(grads.x, grad, p.weight, p.geometry);
    kn_conv2d_grad_weight_cpu(grads.weight, grads.bias, grad, p.x, p.geometry);
    return grads;
}

TORCH(conv_gradients, "conv", "the gradients match PyTorch") {
    Problem p = torch_problem(), gradient = gradients_for(p, torch_contiguous("upstream"));
    expect_torch(gradient.x, "grad_x");
    expect_torch(gradient.weight, "grad_weight");
    if (p.bias)
        expect_torch(gradient.bias, "grad_bias");
}

SEEDED(conv_gradients, "each gradient times its tensor adds up to grad times that share of out") {
    use_device(KN_CPU);
    Problem p = draw_problem(5, drawn), unbiased = p;
    unbiased.bias = NULL;
    KnTensor *grad = drawn("grad", out_shape_of(p.geometry));
    Problem grads = gradients_for(p, grad);
    double without_bias = dot(grad, convolved(kn_direct_conv2d_cpu, unbiased));
    double sum_of_x_times_grad_x = dot(p.x, emit("grad_x", grads.x));
    double sum_of_weight_times_grad_weight = dot(p.weight, emit("grad_weight", grads.weight));
    expect_number_within(sum_of_x_times_grad_x, without_bias, LONG_SUM);
    expect_number_within(sum_of_weight_times_grad_weight, without_bias, LONG_SUM);
    if (p.bias) {
        double sum_of_bias_times_grad_bias = dot(p.bias, emit("grad_bias", grads.bias));
        double with_bias = dot(grad, convolved(kn_direct_conv2d_cpu, p));
        expect_number_within(sum_of_bias_times_grad_bias, with_bias - without_bias, LONG_SUM);
    }
}

// conv_op

static const KnConvOptions DEFAULTS = {0};

static KnTensor *conv_of(KnTensors inputs, void *options) {
    return kn_conv2d(inputs.at[0], inputs.at[1], inputs.at[2], *(KnConvOptions *)options);
}

static KnConvOptions options_of(KnConvGeometry g) {
    KnAxis h = g.window.height, w = g.window.width;
    return (KnConvOptions){{(int)h.stride, (int)w.stride},
                           {(int)h.padding, (int)w.padding},
                           {(int)h.dilation, (int)w.dilation},
                           (int)g.groups};
}

EXAMPLE(conv_op, "the geometry has every size, and each 0 in the options stands for its default") {
    given("x (2, 3, 7, 9), weight (4, 3, 2, 3), stride {0, 2}, padding {1, 0}, dilation {3, 0}");
    KnConvOptions options = {.stride = {0, 2}, .padding = {1, 0}, .dilation = {3, 0}};
    KnConvGeometry g = kn_conv_geometry(KN_SHAPE(2, 3, 7, 9), KN_SHAPE(4, 3, 2, 3), options);
    KnAxis h = g.window.height, w = g.window.width;
    KnShape batch_in_out_groups = KN_SHAPE(g.batch, g.in_channels, g.out_channels, g.groups);
    KnShape height_fields = KN_SHAPE(h.in, h.kernel, h.stride, h.padding, h.dilation, h.out);
    KnShape width_fields = KN_SHAPE(w.in, w.kernel, w.stride, w.padding, w.dilation, w.out);
    expect_shape(batch_in_out_groups, KN_SHAPE(2, 3, 4, 1));
    expect_shape(height_fields, KN_SHAPE(7, 2, 1, 1, 3, 6));
    expect_shape(width_fields, KN_SHAPE(9, 3, 2, 0, 1, 4));
}

static void note_launch(void *text, const KnLaunch *launch) {
    size_t used = strlen(text);
    if (strncmp(launch->kernel, "conv2d", strlen("conv2d")) == 0)
        snprintf((char *)text + used, KN_MESSAGE_SIZE - used, "%s%s", used ? " " : "",
                 launch->kernel);
}

EXAMPLE(conv_op, "the op is one node, which launches the kernels of the table") {
    static char launched[KN_MESSAGE_SIZE];
    static KnObserver observer = {.before = note_launch, .context = launched};
    Problem p = paper_problem();
    given("only the bias requires a gradient");
    KnTensor *bias = leaf(shown("bias", floats(KN_SHAPE(1), 100)));
    kn_add_observer(&observer);
    KnTensor *out = kn_conv2d(p.x, p.weight, bias, DEFAULTS);
    expect_tensor(out, image(2, 2, 111, 114, 120, 123));
    expect_one_node(out);
    backward_from(out, image(2, 2, 1, 2, 3, 4));
    kn_remove_observer(&observer);
    expect_tensor(gradient_of(bias), floats(KN_SHAPE(1), 10));
    expect_text(launched, "conv2d conv2d_grad_weight");
}

EXAMPLE(conv_op, "x is saved only for the weight's gradient, and the weight only for x's") {
    Problem p = paper_problem();
    KnConvOptions options = {0};
    KnTensors inputs = KN_TENSORS(leaf(p.x), p.weight, counting(KN_SHAPE(1)));
    hint("saves-too-much");
    expect(!keeps_input(conv_of, inputs, &options, 0), "the weight is frozen, but x is kept");
    kn_set_requires_grad(p.x, false);
    leaf(p.weight);
    expect(!keeps_input(conv_of, inputs, &options, 1),
           "x needs no gradient, but the weight is kept");
}

EXAMPLE(conv_op, "no copy, columns or unwanted gradient take up memory") {
    KnTensor *x = zeros_named("x", KN_SHAPE(8, 4, 16, 16));
    KnTensor *weight = leaf(zeros_named("weight", KN_SHAPE(3, 4, 1, 1))), *out = NULL;
    KnTensor *upstream = kn_zeros(KN_SHAPE(8, 3, 16, 16));
    given("only the weight requires a gradient");
    hint("saves-too-much");
    expect_kept(8 * 3 * 256, out = kn_conv2d(x, weight, NULL, DEFAULTS));
    expect_peak(4 * 256, kn_backward_with(out, upstream));
    expect_graph_keeps(0, kn_conv2d(x, weight, NULL, DEFAULTS));
    given("now x is transposed, and nothing requires a gradient");
    expect_kept(8 * 3 * 256,
                kn_conv2d(kn_raw_transpose(x, 2, 3), kn_detach(weight), NULL, DEFAULTS));
}

EXAMPLE(conv_op, "a frozen weight is not copied, and costs no gradient") {
    KnTensor *x = leaf(zeros_named("x", KN_SHAPE(1, 64, 1, 1)));
    KnTensor *weight = zeros_named("weight", KN_SHAPE(64, 64, 1, 1));
    KnTensor *upstream = kn_zeros(x->shape);
    hint("saves-too-much");
    expect_peak(3 * 64, kn_backward_with(kn_conv2d(x, weight, NULL, DEFAULTS), upstream));
}

EXAMPLE(conv_op, "shapes that do not fit, other dtypes and bad options fail") {
    KnShape x = KN_SHAPE(1, 4, 3, 3), weight = KN_SHAPE(2, 4, 1, 1);
    given("x is (1, 4, 3, 3) and weight is (2, 4, 1, 1)");
    expect_failure(kn_conv_geometry(KN_SHAPE(1, 4, 3, 3, 1), weight, DEFAULTS), "(1, 4, 3, 3, 1)");
    expect_failure(kn_conv_geometry(x, KN_SHAPE(2, 4, 1, 1, 1), DEFAULTS), "(2, 4, 1, 1, 1)");
    expect_failure(kn_conv_geometry(x, KN_SHAPE(2, 3, 1, 1), DEFAULTS), "(2, 3, 1, 1)");
    expect_failure(kn_conv_geometry(KN_SHAPE(1, 4, 0, 3), weight, DEFAULTS), "");
    expect_failure(kn_conv_geometry(KN_SHAPE(1, 0, 3, 3), KN_SHAPE(2, 0, 1, 1), DEFAULTS), "");
    expect_failure(kn_conv_geometry(x, KN_SHAPE(2, 4, 1, 4), DEFAULTS), "");
    expect_failure(kn_conv_geometry(x, weight, (KnConvOptions){.groups = 2}), "");
    expect_failure(kn_conv_geometry(x, KN_SHAPE(3, 2, 1, 1), (KnConvOptions){.groups = 2}), "");
    expect_failure(kn_conv_geometry(x, KN_SHAPE(3, 1, 1, 1), (KnConvOptions){.groups = 3}), "");
    expect_failure(kn_conv_geometry(x, weight, (KnConvOptions){.groups = -1}), "");
    expect_failure(kn_conv_geometry(x, weight, (KnConvOptions){.stride = {1, -1}}), "");
    expect_failure(kn_conv_geometry(x, weight, (KnConvOptions){.dilation = {-1, 1}}), "");
    expect_failure(kn_conv2d(counting(x), counting(weight), counting(KN_SHAPE(1)), DEFAULTS),
                   "(1)");
    expect_failure(kn_conv2d(filled(x, KN_INT64, 1), counting(weight), NULL, DEFAULTS), "");
    expect_failure(kn_conv2d(counting(x), filled(weight, KN_INT64, 1), NULL, DEFAULTS), "");
    expect_failure(kn_conv2d(counting(x), counting(weight), ints(KN_SHAPE(2), 1, 2), DEFAULTS), "");
    hint("empty-images");
    expect_failure(kn_conv_geometry(x, KN_SHAPE(0, 4, 1, 1), DEFAULTS), "");
}

EXAMPLE(conv_op, "whatever the strides, both passes give the kernels contiguous tensors") {
    KnTensor *x = gapped_leaf("x", image(1, 3, 1, 2, 4));
    KnTensor *weight = gapped_leaf("weight", floats(KN_SHAPE(2, 1, 1, 2), 1, 2, 10, 20));
    KnTensor *bias = gapped_leaf("bias", floats(KN_SHAPE(2), 100, 200));
    KnConvOptions options = {0};
    hint("strides-reach-kernel");
    expect_contiguous_launches("conv2d", conv_of, KN_TENSORS(x, weight, bias), &options);
    expect_tensor(gradient_of(x), image(1, 3, 11, 33, 22));
    expect_tensor(gradient_of(weight), floats(weight->shape, 3, 6, 3, 6));
}

TORCH(conv_op, "conv", "the values and all gradients match PyTorch") {
    KnTensor *x = torch_leaf("x"), *weight = torch_leaf("weight"), *bias = torch_leaf("bias");
    KnConvOptions options = {torch_pair("stride"), torch_pair("padding"), torch_pair("dilation"),
                             torch_int("groups")};
    expect_torch_gradients(kn_conv2d(x, weight, bias, options));
}

SEEDED(conv_op, "any layout gives the definition's result, and gradients that fit it") {
    Problem p = draw_problem(3, drawn_strided);
    KnConvOptions options = options_of(p.geometry);
    KnTensor *out = kn_conv2d(p.x, p.weight, p.bias, options);
    if (elements(p.x->shape) + elements(p.weight->shape) <= 24) // finite differences are slow
        expect_gradients(conv_of, KN_TENSORS(p.x, p.weight, p.bias), &options);
    out = on_cpu(emit("out", out));
    Problem plain = {on_cpu(p.x), on_cpu(p.weight), on_cpu(p.bias), p.geometry};
    expect_tensor(out, convolved(kn_direct_conv2d_cpu, plain));
}

// conv_layer

EXAMPLE(conv_layer, "the weight is (out, in / groups, height, width), with a bias if asked") {
    given("kn_conv2d_new(4, 6, {2, 3}, {.groups = 2}, ...)");
    KnModule *layer = kn_conv2d_new(4, 6, (KnPair){2, 3}, (KnConvOptions){.groups = 2}, true);
    KnModule *without_bias = kn_conv2d_new(4, 6, (KnPair){2, 3}, DEFAULTS, false);
    expect_text(layer->type, "Conv2d");
    expect_text(state_names(layer), "weight, bias");
    expect_text(state_names(without_bias), "weight");
    expect_shape(kn_get_parameter(layer, "weight")->shape, KN_SHAPE(6, 2, 2, 3));
    expect_shape(kn_get_parameter(layer, "bias")->shape, KN_SHAPE(6));
    const KnConvOptions *options = &((KnConvLayer *)layer)->options;
    expect_int(options->groups, 2);
    expect_int(options->stride.height, 0);
}

EXAMPLE(conv_layer, "weight and bias start uniform within 1 / sqrt(fan in)") {
    KnModule *layer = kn_conv2d_new(4, 400, (KnPair){2, 4}, (KnConvOptions){.groups = 2}, true);
    hint("fan-of-channels");
    given("kn_conv2d_new(4, 400, {2, 4}, {.groups = 2}, true): the weight");
    expect_uniform_within(kn_get_parameter(layer, "weight"), 0.25);
    given("was right; now the bias");
    expect_uniform_within(kn_get_parameter(layer, "bias"), 0.25);
}

EXAMPLE(conv_layer, "sizes below 1, and groups that do not divide the channels, fail") {
    expect_failure(kn_conv2d_new(0, 2, KN_SQUARE(1), DEFAULTS, true), "");
    expect_failure(kn_conv2d_new(2, 0, KN_SQUARE(1), DEFAULTS, true), "");
    expect_failure(kn_conv2d_new(2, 2, (KnPair){0, 1}, DEFAULTS, true), "");
    expect_failure(kn_conv2d_new(2, 2, (KnPair){1, 0}, DEFAULTS, true), "");
    expect_failure(kn_conv2d_new(3, 2, KN_SQUARE(1), (KnConvOptions){.groups = 2}, true), "");
    expect_failure(kn_conv2d_new(2, 3, KN_SQUARE(1), (KnConvOptions){.groups = 2}, true), "");
    expect_failure(kn_conv2d_new(2, 2, KN_SQUARE(1), (KnConvOptions){.groups = -1}, true), "");
}

SEEDED(conv_layer, "the layer applies its options to whatever weight and bias it has now") {
    Problem p = draw_problem(2, drawn);
    KnModule *layer = kn_conv2d_new(2, 2, KN_SQUARE(1), options_of(p.geometry), false);
    given("the weight and any bias were registered after the layer was made");
    kn_register_parameter(layer, "weight", p.weight);
    if (p.bias)
        kn_register_parameter(layer, "bias", p.bias);
    KnTensor *out = emit("out", kn_forward(layer, p.x));
    expect_one_node(out);
    expect_tensor(out, kn_conv2d(p.x, p.weight, p.bias, options_of(p.geometry)));
}
