// Yours to write. ring.h says what each function must do,
// and `make check MODULE=09` grades them.
#include "ring.h"

// Exercise: reduce_scatter

KnPart kn_part(int64_t count, int number, int parts) {
    kn_todo("kn_part");
}

void kn_reduce_scatter(const KnWorld *world, float *values, int64_t count) {
    kn_todo("kn_reduce_scatter");
}

// Exercise: all_reduce

void kn_all_gather(const KnWorld *world, float *values, int64_t count) {
    kn_todo("kn_all_gather");
}

void kn_all_reduce(const KnWorld *world, float *values, int64_t count) {
    kn_todo("kn_all_reduce");
}

// Exercise: broadcast

void kn_broadcast(const KnWorld *world, void *data, size_t bytes) {
    kn_todo("kn_broadcast");
}

void kn_broadcast_tensor(const KnWorld *world, KnTensor *t) {
    kn_todo("kn_broadcast_tensor");
}
