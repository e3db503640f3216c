// Yours to write. prefetch.h says what each function must do,
// and `make check MODULE=08` grades them.
#include "prefetch.h"

// Exercise: queue

KnQueue *kn_queue_new(int capacity) {
    kn_todo("kn_queue_new");
}

bool kn_queue_put(KnQueue *queue, KnBatch batch) {
    kn_todo("kn_queue_put");
}

bool kn_queue_take(KnQueue *queue, KnBatch *batch) {
    kn_todo("kn_queue_take");
}

void kn_queue_close(KnQueue *queue) {
    kn_todo("kn_queue_close");
}

// Exercise: prefetch

void kn_prefetch(KnLoader *loader, int depth) {
    kn_todo("kn_prefetch");
}
