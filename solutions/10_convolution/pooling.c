#include "pooling.h"

// The window at one position: where its first tap lies, and which of its taps are on the image.
typedef struct {
    int64_t corner; // in elements from the start of x; on padding, it may be negative
    KnSpan rows, columns;
} Place;

static KnSpan taps_inside(KnAxis axis, int64_t start) {
    return (KnSpan){start < 0 ? -start : 0,
                    axis.in - start < axis.kernel ? axis.in - start : axis.kernel};
}

// `line` counts the rows of out through all its planes.
static inline Place place_of(KnWindow window, int64_t line, int64_t j) {
    KnAxis h = window.height, w = window.width;
    int64_t top = line % h.out * h.stride - h.padding, left = j * w.stride - w.padding;
    return (Place){(line / h.out * h.in + top) * w.in + left, taps_inside(h, top),
                   taps_inside(w, left)};
}

static int64_t lines_of(const KnTensor *out) {
    return out->shape.size[0] * out->shape.size[1] * out->shape.size[2];
}

static int64_t taps_of(KnWindow window) {
    return window.height.kernel * window.width.kernel;
}

typedef struct {
    float value;
    int64_t tap;
} Winner;

// `wanted ? a : b` with no branch: -1 has every bit set, and 0 has none.
static int64_t choose(bool wanted, int64_t a, int64_t b) {
    return b + ((a - b) & -(int64_t)wanted);
}

// Which tap wins is as good as random, so a branch on it would often be mispredicted.
static Winner winner_at(Place place, const float *x, KnAxis w) {
    Winner best = {-INFINITY, place.rows.first * w.kernel + place.columns.first};
    for (int64_t u = place.rows.first; u < place.rows.end; u++)
        for (int64_t v = place.columns.first; v < place.columns.end; v++) {
            float value = x[place.corner + u * w.in + v];
            best.tap = choose(value > best.value, u * w.kernel + v, best.tap);
            best.value = value > best.value ? value : best.value;
            if (isnan(value))
                best = (Winner){value, u * w.kernel + v};
        }
    return best;
}

void kn_max_pool2d_cpu(KnTensor *out, KnTensor *argmax, const KnTensor *x, KnWindow window) {
    const float *from = kn_data(x);
    float *to = kn_data(out);
    uint8_t *narrow = argmax && argmax->dtype == KN_UINT8 ? kn_data(argmax) : NULL;
    int64_t *wide = argmax && argmax->dtype == KN_INT64 ? kn_data(argmax) : NULL;
    for (int64_t line = 0, lines = lines_of(out); line < lines; line++)
        for (int64_t j = 0; j < window.width.out; j++) {
            Winner best = winner_at(place_of(window, line, j), from, window.width);
            *to++ = best.value;
            if (narrow)
                *narrow++ = (uint8_t)best.tap;
            if (wide)
                *wide++ = best.tap;
        }
}

void kn_max_pool2d_backward_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *argmax,
                                KnWindow window) {
    KnAxis w = window.width;
    const float *from = kn_data(grad);
    const uint8_t *narrow = kn_data(argmax);
    const int64_t *wide = kn_data(argmax);
    float *to = kn_data(grad_x);
    kn_launch_fill(grad_x, 0);
    for (int64_t line = 0, lines = lines_of(grad); line < lines; line++)
        for (int64_t j = 0; j < w.out; j++) {
            int64_t tap = argmax->dtype == KN_UINT8 ? *narrow++ : *wide++;
            int64_t u = tap / w.kernel, v = tap % w.kernel;
            to[place_of(window, line, j).corner + u * w.in + v] += *from++;
        }
}

void kn_avg_pool2d_cpu(KnTensor *out, const KnTensor *x, KnWindow window) {
    const float *from = kn_data(x);
    float *to = kn_data(out);
    for (int64_t line = 0, lines = lines_of(out); line < lines; line++)
        for (int64_t j = 0; j < window.width.out; j++) {
            Place place = place_of(window, line, j);
            float sum = 0;
            for (int64_t u = place.rows.first; u < place.rows.end; u++)
                for (int64_t v = place.columns.first; v < place.columns.end; v++)
                    sum += from[place.corner + u * window.width.in + v];
            *to++ = sum / (float)taps_of(window);
        }
}

void kn_avg_pool2d_backward_cpu(KnTensor *grad_x, const KnTensor *grad, KnWindow window) {
    const float *from = kn_data(grad);
    float *to = kn_data(grad_x);
    kn_launch_fill(grad_x, 0);
    for (int64_t line = 0, lines = lines_of(grad); line < lines; line++)
        for (int64_t j = 0; j < window.width.out; j++) {
            Place place = place_of(window, line, j);
            float share = *from++ / (float)taps_of(window);
            for (int64_t u = place.rows.first; u < place.rows.end; u++)
                for (int64_t v = place.columns.first; v < place.columns.end; v++)
                    to[place.corner + u * window.width.in + v] += share;
        }
}

