#include "cross_entropy.h"

static int64_t classes_of(const KnTensor *logits) {
    return logits->shape.size[logits->shape.ndim - 1];
}

// In double, so that the small logarithm survives beside a large shift.
static double logsumexp(const float *row, int64_t classes) {
    KnLine line = {.length = classes, .step = 1};
    float shift = kn_line_max(row, line);
    return shift + kn_line_log_sum(row, shift, line);
}

// -log p of a class is logsumexp - its logit. Without smoothing the other classes are not read:
// one of them may be -inf, and 0 * infinity is NaN.
static double row_loss(const float *row, int64_t classes, int64_t target, double logsumexp,
                       double smoothing) {
    double of_target = logsumexp - row[target];
    if (smoothing == 0)
        return of_target;
    double of_all = 0;
#pragma omp simd reduction(+ : of_all)
    for (int64_t c = 0; c < classes; c++)
        of_all += logsumexp - row[c];
    return (1 - smoothing) * of_target + smoothing * of_all / (double)classes;
}

void kn_cross_entropy_cpu(KnTensor *losses, KnTensor *logsumexps, KnTensor *counted,
                          const KnTensor *logits, const KnTensor *targets, int64_t ignore_index,
                          float smoothing) {
    float *loss = kn_data(losses), *counts = kn_data(counted);
    double *lse = kn_data(logsumexps);
    const float *row = kn_data(logits);
    const int64_t *target = kn_data(targets);
    int64_t rows = kn_numel(targets->shape), classes = classes_of(logits);
    for (int64_t r = 0; r < rows; r++, row += classes) {
        lse[r] = loss[r] = counts[r] = 0;
        if (target[r] == ignore_index)
            continue;
        kn_require(target[r] >= 0 && target[r] < classes, "cross_entropy",
                   "target %lld is out of range for %lld classes", (long long)target[r],
                   (long long)classes);
        lse[r] = logsumexp(row, classes);
        loss[r] = (float)row_loss(row, classes, target[r], lse[r], smoothing);
        counts[r] = 1;
    }
}

// A row's gradient is grad * (p - q), with each probability made again from its logit.
void kn_cross_entropy_backward_cpu(KnTensor *out, const KnTensor *grad, const KnTensor *logsumexps,
                                   const KnTensor *logits, const KnTensor *targets,
                                   int64_t ignore_index, float smoothing) {
    float *to = kn_data(out);
    const float *row = kn_data(logits), *scale = kn_data(grad);
    const double *lse = kn_data(logsumexps);
    const int64_t *target = kn_data(targets);
    int64_t rows = kn_numel(targets->shape), classes = classes_of(logits);
    float share = smoothing / (float)classes;
    for (int64_t r = 0; r < rows; r++, row += classes, to += classes) {
        if (target[r] == ignore_index) {
            memset(to, 0, classes * sizeof *to);
            continue;
        }
        for (int64_t c = 0; c < classes; c++)
            to[c] = scale[r] * (expf((float)(row[c] - lse[r])) - share);
        to[target[r]] -= scale[r] * (1 - smoothing);
    }
}

static void require_rows(const KnTensor *logits, const KnTensor *targets) {
    kn_require_float("cross_entropy", "the tensor of logits", logits);
    kn_require_dtype("cross_entropy", "the tensor of targets", targets->dtype, KN_INT64);
    kn_require(logits->shape.ndim > 0 && classes_of(logits) > 0, "cross_entropy",
               "logits of shape %s have no classes", kn_shape_text(logits->shape).text);
    KnShape rows = logits->shape;
    rows.ndim--;
    kn_require(kn_shape_equal(targets->shape, rows), "cross_entropy",
               "logits of shape %s, with the classes last, need targets of shape %s, not %s",
               kn_shape_text(logits->shape).text, kn_shape_text(rows).text,
               kn_shape_text(targets->shape).text);
}

static void require_options(KnCrossEntropyOptions options) {
    kn_require(options.from_defaults, "cross_entropy",
               "the options must start as KN_CROSS_ENTROPY_DEFAULTS");
    kn_require(options.label_smoothing >= 0 && options.label_smoothing <= 1, "cross_entropy",
               "label_smoothing is %g, expected 0 to 1", options.label_smoothing);
    KnReduction reduction = options.reduction;
    kn_require(reduction == KN_REDUCTION_MEAN || reduction == KN_REDUCTION_SUM ||
                   reduction == KN_REDUCTION_NONE,
               "cross_entropy", "reduction %d is not the mean, the sum or none", (int)reduction);
}

static KnTensor *total_of(const KnTensor *t) {
    return kn_raw_reduce(KN_SUM, t, KN_ALL_DIMS, false);
}

KnTensor *kn_cross_entropy_with(KnTensor *logits, KnTensor *targets,
                                KnCrossEntropyOptions options) {
    require_rows(logits, targets);
    require_options(options);
    KnScope scope = kn_scope_open();
    KnTensor *rows = kn_raw_contiguous(logits), *labels = kn_raw_contiguous(targets);
    KnTensor *losses = kn_empty(targets->shape, KN_FLOAT32, logits->device);
    KnTensor *logsumexps = kn_empty(targets->shape, KN_FLOAT64, logits->device);
    KnTensor *counted = kn_empty_like(losses);
    kn_launch_cross_entropy(losses, logsumexps, counted, rows, labels, options.ignore_index,
                            options.label_smoothing);

    KnTensor *out = options.reduction == KN_REDUCTION_NONE ? losses : total_of(losses);
    KnTensor *count = options.reduction == KN_REDUCTION_MEAN ? total_of(counted) : NULL;
    if (count)
        out = kn_raw_zip(KN_DIV, out, count);
    kn_record(out,
              (KnRecord){"cross_entropy", kn_cross_entropy_backward, .inputs = KN_TENSORS(logits),
                         .saved = KN_TENSORS(rows, labels, logsumexps, count),
                         .args = KN_ARGS(options)});
    return kn_scope_return(scope, out);
}

// First undoes the reduction, which leaves one gradient for each row.
void kn_cross_entropy_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const KnCrossEntropyOptions *options = node->args;
    KnTensor *logits = kn_saved(node, 0), *targets = kn_saved(node, 1);
    KnTensor *logsumexps = kn_saved(node, 2), *count = kn_saved(node, 3);
    if (count)
        grad = kn_raw_zip(KN_DIV, grad, count);
    grad = kn_raw_contiguous(kn_raw_expand(grad, targets->shape));
    grads[0] = kn_empty_like(logits);
    kn_launch_cross_entropy_backward(grads[0], grad, logsumexps, logits, targets,
                                     options->ignore_index, options->label_smoothing);
}

KnTensor *kn_cross_entropy(KnTensor *logits, KnTensor *targets) {
    return kn_cross_entropy_with(logits, targets, KN_CROSS_ENTROPY_DEFAULTS);
}
