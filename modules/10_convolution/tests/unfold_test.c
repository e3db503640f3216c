#include "windows_nd.h"

static KnWindowNd one_axis(int64_t in, int64_t kernel, int64_t stride, int64_t padding) {
    KnAxis axis = counted((KnAxis){in, kernel, stride, padding, .dilation = 1});
    show_axis("axis 0", axis);
    return (KnWindowNd){1, {axis}};
}

static KnWindowNd two_axes(KnWindow window) {
    return (KnWindowNd){2, {window.height, window.width}};
}

// tap_views

EXAMPLE(tap_views, "a tap's pixels are a slice of x, and its cells a slice of its own row") {
    KnWindowNd window = one_axis(5, 3, 2, 1);
    KnTensor *x = shown("x", volume((5), 10, 11, 12, 13, 14));
    KnTensor *columns = shown("columns", counting(KN_SHAPE(1, 1, 3, 3)));
    expect_int(kn_count_taps(window), 3);
    given("tap = 0");
    suspect("slice-without-stride", volume((4), 11, 12, 13, 14));
    KnTapViews views = kn_tap_views(columns, x, window, 0);
    expect_tensor(views.pixels, volume((2), 11, 13));
    expect_tensor(views.cells, volume((2), 1, 2));
    expect(views.pixels->storage == x->storage, "the pixels are not a view of x");
    expect(views.cells->storage == columns->storage, "the cells are not a view of the columns");
}

EXAMPLE(tap_views, "the taps are numbered with the last axis fastest") {
    KnWindowNd window = two_axes(square_window(3, 2, 1, 0));
    KnTensor *x = shown("x", image(3, 3, 1, 2, 3, 4, 5, 6, 7, 8, 9));
    expect_int(kn_count_taps(window), 4);
    given("tap = 1");
    KnTapViews views = kn_tap_views(counting(KN_SHAPE(1, 1, 4, 2, 2)), x, window, 1);
    suspect("first-axis-fastest", image(2, 2, 4, 5, 7, 8));
    expect_tensor(views.pixels, image(2, 2, 2, 3, 5, 6));
}

typedef struct {
    KnWindowNd window;
    Sizes sizes;
    KnTensor *x, *columns;
    int64_t rest; // the elements of the dimensions after the axes
} Pair;

static Pair draw_pair(void) {
    Pair p = {.window = draw_window_nd(48, false)};
    p.sizes = sizes_of(p.window);
    KnShape front = KN_SHAPE(draw_batch(), 1), rest = KN_SCALAR;
    front.size[1] = draw_int(1, 2);
    if (p.window.count < KN_MAX_AXES && draw_bool())
        rest = KN_SHAPE(2);
    p.rest = elements(rest);
    p.x = drawn_strided("x", appended(appended(front, p.sizes.in), rest));
    front = appended(front, KN_SHAPE(elements(p.sizes.kernel)));
    p.columns = drawn_strided("columns", appended(appended(front, p.sizes.out), rest));
    return p;
}

// The element of x that element number i of the columns stands for, or -1 for padding.
static int64_t source_of(const Pair *p, int64_t i) {
    int64_t positions = elements(p->sizes.out), taps = elements(p->sizes.kernel);
    int64_t cell = i / p->rest, channel = cell / positions / taps;
    int64_t under = element_under(&p->window, &p->sizes, cell % positions, cell / positions % taps);
    return under < 0 ? -1 : (channel * elements(p->sizes.in) + under) * p->rest + i % p->rest;
}

SEEDED(tap_views, "the views pair each cell that is not padding with its pixel") {
    Pair p = draw_pair();
    int64_t taps = elements(p.sizes.kernel), tap = draw_int(0, (int)taps - 1), paired = 0;
    given("tap = %d", (int)tap);
    expect_int(kn_count_taps(p.window), taps);
    KnTapViews views = kn_tap_views(p.columns, p.x, p.window, tap);
    emit("cells", views.cells);
    emit("pixels", views.pixels);
    expect_shape(views.cells->shape, views.pixels->shape);
    for (int64_t i = 0; i < elements(p.columns->shape); i++) {
        if (index_of(p.columns->shape, i).at[2] != tap || source_of(&p, i) < 0)
            continue;
        expect(paired < elements(views.cells->shape), "the views are too small");
        expect_int(position_of(views.cells, paired), position_of(p.columns, i));
        expect_int(position_of(views.pixels, paired++), position_of(p.x, source_of(&p, i)));
    }
    expect_int(elements(views.cells->shape), paired);
}

