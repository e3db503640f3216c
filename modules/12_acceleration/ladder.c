// Yours to write. ladder.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "ladder.h"

// Exercise: loops

KnProduct kn_oriented(KnProduct p) {
    kn_todo("kn_oriented");
}

void kn_add_row(float *to, int64_t to_step, float weight, const float *from, int64_t from_step,
                int64_t n) {
    kn_todo("kn_add_row");
}

void kn_gemm_rows(const KnProduct *p, KnAddRow *add_row) {
    kn_todo("kn_gemm_rows");
}

void kn_gemm_loops(const KnProduct *p) {
    kn_todo("kn_gemm_loops");
}

// Exercise: blocks

void kn_gemm_blocks(const KnProduct *p, KnBlocks sizes, KnMultiply *next) {
    kn_todo("kn_gemm_blocks");
}

// Exercise: transpose

void kn_vec_transpose(KnVec rows[KN_LANES]) {
    kn_todo("kn_vec_transpose");
}

// Exercise: pack

KnMatrix kn_pack(float *buffer, KnMatrix m) {
    kn_todo("kn_pack");
}

void kn_gemm_packed(const KnProduct *p, KnMultiply *next) {
    kn_todo("kn_gemm_packed");
}

// Exercise: tile

void kn_gemm_tile(const KnProduct *p) {
    kn_todo("kn_gemm_tile");
}

// Exercise: dots

void kn_gemm_dots(const KnProduct *p) {
    kn_todo("kn_gemm_dots");
}

// Exercise: threads

void kn_gemm_threads(const KnProduct *p, KnMultiply *next) {
    kn_todo("kn_gemm_threads");
}
