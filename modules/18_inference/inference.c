// Yours to write. inference.h says what each function must do,
// and `make check MODULE=18` grades them.
#include "inference.h"

// Exercise: generate

KnGeneration kn_generate(KnSession *session, KnGenerateOptions options) {
    kn_todo("kn_generate");
}
