// Yours to write. wgmma_gemm.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "wgmma_gemm.h"

// Exercise: boxes

KN_HOST_DEVICE int kn_box_offset(int row, int byte) {
    kn_todo("kn_box_offset");
}

KN_HOST_DEVICE uint64_t kn_wgmma_descriptor(uint32_t address, int quarter, bool across) {
    kn_todo("kn_wgmma_descriptor");
}

// Exercise: units

KN_HOST_DEVICE KnUnit kn_unit_number(KnUnits units, int number) {
    kn_todo("kn_unit_number");
}

// Exercise: wgmma_gemm

void kn_launch_wgmma(const KnTile *t, KnEpilogue epilogue, KnWgmmaPlan plan) {
    kn_todo("kn_launch_wgmma");
}