static void check_images(const char *op, const KnTensor *x) {
    const int64_t *size = x->shape.size;
    kn_require_dtype(op, "x", x->dtype, KN_FLOAT32);
    kn_require(x->shape.ndim == 4 && size[1] > 0 && size[2] > 0 && size[3] > 0, op,
               "x has shape %s, expected (N, C, H, W), of which only N may be 0",
               kn_shape_text(x->shape).text);
}

static KnAxis pool_axis(const char *op, int64_t in, int kernel, int stride, int padding) {
    KnAxis axis = {in, kernel, stride == 0 ? kernel : stride, padding, .dilation = 1};
    axis.out = kn_window_positions(op, axis);
    kn_require(padding <= kernel / 2, op, "the padding is %d, more than half the kernel of %d",
               padding, kernel);
    return axis;
}

static KnWindow pool_window(const char *op, const KnTensor *x, KnPair kernel,
                            KnPoolOptions options) {
    check_images(op, x);
    KnPair stride = options.stride, padding = options.padding;
    return (KnWindow){pool_axis(op, x->shape.size[2], kernel.height, stride.height, padding.height),
                      pool_axis(op, x->shape.size[3], kernel.width, stride.width, padding.width)};
}

static KnTensor *one_per_position(const KnTensor *x, KnWindow window, KnDType dtype) {
    const int64_t *size = x->shape.size;
    return kn_empty(KN_SHAPE(size[0], size[1], window.height.out, window.width.out), dtype,
                    x->device);
}

KnTensor *kn_max_pool2d(KnTensor *x, KnPair kernel, KnPoolOptions options) {
    KnWindow window = pool_window("max_pool2d", x, kernel, options);
    KnScope scope = kn_scope_open();
    KnDType numbers = taps_of(window) <= KN_BYTE_TAPS ? KN_UINT8 : KN_INT64;
    KnTensor *out = one_per_position(x, window, KN_FLOAT32);
    KnTensor *argmax = kn_needs_grad(x) ? one_per_position(x, window, numbers) : NULL;
    kn_launch_max_pool2d(out, argmax, kn_raw_contiguous(x), window);
    kn_record(out, (KnRecord){"max_pool2d", kn_max_pool2d_backward, .inputs = KN_TENSORS(x),
                              .saved = KN_TENSORS(argmax), .args = KN_ARGS(window)});
    return kn_scope_return(scope, out);
}

void kn_max_pool2d_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const KnWindow *window = node->args;
    grads[0] = kn_empty(node->inputs[0].shape, KN_FLOAT32, grad->device);
    kn_launch_max_pool2d_backward(grads[0], kn_raw_contiguous(grad), kn_saved(node, 0), *window);
}

KnTensor *kn_avg_pool2d(KnTensor *x, KnPair kernel, KnPoolOptions options) {
    KnWindow window = pool_window("avg_pool2d", x, kernel, options);
    KnScope scope = kn_scope_open();
    KnTensor *out = one_per_position(x, window, KN_FLOAT32);
    kn_launch_avg_pool2d(out, kn_raw_contiguous(x), window);
    kn_record(out, (KnRecord){"avg_pool2d", kn_avg_pool2d_backward, .inputs = KN_TENSORS(x),
                              .args = KN_ARGS(window)});
    return kn_scope_return(scope, out);
}

void kn_avg_pool2d_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const KnWindow *window = node->args;
    grads[0] = kn_empty(node->inputs[0].shape, KN_FLOAT32, grad->device);
    kn_launch_avg_pool2d_backward(grads[0], kn_raw_contiguous(grad), *window);
}

KnTensor *kn_global_avg_pool2d(KnTensor *x) {
    check_images("global_avg_pool2d", x);
    KnScope scope = kn_scope_open();
    return kn_scope_return(scope, kn_mean(x, KN_DIMS(2, 3), true));
}

static KnTensor *max_pool_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    const KnPoolLayer *layer = (const KnPoolLayer *)self;
    return kn_max_pool2d(x, layer->kernel, layer->options);
}

static KnTensor *avg_pool_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    const KnPoolLayer *layer = (const KnPoolLayer *)self;
    return kn_avg_pool2d(x, layer->kernel, layer->options);
}

static KnTensor *global_avg_pool_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)self, (void)extras;
    return kn_global_avg_pool2d(x);
}

static KnModule *pool_new(const char *type, KnForward *forward, KnPair kernel,
                          KnPoolOptions options) {
    KnPoolLayer *layer = kn_module_new(sizeof *layer, type, forward, NULL);
    layer->kernel = kernel;
    layer->options = options;
    return &layer->module;
}

KnModule *kn_max_pool2d_new(KnPair kernel, KnPoolOptions options) {
    KnModule *layer = pool_new("MaxPool2d", max_pool_forward, kernel, options);
    layer->picks_largest = true;
    return layer;
}

KnModule *kn_avg_pool2d_new(KnPair kernel, KnPoolOptions options) {
    return pool_new("AvgPool2d", avg_pool_forward, kernel, options);
}

KnModule *kn_global_avg_pool2d_new(void) {
    return kn_module_new(sizeof(KnModule), "GlobalAvgPool2d", global_avg_pool_forward, NULL);
}
