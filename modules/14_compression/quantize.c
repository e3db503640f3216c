// Yours to write. quantize.h says what each function must do,
// and `make check MODULE=14` grades them.
#include "quantize.h"

// Exercise: quantize

void kn_quantize_cpu(KnTensor *codes, KnTensor *scales, const KnTensor *x, int64_t block,
                     float range) {
    kn_todo("kn_quantize_cpu");
}

KnQuantized kn_quantize(const KnTensor *x, int64_t block, float range) {
    kn_todo("kn_quantize");
}

// Exercise: pack

KnTensor *kn_pad_matrix(const KnTensor *matrix, int64_t rows, int64_t columns) {
    kn_todo("kn_pad_matrix");
}

KnQuantized kn_pack_weight(const KnTensor *weight, int64_t block) {
    kn_todo("kn_pack_weight");
}
