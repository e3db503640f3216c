#include "windows.h"

// window

static void expect_positions(KnAxis axis, int64_t wanted) {
    forget_given();
    given("in %d, kernel %d, stride %d, padding %d, dilation %d", (int)axis.in, (int)axis.kernel,
          (int)axis.stride, (int)axis.padding, (int)axis.dilation);
    expect_int(kn_window_positions("test", axis), wanted);
}

EXAMPLE(window, "a window stops where its last tap would leave the padding") {
    expect_positions((KnAxis){5, 3, 1, 0, .dilation = 1}, 3);
    expect_positions((KnAxis){5, 3, 1, 1, .dilation = 1}, 5);
    expect_positions((KnAxis){6, 3, 2, 0, .dilation = 1, .out = 99}, 2);
    hint("reach-of-dilation");
    expect_positions((KnAxis){7, 3, 1, 0, .dilation = 2}, 3);
}

EXAMPLE(window, "a window that does not fit fails, whatever the stride") {
    hint("negative-division");
    expect_failure(kn_window_positions("my_op", (KnAxis){2, 3, 1, 0, .dilation = 1}), "my_op");
    expect_failure(kn_window_positions("my_op", (KnAxis){2, 3, 2, 0, .dilation = 1}), "my_op");
    expect_failure(kn_window_positions("my_op", (KnAxis){4, 3, 2, 0, .dilation = 2}), "my_op");
}

EXAMPLE(window, "a field that is too small fails") {
    expect_failure(kn_window_positions("my_op", (KnAxis){.in = 0, 1, 1, 1, .dilation = 1}),
                   "my_op");
    expect_failure(kn_window_positions("my_op", (KnAxis){5, .kernel = 0, 1, 0, 1}), "my_op");
    expect_failure(kn_window_positions("my_op", (KnAxis){5, 1, .stride = 0, 0, 1}), "my_op");
    expect_failure(kn_window_positions("my_op", (KnAxis){5, 1, 1, .padding = -1, 1}), "my_op");
    expect_failure(kn_window_positions("my_op", (KnAxis){5, 1, 1, 0, .dilation = 0}), "my_op");
}

EXAMPLE(window, "the first tap starts on padding, and the last one ends there") {
    KnAxis axis = {5, 3, 2, 1, 1, 3};
    show_axis("axis", axis);
    hint("span-rounds-down");
    expect_int(kn_tap_span(axis, 0).first, 1);
    expect_int(kn_tap_span(axis, 0).end, 3);
    expect_int(kn_tap_span(axis, 1).first, 0);
    expect_int(kn_tap_span(axis, 1).end, 3);
    expect_int(kn_tap_span(axis, 2).end, 2);
}

static void expect_span(KnAxis axis, int64_t tap) {
    KnSpan span = kn_tap_span(axis, tap);
    bool right = 0 <= span.first && span.first <= span.end && span.end <= axis.out;
    expect(right, "tap %d has the span %d to %d, expected 0 <= first <= end <= out", (int)tap,
           (int)span.first, (int)span.end);
    for (int64_t o = 0; o < axis.out; o++) {
        int64_t at = position_under(axis, o, tap);
        expect((at >= 0 && at < axis.in) == (o >= span.first && o < span.end),
               "tap %d has the span %d to %d, but at output position %d it lies on %d", (int)tap,
               (int)span.first, (int)span.end, (int)o, (int)at);
    }
}

EXAMPLE(window, "a tap that is always on padding has an empty span") {
    KnAxis axis = {1, 3, 1, 3, 3, 1};
    show_axis("axis", axis);
    hint("span-not-clamped");
    for (int tap = 0; tap < 3; tap++)
        expect_span(axis, tap);
}

SEEDED(window, "a tap's span holds just the positions at which it lies on the image") {
    for (int i = 0; i < 8; i++) {
        KnAxis axis = draw_axis(9, false);
        expect_positions(axis, axis.out);
        emit_number("positions", (double)kn_window_positions("test", axis));
        for (int64_t tap = 0; tap < axis.kernel; tap++)
            expect_span(axis, tap);
    }
}

// im2col

static KnShape columns_shape(int64_t channels, KnWindow window) {
    return KN_SHAPE(channels * taps_in(window), positions_in(window));
}

static KnTensor *columns_of(const KnTensor *pixels, KnWindow window) {
    KnTensor *columns = unwritten(columns_shape(pixels->shape.size[0], window));
    int64_t before = allocated_bytes();
    kn_im2col(kn_data(columns), kn_data(pixels), pixels->shape.size[0], window);
    expect(allocated_bytes() == before, "kn_im2col allocated memory");
    return columns;
}

