// Yours to write. parallel.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "parallel.h"

// Exercise: shares

KnRange kn_share(int64_t count, int64_t grain, int part, int parts) {
    kn_todo("kn_share");
}

KnRange kn_my_share(int64_t count, int64_t grain) {
    kn_todo("kn_my_share");
}
