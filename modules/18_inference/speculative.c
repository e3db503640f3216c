// Yours to write. speculative.h says what each function must do,
// and `make check MODULE=18` grades them.
#include "speculative.h"

// Exercise: accept

int64_t kn_accept(const float *p, const float *q, int64_t n, int64_t drafted, double u, double v) {
    kn_todo("kn_accept");
}

// Exercise: pace

void kn_record_pass(KnDraftRecord *record, int drafted, int accepted) {
    kn_todo("kn_record_pass");
}

int kn_draft_length(KnDraftRecord record, double cost) {
    kn_todo("kn_draft_length");
}

// Exercise: speculate

KnGeneration kn_speculate(KnSession *session, KnGenerateOptions options, KnDrafter *drafter) {
    kn_todo("kn_speculate");
}
