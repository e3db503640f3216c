// Yours to write. int4.h says what each function must do,
// and `make check MODULE=14` grades them.
#include "int4.h"

// Exercise: int4_block

uint16_t kn_int4_block(uint8_t *codes, const float *x) {
    kn_todo("kn_int4_block");
}

// Exercise: int4_pack

void kn_pack_int4_cpu(KnTensor *codes, KnTensor *scales, const KnTensor *x) {
    kn_todo("kn_pack_int4_cpu");
}

KnInt4Weight kn_pack_int4(const KnTensor *weight) {
    kn_todo("kn_pack_int4");
}

// Exercise: int4_tile

void kn_int4_panel(const KnInt4Panel *p) {
    kn_todo("kn_int4_panel");
}

// Exercise: int4_matmul

void kn_int4_matmul_cpu(KnTensor *out, const KnTensor *x, const KnTensor *x_scales,
                        const KnTensor *w, const KnTensor *w_scales, const KnTensor *bias) {
    kn_todo("kn_int4_matmul_cpu");
}

// Exercise: int4_layer

KnModule *kn_int4_linear_new(const KnTensor *weight, const KnTensor *bias) {
    kn_todo("kn_int4_linear_new");
}

int kn_int4_model(KnModule *model) {
    kn_todo("kn_int4_model");
}
