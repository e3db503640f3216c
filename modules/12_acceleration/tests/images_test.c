#include "products.h"

static KnTensor *result(KnShape shape) {
    return unwritten(shape, KN_FLOAT32, ROW_MAJOR);
}

static KnTensor *input(const char *name, KnShape shape) {
    return shown(name, draw_tensor(.shape = shape, .layout = ROW_MAJOR));
}

static KnAxis finished(const char *name, KnAxis axis) {
    int64_t least = (axis.kernel - 1) * axis.dilation + 1 - 2 * axis.padding;
    axis.in = axis.in > least ? axis.in : least;
    axis.out = kn_window_positions("test", axis);
    given("%s %d: kernel %d, stride %d, padding %d, dilation %d", name, (int)axis.in,
          (int)axis.kernel, (int)axis.stride, (int)axis.padding, (int)axis.dilation);
    return axis;
}

static KnAxis draw_axis(const char *name, int64_t in, bool pooling) {
    KnAxis axis = {in, draw_int(1, 3), .dilation = 1};
    axis.stride = draw_int(0, 2) ? 1 + pooling : 2 + draw_int(pooling ? -1 : 0, 1);
    axis.padding = draw_int(0, pooling ? (int)axis.kernel / 2 : 1 + (case_number() % 4 == 3));
    axis.dilation += !pooling && draw_int(0, 3) == 0;
    return finished(name, axis);
}

static KnWindow draw_window(int64_t width, bool pooling) {
    KnAxis height = draw_axis("height", draw_int(1, 3), pooling);
    return (KnWindow){height, draw_axis("width", width, pooling)};
}

static KnWindow same_size(KnWindow window) {
    forget_given();
    KnAxis height = finished("height", (KnAxis){window.height.in + 1, 3, 1, 1, .dilation = 1});
    int64_t reach = window.width.dilation;
    return (KnWindow){height,
                      finished("width", (KnAxis){window.width.in, 3, 1, reach, .dilation = reach})};
}

static KnShape in_shape(int64_t batch, int64_t channels, KnWindow window) {
    return KN_SHAPE(batch, channels, window.height.in, window.width.in);
}

static KnShape out_shape(int64_t batch, int64_t channels, KnWindow window) {
    return KN_SHAPE(batch, channels, window.height.out, window.width.out);
}

EXAMPLE(patches, "the elements that stand for padding are left alone") {
    KnWindow window = {{1, 1, 1, 0, 1, 1}, {3, 3, 1, 1, 1, 3}};
    given("the image is [1, 2, 3], with 3 taps and a padding of 1, and the columns held 9");
    KnMatrix columns = MATRIX(3, 3, 9, 9, 9, 9, 9, 9, 9, 9, 9);
    kn_move_patches(columns, MATRIX(1, 3, 1, 2, 3).data, 1, window, false);
    expect_tensor(values_of(columns), floats(KN_SHAPE(3, 3), 9, 1, 2, 1, 2, 3, 2, 3, 9));
}

static void compare_patches(int64_t channels, KnWindow window, bool back) {
    int64_t depth = channels * window.height.kernel * window.width.kernel;
    int64_t positions = window.height.out * window.width.out;
    KnMatrix image = draw_matrix(1, channels * window.height.in * window.width.in, BY_ROWS);
    KnMatrix columns = draw_matrix(depth, positions, BY_ROWS);
    KnMatrix tight = kn_matrix(kn_scope_alloc(depth * positions * sizeof(float)), depth, positions,
                               positions, 1);
    given("%d channels, back = %d, columns.down = %d", (int)channels, back, (int)columns.down);
    KnMatrix wanted = listed_matrix(1, image.columns, image.data);
    for (int64_t i = 0; i < depth; i++)
        memcpy(kn_element(back ? tight : columns, i, 0), kn_element(back ? columns : tight, i, 0),
               positions * sizeof(float));
    if (back)
        kn_col2im(wanted.data, tight.data, channels, window);
    else
        kn_im2col(tight.data, image.data, channels, window);
    kn_move_patches(columns, image.data, channels, window, back);
    if (back)
        hint("patches-overwrite");
    expect_tensor(values_of(image), values_of(wanted));
    hint(NULL);
    for (int64_t i = 0; i < depth; i++)
        if (memcmp(kn_element(columns, i, 0), kn_element(tight, i, 0), positions * sizeof(float)) !=
            0)
            expect_tensor(values_of(columns), values_of(tight));
    emit_number("the first pixel", image.data[0]);
}

