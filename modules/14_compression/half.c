// Yours to write. half.h says what each function must do,
// and `make check MODULE=14` grades them.
#include "half.h"

// Exercise: bfloat16

float kn_bfloat16_to_float(uint16_t half) {
    kn_todo("kn_bfloat16_to_float");
}

uint16_t kn_float_to_bfloat16(float x) {
    kn_todo("kn_float_to_bfloat16");
}

// Exercise: float16

float kn_float16_to_float(uint16_t half) {
    kn_todo("kn_float16_to_float");
}

uint16_t kn_float_to_float16(float x) {
    kn_todo("kn_float_to_float16");
}

// Exercise: convert

void kn_convert_cpu(KnTensor *out, const KnTensor *x) {
    kn_todo("kn_convert_cpu");
}

KnTensor *kn_convert(const KnTensor *x, KnDType dtype) {
    kn_todo("kn_convert");
}
