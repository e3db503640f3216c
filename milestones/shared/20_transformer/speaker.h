/// A published model, loaded, checked against Hugging Face's logits, and printing as it writes.
///
///     Speaker speaker = open_speaker(model_path("openai-community/gpt2"));
///     int status = load_and_check(&speaker, weights_option());
///     speak(&speaker, session, options);
#pragma once

#include "hub.h"
#include "tokenization.h"
#include "weights.h"

/// A cache for more tokens than this would outgrow the memory of a small laptop.
enum { LONGEST_CONTEXT = 2048 };

typedef struct {
    const char *path;
    KnModelFolder folder;
    KnTokenizer *tokenizer;
    int64_t context;
    KnModule *model; ///< NULL until load_and_check
    int64_t model_bytes;
    KnDrafter *drafter; ///< NULL, or for speculative decoding (drafter.h)
    KnTextStream stream;
    double first_token_at; ///< of the latest `speak`, or 0
} Speaker;

/// Prints valid UTF-8 that anyone may have written. No escape sequence in it reaches the terminal.
void print_untrusted(KnByteSpan text);

/// Reads the folder's config and tokenizer, but no weights yet.
Speaker open_speaker(const char *path);

/// The ids of text in which no name of a special token counts as one.
KnTensor *encode_plain(const Speaker *speaker, KnByteSpan text);

/// An empty session on the loaded model.
KnSession *new_session(const Speaker *speaker);

/// Runs the gate, which is always in float32, and leaves the model loaded with those weights.
/// Returns main's exit status.
int load_and_check(Speaker *speaker, Weights weights);

/// kn_generate or kn_speculate, printing each token as it comes, and then a line of figures.
KnGeneration speak(Speaker *speaker, KnSession *session, KnGenerateOptions options);