EXAMPLE(patches, "a line of several vectors moves both ways at any stride") {
    use_device(KN_CPU);
    for (int i = 0; i < 6; i++) {
        forget_given();
        int64_t stride = 1 + i / 2, in = (2 * KN_LANES + 2) * stride + 3;
        KnAxis height = finished("height", (KnAxis){2, 1, 1, .dilation = 1});
        KnAxis width = finished("width", (KnAxis){in, 3, stride, .dilation = 1});
        compare_patches(1, (KnWindow){height, width}, i % 2);
    }
}

SEEDED(patches, "both directions agree with kn_im2col and kn_col2im") {
    use_device(KN_CPU);
    int64_t channels = draw_int(1, 2);
    KnWindow window = draw_window(case_number() % 4 ? draw_size() : draw_around(KN_LANES), false);
    if (case_number() % 3 == 2) // as wide as the image, so that its rows may be joined
        window = same_size(window);
    compare_patches(channels, window, case_number() % 8 >= 4);
}

EXAMPLE(conv, "each image gets the bias and its own response") {
    KnTensor *x = shown("x", counting(KN_SHAPE(2, 1, 1, 3))),
             *bias = shown("bias", floats(KN_SHAPE(1), 100));
    KnTensor *weight = shown("weight", floats(KN_SHAPE(1, 1, 1, 2), 10, 1));
    KnTensor *out = result(KN_SHAPE(2, 1, 1, 2));
    kn_fast_conv2d_cpu(out, x, weight, bias,
                       kn_conv_geometry(x->shape, weight->shape, (KnConvOptions){0}));
    expect_tensor(out, floats(out->shape, 101, 112, 134, 145));
}

// Enough positions and channels for a solution that treats large images in another way.
static KnConvGeometry large_geometry(int64_t stride) {
    forget_given();
    KnAxis height = finished("height", (KnAxis){15 * stride, 2, stride, 2, .dilation = 3});
    KnAxis width = finished("width", (KnAxis){17, 3, 1, 1, .dilation = 1});
    return (KnConvGeometry){stride == 1 ? 2 : 1, 11, 2, 1, {height, width}};
}

EXAMPLE(conv, "two large images on one thread, with no bias, or with only its gradient wanted") {
    use_device(KN_CPU);
    KnConvGeometry g = large_geometry(1);
    KnTensor *x = input("x", in_shape(g.batch, g.in_channels, g.window));
    KnTensor *weight = input("weight", KN_SHAPE(g.out_channels, g.in_channels, 2, 3));
    KnTensor *grad = input("grad", out_shape(g.batch, g.out_channels, g.window));
    KnTensor *out = result(grad->shape), *grad_x = result(x->shape);
    KnTensor *grad_bias = result(KN_SHAPE(g.out_channels));
    Twins forward = {RESULTS(out), .tolerance = CLOSE};
    expect_twins(forward, conv2d, out, x, weight, NULL, g);
    Twins to_x = {RESULTS(grad_x), .tolerance = CLOSE};
    expect_twins(to_x, conv2d_grad_input, grad_x, grad, weight, g);
    Twins to_bias = {RESULTS(grad_bias), .tolerance = CLOSE};
    expect_twins(to_bias, conv2d_grad_weight, NULL, grad_bias, grad, NULL, g);
}

