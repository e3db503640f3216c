#include "cuda_images.h"

// The numbers of the winning taps. One of the two is NULL, or both are.
typedef struct {
    uint8_t *narrow;
    int64_t *wide;
} Winners;

static Winners winners_of(const KnTensor *argmax) {
    Winners winners = {argmax && argmax->dtype == KN_UINT8 ? (uint8_t *)kn_data(argmax) : NULL,
                       argmax && argmax->dtype == KN_INT64 ? (int64_t *)kn_data(argmax) : NULL};
    return winners;
}

static __global__ void max_pool_kernel(KnFloats out, Winners winners, KnFloats x, int64_t n,
                                       KnWindow window) {
    KN_FOR_GRID(i, n) {
        KnPixel at = kn_output_pixel(window, i);
        float best = 0;
        int64_t winner = -1;
        KN_FOR_TAPS(window) {
            int64_t from = kn_under_tap(window, at, u, v);
            float value = from < 0 ? 0 : kn_get(x, from);
            if (from >= 0 && (winner < 0 || value > best || isnan(value))) {
                best = value;
                winner = u * window.width.kernel + v;
            }
        }
        kn_put(out, i, best);
        if (winners.narrow)
            winners.narrow[i] = (uint8_t)winner;
        if (winners.wide)
            winners.wide[i] = winner;
    }
}

void kn_max_pool2d_cuda(KnTensor *out, KnTensor *argmax, const KnTensor *x, KnWindow window) {
    int64_t n = kn_numel(out->shape);
    KN_LAUNCH(max_pool_kernel, kn_grid_for(n), KN_FLAT_BLOCK, kn_floats(out), winners_of(argmax),
              kn_floats(x), n, window);
}

static __global__ void max_pool_backward_kernel(KnFloats grad_x, KnFloats grad, Winners winners,
                                                int64_t n, KnWindow window) {
    KN_FOR_GRID(i, n) {
        KnPixel at = kn_input_pixel(window, i);
        float sum = 0;
        KN_FOR_TAPS(window) {
            int64_t from = kn_over_input(window, at, u, v), tap = u * window.width.kernel + v;
            if (from >= 0 && tap == (winners.narrow ? winners.narrow[from] : winners.wide[from]))
                sum += kn_get(grad, from);
        }
        kn_put(grad_x, i, sum);
    }
}

void kn_max_pool2d_backward_cuda(KnTensor *grad_x, const KnTensor *grad, const KnTensor *argmax,
                                 KnWindow window) {
    int64_t n = kn_numel(grad_x->shape);
    KN_LAUNCH(max_pool_backward_kernel, kn_grid_for(n), KN_FLAT_BLOCK, kn_floats(grad_x),
              kn_floats(grad), winners_of(argmax), n, window);
}

// For each image and group, out (filters, positions) is the weight (filters, depth) times the
// columns (depth, positions).
typedef struct {
    int64_t groups, filters, depth, positions;
    int64_t bundle; // images at a time
} Product;

static Product product_of(KnConvGeometry g) {
    KnAxis h = g.window.height, w = g.window.width;
    Product p = {g.groups, g.out_channels / g.groups,
                 g.in_channels / g.groups * h.kernel * w.kernel, h.out * w.out, 0};
    int64_t for_one_image = p.groups * p.depth * (p.positions + p.filters);
    p.bundle = kn_between(1, KN_BUNDLE_FLOATS / for_one_image, KN_BUNDLE_IMAGES);
    return p;
}

static KnShape matrices(Product p, int64_t images, int64_t rows, int64_t columns) {
    KnShape shape = {4, {images, p.groups, rows, columns}};
    return shape;
}

// The last bundle may be short.
static KnTensor *bundle_of(const KnTensor *t, Product p, int64_t first) {
    return kn_raw_slice(t, 0, first, first + p.bundle, 1);
}

// A bundle of `out` or of its gradient, as matrices.
static KnTensor *outputs_of(const KnTensor *t, Product p, int64_t first) {
    return kn_raw_reshape(bundle_of(t, p, first), matrices(p, -1, p.filters, p.positions));
}

// The same matrices for every image, with no copy.
static KnTensor *filters_of(const KnTensor *weight, Product p, int64_t images) {
    return kn_raw_expand(kn_raw_reshape(weight, matrices(p, 1, p.filters, p.depth)),
                         matrices(p, images, p.filters, p.depth));
}

// A thread has one position in one plane, and writes what lies under each tap.
static __global__ void im2col_kernel(float *columns, KnFloats x, int64_t n, KnWindow window) {
    int64_t taps = window.height.kernel * window.width.kernel;
    int64_t positions = window.height.out * window.width.out;
    KN_FOR_GRID(i, n) {
        KnPixel at = kn_output_pixel(window, i);
        int64_t to = i + at.plane * (taps - 1) * positions;
        KN_FOR_TAPS(window) {
            int64_t from = kn_under_tap(window, at, u, v);
            columns[to] = from < 0 ? 0 : kn_get(x, from);
            to += positions;
        }
    }
}

