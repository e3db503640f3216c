#include "convolution.h"
#include "worked.h"

static KnAxis axis_of(int64_t in, int64_t kernel, int64_t stride, int64_t padding) {
    KnAxis axis = {in, kernel, stride, padding, .dilation = 1};
    axis.out = kn_window_positions("worked", axis);
    return axis;
}

static int64_t weights_in(KnModules layers) {
    KnTensors parameters = kn_parameters(kn_sequential_new(layers));
    int64_t count = 0;
    for (int i = 0; i < parameters.count; i++)
        count += kn_numel(parameters.at[i]->shape);
    return count;
}

static void sizes(void) {
    KnConvOptions plain = {0};
    long long cnn = weights_in(KN_MODULES(kn_conv2d_new(1, 16, KN_SQUARE(3), plain, true),
                                          kn_conv2d_new(16, 32, KN_SQUARE(3), plain, true),
                                          kn_linear_new((int64_t)32 * 7 * 7, 10, true)));
    long long mlp =
        weights_in(KN_MODULES(kn_linear_new(784, 256, true), kn_linear_new(256, 128, true),
                              kn_linear_new(128, 10, true)));
    says("a network of %lld,%03lld weights beats that one of %lld,%03lld", cnn / 1000, cnn % 1000,
         mlp / 1000, mlp % 1000);
    says("would need %d million", 3 * 224 * 224 * 1000 / 1000000);
    says("has %d,%03d grids", 256 * 256 / 1000, 256 * 256 % 1000);
    KnModule *grouped = kn_conv2d_new(4, 6, KN_SQUARE(3), (KnConvOptions){.groups = 2}, false);
    says("the weight is (%s, height, width)",
         integers(kn_get_parameter(grouped, "weight")->shape.size, 2));
    says("which is %.0f million multiplications", 64.0 * 32 * 14 * 14 * 16 * 9 / 1e6);
    says("would take %.1f MB", 64.0 * 16 * 9 * 14 * 14 * sizeof(float) / 1e6);
}

static void edges_of(KnTensor *digit) {
    KnTensor *filter = kn_tensor((float[]){-1, 1}, KN_SHAPE(1, 1, 1, 2), KN_FLOAT32);
    KnTensor *edges = kn_relu(kn_conv2d(digit, filter, NULL, (KnConvOptions){0}));

    HOLDS(strcmp(elements(edges, "%g", " "), "0 9 0 0") == 0);
}

// The numbers of the first and the third diagram, and the matrix under col2im.
static void filter_and_columns(void) {
    KnTensor *x = leaf((float[]){1, 2, 3, 4, 5, 6, 7, 8, 9}, KN_SHAPE(1, 1, 3, 3));
    KnTensor *weight = leaf((float[]){1, 0, 0, 2}, KN_SHAPE(1, 1, 2, 2));
    KnTensor *out = kn_conv2d(x, weight, NULL, (KnConvOptions){0});
    HOLDS(strcmp(elements(out, "%g", " "), "11 14 20 23") == 0);
    says("giving %s", elements(kn_raw_select(out, 2, 0), "%g", " and "));

    KnWindow window = {axis_of(3, 2, 1, 0), axis_of(3, 2, 1, 0)};
    KnTensor *columns = kn_zeros(KN_SHAPE(4, 4)), *uses = kn_zeros(KN_SHAPE(3, 3));
    kn_im2col(kn_data(columns), kn_data(x), 1, window);
    HOLDS(strcmp(elements(columns, "%g", ""), "1245235645785689") == 0);
    kn_col2im(kn_data(uses), kn_data(kn_ones(columns->shape)), 1, window);
    says("```text %s ```", elements(uses, "%g", " "));
}

static void spans(void) {
    HOLDS(axis_of(6, 3, 2, 0).out == 2);
    KnAxis axis = axis_of(5, 3, 2, 1);
    KnTensor *x = kn_tensor((float[]){'a', 'b', 'c', 'd', 'e'}, KN_SHAPE(1, 1, 5), KN_FLOAT32);
    KnTensor *columns = kn_zeros(KN_SHAPE(1, 1, 3, 3));
    kn_unfold(columns, x, (KnWindowNd){1, {axis}});
    for (int tap = 0; tap < 3; tap++) {
        KnSpan span = kn_tap_span(axis, tap);
        int64_t under[3];
        char seen[3];
        for (int o = 0; o < 3; o++) {
            under[o] = o * axis.stride + tap - axis.padding;
            seen[o] = (char)fmax('0', kn_at(columns, KN_INDEX(0, 0, tap, o)));
        }
        int first = (int)span.first, end = (int)span.end;
        says("| %d | %s | %s | %d | %d |", tap, integers(under, 3),
             integers((int64_t[]){0, 1, 2} + first, end - first), first, end);
        says("tap %d %c %c %c cells[%d:%d] = x[%d:%d:2]", tap, seen[0], seen[1], seen[2], first,
             end, (int)under[first], (int)under[end - 1] + 1);
    }
}

