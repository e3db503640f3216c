// Yours to write. init.h says what each function must do,
// and `make check MODULE=05` grades them.
#include "init.h"

// Exercise: random

KnTensor *kn_init_uniform(KnTensor *t, float low, float high) {
    kn_todo("kn_init_uniform");
}

KnTensor *kn_init_normal(KnTensor *t, float mean, float std) {
    kn_todo("kn_init_normal");
}

// Exercise: scaled

int64_t kn_fan(KnShape shape, KnFanMode mode) {
    kn_todo("kn_fan");
}

KnTensor *kn_init_xavier_uniform(KnTensor *t, float gain) {
    kn_todo("kn_init_xavier_uniform");
}

KnTensor *kn_init_xavier_normal(KnTensor *t, float gain) {
    kn_todo("kn_init_xavier_normal");
}

KnTensor *kn_init_kaiming_uniform(KnTensor *t, float slope, KnFanMode mode) {
    kn_todo("kn_init_kaiming_uniform");
}

KnTensor *kn_init_kaiming_normal(KnTensor *t, float slope, KnFanMode mode) {
    kn_todo("kn_init_kaiming_normal");
}
