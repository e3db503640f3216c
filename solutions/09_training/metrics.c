#include "metrics.h"

void kn_average_add(KnAverage *average, double value, double weight) {
    if (weight == 0)
        return; // 0 × NaN would still be NaN
    average->sum += value * weight;
    average->weight += weight;
}

double kn_average_value(KnAverage average) {
    return average.weight > 0 ? average.sum / average.weight : NAN;
}

const void *kn_cpu_elements(const KnTensor *t) {
    return kn_data(kn_raw_contiguous(kn_raw_to(t, KN_CPU)));
}

int64_t kn_count_targets(const KnTensor *y) {
    int64_t n = kn_numel(y->shape), count = 0;
    if (y->dtype != KN_INT64)
        return n;
    KnScope scope = kn_scope_open();
    const int64_t *targets = kn_cpu_elements(y);
    for (int64_t i = 0; i < n; i++)
        count += targets[i] != KN_IGNORE_INDEX;
    kn_scope_close(scope);
    return count;
}

// One target and one guess for each row of some logits.
typedef struct {
    int64_t rows, classes;
    const int64_t *targets, *guesses;
} Answers;

// Only the guesses leave the device, never the logits.
static Answers read_answers(const char *op, const KnTensor *logits, const KnTensor *targets) {
    kn_require_dtype(op, "the targets", targets->dtype, KN_INT64);
    KnTensor *guesses = kn_argmax(logits, -1, false);
    kn_require_shape(op, "the targets", targets->shape, guesses->shape);
    Answers answers = {.rows = kn_numel(targets->shape),
                       .classes = logits->shape.size[logits->shape.ndim - 1],
                       .targets = kn_cpu_elements(targets),
                       .guesses = kn_cpu_elements(guesses)};
    for (int64_t i = 0; i < answers.rows; i++) {
        long long target = answers.targets[i], classes = answers.classes;
        kn_require(target == KN_IGNORE_INDEX || (target >= 0 && target < classes), op,
                   "the target %lld is out of range for %lld classes", target, classes);
    }
    return answers;
}

double kn_accuracy(const KnTensor *logits, const KnTensor *targets) {
    KnScope scope = kn_scope_open();
    Answers answers = read_answers("accuracy", logits, targets);
    KnAverage right = {0};
    for (int64_t i = 0; i < answers.rows; i++)
        if (answers.targets[i] != KN_IGNORE_INDEX)
            kn_average_add(&right, answers.guesses[i] == answers.targets[i], 1);
    kn_scope_close(scope);
    return kn_average_value(right);
}

void kn_confusion_add(KnTensor *matrix, const KnTensor *logits, const KnTensor *targets) {
    KnScope scope = kn_scope_open();
    Answers answers = read_answers("confusion", logits, targets);
    kn_require_dtype("confusion", "the matrix", matrix->dtype, KN_INT64);
    kn_require_shape("confusion", "the matrix", matrix->shape,
                     KN_SHAPE(answers.classes, answers.classes));
    kn_require(matrix->device == KN_CPU, "confusion", "the matrix is on the %s device, not the CPU",
               kn_device_name(matrix->device));
    for (int64_t i = 0; i < answers.rows; i++)
        if (answers.targets[i] != KN_IGNORE_INDEX)
            *(int64_t *)kn_address(matrix, KN_INDEX(answers.targets[i], answers.guesses[i])) += 1;
    kn_scope_close(scope);
}

static KnEvaluation measure(KnModule *model, KnLoader *loader, KnEvalOptions options) {
    int64_t batches = kn_loader_length(loader), count = 0;
    if (options.max_batches > 0 && options.max_batches < batches)
        batches = options.max_batches;
    KnAverage loss = {0}, accuracy = {0};
    for (int64_t b = 0; b < batches; b++) {
        KnScope scope = kn_scope_open();
        KnBatch batch = kn_batch_at(loader, (KnPosition){.batch = b});
        KnTensor *output = kn_forward(model, batch.x);
        int64_t weight = kn_count_targets(batch.y);
        if (options.loss)
            kn_average_add(&loss, kn_item(options.loss(output, batch.y)), (double)weight);
        if (options.accuracy)
            kn_average_add(&accuracy, kn_accuracy(output, batch.y), (double)weight);
        if (options.confusion)
            kn_confusion_add(options.confusion, output, batch.y);
        count += weight;
        kn_scope_close(scope);
    }
    return (KnEvaluation){kn_average_value(loss), kn_average_value(accuracy), count};
}

KnEvaluation kn_evaluate(KnModule *model, KnLoader *loader, KnEvalOptions options) {
    kn_require(options.max_batches >= 0, "evaluate", "max_batches is %lld, expected 0 or more",
               (long long)options.max_batches);
    KnScope scope = kn_scope_open();
    const KnDict *modules = kn_named_modules(model, true);
    bool *was_training = kn_scope_alloc(modules->count * sizeof *was_training);
    for (int i = 0; i < modules->count; i++)
        was_training[i] = ((KnModule *)modules->entries[i].value)->training;
    bool was_recording = kn_set_grad_enabled(false);

    KnEvaluation result = measure(kn_eval(model), loader, options);

    kn_set_grad_enabled(was_recording);
    for (int i = 0; i < modules->count; i++)
        ((KnModule *)modules->entries[i].value)->training = was_training[i];
    kn_scope_close(scope);
    return result;
}
