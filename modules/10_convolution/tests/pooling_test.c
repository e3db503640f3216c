#include "windows.h"

typedef struct {
    KnTensor *out, *argmax;
} Pooled;

static Pooled max_pooled(const KnTensor *x, KnWindow window) {
    KnShape shape = output_shape(x->shape.size[0], x->shape.size[1], window);
    KnDType dtype = taps_in(window) <= KN_BYTE_TAPS ? KN_UINT8 : KN_INT64;
    Pooled pooled = {unwritten(shape), unwritten_as(shape, dtype)};
    kn_max_pool2d_cpu(pooled.out, pooled.argmax, x, window);
    return pooled;
}

static KnTensor *max_gradient(KnShape x, const KnTensor *grad, Pooled pooled, KnWindow window) {
    KnTensor *grad_x = unwritten(x);
    kn_max_pool2d_backward_cpu(grad_x, grad, pooled.argmax, window);
    return grad_x;
}

static KnShape draw_images(KnWindow window) {
    int64_t batch = draw_batch();
    return input_shape(batch, draw_int(1, 2), window);
}

// max_kernels

EXAMPLE(max_kernels, "each window keeps its largest element, and the number of that tap") {
    KnTensor *x = shown("x", image(3, 3, 1, 2, 3, 4, 9, 6, 7, 8, 5));
    KnWindow window = square_window(3, 2, 1, 0);
    Pooled pooled = max_pooled(x, window);
    expect_tensor(pooled.out, image(2, 2, 9, 9, 9, 9));
    expect_tensor(pooled.argmax, LISTED(KN_UINT8, KN_SHAPE(1, 1, 2, 2), 3, 2, 1, 0));
    KnTensor *grad = shown("grad", image(2, 2, 1, 2, 3, 4));
    suspect("overlaps-overwrite", image(3, 3, 0, 0, 0, 0, 4, 0, 0, 0, 0));
    KnTensor *grad_x = max_gradient(x->shape, grad, pooled, window);
    expect_tensor(grad_x, image(3, 3, 0, 0, 0, 0, 10, 0, 0, 0, 0));
}

static void expect_winner(KnTensor *x, KnWindow window, double value, int64_t tap) {
    Pooled pooled = max_pooled(shown("x", x), window);
    double first_out = get(pooled.out, 0);
    int64_t first_argmax = (int64_t)get(pooled.argmax, 0);
    expect_number(first_out, value);
    expect_int(first_argmax, tap);
    KnTensor *out_without_argmax = unwritten(pooled.out->shape);
    kn_max_pool2d_cpu(out_without_argmax, NULL, x, window);
    expect_tensor(out_without_argmax, pooled.out);
    forget_given();
}

EXAMPLE(max_kernels, "neither 0 nor padding beats a negative number") {
    hint("max-starts-at-zero");
    expect_winner(image(2, 2, -4, -2, -3, -5), square_window(2, 2, 2, 0), -2, 1);
    expect_winner(image(1, 1, -4), square_window(1, 3, 1, 1), -4, 4);
    expect_winner(image(1, 1, -INFINITY), square_window(1, 3, 1, 1), -INFINITY, 4);
}

EXAMPLE(max_kernels, "the first of equals wins, and the last NaN") {
    hint("ties-and-nan");
    expect_winner(image(2, 2, 1, 5, 5, 5), square_window(2, 2, 2, 0), 5, 1);
    expect_winner(image(2, 2, 1, NAN, INFINITY, 2), square_window(2, 2, 2, 0), NAN, 1);
    expect_winner(image(2, 2, NAN, 1, NAN, 2), square_window(2, 2, 2, 0), NAN, 2);
}

EXAMPLE(max_kernels, "the last tap can win in a window of 256 taps, and in one of 289") {
    hint("argmax-too-narrow");
    for (int64_t size = 16; size <= 17; size++) {
        KnTensor *x = counting(KN_SHAPE(1, 1, size, size)),
                 *wanted = filled(x->shape, KN_FLOAT32, 0);
        forget_given();
        given("x counts up from 0");
        KnWindow window = square_window(size, size, 1, 0);
        Pooled pooled = max_pooled(x, window);
        int64_t argmax = (int64_t)get(pooled.argmax, 0);
        expect_int(argmax, size * size - 1);
        set(wanted, argmax, 7);
        KnTensor *grad_x = max_gradient(x->shape, shown("grad", image(1, 1, 7)), pooled, window);
        expect_tensor(grad_x, wanted);
    }
}

