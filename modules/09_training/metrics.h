/// How well a model does. Include training.h.
///
///     KnTensor *confusion = kn_full(KN_SHAPE(10, 10), 0, KN_INT64, KN_CPU);
///     KnEvalOptions wanted = {.loss = kn_cross_entropy, .accuracy = true, .confusion = confusion};
///     KnEvaluation result = kn_evaluate(model, held_out, wanted);
///
/// As in cross_entropy.h, logits are float32 (..., classes), targets are int64 (...), and a target
/// of KN_IGNORE_INDEX is padding. A row's *guess* is its kn_argmax.
#pragma once

#include "data.h"
#include "layers.h"
#include "losses.h"

// Exercise: average

/// A weighted mean in the making. It starts as {0}.
typedef struct {
    double sum;    ///< of value × weight
    double weight; ///< the total so far
} KnAverage;

/// Takes in one value. `weight` is 0 or more, and with 0 nothing changes, even for a NaN value.
void kn_average_add(KnAverage *average, double value, double weight);

/// The weighted mean so far, or NaN while the total weight is 0.
double kn_average_value(KnAverage average);

/// t's elements as a row-major array on the CPU, which is a copy only if they do not lie so
/// already. So it need not outlive t, nor the innermost scope. This is the one function that may
/// leave its temporaries in that scope.
const void *kn_cpu_elements(const KnTensor *t);

/// The weight of a batch: how many terms a loss takes its mean over. That is the number of elements
/// of y, leaving out those that are KN_IGNORE_INDEX if y is int64.
int64_t kn_count_targets(const KnTensor *y);

// Exercise: accuracy

/// The fraction of the targets, padding aside, that equal their row's guess. NaN if there are none.
///
/// Fails on other dtypes, or logits that are a scalar or have no classes. Fails, with the targets'
/// shape in the message, unless it is the logits' without the last size. Fails, with the target in
/// the message, if one is neither padding nor from 0 to classes - 1.
double kn_accuracy(const KnTensor *logits, const KnTensor *targets);

/// For each target but padding, adds 1 to matrix[target][guess].
///
/// Fails as kn_accuracy does, or unless `matrix` is int64 (classes, classes) and on the CPU,
/// wherever the other two are. It may have any strides, but is not an expanded view.
void kn_confusion_add(KnTensor *matrix, const KnTensor *logits, const KnTensor *targets);

// Exercise: evaluate

/// The mean loss, as one element, of a model's output for the answers y: kn_cross_entropy, say.
typedef KnTensor *KnLoss(KnTensor *output, KnTensor *y);

/// What to measure. Any field may be left out.
typedef struct {
    KnLoss *loss;
    bool accuracy;
    KnTensor *confusion; ///< every batch goes into it, by kn_confusion_add
    int64_t max_batches; ///< stop after this many; 0 for the whole epoch
} KnEvalOptions;

/// Means over the batches, each weighted by its kn_count_targets, so that the batch size makes no
/// difference. One that was not asked for is NaN, and so are both if `count` is 0.
typedef struct {
    double loss, accuracy;
    int64_t count; ///< the total weight
} KnEvaluation;

/// Runs the model once on each batch of the loader's epoch 0, in eval mode and with recording off.
/// Each batch, and all that was made from it, is freed before the next is fetched. A batch whose
/// kn_count_targets is 0 adds nothing, so the model need not run on it.
///
/// Afterwards recording, the loader's position and the mode of *each* module are as they were. So
/// it can be called in the middle of a run. Fails if max_batches is negative.
KnEvaluation kn_evaluate(KnModule *model, KnLoader *loader, KnEvalOptions options);
