/// What module 09 needs to train a transformer on a text, and module 18 to make it write.
///
///     KnDataset *windows = kn_text_windows(ids, config.context, 1);
///     KnOptimizer *optimizer = kn_transformer_adamw(model, 1e-3, options);
///     KnRecipe recipe = {.loss = kn_cross_entropy, .max_grad_norm = 1};
///     ...
///     KnSession *session = kn_session_new(kn_language_model(kn_eval(model)), session_options);
#pragma once

#include "inference.h"
#include "model.h"
#include "training.h"

// Exercise: windows

/// The dataset whose example i starts at token i × step of a text. Its x is the `length` tokens
/// from there on, and its y has the token that follows each of them. It has every example that fits
/// whole. A step of 1 gives all windows, and a step of `length` predicts no token twice.
///
/// `ids` is an int64 vector of any stride, on any device. It is kept and never copied, and a batch
/// is two new row-major tensors of (B, length). Fails unless length >= 1 and step >= 1, or, with
/// the shape in the message, unless `ids` is such a vector of more than `length` tokens.
KnDataset *kn_text_windows(KnTensor *ids, int64_t length, int64_t step);

// Exercise: decay

/// AdamW for any model, in two groups that have this `lr` and these options. Group 0 holds the
/// parameters of two dimensions or more. Group 1 holds the rest, and its weight decay is 0.
///
/// Each group is in the order of kn_parameters, and is there even if it is empty.
KnOptimizer *kn_transformer_adamw(KnModule *model, double lr, KnAdamOptions options);

// Exercise: predict

/// The KnPredict (session.h) of a KnTransformer. The head is given only the tokens whose logits are
/// wanted, and is not called if there are none.
KnTensor *kn_transformer_predict(KnModule *model, KnTensor *tokens, KnExtras extras, int64_t last);

/// A KnTransformer as module 18 takes it: with that function, the config's context, no window, and
/// the device of its embedding. The model is borrowed, and its mode is left as it is.
KnLanguageModel kn_language_model(KnModule *model);
