#include "products.h"

static int64_t *draw_table(const char *name, int64_t count, int most) {
    KnTensor *table = draw_tensor(.shape = KN_SHAPE(count), .dtype = KN_INT64, .high = most);
    return kn_data(shown(name, kn_raw_clone(table)));
}

EXAMPLE(patch_product, "three windows of two taps slide along a line") {
    KnPatches a = {MATRIX(1, 4, 1, 2, 3, 4).data, 3, 2, (int64_t[]){0, 1, 2}, (int64_t[]){0, 1}};
    given("data = [1, 2, 3, 4], row_at = [0, 1, 2], column_at = [0, 1]");
    given("b is the column [10, 1], and c held 100s, which are added to");
    KnMatrix c = padded(MATRIX(3, 1, 100, 100, 100));
    kn_patch_product(c, a, padded(MATRIX(2, 1, 10, 1)), true);
    expect_tensor(values_of(c), floats(KN_SHAPE(3, 1), 112, 123, 134));
}

SEEDED(patch_product, "it is the product of the matrix that the tables describe") {
    use_device(KN_CPU);
    enum { REACH = 20 };
    int64_t m = (1 + case_number()) % (2 * KN_PATCH_ROWS + 3), k = draw_int(1, 5);
    int64_t n = kn_min(draw_around(KN_LANES), KN_PATCH_COLUMNS);
    KnProduct p = draw_product((Plan){m, n, k, BY_ROWS, BY_ROWS, BY_ROWS});
    p.bias = NULL;
    KnMatrix data = draw_matrix(1, 2 * REACH + 1, BY_ROWS);
    show_matrix("data", data);
    KnPatches a = {data.data, m, k, .row_at = draw_table("row_at", m, REACH)};
    a.column_at = draw_table("column_at", k, REACH);
    for (int64_t i = 0; i < m * k; i++)
        *kn_element(p.a, i / k, i % k) = a.data[a.row_at[i / k] + a.column_at[i % k]];
    if (case_number() % 7 == 6)
        a.columns = p.a.columns = p.b.rows = 0;
    p.alpha = 1;
    KnMatrix c = padded(p.c);
    given("M = %d, N = %d, K = %d, accumulate = %d", (int)m, (int)n, (int)a.columns, p.accumulate);
    by_definition(&p);
    kn_patch_product(c, a, padded(p.b), p.accumulate);
    expect_tensor(emit("c", values_of(c)), values_of(p.c));
}

// The three tensors of a convolution, and the bias. Each test overwrites those that are results.
typedef struct {
    KnTensor *x, *weight, *bias, *out;
    KnConvGeometry g;
} Convolution;

static KnTensor *drawn(KnShape shape) {
    return draw_tensor(.shape = shape, .layout = ROW_MAJOR);
}

static KnTensor *room_for(const KnTensor *t) {
    return unwritten(t->shape, KN_FLOAT32, ROW_MAJOR);
}

static Convolution convolution(KnShape x, KnShape weight, KnConvOptions options) {
    Convolution c = {.g = kn_conv_geometry(x, weight, options)};
    given("x is %s and the weight is %s, in %d groups", kn_shape_text(x).text,
          kn_shape_text(weight).text, (int)c.g.groups);
    KnAxis h = c.g.window.height, w = c.g.window.width;
    given("stride {%d, %d}, padding {%d, %d}, dilation {%d, %d}", (int)h.stride, (int)w.stride,
          (int)h.padding, (int)w.padding, (int)h.dilation, (int)w.dilation);
    c.x = drawn(x);
    c.weight = drawn(weight);
    c.bias = drawn(KN_SHAPE(weight.size[0]));
    c.out = drawn(KN_SHAPE(x.size[0], weight.size[0], h.out, w.out));
    return c;
}

static KnAxis draw_axis(void) {
    KnAxis axis = {.kernel = draw_int(1, 3)};
    axis.stride = draw_bool() ? 1 : draw_int(2, 3);
    axis.padding = draw_int(0, 2);
    axis.dilation = draw_int(0, 2) ? 1 : 2;
    int least = (int)((axis.kernel - 1) * axis.dilation + 1 - 2 * axis.padding);
    axis.in = (least > 1 ? least : 1) + draw_int(0, 2);
    return axis;
}

// The channels that go in the lanes are sometimes more than a panel, and the others are few. Now
// and then the image is long, or over a vector wide, or there are groups, or no images.
static Convolution draw_convolution(bool filters_in_lanes) {
    KnAxis h = draw_axis(), w = draw_axis();
    int64_t many = case_number() % 4 == 3 ? KN_PATCH_COLUMNS + draw_int(1, 2) : draw_int(7, 18);
    int64_t few = draw_int(1, 2), batch = case_number() == 21 ? 0 : case_number() % 5 ? 4 : 1;
    int groups = case_number() % 9 == 8 ? 2 : 1;
    if (case_number() % 10 == 4) {
        h = (KnAxis){1, 1, 1, 0, .dilation = 1};
        w = (KnAxis){KN_PANEL_DEPTH + 5, 2, 1, 1, .dilation = 1};
        many = 8, few = 1;
    }
    if (case_number() % 20 == 5) {
        h = (KnAxis){5, 3, 1, case_number() / 20, .dilation = 2};
        w = (KnAxis){KN_LANES + 3, 3, 1 + case_number() / 20, 1, .dilation = 3};
        many = 8, few = 1;
    }
    if (case_number() == 16)
        h = w = (KnAxis){6, 3, 3, 1, .dilation = 1};
    int64_t channels = filters_in_lanes ? few : many, filters = filters_in_lanes ? many : few;
    return convolution(KN_SHAPE(batch, groups * channels, h.in, w.in),
                       KN_SHAPE(groups * filters, channels, h.kernel, w.kernel),
                       (KnConvOptions){.stride = {(int)h.stride, (int)w.stride},
                                       .padding = {(int)h.padding, (int)w.padding},
                                       .dilation = {(int)h.dilation, (int)w.dilation},
                                       .groups = groups});
}

