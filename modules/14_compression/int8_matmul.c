// Yours to write. int8_matmul.h says what each function must do,
// and `make check MODULE=14` grades them.
#include "int8_matmul.h"

// Exercise: int8_plain

void kn_int8_panel_plain(const KnInt8Panel *p) {
    kn_todo("kn_int8_panel_plain");
}

// Exercise: int8_tile

void kn_int8_panel(const KnInt8Panel *p) {
    kn_todo("kn_int8_panel");
}

// Exercise: int8_matmul

void kn_int8_matmul_cpu(KnTensor *out, const KnTensor *x, const KnTensor *x_scales,
                        const KnTensor *w, const KnTensor *w_scales, const KnTensor *bias,
                        int64_t block) {
    kn_todo("kn_int8_matmul_cpu");
}
