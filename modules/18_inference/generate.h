/// The loop that writes text:
///
///     KnGeneration made = kn_generate(session, (KnGenerateOptions){.max_tokens = 200});
///     const int64_t *text = session->tokens + session->length - made.count;
#pragma once

#include "sampling.h"
#include "session.h"

// Exercise: generate

/// Receives each token as it is made, and returns whether to go on.
typedef bool KnTokenCallback(void *context, int64_t token);

typedef struct {
    KnSampling sampling;
    int64_t max_tokens;         ///< at least 1
    const int64_t *stop_tokens; ///< may be NULL if there are none
    int n_stop_tokens;
    KnTokenCallback *on_token; ///< may be NULL
    void *context;             ///< for on_token
} KnGenerateOptions;

/// Whether `token` is one of the stop tokens.
bool kn_is_stop_token(int64_t token, KnGenerateOptions options);

/// Why generation ended. If two apply to one token, it is the one that comes first here.
typedef enum { KN_STOP_TOKEN, KN_STOP_CALLBACK, KN_STOP_LIMIT } KnStopReason;

typedef struct {
    int64_t count; ///< the new tokens are the last `count` of the session's, a stop token included
    KnStopReason reason;
} KnGeneration;

/// Adds tokens to the session one at a time. Like generate in Hugging Face's transformers. Each is
/// kn_sample of the latest logits, with one kn_random_reserve(1) of its own even when it is greedy.
///
/// Each token is fed to the session and then, unless it is a stop token, given to on_token. The
/// model is not run on the last one until somebody asks for logits again. A full context does not
/// end it (see session.h), and no step's tensors outlive that step.
///
/// Fails unless max_tokens >= 1, and as kn_session_logits and kn_sample do.
KnGeneration kn_generate(KnSession *session, KnGenerateOptions options);
