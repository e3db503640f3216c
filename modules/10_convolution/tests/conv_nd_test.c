#include "windows_nd.h"

static const KnConvNdOptions DEFAULTS = {0};

typedef struct {
    KnTensor *x, *weight, *bias;
    KnConvNdOptions options;
    KnWindowNd window;
} Problem;

static Problem draw_problem(int64_t most) {
    Problem p = {.window = draw_window_nd(most, false)};
    for (int a = 0; a < p.window.count; a++) {
        p.options.stride[a] = (int)p.window.axis[a].stride;
        p.options.padding[a] = (int)p.window.axis[a].padding;
        p.options.dilation[a] = (int)p.window.axis[a].dilation;
    }
    int64_t groups = p.options.groups = draw_int(1, 2), batch = draw_batch();
    int64_t channels = draw_int(1, 2), filters = groups * draw_int(1, 2);
    p.options.chunk = draw_int(0, 2);
    given("groups = %d, chunk = %d", p.options.groups, p.options.chunk);
    Sizes sizes = sizes_of(p.window);
    batch += batch == 2 && draw_bool();
    p.x = drawn_strided("x", appended(KN_SHAPE(batch, groups * channels), sizes.in));
    p.weight = drawn_strided("weight", appended(KN_SHAPE(filters, channels), sizes.kernel));
    p.bias = draw_bool() ? drawn_strided("bias", KN_SHAPE(filters)) : NULL;
    return p;
}

static KnTensor *conv_of(KnTensors inputs, void *options) {
    return kn_convnd(inputs.at[0], inputs.at[1], inputs.at[2], *(KnConvNdOptions *)options);
}

static KnConvNdOptions torch_options(void) {
    KnConvNdOptions options = {.groups = torch_int("groups")};
    read_torch_list(options.stride, "stride");
    read_torch_list(options.padding, "padding");
    read_torch_list(options.dilation, "dilation");
    return options;
}

static KnShape fields_of(KnAxis a) {
    return KN_SHAPE(a.in, a.kernel, a.stride, a.padding, a.dilation, a.out);
}

// window_nd

EXAMPLE(window_nd, "each axis has its own entry of each list, and a 0 stands for the default") {
    given("x (2, 3, 5, 7, 9), weight (4, 3, 1, 2, 3)");
    given("stride {0, 0, 2}, padding {0, 1}, dilation {0, 3}");
    KnConvNdOptions options = {.stride = {0, 0, 2}, .padding = {0, 1}, .dilation = {0, 3}};
    KnWindowNd window =
        kn_conv_window("op", KN_SHAPE(2, 3, 5, 7, 9), KN_SHAPE(4, 3, 1, 2, 3), options);
    expect_int(window.count, 3);
    expect_shape(fields_of(window.axis[0]), KN_SHAPE(5, 1, 1, 0, 1, 5));
    expect_shape(fields_of(window.axis[1]), KN_SHAPE(7, 2, 1, 1, 3, 6));
    expect_shape(fields_of(window.axis[2]), KN_SHAPE(9, 3, 2, 0, 1, 4));
}

