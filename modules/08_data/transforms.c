// Yours to write. transforms.h says what each function must do,
// and `make check MODULE=08` grades them.
#include "transforms.h"

// Exercise: moments

void kn_moments_cpu(KnTensor *moments, const KnTensor *x) {
    kn_todo("kn_moments_cpu");
}

// Exercise: stats

KnChannelStats kn_channel_stats(KnDataset *dataset) {
    kn_todo("kn_channel_stats");
}

// Exercise: normalize

void kn_normalize_cpu(KnTensor *out, const KnTensor *x, const KnTensor *mean, const KnTensor *std) {
    kn_todo("kn_normalize_cpu");
}

KnTensor *kn_normalize(const KnTensor *x, KnChannelStats stats) {
    kn_todo("kn_normalize");
}

// Exercise: flip

void kn_random_flip_cpu(KnTensor *out, const KnTensor *x, KnRandom random) {
    kn_todo("kn_random_flip_cpu");
}

KnTensor *kn_random_flip(const KnTensor *x, KnRandom random) {
    kn_todo("kn_random_flip");
}

// Exercise: crop

void kn_random_crop_cpu(KnTensor *out, const KnTensor *x, int padding, KnRandom random) {
    kn_todo("kn_random_crop_cpu");
}

KnTensor *kn_random_crop(const KnTensor *x, int padding, KnRandom random) {
    kn_todo("kn_random_crop");
}

// Exercise: transformed

KnDataset *kn_transformed(KnDataset *source, KnTransforms transforms) {
    kn_todo("kn_transformed");
}