SEEDED(conv, "the three kernels agree with the plain ones") {
    use_device(KN_CPU);
    KnConvGeometry g = {.window = draw_window(draw_int(1, 4), false)};
    g.batch = case_number() >= 37 ? 0 : draw_int(1, 3);
    g.groups = draw_int(1, 2);
    g.in_channels = g.groups * draw_int(1, 2);
    g.out_channels = g.groups * draw_int(1, 2);
    if (case_number() / 3 == 11 || case_number() == 30)
        g = large_geometry(case_number() == 30 ? 2 : 1);
    given("groups = %d", (int)g.groups);
    KnShape images = in_shape(g.batch, g.in_channels, g.window), filters = KN_SHAPE(g.out_channels);
    KnShape maps = out_shape(g.batch, g.out_channels, g.window);
    KnShape weights = KN_SHAPE(g.out_channels, g.in_channels / g.groups, g.window.height.kernel,
                               g.window.width.kernel);
    if (case_number() % 3 == 0) {
        KnTensor *x = input("x", images), *weight = input("weight", weights), *out = result(maps);
        KnTensor *bias = draw_int(0, 3) ? input("bias", filters) : NULL;
        Twins twins = {RESULTS(out), .tolerance = CLOSE, .must_share = g.batch > 1};
        expect_twins(twins, conv2d, out, x, weight, bias, g);
    } else if (case_number() % 3 == 1) {
        KnTensor *grad = input("grad", maps), *weight = input("weight", weights),
                 *grad_x = result(images);
        Twins twins = {RESULTS(grad_x), .tolerance = CLOSE, .must_share = g.batch > 1};
        expect_twins(twins, conv2d_grad_input, grad_x, grad, weight, g);
    } else {
        KnTensor *grad = input("grad", maps),
                 *x = case_number() % 15 != 14 ? input("x", images) : NULL;
        KnTensor *grad_weight = x ? result(weights) : NULL;
        KnTensor *grad_bias = case_number() % 15 != 8 ? result(filters) : NULL;
        Twins twins = {RESULTS(grad_weight, grad_bias), .tolerance = CLOSE,
                       .must_share = g.batch > 1 && x};
        expect_twins(twins, conv2d_grad_weight, grad_weight, grad_bias, grad, x, g);
    }
}

EXAMPLE(pooling, "the first tap wins a tie, and the last NaN beats everything") {
    KnMatrix x = MATRIX(2, 4, 1, 5, NAN, 9, 5, 2, NAN, 3), out = MATRIX(1, 2, 0, 0);
    shown("x", values_of(x));
    uint8_t argmax[2] = {9, 9};
    kn_halve(out.data, argmax, x.data, 1, 2);
    expect_tensor(values_of(out), floats(KN_SHAPE(1, 2), 5, NAN));
    suspect_number("last-tap-wins-a-tie", 2);
    expect_number(argmax[0], 1);
    expect_int(argmax[1], 2);
}

static KnAxis halving(const char *name, int64_t in) {
    return finished(name, (KnAxis){in, 2, 2, .dilation = 1});
}

// Few values, so that there are ties.
static KnTensor *draw_pixels(KnShape shape) {
    static const double values[] = {-2, -1, -1, 0, 1, 1, 2, -INFINITY, -INFINITY, NAN};
    KnTensor *x = filled(shape, KN_FLOAT32, 0);
    for (int64_t i = 0, n = elements(shape); i < n; i++)
        set(x, i, values[draw_int(0, 9)]);
    return shown("x", x);
}

