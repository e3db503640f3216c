// Yours to write. gemm.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "gemm.h"

// Exercise: gemm

void kn_gemm(KnMatrix c, KnMatrix a, KnMatrix b, float alpha, bool accumulate) {
    kn_todo("kn_gemm");
}
