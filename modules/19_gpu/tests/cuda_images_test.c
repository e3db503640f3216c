#include "cuda_cases.h"

// One image of one channel.
#define PLANE(height, width, ...) floats(KN_SHAPE(1, 1, height, width), __VA_ARGS__)

EXAMPLE(max_pool, "the largest wins, even if negative beside padding, and gets the gradient") {
    use_device(KN_CUDA);
    KnTensor *x = shown("x", PLANE(2, 2, -4, -1, -3, -2)), *out = blank(KN_SHAPE(1, 1, 1, 1));
    KnTensor *argmax = unwritten(out->shape, KN_UINT8, ROW_MAJOR), *grad_x = blank(x->shape);
    KnWindow window = square_window(2, 3, 2, 1);
    kn_max_pool2d_cuda(out, argmax, x, window);
    suspect("padding-wins-the-window", PLANE(1, 1, 0));
    expect_tensor(out, PLANE(1, 1, -1));
    expect_number(get(argmax, 0), 5);
    kn_max_pool2d_backward_cuda(grad_x, PLANE(1, 1, 7), argmax, window);
    expect_tensor(grad_x, PLANE(2, 2, 0, 7, 0, 0));
}

static void expect_max_pool(int64_t batch, int64_t channels, KnWindow window) {
    KnTensor *x = draw_tensor(input_shape(batch, channels, window), .layout = ROW_MAJOR);
    for (int64_t i = 0; i < elements(x->shape); i++)
        set(x, i, round(2 * get(x, i)));
    spoiled(spoiled(shown("x", x)));
    KnTensor *out = dense_blank(output_shape(batch, channels, window));
    KnDType numbers = taps_in(window) <= KN_BYTE_TAPS ? KN_UINT8 : KN_INT64;
    KnTensor *argmax = case_number() % 4 == 3 ? NULL : unwritten(out->shape, numbers, ROW_MAJOR);
    expect_twin((RESULTS(out, argmax), INPUTS(x), MAYBE_BF16(out, x)), max_pool2d, out, argmax, x,
                window);
    KnTensor *grad = spoiled(dense("grad", out->shape)), *grad_x = dense_blank(x->shape);
    if (argmax)
        expect_twin(
            (RESULTS(grad_x), INPUTS(grad, argmax), MAYBE_BF16(grad_x, grad), .tolerance = CLOSE),
            max_pool2d_backward, grad_x, grad, argmax, window);
}

EXAMPLE(max_pool, "a window of more than 256 taps numbers them in int64") {
    allow_seconds(5);
    KnAxis row = {.in = 1, .kernel = 1, .stride = 1, .dilation = 1}, along = row;
    along.in = 20;
    along.kernel = 600;
    along.padding = 290;
    expect_max_pool(1, 4, shown_window(row, along));
}

SEEDED(max_pool, "both passes agree with the CPU's") {
    use_device(KN_CPU);
    KnWindow window = draw_window(5, true);
    int64_t batch = draw_batch();
    expect_max_pool(batch, draw_int(1, 2), window);
}

static KnConvGeometry two_taps(int64_t batch) {
    KnAxis row = {.in = 1, .kernel = 1, .stride = 1, .dilation = 1}, along = {3, 2, 1, 0, 1, 2};
    return (KnConvGeometry){batch, 1, 1, 1, shown_window(row, along)};
}

typedef struct {
    KnConvGeometry geometry;
    KnTensor *x, *weight, *grad;
} Convolution;

static Convolution convolution_of(KnConvGeometry g) {
    given("groups = %d", (int)g.groups);
    Convolution c = {g, .x = dense("x", input_shape(g.batch, g.in_channels, g.window))};
    c.weight = dense("weight", KN_SHAPE(g.out_channels, g.in_channels / g.groups,
                                        g.window.height.kernel, g.window.width.kernel));
    c.grad = dense("grad", output_shape(g.batch, g.out_channels, g.window));
    return c;
}

static Convolution draw_convolution(void) {
    use_device(KN_CPU);
    KnConvGeometry g = {.window = draw_window(4, false)};
    g.batch = draw_batch();
    g.groups = g.batch < 2 || case_number() % 4 == 2 ? draw_int(1, 2) : 1;
    g.in_channels = g.groups * draw_int(1, 2);
    g.out_channels = g.groups * draw_int(1, 2);
    return convolution_of(g);
}

// The bias is in quarters, which bfloat16 holds exactly.
static void expect_conv(Convolution c) {
    KnTensor *out = dense_blank(c.grad->shape), *bias = mostly(blank(KN_SHAPE(out->shape.size[1])));
    for (int64_t f = 0; bias && f < bias->shape.size[0]; f++)
        set(bias, f, draw_int(-8, 8) / 4.0);
    if (bias)
        shown("bias", bias);
    expect_twin((RESULTS(out), INPUTS(c.x, c.weight, bias), MAYBE_BF16(out, c.x, c.weight, bias),
                 .tolerance = CLOSE),
                conv2d, out, c.x, c.weight, bias, c.geometry);
}

