// Yours to write. cuda_graph.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "cuda_graph.h"

// Exercise: capture

KnCudaGraph *kn_capture(void (*work)(void *context), void *context) {
    kn_todo("kn_capture");
}

void kn_replay(KnCudaGraph *graph) {
    kn_todo("kn_replay");
}