EXAMPLE(window_nd, "shapes that do not fit and bad options fail") {
    KnShape x = KN_SHAPE(1, 4, 3), weight = KN_SHAPE(2, 4, 1);
    KnShape too_many = KN_SHAPE(1, 1, 1, 1, 1, 1, 1, 1);
    given("x is (1, 4, 3) and weight is (2, 4, 1)");
    expect_failure(kn_conv_window("op", KN_SHAPE(1, 4), KN_SHAPE(2, 4), DEFAULTS), "(1, 4)");
    expect_failure(kn_conv_window("op", too_many, too_many, DEFAULTS), "(1, 1, 1, 1, 1, 1, 1, 1)");
    expect_failure(kn_conv_window("op", x, KN_SHAPE(2, 4, 1, 1), DEFAULTS), "(2, 4, 1, 1)");
    expect_failure(kn_conv_window("my_op", x, KN_SHAPE(2, 3, 1), DEFAULTS), "my_op");
    expect_failure(kn_conv_window("op", x, KN_SHAPE(0, 4, 1), DEFAULTS), "");
    expect_failure(kn_conv_window("op", x, KN_SHAPE(2, 4, 4), DEFAULTS), "");
    expect_failure(kn_conv_window("op", x, KN_SHAPE(3, 2, 1), (KnConvNdOptions){.groups = 2}), "");
    expect_failure(kn_conv_window("op", x, weight, (KnConvNdOptions){.groups = -1}), "");
    expect_failure(kn_conv_window("op", x, weight, (KnConvNdOptions){.chunk = -1}), "");
    expect_failure(kn_conv_window("op", x, weight, (KnConvNdOptions){.stride = {-1}}), "");
    hint("entries-past-the-axes");
    expect_failure(kn_conv_window("op", x, weight, (KnConvNdOptions){.stride = {1, 1}}), "");
    expect_failure(kn_conv_window("op", x, weight, (KnConvNdOptions){.padding = {0, 0, 1}}), "");
    expect_failure(kn_conv_window("op", x, weight, (KnConvNdOptions){.dilation[4] = 1}), "");
}

SEEDED(window_nd, "each axis has as many positions as sliding its window finds") {
    Problem p = draw_problem(48);
    KnWindowNd window = kn_conv_window("op", p.x->shape, p.weight->shape, p.options);
    expect_int(window.count, p.window.count);
    for (int a = 0; a < window.count; a++)
        expect_shape(fields_of(window.axis[a]), fields_of(p.window.axis[a]));
    emit_number("positions", (double)elements(sizes_of(window).out));
}

// conv_nd

EXAMPLE(conv_nd, "with one axis, the filter slides along a sequence") {
    KnTensor *x = shown("x", volume((4), 1, 2, 4, 8));
    KnTensor *weight = shown("weight", volume((2), -1, 1));
    expect_tensor(kn_convnd(x, weight, NULL, DEFAULTS), volume((3), 1, 2, 4));
    given("now with padding {1}");
    KnTensor *padded = kn_convnd(x, weight, NULL, (KnConvNdOptions){.padding = {1}});
    expect_tensor(padded, volume((5), 1, 1, 2, 4, -8));
}

// Three frames of one row and two columns.
static KnTensor *paper_video(void) {
    return shown("x", volume((3, 1, 2), 1, 2, 3, 5, 7, 11));
}

static KnTensor *paper_filters(void) {
    return shown("weight", floats(KN_SHAPE(2, 1, 2, 1, 1), -1, 1, 10, 0));
}

EXAMPLE(conv_nd, "with three axes, each filter's frames stand together") {
    KnTensor *x = paper_video(), *weight = paper_filters();
    KnTensor *out = kn_convnd(x, weight, NULL, DEFAULTS);
    suspect("frames-before-filters", floats(KN_SHAPE(1, 2, 2, 1, 2), 2, 3, 10, 20, 4, 6, 30, 50));
    expect_tensor(out, floats(KN_SHAPE(1, 2, 2, 1, 2), 2, 3, 4, 6, 10, 20, 30, 50));
}

EXAMPLE(conv_nd, "the planes get the last two entries of each list") {
    KnTensor *x = paper_video(), *weight = shown("weight", volume((1, 1, 1), 1));
    given("stride {1, 1, 2}");
    hint("planes-get-first-entries");
    KnTensor *out = kn_convnd(x, weight, NULL, (KnConvNdOptions){.stride = {1, 1, 2}});
    expect_tensor(out, volume((3, 1, 1), 1, 3, 7));
}

EXAMPLE(conv_nd, "a weight and a bias with gaps reach the kernel as contiguous copies") {
    static KnObserver observer = {.before = check_contiguous, .context = "conv2d"};
    KnTensor *x = paper_video(), *weight = gapped_leaf("weight", paper_filters());
    KnTensor *bias = gapped_leaf("bias", floats(KN_SHAPE(2), 100, 200));
    hint("parameters-with-gaps");
    kn_add_observer(&observer);
    KnTensor *out = kn_convnd(x, weight, bias, DEFAULTS);
    kn_remove_observer(&observer);
    hint(NULL);
    expect_tensor(out, floats(KN_SHAPE(1, 2, 2, 1, 2), 102, 103, 104, 106, 210, 220, 230, 250));
}