EXAMPLE(max_kernels, "an element that lost gets 0, even from an infinite gradient") {
    KnTensor *x = shown("x", image(2, 2, 1, 5, 3, 4));
    KnTensor *grad = shown("grad", image(1, 1, INFINITY));
    KnWindow window = square_window(2, 2, 2, 0);
    suspect("losers-multiplied", image(2, 2, NAN, INFINITY, NAN, NAN));
    KnTensor *grad_x = max_gradient(x->shape, grad, max_pooled(x, window), window);
    expect_tensor(grad_x, image(2, 2, 0, INFINITY, 0, 0));
}

TORCH(max_kernels, "max_pool", "the values and the gradient match PyTorch") {
    KnTensor *x = torch_contiguous("x");
    KnWindow window = torch_window(x->shape, torch_pair("kernel"));
    Pooled pooled = max_pooled(x, window);
    expect_torch(pooled.out, "out");
    KnTensor *grad_x = max_gradient(x->shape, torch_contiguous("upstream"), pooled, window);
    expect_torch(grad_x, "grad_x");
}

SEEDED(max_kernels, "argmax names a tap that holds out, no tap holds more, and grad goes there") {
    use_device(KN_CPU);
    KnWindow window = draw_window(6, true);
    KnTensor *x = drawn("x", draw_images(window));
    Pooled pooled = max_pooled(x, window);
    for (int64_t i = 0; i < elements(pooled.out->shape); i++) {
        int64_t plane = i / positions_in(window) * pixels_in(window);
        int64_t winner = (int64_t)get(pooled.argmax, i);
        double out = get(pooled.out, i);
        expect(winner >= 0 && winner < taps_in(window), "argmax names tap %d", (int)winner);
        for (int64_t tap = 0; tap < taps_in(window); tap++) {
            int64_t pixel = pixel_under(window, i % positions_in(window), tap);
            double value = pixel < 0 ? -INFINITY : get(x, plane + pixel);
            expect(tap == winner ? value == out : value <= out,
                   "element %d of out is %g and of argmax %d, but tap %d lies on %g", (int)i, out,
                   (int)winner, (int)tap, value);
        }
    }
    emit("argmax", pooled.argmax);
    KnTensor *grad = drawn("grad", pooled.out->shape);
    double sum_of_x_times_grad_x =
        dot(x, emit("grad_x", max_gradient(x->shape, grad, pooled, window)));
    expect_number_within(sum_of_x_times_grad_x, dot(grad, emit("out", pooled.out)), LONG_SUM);
}

// avg_kernels

static KnTensor *avg_pooled(const KnTensor *x, KnWindow window) {
    KnTensor *out = unwritten(output_shape(x->shape.size[0], x->shape.size[1], window));
    kn_avg_pool2d_cpu(out, x, window);
    return out;
}

static KnTensor *avg_gradient(KnShape x, const KnTensor *grad, KnWindow window) {
    KnTensor *grad_x = unwritten(x);
    kn_avg_pool2d_backward_cpu(grad_x, grad, window);
    return grad_x;
}

EXAMPLE(avg_kernels, "each window gives its mean, and shares its gradient out equally") {
    KnTensor *x = shown("x", image(3, 3, 1, 2, 3, 4, 5, 6, 7, 8, 9));
    KnWindow window = square_window(3, 2, 1, 0);
    KnTensor *out = avg_pooled(x, window);
    expect_tensor(out, image(2, 2, 3, 4, 6, 7));
    KnTensor *grad_x = avg_gradient(x->shape, shown("grad", image(2, 2, 4, 4, 4, 8)), window);
    expect_tensor(grad_x, image(3, 3, 1, 2, 1, 2, 5, 3, 1, 3, 2));
}

EXAMPLE(avg_kernels, "padding counts, as zeros") {
    KnTensor *out = avg_pooled(shown("x", image(1, 1, 18)), square_window(1, 3, 1, 1));
    suspect("padding-not-counted", image(1, 1, 18));
    expect_tensor(out, image(1, 1, 2));
}