EXAMPLE(conv, "the filter (10, 1) slides over (1, 2, 3), and the bias is added") {
    use_device(KN_CUDA);
    KnTensor *out = blank(KN_SHAPE(1, 1, 1, 2));
    kn_conv2d_cuda(out, PLANE(1, 3, 1, 2, 3), PLANE(1, 2, 10, 1), floats(KN_SHAPE(1), 100),
                   two_taps(1));
    expect_tensor(out, PLANE(1, 2, 112, 123));
}

// One image more than a bundle.
static KnTensor *many_images(int64_t width) {
    allow_seconds(20);
    given("%d images, whose elements count from 0", KN_BUNDLE_IMAGES + 1);
    return counting(KN_SHAPE(KN_BUNDLE_IMAGES + 1, 1, 1, width));
}

EXAMPLE(conv, "an image after a whole bundle is convolved too") {
    use_device(KN_CUDA);
    KnTensor *x = many_images(3), *out = blank(KN_SHAPE(x->shape.size[0], 1, 1, 2));
    kn_conv2d_cuda(out, x, PLANE(1, 2, 0, 1), NULL, two_taps(x->shape.size[0]));
    for (int64_t i = 0; i < x->shape.size[0]; i++)
        expect_number(get(out, 2 * i + 1), (double)(3 * i + 2));
}

SEEDED(conv, "it agrees with the CPU's") {
    expect_conv(draw_convolution());
}

EXAMPLE(conv_input, "the middle pixel hears from both positions, in every image of two bundles") {
    use_device(KN_CUDA);
    KnTensor *grad = many_images(2), *grad_x = blank(KN_SHAPE(grad->shape.size[0], 1, 1, 3));
    kn_conv2d_grad_input_cuda(grad_x, grad, shown("weight", PLANE(1, 2, 10, 1)),
                              two_taps(grad->shape.size[0]));
    for (int64_t i = 0; i < grad->shape.size[0]; i++)
        expect_number(get(grad_x, 3 * i + 1), get(grad, 2 * i) + 10 * get(grad, 2 * i + 1));
}

SEEDED(conv_input, "it agrees with the CPU's") {
    Convolution c = draw_convolution();
    KnTensor *grad_x = dense_blank(c.x->shape);
    expect_twin((RESULTS(grad_x), INPUTS(c.grad, c.weight), MAYBE_BF16(grad_x, c.grad, c.weight),
                 .tolerance = CLOSE),
                conv2d_grad_input, grad_x, c.grad, c.weight, c.geometry);
}

EXAMPLE(conv_weight, "with gradients of 1, each tap gets the sum of what it lay on") {
    use_device(KN_CUDA);
    KnTensor *grad_weight = blank(KN_SHAPE(1, 1, 1, 2)), *grad_bias = blank(KN_SHAPE(1));
    kn_conv2d_grad_weight_cuda(grad_weight, grad_bias, PLANE(1, 2, 1, 1),
                               shown("x", PLANE(1, 3, 1, 2, 3)), two_taps(1));
    expect_tensor(grad_weight, PLANE(1, 2, 3, 5));
    expect_tensor(grad_bias, floats(KN_SHAPE(1), 2));
    forget_given();
    KnTensor *grad = many_images(2);
    int64_t batch = grad->shape.size[0], sum = batch * (2 * batch - 1);
    given("those are the gradient, and x is all ones");
    hint("bundle-overwrites-the-last");
    kn_conv2d_grad_weight_cuda(grad_weight, NULL, grad,
                               filled(KN_SHAPE(batch, 1, 1, 3), KN_FLOAT32, 1), two_taps(batch));
    expect_tensor(grad_weight, PLANE(1, 2, (double)sum, (double)sum));
}

SEEDED(conv_weight, "both gradients agree with the CPU's") {
    Convolution c = draw_convolution();
    KnTensor *grad_weight = mostly(dense_blank(c.weight->shape)), *x = grad_weight ? c.x : NULL;
    KnTensor *grad_bias = dense_blank(KN_SHAPE(c.geometry.out_channels));
    if (grad_weight)
        grad_bias = mostly(grad_bias);
    expect_twin((RESULTS(grad_weight, grad_bias), INPUTS(c.grad, x),
                 MAYBE_BF16(grad_weight, grad_bias, c.grad, x), .tolerance = CLOSE),
                conv2d_grad_weight, grad_weight, grad_bias, c.grad, x, c.geometry);
}