static KnTensor *columns_of(const KnTensor *images, Product p, KnWindow window) {
    int64_t count = images->shape.size[0], n = count * images->shape.size[1] * p.positions;
    KnTensor *columns = kn_empty(matrices(p, count, p.depth, p.positions), KN_FLOAT32, KN_CUDA);
    KN_LAUNCH(im2col_kernel, kn_grid_for(n), KN_FLAT_BLOCK, (float *)kn_data(columns),
              kn_floats(images), n, window);
    return columns;
}

// The shape under which a bias broadcasts against a batch.
static KnTensor *by_channel(const KnTensor *bias) {
    KnShape shape = {4, {1, bias->shape.size[0], 1, 1}};
    return kn_raw_reshape(bias, shape);
}

void kn_conv2d_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight, const KnTensor *bias,
                    KnConvGeometry geometry) {
    Product p = product_of(geometry);
    for (int64_t first = 0; first < geometry.batch; first += p.bundle) {
        KnScope scope = kn_scope_open();
        if (bias) // the product is then added on top
            kn_cast_cuda(bundle_of(out, p, first), by_channel(bias));
        KnTensor *columns = columns_of(bundle_of(x, p, first), p, geometry.window);
        kn_launch_matmul(outputs_of(out, p, first), filters_of(weight, p, columns->shape.size[0]),
                         columns, bias != NULL);
        kn_scope_close(scope);
    }
}

// A thread has one pixel, and fetches it back from the row of each tap that lay on it.
static __global__ void col2im_kernel(KnFloats grad_x, const float *columns, int64_t n,
                                     KnWindow window) {
    int64_t taps = window.height.kernel * window.width.kernel;
    KN_FOR_GRID(i, n) {
        KnPixel at = kn_input_pixel(window, i);
        at.plane *= taps; // a row of the columns is laid out like a plane of the output
        float sum = 0;
        KN_FOR_TAPS(window) {
            int64_t from = kn_over_input(window, at, u, v);
            sum += from < 0 ? 0 : columns[from];
            at.plane++;
        }
        kn_put(grad_x, i, sum);
    }
}

void kn_conv2d_grad_input_cuda(KnTensor *grad_x, const KnTensor *grad, const KnTensor *weight,
                               KnConvGeometry geometry) {
    Product p = product_of(geometry);
    for (int64_t first = 0; first < geometry.batch; first += p.bundle) {
        KnScope scope = kn_scope_open();
        KnTensor *images = bundle_of(grad_x, p, first);
        int64_t count = images->shape.size[0], n = kn_numel(images->shape);
        KnTensor *columns = kn_empty(matrices(p, count, p.depth, p.positions), KN_FLOAT32, KN_CUDA);
        kn_launch_matmul(columns, kn_raw_transpose(filters_of(weight, p, count), 2, 3),
                         outputs_of(grad, p, first), false);
        KN_LAUNCH(col2im_kernel, kn_grid_for(n), KN_FLAT_BLOCK, kn_floats(images),
                  (const float *)kn_data(columns), n, geometry.window);
        kn_scope_close(scope);
    }
}

// The images of a bundle run at once, so each has a sum of its own, and those are added at the end.
static void write_grad_weight(KnTensor *grad_weight, const KnTensor *grad, const KnTensor *x,
                              KnConvGeometry geometry) {
    Product p = product_of(geometry);
    int64_t places = kn_between(0, geometry.batch, p.bundle);
    KnTensor *sums = kn_empty(matrices(p, places, p.filters, p.depth), KN_FLOAT32, KN_CUDA);
    for (int64_t first = 0; first < geometry.batch; first += p.bundle) {
        KnScope scope = kn_scope_open();
        KnTensor *columns = columns_of(bundle_of(x, p, first), p, geometry.window);
        kn_launch_matmul(kn_raw_slice(sums, 0, 0, columns->shape.size[0], 1),
                         outputs_of(grad, p, first), kn_raw_transpose(columns, 2, 3), first > 0);
        kn_scope_close(scope);
    }
    kn_reduce_cuda(KN_SUM, kn_raw_reshape(grad_weight, matrices(p, 1, p.filters, p.depth)), sums);
}

void kn_conv2d_grad_weight_cuda(KnTensor *grad_weight, KnTensor *grad_bias, const KnTensor *grad,
                                const KnTensor *x, KnConvGeometry geometry) {
    KnScope scope = kn_scope_open();
    if (grad_bias)
        kn_reduce_cuda(KN_SUM, by_channel(grad_bias), grad);
    if (grad_weight)
        write_grad_weight(grad_weight, grad, x, geometry);
    kn_scope_close(scope);
}
