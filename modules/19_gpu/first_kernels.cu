// Yours to write. first_kernels.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "first_kernels.h"

// Exercise: transfers

float *kn_upload(const float *values, int64_t count) {
    kn_todo("kn_upload");
}

void kn_download_and_free(float *values, float *block, int64_t count) {
    kn_todo("kn_download_and_free");
}

// Exercise: vector_add

void kn_vector_add_on(float *out, const float *a, const float *b, int64_t count, int blocks,
                      int threads) {
    kn_todo("kn_vector_add_on");
}

// Exercise: round_trip

void kn_vector_add(float *out, const float *a, const float *b, int64_t count) {
    kn_todo("kn_vector_add");
}
