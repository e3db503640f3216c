// Yours to write. vector_math.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "vector_math.h"

// Exercise: exp

KnVec kn_vec_exp(KnVec x) {
    kn_todo("kn_vec_exp");
}

double kn_exp_sum(float *out, const float *x, float shift, int64_t n) {
    kn_todo("kn_exp_sum");
}

KnVec kn_vec_tanh(KnVec x) {
    kn_todo("kn_vec_tanh");
}
