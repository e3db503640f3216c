#include "row_norm.h"

static float *floats_of(const KnTensor *t) {
    return t ? kn_data(t) : NULL;
}

static float *row_of(const KnTensor *t, int64_t i, int64_t n) {
    return (float *)kn_data(t) + i * n;
}

static int64_t row_length(const KnTensor *x) {
    return x->shape.ndim > 0 ? x->shape.size[x->shape.ndim - 1] : 0;
}

static float mean_of(const float *x, int64_t n) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t j = 0; j < n; j++)
        sum += x[j];
    return sum / (float)n;
}

// The mean is subtracted before squaring: afterwards, rounding would have buried the spread.
static float variance_about(float centre, const float *x, int64_t n) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t j = 0; j < n; j++)
        sum += (x[j] - centre) * (x[j] - centre);
    return sum / (float)n;
}

void kn_row_norm_cpu(KnTensor *out, KnTensor *mean, KnTensor *rstd, const KnTensor *x,
                     const KnTensor *weight, const KnTensor *bias, float eps) {
    const float *w = floats_of(weight), *b = floats_of(bias);
    int64_t n = row_length(x), rows = kn_numel(rstd->shape);
    for (int64_t i = 0; i < rows; i++) {
        const float *from = row_of(x, i, n);
        float *restrict to = row_of(out, i, n);
        float centre = mean ? mean_of(from, n) : 0;
        float scale = 1 / sqrtf(variance_about(centre, from, n) + eps);
        for (int64_t j = 0; j < n; j++)
            to[j] = (from[j] - centre) * scale * (w ? w[j] : 1) + (b ? b[j] : 0);
        if (mean)
            floats_of(mean)[i] = centre;
        floats_of(rstd)[i] = scale;
    }
}

// One row, as the backward kernel sees it.
typedef struct {
    const float *x, *grad;
    int64_t n;
    float mean, rstd;
} Row;

static float normalised(Row row, int64_t j) {
    return (row.x[j] - row.mean) * row.rstd;
}

// With z the normalised row and g = grad × weight:  dx = rstd (g - average(g) - z average(g z)).
// The middle term comes through the mean, so RMS norm lacks it.
static void write_grad_x(float *restrict to, Row row, const float *weight, bool centred) {
    float sum_g = 0, sum_gz = 0;
    for (int64_t j = 0; j < row.n; j++)
        to[j] = weight ? row.grad[j] * weight[j] : row.grad[j];
#pragma omp simd reduction(+ : sum_g, sum_gz)
    for (int64_t j = 0; j < row.n; j++) {
        sum_g += to[j];
        sum_gz += to[j] * normalised(row, j);
    }
    float shift = centred ? sum_g / (float)row.n : 0, stretch = sum_gz / (float)row.n;
    for (int64_t j = 0; j < row.n; j++)
        to[j] = row.rstd * (to[j] - shift - normalised(row, j) * stretch);
}

static void add_to_parameters(float *restrict grad_weight, float *restrict grad_bias, Row row) {
    if (grad_weight)
        for (int64_t j = 0; j < row.n; j++)
            grad_weight[j] += row.grad[j] * normalised(row, j);
    if (grad_bias)
        for (int64_t j = 0; j < row.n; j++)
            grad_bias[j] += row.grad[j];
}

void kn_row_norm_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                              const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                              const KnTensor *rstd, const KnTensor *weight) {
    if (grad_weight)
        kn_fill_cpu(grad_weight, 0);
    if (grad_bias)
        kn_fill_cpu(grad_bias, 0);
    int64_t n = row_length(x), rows = kn_numel(rstd->shape);
    for (int64_t i = 0; i < rows; i++) {
        Row row = {row_of(x, i, n), row_of(grad, i, n), n, .mean = mean ? floats_of(mean)[i] : 0,
                   .rstd = floats_of(rstd)[i]};
        if (grad_x)
            write_grad_x(row_of(grad_x, i, n), row, floats_of(weight), mean != NULL);
        add_to_parameters(floats_of(grad_weight), floats_of(grad_bias), row);
    }
}

// A weight or bias as the kernels need it, or NULL.
static KnTensor *checked_vector(const char *op, const char *what, const KnTensor *t, int64_t n) {
    if (!t)
        return NULL;
    kn_require_dtype(op, what, t->dtype, KN_FLOAT32);
    kn_require_shape(op, what, t->shape, KN_SHAPE(n));
    return kn_raw_contiguous(t);
}

