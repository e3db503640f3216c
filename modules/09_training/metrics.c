// Yours to write. metrics.h says what each function must do,
// and `make check MODULE=09` grades them.
#include "metrics.h"

// Exercise: average

void kn_average_add(KnAverage *average, double value, double weight) {
    kn_todo("kn_average_add");
}

double kn_average_value(KnAverage average) {
    kn_todo("kn_average_value");
}

const void *kn_cpu_elements(const KnTensor *t) {
    kn_todo("kn_cpu_elements");
}

int64_t kn_count_targets(const KnTensor *y) {
    kn_todo("kn_count_targets");
}

// Exercise: accuracy

double kn_accuracy(const KnTensor *logits, const KnTensor *targets) {
    kn_todo("kn_accuracy");
}

void kn_confusion_add(KnTensor *matrix, const KnTensor *logits, const KnTensor *targets) {
    kn_todo("kn_confusion_add");
}

// Exercise: evaluate

KnEvaluation kn_evaluate(KnModule *model, KnLoader *loader, KnEvalOptions options) {
    kn_todo("kn_evaluate");
}
