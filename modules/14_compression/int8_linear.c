// Yours to write. int8_linear.h says what each function must do,
// and `make check MODULE=14` grades them.
#include "int8_linear.h"

// Exercise: int8_layer

KnModule *kn_quantized_linear_new(const KnTensor *weight, const KnTensor *bias, int64_t block) {
    kn_todo("kn_quantized_linear_new");
}

int kn_quantize_model(KnModule *model, int64_t block) {
    kn_todo("kn_quantize_model");
}

// Exercise: calibrate

void kn_calibrate(KnModule *model, KnTensors batches) {
    kn_todo("kn_calibrate");
}
