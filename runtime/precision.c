#include "precision.h"

#include "tensor.h" // for the struct's fields only: the runtime calls no module

static _Thread_local KnDType activations = KN_FLOAT32;

void kn_require_float(const char *op, const char *what, const KnTensor *t) {
    if (t->dtype != KN_FLOAT32 && !(t->dtype == KN_BFLOAT16 && t->device == KN_CUDA))
        kn_require_dtype(op, what, t->dtype, KN_FLOAT32);
}

KnDType kn_activation_dtype(KnDevice device) {
    return device == KN_CUDA ? activations : KN_FLOAT32;
}

void kn_set_activation_dtype(KnDType dtype) {
    activations = dtype;
}

KnDType kn_wider_float(KnDType a, KnDType b) {
    return a == b ? a : KN_FLOAT32;
}