enum { CLIP = 4 * 16 * 16, CLIPS = 16 };

// A chunk of one clip has three times its size in columns. The kernel unfolds one frame's worth.
enum { ONE_CHUNK = 4 * CLIP + 3 * 16 * 16 };

static const KnConvNdOptions ONE_AT_A_TIME = {.padding = {1}, .chunk = 1};

static KnTensor *clips(void) {
    given("padding {1, 0, 0}, chunk = 1");
    return zeros_named("x", KN_SHAPE(CLIPS, 1, 4, 16, 16));
}

EXAMPLE(conv_nd, "only one chunk's columns exist at a time, and the graph keeps none") {
    KnTensor *x = leaf(clips()), *weight = leaf(zeros_named("weight", KN_SHAPE(1, 1, 3, 1, 1)));
    hint("chunks-pile-up");
    expect_peak(CLIPS * CLIP + ONE_CHUNK, kn_convnd(x, weight, NULL, ONE_AT_A_TIME));
    expect_graph_keeps(0, kn_convnd(x, weight, NULL, ONE_AT_A_TIME));
}

EXAMPLE(conv_nd, "the op's own choice of chunk is at least one image, however large they are") {
    KnTensor *x = zeros_named("x", KN_SHAPE(1, 1, 64, 128, 128));
    KnTensor *weight = zeros_named("weight", KN_SHAPE(1, 1, 1, 1, 1));
    given("stride {64, 128, 128}");
    KnTensor *out = kn_convnd(x, weight, NULL, (KnConvNdOptions){.stride = {64, 128, 128}});
    expect_tensor(out, volume((1, 1, 1), 0));
    x = zeros_named("now x", KN_SHAPE(1, 512, 1, 1, 1));
    weight = zeros_named("and weight", KN_SHAPE(256, 512, 1, 1, 1));
    expect_tensor(kn_convnd(x, weight, NULL, DEFAULTS), kn_zeros(KN_SHAPE(1, 256, 1, 1, 1)));
}

EXAMPLE(conv_nd, "the planes are left to the kernels, and are not unfolded or copied") {
    KnTensor *x = zeros_named("x", KN_SHAPE(1, 1, 32, 8, 8));
    KnTensor *weight = zeros_named("weight", KN_SHAPE(1, 1, 1, 3, 3));
    expect_peak(32 * 64 + 2 * 32 * 36 + 9 * 36, kn_convnd(x, weight, NULL, DEFAULTS));
    x = zeros_named("now x", KN_SHAPE(32, 4, 128));
    weight = zeros_named("and weight", KN_SHAPE(1, 4, 1));
    expect_peak(32 * 128 + 4 * 128, kn_convnd(x, weight, NULL, DEFAULTS));
}

EXAMPLE(conv_nd, "x is saved only for the weight's gradient, and the weight only for x's") {
    KnTensor *x = leaf(paper_video()), *weight = paper_filters();
    KnConvNdOptions options = {0};
    KnTensors inputs = KN_TENSORS(x, weight, counting(KN_SHAPE(2)));
    hint("both-always-saved");
    expect(!keeps_input(conv_of, inputs, &options, 0), "the weight is frozen, but x is kept");
    kn_set_requires_grad(x, false);
    leaf(weight);
    expect(!keeps_input(conv_of, inputs, &options, 1),
           "x needs no gradient, but the weight is kept");
}

