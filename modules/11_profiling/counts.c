// Yours to write. counts.h says what each function must do,
// and `make check MODULE=11` grades them.
#include "counts.h"

// Exercise: parameters

KnParameterCount kn_count_parameters(KnModule *model) {
    kn_todo("kn_count_parameters");
}

// Exercise: bytes

int64_t kn_touched_bytes(const KnTensor *t) {
    kn_todo("kn_touched_bytes");
}

int64_t kn_count_bytes(const KnLaunch *launch) {
    kn_todo("kn_count_bytes");
}

// Exercise: flops

int64_t kn_count_flops(const KnLaunch *launch) {
    kn_todo("kn_count_flops");
}

// Exercise: cost

KnCost kn_cost_of(const KnLaunch *launch) {
    kn_todo("kn_cost_of");
}

KnCost kn_measure_cost(KnWork *work, void *context) {
    kn_todo("kn_measure_cost");
}

// Exercise: memory

KnMemoryUse kn_measure_memory(KnWork *work, void *context) {
    kn_todo("kn_measure_memory");
}
