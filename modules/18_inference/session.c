// Yours to write. session.h says what each function must do,
// and `make check MODULE=18` grades them.
#include "session.h"

// Exercise: session

KnSession *kn_session_new(KnLanguageModel model, KnSessionOptions options) {
    kn_todo("kn_session_new");
}

// Exercise: feed

void kn_feed(KnSession *session, const int64_t *tokens, int64_t count) {
    kn_todo("kn_feed");
}

void kn_rewind(KnSession *session, int64_t length) {
    kn_todo("kn_rewind");
}

// Exercise: logits

KnTensor *kn_session_logits(KnSession *session, int64_t last) {
    kn_todo("kn_session_logits");
}