// With as many pixels as taps, a tap's only pixel is its own place in the kernel.
static void tap_digits(void) {
    KnWindowNd window = {3, {axis_of(2, 2, 1, 0), axis_of(3, 3, 1, 0), axis_of(4, 4, 1, 0)}};
    KnTensor *x = kn_zeros(KN_SHAPE(1, 1, 2, 3, 4)),
             *columns = kn_zeros(KN_SHAPE(1, 1, 24, 1, 1, 1));
    HOLDS(kn_data(kn_tap_views(columns, x, window, 17).pixels) ==
          kn_address(x, KN_INDEX(0, 0, 1, 1, 1)));
}

static void pooling(void) {
    KnTensor *x = leaf((float[]){1, 5, 2, 0, 3, 4, 7, 7}, KN_SHAPE(1, 1, 2, 4));
    KnTensor *out = kn_max_pool2d(x, KN_SQUARE(2), (KnPoolOptions){0});
    says("3 4 │ 7 7 %s %s", elements(out, "%g", " "), elements(kn_saved(out->node, 0), "%g", " "));
    kn_backward_with(out, kn_tensor((float[]){8, 9}, out->shape, KN_FLOAT32));
    const float *g = kn_data(x->grad);
    says("%g %g │ %g %g 8 9 %g %g │ %g %g", g[0], g[1], g[2], g[3], g[4], g[5], g[6], g[7]);

    KnTensor *video = leaf((float[]){1, 5, 2, 4}, KN_SHAPE(1, 1, 2, 1, 2));
    KnTensor *frames = kn_max_poolnd(video, KN_SHAPE(1, 1, 2), (KnPoolNdOptions){0});
    says("1 5 planes %s ────► %g", elements(frames, "%g", " time frame 1 2 4 ──────► "),
         kn_item(kn_max_poolnd(video, KN_SHAPE(2, 1, 2), (KnPoolNdOptions){0})));
}

// Channel 0's part of x's gradient, as text.
static const char *gradient_of_norm(KnTensor *x, KnTensor *mean, KnTensor *var, bool training) {
    KnTensor *input = kn_set_requires_grad(kn_detach(x), true);
    KnTensor *weight = leaf((float[]){3, 1}, KN_SHAPE(2)),
             *bias = leaf((float[]){0, 0}, KN_SHAPE(2));
    KnTensor *out = kn_batch_norm(input, mean, var, weight, bias, training, 0, 1e-12F);
    kn_backward_with(out, kn_tensor((float[8]){4}, x->shape, KN_FLOAT32));
    says("the sums are %.0f and %.0f", kn_at(bias->grad, KN_INDEX(0)),
         kn_at(weight->grad, KN_INDEX(0)));
    return elements(kn_raw_select(input->grad, 1, 0), "%.0f", ", ");
}

static void batch_norm(void) {
    KnTensor *x = kn_tensor((float[]){1, 1, 0, 6, 5, 5, 6, 0}, KN_SHAPE(2, 2, 2), KN_FLOAT32);
    KnTensor *mean = kn_zeros(KN_SHAPE(2)), *var = kn_zeros(KN_SHAPE(2));
    kn_launch_batch_stats(mean, var, NULL, NULL, x, 0);
    KnTensor *z = kn_batch_norm(x, NULL, NULL, NULL, NULL, true, 0, 1e-12F);
    says("is (%s), with mean %g and variance %g, and so it becomes z = (%s)",
         elements(kn_raw_select(x, 1, 0), "%g", ", "), kn_at(mean, KN_INDEX(0)),
         kn_at(var, KN_INDEX(0)), elements(kn_raw_select(z, 1, 0), "%.3g", ", "));
    says("x's gradient is (%s)", gradient_of_norm(x, NULL, NULL, true));
    says("with the same statistics it is (%s)", gradient_of_norm(x, mean, var, false));
}

// The share of a 3×3×3 window's taps that lie on padding, over frames of 4×7×7.
static void wasted_taps(void) {
    KnTensor *inside = kn_conv3d(kn_ones(KN_SHAPE(1, 1, 4, 7, 7)), kn_ones(KN_SHAPE(1, 1, 3, 3, 3)),
                                 NULL, (KnConvNdOptions){.padding = {1, 1, 1}});
    double wasted = 1 - kn_item(kn_mean(inside, KN_ALL_DIMS, false)) / 27;
    HOLDS(wasted > 0.3 && wasted < 1.0 / 3);
}

void work(void) {
    sizes();
    edges_of(leaf((float[]){0, 0, 9, 9, 0}, KN_SHAPE(1, 1, 1, 5)));
    filter_and_columns();
    spans();
    tap_digits();
    pooling();
    batch_norm();
    wasted_taps();
}
