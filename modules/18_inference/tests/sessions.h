/// Sessions for tests, and their tokens as text.
#pragma once

#include "models.h"

// Tokens are written as digits: "314" is the tokens 3, 1 and 4.
static inline const char *with_commas(const char *digits) {
    const char *list = "";
    for (int i = 0; digits[i]; i++)
        list = kn_scope_format("%s%s%c", list, i ? ", " : "", digits[i]);
    return list;
}

static inline void feed(KnSession *session, const char *digits) {
    int64_t tokens[64], count = 0;
    for (; digits[count]; count++)
        tokens[count] = digits[count] - '0';
    given("feed the tokens [%s]", with_commas(digits));
    kn_feed(session, count ? tokens : NULL, count);
}

static inline void rewind_to(KnSession *session, int length) {
    given("rewind to %d", length);
    kn_rewind(session, length);
}

static inline const char *draw_digits(int least, int most) {
    int count = draw_int(least, most);
    char *digits = kn_scope_alloc((size_t)count + 1);
    for (int i = 0; i < count; i++)
        digits[i] = (char)draw_int('0', '9');
    return digits;
}

// The session's tokens, with a dot for each that the model does not see.
static inline const char *tokens_seen(const KnSession *session) {
    expect(session->length >= 0 && session->length < 1000, "length is %lld",
           (long long)session->length);
    char *text = kn_scope_alloc((size_t)session->length + 1);
    for (int64_t i = 0, pinned = session->options.pinned; i < session->length; i++)
        text[i] =
            (char)(i >= pinned && i < pinned + session->dropped ? '.' : '0' + session->tokens[i]);
    return text;
}

static inline KnSession *session_on(KnLanguageModel model, KnSessionOptions options) {
    if (options.chunk || options.pinned || options.spare)
        given("chunk = %d, pinned = %d, spare = %d", (int)options.chunk, (int)options.pinned,
              (int)options.spare);
    return kn_session_new(model, options);
}

static inline KnSession *probing(int context) {
    return session_on(probe_model(context, 0), (KnSessionOptions){0});
}