EXAMPLE(im2col, "each row holds what one tap sees as the window moves") {
    KnTensor *pixels = shown("image", floats(KN_SHAPE(1, 2, 3), 1, 2, 3, 4, 5, 6));
    KnWindow window =
        shown_window((KnAxis){2, 2, 1, 0, .dilation = 1}, (KnAxis){3, 2, 1, 0, .dilation = 1});
    KnTensor *columns = columns_of(pixels, window);
    expect_tensor(columns, floats(KN_SHAPE(4, 2), 1, 2, 2, 3, 4, 5, 5, 6));
}

EXAMPLE(im2col, "padding is written as 0, whatever the matrix held") {
    KnTensor *pixels = shown("image", floats(KN_SHAPE(1, 1, 3), 1, 2, 3));
    KnWindow window =
        shown_window((KnAxis){1, 1, 1, 0, .dilation = 1}, (KnAxis){3, 3, 1, 1, .dilation = 1});
    given("the matrix starts as NaN");
    suspect("padding-not-written", floats(KN_SHAPE(3, 3), NAN, 1, 2, 1, 2, 3, 2, 3, NAN));
    KnTensor *columns = columns_of(pixels, window);
    expect_tensor(columns, floats(KN_SHAPE(3, 3), 0, 1, 2, 1, 2, 3, 2, 3, 0));
}

TORCH(im2col, "unfold", "the columns match PyTorch's unfold") {
    KnTensor *x = torch_contiguous("x");
    KnTensor *columns = columns_of(x, torch_window(x->shape, torch_pair("kernel")));
    expect_torch(columns, "out");
}

static KnTensor *draw_image(KnWindow window) {
    use_device(KN_CPU);
    return drawn("image", KN_SHAPE(draw_int(1, 2), window.height.in, window.width.in));
}

SEEDED(im2col, "every element is the pixel under its tap, or 0") {
    KnWindow window = draw_window(5, false);
    KnTensor *pixels = draw_image(window), *columns = emit("columns", columns_of(pixels, window));
    KnTensor *wanted = filled(columns->shape, KN_FLOAT32, 0);
    for (int64_t i = 0; i < elements(wanted->shape); i++) {
        int64_t row = i / positions_in(window), taps = taps_in(window);
        int64_t pixel = pixel_under(window, i % positions_in(window), row % taps);
        if (pixel >= 0)
            set(wanted, i, get(pixels, row / taps * pixels_in(window) + pixel));
    }
    expect_tensor_within(columns, wanted, EXACT);
}

// col2im

EXAMPLE(col2im, "a pixel gets one term from each window that covers it, on top of what it held") {
    KnTensor *columns = shown("columns", floats(KN_SHAPE(2, 2), 1, 2, 3, 4));
    KnTensor *pixels = shown("image", writable(floats(KN_SHAPE(1, 1, 3), 10, 20, 30)));
    KnWindow window =
        shown_window((KnAxis){1, 1, 1, 0, .dilation = 1}, (KnAxis){3, 2, 1, 0, .dilation = 1});
    int64_t before = allocated_bytes();
    kn_col2im(kn_data(pixels), kn_data(columns), 1, window);
    expect(allocated_bytes() == before, "kn_col2im allocated memory");
    suspect("col2im-overwrites", floats(KN_SHAPE(1, 1, 3), 1, 3, 4));
    expect_tensor(pixels, floats(KN_SHAPE(1, 1, 3), 11, 25, 34));
}

TORCH(col2im, "unfold", "on zeros, it gives the gradient of PyTorch's unfold") {
    KnTensor *columns = torch_contiguous("upstream");
    KnShape shape = torch_tensor("x")->shape;
    given("the image starts as zeros, of shape %s", kn_shape_text(shape).text);
    KnTensor *pixels = writable(filled(shape, KN_FLOAT32, 0));
    kn_col2im(kn_data(pixels), kn_data(columns), shape.size[0],
              torch_window(shape, torch_pair("kernel")));
    expect_torch(pixels, "grad_x");
}

SEEDED(col2im, "it is the transpose of kn_im2col") {
    KnWindow window = draw_window(5, false);
    KnTensor *pixels = draw_image(window), *back = writable(filled(pixels->shape, KN_FLOAT32, 0));
    KnTensor *columns = drawn("columns", columns_shape(pixels->shape.size[0], window));
    kn_col2im(kn_data(back), kn_data(columns), pixels->shape.size[0], window);
    given("sum(image × col2im(columns)) must equal sum(im2col(image) × columns)");
    double sum_over_pixels = dot(pixels, emit("image", back));
    expect_number_within(sum_over_pixels, dot(columns_of(pixels, window), columns), LONG_SUM);
}