EXAMPLE(conv_nd, "other dtypes, and a bias of another shape, fail") {
    KnShape shape = KN_SHAPE(2, 2, 1, 1, 1);
    KnTensor *fine = counting(shape), *whole = filled(shape, KN_INT64, 1);
    expect_failure(kn_convnd(whole, fine, NULL, DEFAULTS), "");
    expect_failure(kn_convnd(fine, whole, NULL, DEFAULTS), "");
    expect_failure(kn_convnd(fine, fine, ints(KN_SHAPE(2), 1, 2), DEFAULTS), "");
    expect_failure(kn_convnd(fine, fine, counting(KN_SHAPE(3)), DEFAULTS), "(3)");
    expect_failure(kn_convnd(fine, counting(KN_SHAPE(2, 2, 1)), NULL, DEFAULTS), "(2, 2, 1)");
}

TORCH(conv_nd, "conv_nd", "the values match conv1d, conv2d and conv3d") {
    KnTensor *x = torch_input("x"), *weight = torch_input("weight"), *bias = torch_input("bias");
    expect_torch(kn_convnd(x, weight, bias, torch_options()), "out");
}

// Element number i of the result, from the definition.
static double defined(const Problem *p, int64_t i) {
    Sizes sizes = sizes_of(p->window);
    int64_t filters = p->weight->shape.size[0], channels = p->weight->shape.size[1];
    int64_t positions = elements(sizes.out), taps = elements(sizes.kernel);
    int64_t n = i / positions / filters, f = i / positions % filters;
    int64_t first = n * p->x->shape.size[1] + f / (filters / p->options.groups) * channels;
    double sum = p->bias ? get(p->bias, f) : 0;
    for (int64_t k = 0; k < channels * taps; k++) {
        int64_t under = element_under(&p->window, &sizes, i % positions, k % taps);
        if (under >= 0)
            sum += get(p->weight, f * channels * taps + k) *
                   get(p->x, (first + k / taps) * elements(sizes.in) + under);
    }
    return sum;
}

SEEDED(conv_nd, "with any axes, strides and chunk, each element is what the definition says") {
    Problem p = draw_problem(48);
    KnTensor *out = NULL;
    expect_no_temporaries(out = kn_convnd(p.x, p.weight, p.bias, p.options));
    KnShape front = KN_SHAPE(p.x->shape.size[0], p.weight->shape.size[0]);
    KnTensor *wanted = filled(appended(front, sizes_of(p.window).out), KN_FLOAT32, 0);
    for (int64_t i = 0; i < elements(wanted->shape); i++)
        set(wanted, i, defined(&p, i));
    expect_tensor(emit("out", out), wanted);
    expect(is_row_major(out), "the result is not row-major");
}

// conv_nd_backward

EXAMPLE(conv_nd_backward, "a frame's gradient has a term from each window that covers it") {
    KnTensor *x = leaf(paper_video()), *weight = leaf(shown("weight", volume((2, 1, 1), 1, 10)));
    KnTensor *bias = leaf(shown("bias", floats(KN_SHAPE(1), 0)));
    backward_from(kn_convnd(x, weight, bias, DEFAULTS), volume((2, 1, 2), 1, 2, 3, 4));
    expect_tensor(gradient_of(x), volume((3, 1, 2), 1, 2, 13, 24, 30, 40));
    expect_tensor(gradient_of(weight), volume((2, 1, 1), 34, 78));
    expect_tensor(gradient_of(bias), floats(KN_SHAPE(1), 10));
}

EXAMPLE(conv_nd_backward, "the weight's and the bias's gradients are summed over the chunks") {
    KnTensor *x = shown("x", floats(KN_SHAPE(3, 1, 1, 1, 1), 1, 10, 100));
    KnTensor *weight = leaf(shown("weight", volume((1, 1, 1), 1)));
    KnTensor *bias = leaf(shown("bias", floats(KN_SHAPE(1), 0)));
    given("chunk = 2");
    backward_from(kn_convnd(x, weight, bias, (KnConvNdOptions){.chunk = 2}),
                  floats(x->shape, 1, 2, 4));
    hint("last-chunk-only");
    expect_tensor(gradient_of(weight), volume((1, 1, 1), 421));
    hint("bias-of-last-chunk");
    expect_tensor(gradient_of(bias), floats(KN_SHAPE(1), 7));
}

