// Yours to write. drafts.h says what each function must do,
// and `make check MODULE=18` grades them.
#include "drafts.h"

// Exercise: room

int kn_draft_room(const KnSession *session) {
    kn_todo("kn_draft_room");
}

// Exercise: lookup

KnMatch kn_find_match(const int64_t *tokens, int64_t count) {
    kn_todo("kn_find_match");
}

KnDraft kn_draft_from_prompt(void *context, const KnSession *session, int most,
                             KnSampling sampling) {
    kn_todo("kn_draft_from_prompt");
}

// Exercise: draft_model

KnDraft kn_draft_from_model(void *context, const KnSession *session, int most, KnSampling sampling) {
    kn_todo("kn_draft_from_model");
}
