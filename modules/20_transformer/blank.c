// Yours to write. blank.h says what each function must do,
// and `make check MODULE=20` grades them.
#include "blank.h"

// Exercise: blank

KnTensor *kn_blank(KnShape shape) {
    kn_todo("kn_blank");
}

KnModule *kn_blank_linear(int64_t in_features, int64_t out_features, bool bias) {
    kn_todo("kn_blank_linear");
}

void kn_set_data(KnTensor *t, const KnTensor *values) {
    kn_todo("kn_set_data");
}