SEEDED(pooling, "halving agrees with the plain kernels at any width") {
    use_device(KN_CPU);
    int64_t lines = draw_int(1, 2), width = draw_around(KN_LANES / 2);
    KnWindow window = {.height = halving("height", 2 * lines)};
    window.width = halving("width", 2 * width);
    KnTensor *x = draw_pixels(in_shape(1, 1, window)), *out = result(out_shape(1, 1, window));
    KnTensor *argmax = unwritten(out->shape, KN_UINT8, ROW_MAJOR), *grad_x = result(x->shape);
    for (Twins twins = {RESULTS(out, argmax)}; next_twin(&twins, SITE("kn_halve"));)
        if (twins.fast)
            kn_halve(kn_data(out), kn_data(argmax), kn_data(x), lines, width);
        else
            kn_max_pool2d_cpu(out, argmax, x, window);
    given("grad is out");
    for (Twins twins = {RESULTS(grad_x)}; next_twin(&twins, SITE("kn_halve_backward"));)
        if (twins.fast)
            kn_halve_backward(kn_data(grad_x), kn_data(out), kn_data(argmax), lines, width);
        else
            kn_max_pool2d_backward_cpu(grad_x, out, argmax, window);
}

// Halving, or what differs from it in one setting of one axis.
static KnWindow draw_near_halving(void) {
    KnAxis axes[2] = {{2, 2, 2, .dilation = 1}, {4, 2, 2, .dilation = 1}},
           *odd = &axes[case_number() / 2 % 2];
    int change = case_number() / 4 % 5;
    odd->in += change == 1 ? 1 : 2;
    odd->kernel += change == 2;
    odd->stride -= change == 3;
    odd->padding += change == 4;
    KnAxis height = finished("height", axes[0]);
    return (KnWindow){height, finished("width", axes[1])};
}

EXAMPLE(pooling, "square windows that differ from halving in one setting are not halved") {
    use_device(KN_CPU);
    static const int settings[][4] = {
        {6, 3, 2, 0}, {4, 2, 1, 0}, {6, 2, 3, 0}, {4, 2, 2, 1}, {3, 2, 2, 0}};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        forget_given();
        const int *s = settings[i];
        KnAxis axis = finished("each side", (KnAxis){s[0], s[1], s[2], s[3], .dilation = 1});
        KnWindow window = {axis, axis};
        KnTensor *x = input("x", in_shape(1, 2, window)), *out = result(out_shape(1, 2, window));
        Twins largest = {RESULTS(out)}, average = {RESULTS(out), .tolerance = CLOSE};
        expect_twins(largest, max_pool2d, out, NULL, x, window);
        expect_twins(average, avg_pool2d, out, x, window);
    }
}

static void compare_max_pooling(void) {
    KnWindow window = case_number() % 2 ? draw_near_halving() : draw_window(draw_int(1, 4), true);
    int64_t batch = case_number() == 30 ? 0 : draw_int(1, 2), channels = draw_int(1, 2);
    KnTensor *x = draw_pixels(in_shape(batch, channels, window)), *grad_x = result(x->shape);
    KnTensor *out = result(out_shape(batch, channels, window));
    KnTensor *argmax = case_number() == 23 || case_number() == 24
                           ? NULL
                           : unwritten(out->shape, KN_UINT8, ROW_MAJOR);
    Twins forward = {RESULTS(out, argmax), .must_share = batch * channels > 1};
    expect_twins(forward, max_pool2d, out, argmax, x, window);
    if (!argmax)
        return;
    KnTensor *grad = input("grad", out->shape);
    Twins backward = {RESULTS(grad_x), .tolerance = CLOSE, .must_share = forward.must_share};
    expect_twins(backward, max_pool2d_backward, grad_x, grad, argmax, window);
}

static void compare_average_pooling(void) {
    KnWindow window = case_number() % 2 ? draw_near_halving() : draw_window(draw_int(1, 4), true);
    if (case_number() % 8 == 6) {
        forget_given();
        window.height = halving("height", 2);
        window.width = halving("width", 2 * draw_around(KN_LANES));
    }
    int64_t batch = draw_int(1, 2), channels = draw_int(1, 2);
    KnTensor *x = input("x", in_shape(batch, channels, window)), *grad_x = result(x->shape);
    KnTensor *out = result(out_shape(batch, channels, window));
    Twins forward = {RESULTS(out), .tolerance = CLOSE, .must_share = batch * channels > 1};
    expect_twins(forward, avg_pool2d, out, x, window);
    given("grad is out");
    Twins backward = {RESULTS(grad_x), .tolerance = CLOSE, .must_share = forward.must_share};
    expect_twins(backward, avg_pool2d_backward, grad_x, out, window);
}

