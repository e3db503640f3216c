/// Module 18: from a model that scores the next token to one that writes. The chapter is
/// book/18_inference.md.
///
///     KnLanguageModel model = {.module = kn_eval(gpt), .predict = predict, .context = 1024};
///     KnSession *session = kn_session_new(model, (KnSessionOptions){0});
///     kn_feed(session, prompt, n_prompt);
///     kn_generate(session, (KnGenerateOptions){.sampling = {.temperature = 0.8f, .top_k = 40},
///                                              .max_tokens = 200, .on_token = print_token});
///
/// Feed the same session again to carry on, as a chat does. The rules at the top of tensor.h hold.
/// Nothing here records a gradient, and no function leaves its temporaries in the caller's scope.
#pragma once

#include "sampling.h"

#include "cache.h"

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
