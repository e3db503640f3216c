// Yours to write. sampling.h says what each function must do,
// and `make check MODULE=18` grades them.
#include "sampling.h"

// Exercise: greedy

int64_t kn_greedy(const float *logits, int64_t n) {
    kn_todo("kn_greedy");
}

// Exercise: temperature

void kn_apply_temperature(float *logits, int64_t n, float temperature) {
    kn_todo("kn_apply_temperature");
}

// Exercise: cutoff

float kn_cutoff(const float *scores, const float *weights, int64_t n, double goal) {
    kn_todo("kn_cutoff");
}

// Exercise: top_k

void kn_top_k(float *logits, int64_t n, int64_t k) {
    kn_todo("kn_top_k");
}

// Exercise: top_p

void kn_top_p(float *logits, int64_t n, float p) {
    kn_todo("kn_top_p");
}

// Exercise: pick

int64_t kn_pick(const float *weights, int64_t n, double u) {
    kn_todo("kn_pick");
}

// Exercise: sample

KnTensor *kn_sampling_probs(const KnTensor *logits, KnSampling sampling) {
    kn_todo("kn_sampling_probs");
}

int64_t kn_sample(const KnTensor *logits, KnSampling sampling, KnRandom random) {
    kn_todo("kn_sample");
}
