// Yours to write. utf8.h says what each function must do,
// and `make check MODULE=15` grades them.
#include "utf8.h"

// Exercise: utf8

KnCharacter kn_next_character(KnByteSpan text) {
    kn_todo("kn_next_character");
}

// Exercise: stream

KnByteSpan kn_stream_push(KnTextStream *stream, KnByteSpan bytes) {
    kn_todo("kn_stream_push");
}

KnByteSpan kn_stream_finish(KnTextStream *stream) {
    kn_todo("kn_stream_finish");
}