// One line of 1, 2, 3, ... and eight copies of the filter [10, 1], or of its channel.
static Convolution on_paper(int64_t channels, int64_t filters, int64_t width, int stride) {
    Convolution c = convolution(KN_SHAPE(1, channels, 1, width), KN_SHAPE(filters, channels, 1, 2),
                                (KnConvOptions){.stride = {1, stride}});
    given("every row of the weight is [10, 1]");
    c.weight = kn_raw_clone(kn_raw_expand(floats(KN_SHAPE(2), 10, 1), c.weight->shape));
    return c;
}

static KnTensor *repeated(KnTensor *line, const KnTensor *like) {
    return kn_raw_clone(kn_raw_expand(line, like->shape));
}

// Its columns would take 128 KB, and copies of all its tensors take under 64.
static Convolution with_long_kernel(void) {
    kn_set_num_threads(1);
    return convolution(KN_SHAPE(1, 8, 1, 159), KN_SHAPE(8, 8, 1, 32), (KnConvOptions){0});
}

static int64_t begin_peak(void) {
    kn_reset_peak_memory();
    return kn_memory_stats().live_bytes;
}

static void expect_no_columns(int64_t before) {
    hint("columns-written-out");
    int64_t kilobytes = (kn_memory_stats().peak_bytes - before) / 1024;
    given("the kernel held %d KB", (int)kilobytes);
    expect_bool(kilobytes < 96, true);
}

EXAMPLE(direct, "each filter's response goes to its own plane") {
    Convolution c = on_paper(1, 8, 3, 1);
    KnTensor *x = shown("x", floats(c.x->shape, 1, 2, 3)), *out = room_for(c.out);
    kn_faster_conv2d_cpu(out, x, c.weight, NULL, c.g);
    expect_tensor(out, repeated(floats(KN_SHAPE(2), 12, 23), out));
}

EXAMPLE(direct, "it holds no columns") {
    Convolution c = with_long_kernel();
    KnTensor *out = room_for(c.out);
    int64_t before = begin_peak();
    kn_faster_conv2d_cpu(out, c.x, c.weight, c.bias, c.g);
    expect_no_columns(before);
}

SEEDED(direct, "it agrees with the plain kernel") {
    use_device(KN_CPU);
    Convolution c = draw_convolution(true);
    KnTensor *out = room_for(c.out), *bias = case_number() % 6 == 2 ? NULL : c.bias;
    Twins twins = {RESULTS(out), .tolerance = CLOSE, .must_share = c.g.batch > 1};
    expect_faster(twins, conv2d, out, c.x, c.weight, bias, c.g);
}

EXAMPLE(direct_weight, "each tap gets what it saw, times the gradient there") {
    Convolution c = on_paper(1, 8, 3, 1);
    KnTensor *x = shown("x", floats(c.x->shape, 1, 2, 3)), *grad_weight = room_for(c.weight);
    KnTensor *grad = shown("grad", repeated(floats(KN_SHAPE(2), 100, 1), c.out));
    kn_faster_conv2d_grad_weight_cpu(grad_weight, NULL, grad, x, c.g);
    expect_tensor(grad_weight, repeated(floats(KN_SHAPE(2), 102, 203), grad_weight));
}

EXAMPLE(direct_weight, "it holds no columns") {
    Convolution c = with_long_kernel();
    KnTensor *grad_weight = room_for(c.weight);
    int64_t before = begin_peak();
    kn_faster_conv2d_grad_weight_cpu(grad_weight, NULL, c.out, c.x, c.g);
    expect_no_columns(before);
}

SEEDED(direct_weight, "it agrees with the plain kernel") {
    use_device(KN_CPU);
    Convolution c = draw_convolution(true);
    KnTensor *x = case_number() == 17 ? NULL : c.x, *grad_weight = x ? room_for(c.weight) : NULL;
    KnTensor *grad_bias = case_number() % 6 == 2 ? NULL : room_for(c.bias);
    Twins twins = {RESULTS(grad_weight, grad_bias), .tolerance = CLOSE,
                   .must_share = c.g.batch > 1 && x};
    expect_faster(twins, conv2d_grad_weight, grad_weight, grad_bias, c.out, x, c.g);
}

EXAMPLE(direct_input, "with a stride of 2 the taps take turns, and the last pixel gets nothing") {
    Convolution c = on_paper(8, 1, 5, 2);
    KnTensor *grad = shown("grad", floats(c.out->shape, 2, 3)), *grad_x = room_for(c.x);
    kn_faster_conv2d_grad_input_cpu(grad_x, grad, c.weight, c.g);
    expect_tensor(grad_x, repeated(floats(KN_SHAPE(5), 20, 2, 30, 3, 0), grad_x));
}

EXAMPLE(direct_input, "it holds no columns") {
    Convolution c = with_long_kernel();
    KnTensor *grad_x = room_for(c.x);
    int64_t before = begin_peak();
    kn_faster_conv2d_grad_input_cpu(grad_x, c.out, c.weight, c.g);
    expect_no_columns(before);
}

SEEDED(direct_input, "it agrees with the plain kernel") {
    use_device(KN_CPU);
    Convolution c = draw_convolution(false);
    KnTensor *grad_x = room_for(c.x);
    Twins twins = {RESULTS(grad_x), .tolerance = CLOSE, .must_share = c.g.batch > 1};
    expect_faster(twins, conv2d_grad_input, grad_x, c.out, c.weight, c.g);
}
