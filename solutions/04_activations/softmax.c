#include "softmax.h"

// A NaN may be skipped here: it reaches every result through the sum of the exponentials.
float kn_line_max(const float *x, KnLine line) {
    float largest = -INFINITY;
    for (int64_t i = 0; i < line.length; i++)
        largest = x[i * line.step] > largest ? x[i * line.step] : largest;
    return largest;
}

// After the shift no exponential is above 1 and one is exactly 1, so the total is safe to divide
// by. `out` holds them meanwhile, so that each is computed once.
void kn_softmax_line(float *out, const float *x, KnLine line) {
    float shift = kn_line_max(x, line);
    double total = 0;
    for (int64_t i = 0; i < line.length; i++) {
        out[i * line.step] = expf(x[i * line.step] - shift);
        total += out[i * line.step];
    }
    float scale = (float)(1 / total);
    for (int64_t i = 0; i < line.length; i++)
        out[i * line.step] *= scale;
}

// dy_j/dx_i = y_j ([i = j] - y_i). Summed against grad, the matrix shrinks to one average.
void kn_softmax_grad_line(float *out, const float *grad, const float *y, KnLine line) {
    double average = 0;
#pragma omp simd reduction(+ : average)
    for (int64_t i = 0; i < line.length; i++)
        average += grad[i * line.step] * y[i * line.step];
    for (int64_t i = 0; i < line.length; i++)
        out[i * line.step] = y[i * line.step] * (grad[i * line.step] - (float)average);
}

// The step comes from the shape: a contiguous tensor may have any stride where its size is 1.
static KnLine line_along(KnShape shape, int dim) {
    int64_t strides[KN_MAX_DIMS];
    kn_contiguous_strides(shape, strides);
    return (KnLine){.length = shape.size[dim], .step = strides[dim]};
}

// A contiguous tensor is a row of blocks, each of `step` lines that are interleaved.
void kn_softmax_cpu(KnTensor *out, const KnTensor *x, int dim, bool take_log) {
    KnLine line = line_along(x->shape, dim);
    float *to = kn_data(out);
    const float *from = kn_data(x);
    for (int64_t block = 0, n = kn_numel(x->shape); block < n; block += line.length * line.step)
        for (int64_t first = block; first < block + line.step; first++)
            (take_log ? kn_log_softmax_line : kn_softmax_line)(to + first, from + first, line);
}

void kn_softmax_backward_cpu(KnTensor *out, const KnTensor *grad, const KnTensor *y, int dim,
                             bool take_log) {
    KnLine line = line_along(y->shape, dim);
    float *to = kn_data(out);
    const float *grads = kn_data(grad), *ys = kn_data(y);
    for (int64_t block = 0, n = kn_numel(y->shape); block < n; block += line.length * line.step)
        for (int64_t first = block; first < block + line.step; first++)
            if (take_log)
                kn_log_softmax_grad_line(to + first, grads + first, ys + first, line);
            else
                kn_softmax_grad_line(to + first, grads + first, ys + first, line);
}

typedef struct {
    int dim;
    bool take_log;
} Softmax;

static KnTensor *softmax(const char *name, KnTensor *x, int dim, bool take_log) {
    kn_require_float(name, "x", x);
    Softmax args = {kn_wrap_dim(name, dim, x->shape.ndim), take_log};
    KnTensor *out = kn_empty_like(x);
    KnScope scope = kn_scope_open(); // a copy of x goes as soon as the kernel has read it
    kn_launch_softmax(out, kn_raw_contiguous(x), args.dim, take_log);
    kn_scope_close(scope);
    return kn_record(out, (KnRecord){name, kn_softmax_backward, .inputs = KN_TENSORS(x),
                                     .saved = KN_TENSORS(out), .args = KN_ARGS(args)});
}

KnTensor *kn_softmax(KnTensor *x, int dim) {
    return softmax("softmax", x, dim, false);
}

void kn_softmax_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const Softmax *args = node->args;
    grads[0] = kn_empty_like(grad);
    kn_launch_softmax_backward(grads[0], kn_raw_contiguous(grad), kn_saved(node, 0), args->dim,
                               args->take_log);
}

double kn_line_log_sum(const float *x, float shift, KnLine line) {
    double total = 0;
    for (int64_t i = 0; i < line.length; i++)
        total += expf(x[i * line.step] - shift);
    return log(total);
}

// The shift comes off first. Added to a large shift, the small logarithm would be rounded away.
void kn_log_softmax_line(float *out, const float *x, KnLine line) {
    float shift = kn_line_max(x, line);
    float log_sum = (float)kn_line_log_sum(x, shift, line);
    for (int64_t i = 0; i < line.length; i++)
        out[i * line.step] = (x[i * line.step] - shift) - log_sum;
}

// dy_j/dx_i = [i = j] - p_i, and the probability p_i is exp(y_i).
void kn_log_softmax_grad_line(float *out, const float *grad, const float *y, KnLine line) {
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < line.length; i++)
        total += grad[i * line.step];
    for (int64_t i = 0; i < line.length; i++)
        out[i * line.step] = grad[i * line.step] - expf(y[i * line.step]) * (float)total;
}

KnTensor *kn_log_softmax(KnTensor *x, int dim) {
    return softmax("log_softmax", x, dim, true);
}