SEEDED(pooling, "max and average pooling agree with the plain kernels") {
    use_device(KN_CPU);
    compare_max_pooling();
    forget_given();
    compare_average_pooling();
}

EXAMPLE(batch_norm, "the variance is that of the whole batch") {
    KnTensor *x = shown("x", floats(KN_SHAPE(4, 1), 1, 3, 5, 7));
    KnTensor *mean = result(KN_SHAPE(1)), *var = result(KN_SHAPE(1));
    kn_fast_batch_stats_cpu(mean, var, NULL, NULL, x, 0);
    expect_tensor(mean, floats(mean->shape, 4));
    expect_tensor(var, floats(var->shape, 5));
}

static KnShape draw_batch(int least) {
    int64_t batch = draw_int(least, 9), channels = draw_int(1, 3);
    return draw_int(0, 2) ? KN_SHAPE(batch, channels, draw_int(1, 2), draw_int(1, 3))
                          : KN_SHAPE(batch, channels);
}

static KnTensor *perhaps(KnTensor *t) {
    return draw_int(0, 3) ? t : NULL;
}

SEEDED(batch_norm, "the statistics agree with the plain kernel's") {
    use_device(KN_CPU);
    KnTensor *x = input("x", draw_batch(2));
    KnShape channels = KN_SHAPE(x->shape.size[1]);
    KnTensor *mean = result(channels), *var = result(channels);
    KnTensor *running_mean = perhaps(writable(filled(channels, KN_FLOAT32, 2)));
    KnTensor *running_var = running_mean ? writable(filled(channels, KN_FLOAT32, 3)) : NULL;
    Twins twins = {RESULTS(mean, var, running_mean, running_var), .tolerance = CLOSE,
                   .must_share = x->shape.size[0] >= 8};
    expect_twins(twins, batch_stats, mean, var, running_mean, running_var, x, 0.25F);
}

SEEDED(batch_norm, "both passes agree with the plain kernels") {
    use_device(KN_CPU);
    bool training = case_number() % 3 > 0;
    KnTensor *x = input("x", draw_batch(training ? 2 : 0)), *out = result(x->shape);
    KnShape channels = KN_SHAPE(x->shape.size[1]);
    KnTensor *mean = input("mean", channels), *var = filled(channels, KN_FLOAT32, 0);
    for (int64_t c = 0; c < channels.size[0]; c++)
        set(var, c, 2 + (double)c);
    shown("var", var);
    KnTensor *weight = draw_int(0, 3) ? input("weight", channels) : NULL;
    KnTensor *bias = draw_int(0, 3) ? input("bias", channels) : NULL;
    Twins forward = {RESULTS(out), .tolerance = CLOSE, .must_share = x->shape.size[0] >= 8};
    expect_twins(forward, batch_norm, out, x, mean, var, weight, bias, 0.5F);
    given("training = %d", training);
    KnTensor *grad = input("grad", x->shape), *grad_x = perhaps(result(x->shape));
    KnTensor *grad_weight = perhaps(result(channels));
    KnTensor *grad_bias = grad_x || grad_weight ? perhaps(result(channels)) : result(channels);
    Twins backward = {RESULTS(grad_x, grad_weight, grad_bias), .tolerance = CLOSE,
                      .must_share = forward.must_share};
    expect_twins(backward, batch_norm_backward, grad_x, grad_weight, grad_bias, grad, x, mean, var,
                 weight, training, 0.5F);
}
