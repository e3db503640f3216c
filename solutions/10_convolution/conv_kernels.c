#include "conv_kernels.h"

// The sizes of one group of one image, which is a convolution of its own. Since the tensors are
// contiguous, group g of image n is *piece* number n × groups + g of both x and out.
typedef struct {
    int64_t count, channels, filters;
    int64_t plane, positions; // the elements of a plane of x, and of out
    int64_t depth;            // the weights of one filter
} Pieces;

static Pieces pieces_of(KnConvGeometry geometry) {
    KnAxis h = geometry.window.height, w = geometry.window.width;
    int64_t channels = geometry.in_channels / geometry.groups;
    return (Pieces){.count = geometry.batch * geometry.groups,
                    .channels = channels,
                    .filters = geometry.out_channels / geometry.groups,
                    .plane = h.in * w.in,
                    .positions = h.out * w.out,
                    .depth = channels * h.kernel * w.kernel};
}

static float *image_of(const KnTensor *x, Pieces p, int64_t piece) {
    return (float *)kn_data(x) + piece * p.channels * p.plane;
}

// One filter at one position.
static float response(const float *filter, const float *image, int64_t channels, KnWindow window,
                      int64_t position) {
    KnAxis h = window.height, w = window.width;
    int64_t top = position / w.out * h.stride - h.padding;
    int64_t left = position % w.out * w.stride - w.padding;
    float sum = 0;
    for (int64_t c = 0; c < channels; c++)
        for (int64_t u = 0; u < h.kernel; u++)
            for (int64_t v = 0; v < w.kernel; v++, filter++) {
                int64_t row = top + u * h.dilation, column = left + v * w.dilation;
                if (row >= 0 && row < h.in && column >= 0 && column < w.in)
                    sum += *filter * image[(c * h.in + row) * w.in + column];
            }
    return sum;
}

void kn_direct_conv2d_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias, KnConvGeometry geometry) {
    Pieces p = pieces_of(geometry);
    float *to = kn_data(out);
    for (int64_t n = 0; n < geometry.batch; n++)
        for (int64_t f = 0; f < geometry.out_channels; f++) {
            const float *image = image_of(x, p, n * geometry.groups + f / p.filters);
            const float *filter = (const float *)kn_data(weight) + f * p.depth;
            float start = bias ? ((const float *)kn_data(bias))[f] : 0;
            for (int64_t position = 0; position < p.positions; position++)
                *to++ = start + response(filter, image, p.channels, geometry.window, position);
        }
}

// A view of matrix number i of a contiguous tensor that is read as a stack of them.
static KnTensor *matrix_of(const KnTensor *t, int64_t i, int64_t rows, int64_t columns) {
    return kn_raw_select(kn_raw_reshape(t, KN_SHAPE(-1, rows, columns)), 0, i);
}

static KnTensor *new_columns(Pieces p, KnDevice device) {
    return kn_empty(KN_SHAPE(p.depth, p.positions), KN_FLOAT32, device);
}

static void fill_rows(KnTensor *matrix, const float *values) {
    float *to = kn_data(matrix);
    int64_t rows = matrix->shape.size[0], length = matrix->shape.size[1];
    for (int64_t i = 0; i < rows; i++) {
        float value = values[i];
        for (int64_t j = 0; j < length; j++)
            *to++ = value;
    }
}

// For each piece:  out (filters, positions) = weight (filters, depth) × columns (depth, positions).
void kn_conv2d_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight, const KnTensor *bias,
                   KnConvGeometry geometry) {
    KnScope scope = kn_scope_open();
    Pieces p = pieces_of(geometry);
    KnTensor *columns = new_columns(p, out->device);
    for (int64_t i = 0; i < p.count; i++) {
        KnScope piece = kn_scope_open();
        int64_t group = i % geometry.groups;
        KnTensor *filters = matrix_of(weight, group, p.filters, p.depth);
        KnTensor *result = matrix_of(out, i, p.filters, p.positions);
        kn_im2col(kn_data(columns), image_of(x, p, i), p.channels, geometry.window);
        if (bias) // the product is then added on top
            fill_rows(result, (const float *)kn_data(bias) + group * p.filters);
        kn_launch_matmul(result, filters, columns, bias != NULL);
        kn_scope_close(piece);
    }
    kn_scope_close(scope);
}

// The gradient of the columns is weightᵀ × grad, and kn_col2im takes it back to the pixels.
void kn_conv2d_grad_input_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *weight,
                              KnConvGeometry geometry) {
    KnScope scope = kn_scope_open();
    Pieces p = pieces_of(geometry);
    KnTensor *columns = new_columns(p, grad->device);
    kn_launch_fill(grad_x, 0);
    for (int64_t i = 0; i < p.count; i++) {
        KnScope piece = kn_scope_open();
        KnTensor *upstream = matrix_of(grad, i, p.filters, p.positions);
        KnTensor *filters = matrix_of(weight, i % geometry.groups, p.filters, p.depth);
        kn_launch_matmul(columns, kn_raw_transpose(filters, 0, 1), upstream, false);
        kn_col2im(image_of(grad_x, p, i), kn_data(columns), p.channels, geometry.window);
        kn_scope_close(piece);
    }
    kn_scope_close(scope);
}

// Every image adds grad × columnsᵀ. The columns are made again, which is cheaper than keeping them.
static void write_grad_weight(KnTensor *grad_weight, const KnTensor *grad, const KnTensor *x,
                              KnConvGeometry geometry) {
    Pieces p = pieces_of(geometry);
    KnTensor *columns = new_columns(p, grad->device), *patches = kn_raw_transpose(columns, 0, 1);
    kn_launch_fill(grad_weight, 0);
    for (int64_t i = 0; i < p.count; i++) {
        KnScope piece = kn_scope_open();
        KnTensor *total = matrix_of(grad_weight, i % geometry.groups, p.filters, p.depth);
        KnTensor *upstream = matrix_of(grad, i, p.filters, p.positions);
        kn_im2col(kn_data(columns), image_of(x, p, i), p.channels, geometry.window);
        kn_launch_matmul(total, upstream, patches, true);
        kn_scope_close(piece);
    }
}

void kn_conv2d_grad_weight_cpu(KnTensor *grad_weight, KnTensor *grad_bias, const KnTensor *grad,
                               const KnTensor *x, KnConvGeometry geometry) {
    KnScope scope = kn_scope_open();
    if (grad_weight)
        write_grad_weight(grad_weight, grad, x, geometry);
    if (grad_bias)
        kn_launch_reduce(KN_SUM, kn_raw_reshape(grad_bias, KN_SHAPE(1, -1, 1, 1)), grad);
    kn_scope_close(scope);
}
