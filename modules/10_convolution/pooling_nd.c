// Yours to write. pooling_nd.h says what each function must do,
// and `make check MODULE=10` grades them.
#include "pooling_nd.h"

// Exercise: pool_nd

KnTensor *kn_max_poolnd(KnTensor *x, KnShape kernel, KnPoolNdOptions options) {
    kn_todo("kn_max_poolnd");
}

KnTensor *kn_avg_poolnd(KnTensor *x, KnShape kernel, KnPoolNdOptions options) {
    kn_todo("kn_avg_poolnd");
}

// Exercise: pool_nd_layers

KnModule *kn_max_poolnd_new(KnShape kernel, KnPoolNdOptions options) {
    kn_todo("kn_max_poolnd_new");
}

KnModule *kn_avg_poolnd_new(KnShape kernel, KnPoolNdOptions options) {
    kn_todo("kn_avg_poolnd_new");
}