// unfold

EXAMPLE(unfold, "each tap gets a row: x, shifted, with 0 for padding") {
    KnWindowNd window = one_axis(3, 3, 1, 1);
    KnTensor *x = shown("x", volume((3), 1, 2, 3)), *columns = unwritten(KN_SHAPE(1, 1, 3, 3));
    kn_unfold(columns, x, window);
    suspect("margins-not-cleared", volume((3, 3), NAN, 1, 2, 1, 2, 3, 2, 3, NAN));
    expect_tensor(columns, volume((3, 3), 0, 1, 2, 1, 2, 3, 2, 3, 0));
}

EXAMPLE(unfold, "folding adds to what x holds, once for each tap that saw the element") {
    KnWindowNd window = one_axis(3, 3, 1, 1);
    KnTensor *x = writable(shown("x", volume((3), 100, 200, 300)));
    kn_fold(x, shown("columns", filled(KN_SHAPE(1, 1, 3, 3), KN_FLOAT32, 1)), window);
    suspect("fold-copies", volume((3), 1, 1, 1));
    expect_tensor(x, volume((3), 102, 203, 302));
}

EXAMPLE(unfold, "neither makes anything but views, and none is left in the scope") {
    KnWindowNd window = one_axis(8000, 2, 1, 1);
    KnTensor *x = zeros_named("x", KN_SHAPE(1, 1, 8000));
    KnTensor *columns = kn_zeros(KN_SHAPE(1, 1, 2, 8001));
    int64_t before = live_bytes();
    expect_peak(0, kn_unfold(columns, x, window));
    expect_peak(0, kn_fold(x, columns, window));
    expect(live_bytes() == before, "views were left in the caller's scope");
}

TORCH(unfold, "unfold", "with two axes, both match PyTorch") {
    KnTensor *x = kn_raw_unsqueeze(torch_input("x"), 0);
    KnWindow window = torch_window(x->shape, torch_pair("kernel"));
    KnShape shape =
        KN_SHAPE(1, x->shape.size[1], taps_in(window), window.height.out, window.width.out);
    KnTensor *columns = unwritten(shape), *grad_x = writable(filled(x->shape, KN_FLOAT32, 0));
    kn_unfold(columns, x, two_axes(window));
    expect_tensor(columns, kn_raw_reshape(torch_tensor("out"), shape));
    kn_fold(grad_x, kn_raw_reshape(torch_tensor("upstream"), shape), two_axes(window));
    expect_torch(kn_raw_select(grad_x, 0, 0), "grad_x");
}

SEEDED(unfold, "with two axes, they equal kn_im2col and kn_col2im") {
    use_device(KN_CPU);
    KnWindow window = draw_window(4, false);
    KnTensor *x = drawn("x", input_shape(1, 2, window));
    KnShape shape = KN_SHAPE(1, 2, taps_in(window), window.height.out, window.width.out);
    KnTensor *columns = unwritten(shape), *from_im2col = unwritten(shape);
    kn_unfold(columns, x, two_axes(window));
    kn_im2col(kn_data(from_im2col), kn_data(x), 2, window);
    expect_tensor_within(emit("columns", columns), from_im2col, EXACT);
    KnTensor *folded = writable(copy_of(x)), *from_col2im = writable(copy_of(x));
    kn_fold(folded, columns, two_axes(window));
    kn_col2im(kn_data(from_col2im), kn_data(columns), 2, window);
    expect_tensor(folded, from_col2im);
}

SEEDED(unfold, "with any axes and strides, each cell goes with the element under its tap") {
    Pair p = draw_pair();
    KnTensor *wanted_x = writable(copy_of(p.x)), *wanted_columns = writable(copy_of(p.columns));
    for (int64_t i = 0; i < elements(p.columns->shape); i++) {
        int64_t source = source_of(&p, i);
        set(wanted_columns, i, source < 0 ? 0 : get(p.x, source));
        if (source >= 0)
            set(wanted_x, source, get(wanted_x, source) + get(p.x, source));
    }
    kn_unfold(writable(p.columns), p.x, p.window);
    expect_tensor(emit("columns", p.columns), wanted_columns);
    given("now the columns are folded back onto x");
    kn_fold(writable(p.x), p.columns, p.window);
    expect_tensor(emit("x", p.x), wanted_x);
}