EXAMPLE(conv_nd_backward, "only one chunk's columns exist at a time") {
    KnTensor *x = leaf(clips()), *weight = leaf(zeros_named("weight", KN_SHAPE(1, 1, 3, 1, 1)));
    KnTensor *out = kn_convnd(x, weight, NULL, ONE_AT_A_TIME), *upstream = kn_zeros(out->shape);
    hint("chunks-pile-up");
    expect_peak(CLIPS * CLIP + ONE_CHUNK, kn_backward_with(out, upstream));
}

static void refuse_launch(void *kernel, const KnLaunch *launch) {
    expect(strcmp(launch->kernel, kernel) != 0, "%s ran for a gradient that is not needed",
           launch->kernel);
}

static void run_backward_without(const char *kernel, KnTensor *x, KnTensor *weight) {
    static KnObserver observer = {.before = refuse_launch};
    observer.context = (void *)kernel;
    kn_add_observer(&observer);
    kn_backward(kn_sum(kn_convnd(x, weight, NULL, DEFAULTS), KN_ALL_DIMS, false));
    kn_remove_observer(&observer);
}

EXAMPLE(conv_nd_backward, "a gradient that is not needed is not worked out") {
    KnTensor *x = paper_video(), *weight = paper_filters();
    run_backward_without("conv2d_grad_weight", leaf(copy_of(x)), weight);
    run_backward_without("conv2d_grad_input", x, leaf(weight));
}

EXAMPLE(conv_nd_backward, "whatever the strides, both passes give the kernels contiguous tensors") {
    KnTensor *x = gapped_leaf("x", paper_video()), *weight = gapped_leaf("weight", paper_filters());
    KnTensor *bias = gapped_leaf("bias", floats(KN_SHAPE(2), 100, 200));
    KnConvNdOptions options = {0};
    hint("strides-reach-kernel");
    expect_contiguous_launches("conv2d", conv_of, KN_TENSORS(x, weight, bias), &options);
    hint(NULL);
    expect_tensor(gradient_of(bias), floats(KN_SHAPE(2), 4, 4));
}

TORCH(conv_nd_backward, "conv_nd", "all gradients match conv1d, conv2d and conv3d") {
    KnTensor *x = torch_leaf("x"), *weight = torch_leaf("weight"), *bias = torch_leaf("bias");
    expect_torch_gradients(kn_convnd(x, weight, bias, torch_options()));
}

// How much sum(upstream × out) changes when one of p's tensors moves from 0 to `direction`. The
// result is linear in each of them, so its gradient must give exactly that.
static void expect_fitting_gradient(const char *name, Problem p, int input, KnTensor *upstream) {
    KnTensor *inputs[] = {p.x, p.weight, input == 2 ? p.bias : NULL};
    KnTensor *grad = emit(name, gradient_of(inputs[input]));
    KnTensor *direction = inputs[input] = draw_tensor(.shape = grad->shape);
    if (input == 2)
        inputs[0] = filled(p.x->shape, KN_FLOAT32, 0);
    given("%s times a drawn direction is held against the change in the result", name);
    double change = dot(upstream, kn_convnd(inputs[0], inputs[1], inputs[2], p.options));
    expect_number_within(dot(grad, direction), change, LONG_SUM);
}

SEEDED(conv_nd_backward, "with any axes, strides and chunk, the gradients fit the forward pass") {
    Problem p = draw_problem(24);
    int wanted = draw_int(1, p.bias ? 7 : 3);
    KnTensor *inputs[] = {p.x, p.weight, p.bias};
    for (int i = 0; i < 3; i++)
        if (wanted >> i & 1)
            leaf(inputs[i]);
    KnTensor *out = kn_convnd(p.x, p.weight, p.bias, p.options);
    KnTensor *upstream = draw_tensor(.shape = out->shape);
    backward_from(out, upstream);
    for (int i = 0; i < 3; i++)
        if (wanted >> i & 1)
            expect_fitting_gradient((const char *[]){"grad_x", "grad_weight", "grad_bias"}[i], p, i,
                                    upstream);
}

// conv_nd_layers

