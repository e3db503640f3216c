// Yours to write. generate.h says what each function must do,
// and `make check MODULE=18` grades them.
#include "generate.h"

// Exercise: generate

bool kn_is_stop_token(int64_t token, KnGenerateOptions options) {
    kn_todo("kn_is_stop_token");
}

KnGeneration kn_generate(KnSession *session, KnGenerateOptions options) {
    kn_todo("kn_generate");
}
