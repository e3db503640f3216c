// Yours to write. roofline.h says what each function must do,
// and `make check MODULE=11` grades them.
#include "roofline.h"

// Exercise: loops

void kn_fma_loop(float *x, float rate, int64_t steps) {
    kn_todo("kn_fma_loop");
}

void kn_stream_loop(float *x, int64_t count) {
    kn_todo("kn_stream_loop");
}

// Exercise: peaks

double kn_peak_flops(float *x, int blocks, int64_t steps, int runs) {
    kn_todo("kn_peak_flops");
}

double kn_peak_bandwidth(float *x, int64_t count, int runs) {
    kn_todo("kn_peak_bandwidth");
}

// Exercise: roofline

KnRoofline kn_measure_roofline(KnRooflineOptions options) {
    kn_todo("kn_measure_roofline");
}

double kn_attainable_flops(KnRoofline roof, double intensity) {
    kn_todo("kn_attainable_flops");
}

double kn_roofline_seconds(KnRoofline roof, KnCost cost) {
    kn_todo("kn_roofline_seconds");
}
