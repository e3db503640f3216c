// Yours to write. row_loops.h says what each function must do,
// and `make check MODULE=13` grades them.
#include "row_loops.h"

// Exercise: broadcasts

void kn_bypass_broadcasts(KnIr *ir) {
    kn_todo("kn_bypass_broadcasts");
}

// Exercise: frames

KnShape *kn_frames(const KnIr *ir) {
    kn_todo("kn_frames");
}

// Exercise: fuse_rows

void kn_fuse_rows(KnIr *ir) {
    kn_todo("kn_fuse_rows");
}