EXAMPLE(avg_pool, "padding counts among the taps") {
    use_device(KN_CUDA);
    KnTensor *out = blank(KN_SHAPE(1, 1, 1, 1));
    kn_avg_pool2d_cuda(out, shown("x", PLANE(2, 2, 3, 4, 5, 6)), square_window(2, 3, 2, 1));
    expect_tensor(out, PLANE(1, 1, 2));
}

SEEDED(avg_pool, "both passes agree with the CPU's") {
    use_device(KN_CPU);
    KnWindow window = draw_window(5, true);
    int64_t batch = draw_batch(), channels = draw_int(1, 2);
    KnTensor *x = dense("x", input_shape(batch, channels, window)), *grad_x = dense_blank(x->shape);
    KnTensor *out = dense_blank(output_shape(batch, channels, window));
    expect_twin((RESULTS(out), INPUTS(x), MAYBE_BF16(out, x), .tolerance = CLOSE), avg_pool2d, out,
                x, window);
    KnTensor *grad = dense("grad", out->shape);
    expect_twin((RESULTS(grad_x), INPUTS(grad), MAYBE_BF16(grad_x, grad), .tolerance = CLOSE),
                avg_pool2d_backward, grad_x, grad, window);
}

EXAMPLE(batch_stats, "9999 and 10001 have mean 10000 and variance 1") {
    use_device(KN_CUDA);
    KnTensor *mean = blank(KN_SHAPE(1)), *var = blank(KN_SHAPE(1));
    kn_batch_stats_cuda(mean, var, NULL, NULL, shown("x", floats(KN_SHAPE(2, 1), 9999, 10001)), 0);
    expect_tensor(mean, floats(mean->shape, 10000));
    expect_tensor(var, floats(var->shape, 1));
}

static KnShape draw_channels(int least_batch) {
    use_device(KN_CPU);
    KnShape shape = {.ndim = draw_int(2, 4)};
    shape.size[0] = draw_int(least_batch, 3);
    for (int d = 1; d < shape.ndim; d++)
        shape.size[d] = d == 2 && case_number() % 8 == 7 ? 37 : draw_int(1, 3);
    return shape;
}

SEEDED(batch_stats, "they agree with the CPU's, and so do the running ones") {
    KnTensor *x = dense("x", draw_channels(2));
    KnShape channels = KN_SHAPE(x->shape.size[1]);
    KnTensor *mean = dense_blank(channels), *var = dense_blank(channels);
    KnTensor *running_mean = mostly(writable(drawn("running_mean", channels)));
    KnTensor *running_var = running_mean ? writable(drawn("running_var", channels)) : NULL;
    expect_twin((RESULTS(mean, var, running_mean, running_var), INPUTS(x), MAYBE_BF16(x),
                 .tolerance = CLOSE),
                batch_stats, mean, var, running_mean, running_var, x, 0.25F);
}

EXAMPLE(batch_norm, "each channel has its own mean and variance") {
    use_device(KN_CUDA);
    KnTensor *x = shown("x", floats(KN_SHAPE(1, 2, 2), 1, 3, 10, 30)), *out = blank(x->shape);
    kn_batch_norm_cuda(out, x, shown("mean", floats(KN_SHAPE(2), 2, 20)),
                       shown("var", floats(KN_SHAPE(2), 1, 25)), NULL, NULL, 1e-9F);
    expect_tensor(out, floats(x->shape, -1, 1, -2, 2));
}

SEEDED(batch_norm, "both passes agree with the CPU's") {
    KnShape shape = draw_channels(0), channels = KN_SHAPE(shape.size[1]);
    KnTensor *x = dense("x", shape), *mean = drawn("mean", channels), *out = dense_blank(shape);
    KnTensor *var = shown("var", draw_tensor(channels, .low = 1, .high = 3, .layout = ROW_MAJOR));
    KnTensor *weight = draw_bool() ? drawn("weight", channels) : NULL;
    KnTensor *bias = draw_bool() ? drawn("bias", channels) : NULL;
    bool training = shape.size[0] > 0 && draw_bool();
    given("eps = 0.1, training = %d", training);
    expect_twin((RESULTS(out), INPUTS(x, mean, var, weight, bias), MAYBE_BF16(out, x, weight, bias),
                 .tolerance = CLOSE),
                batch_norm, out, x, mean, var, weight, bias, 0.1F);
    KnTensor *grad = dense("grad", shape), *grad_x = mostly(dense_blank(shape));
    KnTensor *grad_weight = mostly(blank(channels)), *grad_bias = mostly(blank(channels));
    expect_twin((RESULTS(grad_x, grad_weight, grad_bias), INPUTS(grad, x, mean, var, weight),
                 MAYBE_BF16(grad_x, grad_weight, grad, x, weight), .tolerance = CLOSE),
                batch_norm_backward, grad_x, grad_weight, grad_bias, grad, x, mean, var, weight,
                training, 0.1F);
}