TORCH(avg_kernels, "avg_pool", "the values and the gradient match PyTorch") {
    KnTensor *x = torch_contiguous("x");
    KnWindow window = torch_window(x->shape, torch_pair("kernel"));
    KnTensor *out = avg_pooled(x, window);
    expect_torch(out, "out");
    KnTensor *grad_x = avg_gradient(x->shape, torch_contiguous("upstream"), window);
    expect_torch(grad_x, "grad_x");
}

SEEDED(avg_kernels, "it is a convolution of each channel with equal weights") {
    use_device(KN_CPU);
    KnWindow window = draw_window(6, true);
    KnTensor *x = drawn("x", draw_images(window)), *out = emit("out", avg_pooled(x, window));
    int64_t channels = x->shape.size[1];
    KnTensor *wanted = unwritten(out->shape);
    KnTensor *weight = filled(KN_SHAPE(channels, 1, window.height.kernel, window.width.kernel),
                              KN_FLOAT32, 1 / (double)taps_in(window));
    kn_direct_conv2d_cpu(wanted, x, weight, NULL,
                         (KnConvGeometry){x->shape.size[0], channels, channels, channels, window});
    expect_tensor(out, wanted);
    KnTensor *grad = drawn("grad", out->shape);
    double sum_of_x_times_grad_x = dot(x, emit("grad_x", avg_gradient(x->shape, grad, window)));
    expect_number_within(sum_of_x_times_grad_x, dot(grad, out), LONG_SUM);
}

// pool_ops

static const KnPoolOptions DEFAULTS = {0};

typedef struct {
    bool max;
    KnPair kernel;
    KnPoolOptions options;
} Pool;

static KnTensor *pool_of(KnTensors inputs, void *context) {
    const Pool *pool = context;
    return (pool->max ? kn_max_pool2d : kn_avg_pool2d)(inputs.at[0], pool->kernel, pool->options);
}

static Pool draw_pool(KnWindow window) {
    KnAxis h = window.height, w = window.width;
    Pool pool = {draw_bool(),
                 {(int)h.kernel, (int)w.kernel},
                 {{(int)h.stride, (int)w.stride}, {(int)h.padding, (int)w.padding}}};
    given("%s pooling", pool.max ? "max" : "average");
    return pool;
}

EXAMPLE(pool_ops, "with no stride given, the windows lie side by side") {
    KnTensor *x = leaf(shown("x", image(2, 6, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)));
    KnPair kernel = {1, 3};
    given("kernel = {1, 3}");
    hint("pool-stride-default");
    expect_tensor(kn_max_pool2d(x, kernel, DEFAULTS), image(2, 2, 3, 6, 9, 12));
    expect_tensor(kn_avg_pool2d(x, kernel, (KnPoolOptions){.stride = {2, 0}}), image(1, 2, 2, 5));
    hint(NULL);
    expect_one_node(kn_max_pool2d(x, kernel, DEFAULTS));
    expect_one_node(kn_avg_pool2d(x, kernel, DEFAULTS));
}

EXAMPLE(pool_ops, "global pooling gives the mean of each plane") {
    KnTensor *x = leaf(shown("x", floats(KN_SHAPE(1, 2, 2, 2), 1, 2, 3, 6, 0, 0, 0, 4)));
    KnTensor *out = kn_global_avg_pool2d(x);
    expect_tensor(out, floats(KN_SHAPE(1, 2, 1, 1), 3, 1));
    backward_from(out, floats(out->shape, 4, 8));
    expect_tensor(gradient_of(x), floats(x->shape, 1, 1, 1, 1, 2, 2, 2, 2));
    expect_shape(kn_global_avg_pool2d(counting(KN_SHAPE(0, 2, 1, 3)))->shape, KN_SHAPE(0, 2, 1, 1));
}

static void note_argmax(void *dtype, const KnLaunch *launch) {
    if (strcmp(launch->kernel, "max_pool2d") == 0 && kn_tensor_argument(launch, "argmax"))
        *(KnDType *)dtype = kn_tensor_argument(launch, "argmax")->dtype;
}

