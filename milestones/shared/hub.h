/// What the milestones on published models need that is not the framework's: the model's folder,
/// and a sample of the logits that Hugging Face's `transformers` gets from it.
#pragma once

#include "formats/model_config.h"
#include "milestone.h"

/// The folder that `model` names, or else that of the model with that name, which is downloaded
/// first if need be.
const char *find_model(const char *model);

/// Likewise, for MODEL=.
const char *model_path(const char *fallback);

typedef struct {
    int64_t position, token;
    double value;
} SampledLogit;

typedef struct {
    const char *text;
    int64_t length, *ids;
    int64_t *likeliest; ///< the next token, at each position
    int64_t n_logits;
    SampledLogit *logits;
} SampledPrompt;

typedef struct {
    int count; ///< 0 if there is no sample for these weights
    SampledPrompt *prompts;
} Sample;

/// The sample that tests/peers/sample_logits.py made from the very weights in `path`: one of the
/// committed two, or the folder's own logits.json. It lasts as long as the innermost scope.
Sample find_sample(const char *path, const KnModelFolder *folder);

/// How a model's logits compare with a sample. It starts as {0}.
typedef struct {
    int64_t logits, too_far; ///< further than 1e-3 + 2e-5 × |logit|, or NaN
    double largest_error;
    int64_t positions, same_choice;
} Agreement;

/// Counts one row of `vocabulary` logits: those that follow `position` in the prompt.
void compare_row(Agreement *agreement, const SampledPrompt *prompt, int64_t position,
                 const float *row, int64_t vocabulary);

/// The text of the folder's chat template, or "".
const char *chat_template(const char *path);

/// TEMPERATURE=, or `fallback`.
float temperature_option(float fallback);

/// The most memory that this process has had resident.
double peak_megabytes(void);
