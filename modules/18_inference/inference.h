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

#include "generate.h"

#include "drafts.h"

#include "speculative.h"