EXAMPLE(pool_ops, "argmax is uint8 up to 256 taps, and int64 beyond") {
    static KnDType dtype_of_argmax;
    static KnObserver observer = {.before = note_argmax, .context = &dtype_of_argmax};
    hint("argmax-too-narrow");
    kn_add_observer(&observer);
    for (int taps = KN_BYTE_TAPS; taps <= KN_BYTE_TAPS + 1; taps++) {
        forget_given();
        given("x is one row of %d, and so is the kernel", taps);
        kn_max_pool2d(leaf(kn_zeros(KN_SHAPE(1, 1, 1, taps))), (KnPair){1, taps}, DEFAULTS);
        expect_text(kn_dtype_name(dtype_of_argmax), taps == KN_BYTE_TAPS ? "uint8" : "int64");
    }
    kn_remove_observer(&observer);
}

EXAMPLE(pool_ops, "whatever the strides, both passes give the kernels contiguous tensors") {
    KnTensor *x = gapped_leaf("x", image(1, 4, 1, 2, 4, 3));
    hint("strides-reach-kernel");
    for (int max = 0; max < 2; max++)
        expect_contiguous_launches("pool2d", pool_of, KN_TENSORS(x),
                                   &(Pool){max, .kernel = {1, 2}});
}

EXAMPLE(pool_ops, "neither pass copies a contiguous tensor") {
    KnTensor *x = zeros_named("x", KN_SHAPE(1, 1, 60, 60)), *out = NULL;
    hint("saves-too-much");
    expect_peak(0, kn_global_avg_pool2d(x));
    for (int max = 0; max < 2; max++) {
        KnTensor *input = leaf(kn_detach(x));
        given("%s pooling with a kernel of {1, 1}", max ? "max" : "average");
        Pool pool = {max, .kernel = {1, 1}};
        expect_peak(3600 + 900, out = pool_of(KN_TENSORS(input), &pool));
        expect_peak(3600, kn_backward_with(out, x));
    }
}

EXAMPLE(pool_ops, "the graph keeps a byte for each output of max pooling, and nothing more") {
    KnTensor *x = zeros_named("x", KN_SHAPE(1, 1, 100, 100));
    KnPair one = {1, 1};
    hint("saves-too-much");
    expect_peak(10000, kn_max_pool2d(x, one, DEFAULTS));
    given("now x requires a gradient");
    expect_graph_keeps(2500, kn_max_pool2d(leaf(x), one, DEFAULTS));
    expect_graph_keeps(0, kn_avg_pool2d(x, one, DEFAULTS));
    KnTensor *small = leaf(counting(KN_SHAPE(1, 1, 2, 2)));
    for (int max = 0; max < 2; max++)
        expect(!keeps_input(pool_of, KN_TENSORS(small), &(Pool){max, .kernel = one}, 0),
               "%s pooling keeps x", max ? "max" : "average");
    KnTensor *transposed = kn_raw_transpose(x, 2, 3);
    expect_kept(100, kn_max_pool2d(transposed, one, (KnPoolOptions){.stride = {10, 10}}));
    expect_kept(100, kn_avg_pool2d(transposed, one, (KnPoolOptions){.stride = {10, 10}}));
}

EXAMPLE(pool_ops, "other shapes and dtypes, and too much padding, fail") {
    KnTensor *x = shown("x", counting(KN_SHAPE(1, 1, 3, 3))),
             *integers = filled(x->shape, KN_INT64, 1);
    KnPair one = {1, 1};
    expect_failure(kn_max_pool2d(counting(KN_SHAPE(1, 1, 3, 3, 1)), one, DEFAULTS),
                   "(1, 1, 3, 3, 1)");
    expect_failure(kn_avg_pool2d(counting(KN_SHAPE(1, 3, 3)), one, DEFAULTS), "(1, 3, 3)");
    expect_failure(kn_max_pool2d(integers, one, DEFAULTS), "");
    expect_failure(kn_avg_pool2d(integers, one, DEFAULTS), "");
    expect_failure(kn_max_pool2d(x, KN_SQUARE(4), DEFAULTS), "");
    expect_failure(kn_avg_pool2d(x, KN_SQUARE(0), DEFAULTS), "");
    expect_failure(kn_max_pool2d(x, one, (KnPoolOptions){.stride = {-1, 1}}), "");
    expect_failure(kn_max_pool2d(x, KN_SQUARE(3), (KnPoolOptions){.padding = {0, 2}}), "");
    expect_failure(kn_avg_pool2d(x, KN_SQUARE(3), (KnPoolOptions){.padding = {2, 0}}), "");
    expect_failure(kn_global_avg_pool2d(counting(KN_SHAPE(1, 1, 3, 3, 1))), "(1, 1, 3, 3, 1)");
    hint("empty-images");
    expect_failure(kn_max_pool2d(counting(KN_SHAPE(1, 0, 3, 3)), one, DEFAULTS), "");
    expect_failure(kn_global_avg_pool2d(counting(KN_SHAPE(1, 1, 0, 3))), "");
    expect_failure(kn_global_avg_pool2d(counting(KN_SHAPE(1, 1, 3, 0))), "");
}

