/// The two models, made by the milestones' own code. It is compiled both natively and for the page.
///
///     Models models = models_new(&settings);     // then fill weights_of(models.digits), ...
///     const float *logits = read_digit(&models, pixels);
#pragma once

#include "tokenization.h"
#include "transformer.h"

enum { PIXELS = 64, DIGITS = 10 };

/// What the weights do not tell. A *bundle* is this struct, the vocabulary's characters in order,
/// and the elements of each model's weights_of. It has one layout on all the machines concerned.
typedef struct {
    int64_t vocabulary, context, width, layers, heads;
    int64_t vocabulary_bytes;
    float pixel_mean, pixel_std;
    char variant[32]; ///< or ""
} Settings;

typedef struct {
    KnModule *digits, *writer;
    KnChannelStats pixel_stats;
} Models;

/// Untrained, and in eval mode. They belong to the innermost scope.
Models models_new(const Settings *settings);

/// A model's parameters and buffers, each once.
KnDict *weights_of(KnModule *model);

/// The logits (DIGITS) for 8×8 pixels from 0 to 16. They belong to the innermost scope.
const float *read_digit(const Models *models, const float *pixels);
