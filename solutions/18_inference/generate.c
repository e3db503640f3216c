#include "generate.h"

static int64_t next_token(KnSession *session, KnSampling sampling) {
    KnScope scope = kn_scope_open();
    KnTensor *logits = kn_session_logits(session, 1);
    int64_t token = kn_sample(logits, sampling, kn_random_reserve(1));
    kn_scope_close(scope);
    return token;
}

bool kn_is_stop_token(int64_t token, KnGenerateOptions options) {
    for (int i = 0; i < options.n_stop_tokens; i++)
        if (options.stop_tokens[i] == token)
            return true;
    return false;
}

KnGeneration kn_generate(KnSession *session, KnGenerateOptions options) {
    kn_require(options.max_tokens >= 1, "generate", "max_tokens is %lld, expected 1 or more",
               (long long)options.max_tokens);
    for (int64_t count = 1; count <= options.max_tokens; count++) {
        int64_t token = next_token(session, options.sampling);
        kn_feed(session, &token, 1);
        if (kn_is_stop_token(token, options))
            return (KnGeneration){count, KN_STOP_TOKEN};
        if (options.on_token && !options.on_token(options.context, token))
            return (KnGeneration){count, KN_STOP_CALLBACK};
    }
    return (KnGeneration){options.max_tokens, KN_STOP_LIMIT};
}