static KnPoolOptions torch_options(void) {
    return (KnPoolOptions){torch_pair("stride"), torch_pair("padding")};
}

TORCH(pool_ops, "max_pool", "max pooling and its gradient match PyTorch") {
    expect_torch_gradients(kn_max_pool2d(torch_leaf("x"), torch_pair("kernel"), torch_options()));
}

TORCH(pool_ops, "avg_pool", "average pooling and its gradient match PyTorch") {
    expect_torch_gradients(kn_avg_pool2d(torch_leaf("x"), torch_pair("kernel"), torch_options()));
}

SEEDED(pool_ops, "any layout gives the same result, and a gradient that fits it") {
    KnWindow window = draw_window(3, true);
    Pool pool = draw_pool(window);
    KnTensor *x = drawn_strided("x", draw_images(window));
    KnTensor *out = pool_of(KN_TENSORS(x), &pool);
    expect_tensor(out, pool_of(KN_TENSORS(copy_of(x)), &pool));
    KnTensor *upstream = draw_tensor(.shape = out->shape);
    backward_from(pool_of(KN_TENSORS(leaf(x)), &pool), upstream);
    double sum_of_x_times_its_gradient = dot(x, emit("grad_x", gradient_of(x)));
    expect_number_within(sum_of_x_times_its_gradient, dot(upstream, emit("out", out)), LONG_SUM);
}

// pool_layers

EXAMPLE(pool_layers, "each layer has its type, no state, and its op's result") {
    KnTensor *x = shown("x", image(2, 2, 1, 2, 3, 6));
    KnModule *max = kn_max_pool2d_new((KnPair){1, 2}, DEFAULTS);
    KnModule *avg = kn_avg_pool2d_new((KnPair){1, 2}, DEFAULTS),
             *global = kn_global_avg_pool2d_new();
    given("kernel = {1, 2}");
    expect_text(max->type, "MaxPool2d");
    expect_text(avg->type, "AvgPool2d");
    expect_text(global->type, "GlobalAvgPool2d");
    expect_text(state_names(max), "");
    expect_bool(max->picks_largest, true);
    expect_bool(avg->picks_largest || global->picks_largest, false);
    expect_tensor(kn_forward(max, x), image(2, 1, 2, 6));
    expect_tensor(kn_forward(avg, x), image(2, 1, 1.5, 4.5));
    expect_tensor(kn_forward(global, x), image(1, 1, 3));
    expect_int(((KnPoolLayer *)max)->kernel.width, 2);
    expect_int(((KnPoolLayer *)avg)->options.stride.width, 0);
}

EXAMPLE(pool_layers, "in a chain, a ReLU before a max pool keeps its values and its gradient") {
    KnTensor *x = kn_set_requires_grad(shown("x", image(1, 6, -1, -2, 3, 3, -4, 5)), true);
    KnModule *pool = kn_max_pool2d_new((KnPair){1, 2}, DEFAULTS);
    given("kernel = {1, 2}, and the loss is the sum");
    KnTensor *out = kn_forward(kn_sequential_new(KN_MODULES(kn_activation_new(kn_relu), pool)), x);
    expect_tensor(out, image(1, 3, 0, 3, 5));
    kn_backward(kn_sum(out, KN_ALL_DIMS, false));
    expect_tensor(gradient_of(x), image(1, 6, 0, 0, 1, 0, 0, 1));
}

SEEDED(pool_layers, "a layer hands its kernel and options to its op") {
    KnWindow window = draw_window(4, true);
    Pool pool = draw_pool(window);
    KnTensor *x = drawn("x", draw_images(window));
    KnModule *layer = (pool.max ? kn_max_pool2d_new : kn_avg_pool2d_new)(pool.kernel, pool.options);
    KnTensor *out = emit("out", kn_forward(layer, x));
    expect_tensor(out, pool_of(KN_TENSORS(x), &pool));
}
