// Yours to write. wgmma_plan.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "wgmma_plan.h"

// Exercise: takes

bool kn_wgmma_takes(const KnCudaProduct *p, int capability) {
    kn_todo("kn_wgmma_takes");
}

// Exercise: wgmma_plan

int64_t kn_wgmma_time(const KnTile *t, KnWgmmaPlan plan, int processors) {
    kn_todo("kn_wgmma_time");
}

KnWgmmaPlan kn_wgmma_plan(const KnTile *t, KnEpilogueKind kind, int processors) {
    kn_todo("kn_wgmma_plan");
}
