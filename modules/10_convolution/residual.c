// Yours to write. residual.h says what each function must do,
// and `make check MODULE=10` grades them.
#include "residual.h"

// Exercise: residual

KnModule *kn_basic_block_new(int64_t in_channels, int64_t out_channels, int stride) {
    kn_todo("kn_basic_block_new");
}
