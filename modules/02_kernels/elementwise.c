// Yours to write. elementwise.h says what each function must do,
// and `make check MODULE=02` grades them.
#include "elementwise.h"

// Exercise: map

void kn_map_cpu(KnMapOp op, KnTensor *out, const KnTensor *x, float scalar) {
    kn_todo("kn_map_cpu");
}

KnTensor *kn_raw_map(KnMapOp op, const KnTensor *x, float scalar) {
    kn_todo("kn_raw_map");
}

// Exercise: zip

void kn_zip_cpu(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_zip_cpu");
}

KnTensor *kn_raw_zip(KnZipOp op, const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_raw_zip");
}

// Exercise: masks

void kn_compare_cpu(KnCompareOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_compare_cpu");
}

KnTensor *kn_compare(KnCompareOp op, const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_compare");
}

void kn_where_cpu(KnTensor *out, const KnTensor *condition, const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_where_cpu");
}

KnTensor *kn_raw_where(const KnTensor *condition, const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_raw_where");
}

// Exercise: cast

void kn_cast_cpu(KnTensor *out, const KnTensor *x) {
    kn_todo("kn_cast_cpu");
}

KnTensor *kn_cast(const KnTensor *x, KnDType dtype) {
    kn_todo("kn_cast");
}
