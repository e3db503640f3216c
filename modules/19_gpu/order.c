// Yours to write. order.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "order.h"

// Exercise: hazards

bool kn_conflict(KnTouches a, KnTouches b) {
    kn_todo("kn_conflict");
}

void kn_find_waits(KnTask *tasks, int last) {
    kn_todo("kn_find_waits");
}