EXAMPLE(conv_nd_layers, "the weight is (out, in / groups, kernel...), with a bias if asked") {
    given(
        "kn_conv3d_new(4, 6, (2, 3, 5), {.groups = 2}, true), kn_conv1d_new(1, 1, 3, {0}, false)");
    KnModule *video = kn_conv3d_new(4, 6, KN_SHAPE(2, 3, 5), (KnConvNdOptions){.groups = 2}, true);
    KnModule *sequence = kn_conv1d_new(1, 1, 3, DEFAULTS, false);
    expect_text(video->type, "Conv3d");
    expect_text(sequence->type, "Conv1d");
    expect_text(state_names(video), "weight, bias");
    expect_text(state_names(sequence), "weight");
    expect_shape(kn_get_parameter(video, "weight")->shape, KN_SHAPE(6, 2, 2, 3, 5));
    expect_shape(kn_get_parameter(video, "bias")->shape, KN_SHAPE(6));
    expect_shape(kn_get_parameter(sequence, "weight")->shape, KN_SHAPE(1, 1, 3));
    expect_int(((KnConvNdLayer *)video)->options.groups, 2);
    expect_int(((KnConvNdLayer *)sequence)->options.groups, 0);
}

EXAMPLE(conv_nd_layers, "weight and bias start uniform within 1 / sqrt(fan in)") {
    given("kn_conv3d_new(4, 400, (2, 2, 2), {.groups = 2}, true)");
    KnModule *layer =
        kn_conv3d_new(4, 400, KN_SHAPE(2, 2, 2), (KnConvNdOptions){.groups = 2}, true);
    expect_uniform_within(kn_get_parameter(layer, "weight"), 0.25);
    expect_uniform_within(kn_get_parameter(layer, "bias"), 0.25);
}

EXAMPLE(conv_nd_layers, "another number of axes, sizes below 1 and bad groups fail") {
    KnTensor *plane = counting(KN_SHAPE(1, 1, 2, 3));
    expect_failure(kn_conv1d(plane, plane, NULL, DEFAULTS), "(1, 1, 2, 3)");
    expect_failure(kn_conv3d(plane, plane, NULL, DEFAULTS), "(1, 1, 2, 3)");
    expect_failure(kn_conv3d_new(2, 2, KN_SHAPE(3, 3), DEFAULTS, true), "");
    expect_failure(kn_conv3d_new(2, 2, KN_SHAPE(3, 3, 0), DEFAULTS, true), "");
    expect_failure(kn_conv1d_new(0, 2, 1, DEFAULTS, true), "");
    expect_failure(kn_conv1d_new(2, 0, 1, DEFAULTS, true), "");
    expect_failure(kn_conv1d_new(3, 2, 1, (KnConvNdOptions){.groups = 2}, true), "");
    expect_failure(kn_conv1d_new(2, 3, 1, (KnConvNdOptions){.groups = 2}, true), "");
    expect_failure(kn_conv1d_new(2, 2, 1, (KnConvNdOptions){.groups = -1}, true), "");
}

SEEDED(conv_nd_layers, "op and layer apply their options to whatever weight and bias they have") {
    Problem p = draw_problem(8);
    if (p.window.count != 1 && p.window.count != 3)
        return;
    bool video = p.window.count == 3;
    KnModule *layer = video ? kn_conv3d_new(2, 2, KN_SHAPE(1, 1, 1), p.options, false)
                            : kn_conv1d_new(2, 2, 1, p.options, false);
    given("the weight and any bias were registered after the layer was made");
    kn_register_parameter(layer, "weight", p.weight = copy_of(p.weight));
    if (p.bias)
        kn_register_parameter(layer, "bias", p.bias = copy_of(p.bias));
    KnTensor *wanted = kn_convnd(p.x, p.weight, p.bias, p.options);
    expect_tensor(emit("out", kn_forward(layer, p.x)), wanted);
    expect_tensor((video ? kn_conv3d : kn_conv1d)(p.x, p.weight, p.bias, p.options), wanted);
}