static KnTensor *one_per_row(const KnTensor *x) {
    KnShape leading = x->shape;
    leading.ndim--;
    return kn_empty(leading, KN_FLOAT32, x->device);
}

static KnTensor *row_norm(bool centred, KnTensor *x, KnTensor *weight, KnTensor *bias, float eps) {
    const char *op = centred ? "layer_norm" : "rms_norm";
    kn_require_float(op, "x", x);
    kn_require(row_length(x) >= 1, op, "x has shape %s, expected (..., n) with n of 1 or more",
               kn_shape_text(x->shape).text);
    kn_require(eps > 0, op, "eps is %g, expected more than 0", eps);
    KnScope scope = kn_scope_open();
    KnTensor *w = checked_vector(op, "the weight", weight, row_length(x));
    KnTensor *b = checked_vector(op, "the bias", bias, row_length(x));
    KnTensor *rows = kn_raw_contiguous(x), *out = kn_empty_like(x);
    KnTensor *mean = centred ? one_per_row(x) : NULL, *rstd = one_per_row(x);
    kn_launch_row_norm(out, mean, rstd, rows, w, b, eps);
    kn_record(out, (KnRecord){op, kn_row_norm_backward, .inputs = KN_TENSORS(x, weight, bias),
                              .saved = KN_TENSORS(rows, mean, rstd, w)});
    return kn_scope_return(scope, out);
}

KnTensor *kn_layer_norm(KnTensor *x, KnTensor *weight, KnTensor *bias, float eps) {
    return row_norm(true, x, weight, bias, eps);
}

KnTensor *kn_rms_norm(KnTensor *x, KnTensor *weight, float eps) {
    return row_norm(false, x, weight, NULL, eps);
}

void kn_row_norm_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    KnDType dtypes[] = {kn_saved(node, 0)->dtype, KN_FLOAT32, KN_FLOAT32};
    for (int i = 0; i < 3; i++)
        if (kn_input_needs_grad(node, i))
            grads[i] = kn_empty(node->inputs[i].shape, dtypes[i], grad->device);
    kn_launch_row_norm_backward(grads[0], grads[1], grads[2], kn_raw_contiguous(grad),
                                kn_saved(node, 0), kn_saved(node, 1), kn_saved(node, 2),
                                kn_saved(node, 3));
}

// The layer's eps, once x is known to fit it.
static float eps_for(const KnModule *self, const KnTensor *x) {
    const KnNorm *norm = (const KnNorm *)self;
    kn_require(row_length(x) == norm->size, self->type, "x has shape %s, expected (..., %lld)",
               kn_shape_text(x->shape).text, (long long)norm->size);
    return norm->eps;
}

static KnTensor *layer_norm_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    return kn_layer_norm(x, kn_dict_get(self->parameters, "weight"),
                         kn_dict_get(self->parameters, "bias"), eps_for(self, x));
}

static KnTensor *rms_norm_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    return kn_rms_norm(x, kn_dict_get(self->parameters, "weight"), eps_for(self, x));
}

static KnModule *norm_new(const char *type, KnForward *forward, int64_t size,
                          KnNormOptions options) {
    kn_require(size >= 1, type, "the size is %lld, expected 1 or more", (long long)size);
    kn_require(options.eps > 0, type, "eps is %g, expected more than 0", options.eps);
    KnScope scope = kn_scope_open();
    KnNorm *norm = kn_module_new(sizeof *norm, type, forward, NULL);
    norm->size = size;
    norm->eps = options.eps;
    if (!options.no_affine)
        kn_register_parameter(&norm->module, "weight", kn_ones(KN_SHAPE(size)));
    if (!options.no_affine && !options.no_bias)
        kn_register_parameter(&norm->module, "bias", kn_zeros(KN_SHAPE(size)));
    return kn_scope_return(scope, norm);
}

KnModule *kn_layer_norm_new(int64_t size, KnNormOptions options) {
    if (options.eps == 0)
        options.eps = 1e-5F;
    return norm_new("LayerNorm", layer_norm_forward, size, options);
}

KnModule *kn_rms_norm_new(int64_t size, KnNormOptions options) {
    if (options.eps == 0)
        options.eps = FLT_EPSILON;
    options.no_bias = true;
    return norm_new("RMSNorm", rms_norm_forward, size, options);
}
