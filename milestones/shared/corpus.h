/// A text as one token for each character, and the marking of a model that predicts it. The ids and
/// the marks are worked out with no module's code, so a gate can rest on them.
///
///     Corpus corpus = read_corpus(SHAKESPEARE);
///     Marks marks = mark_model((Predictor){logits_of, model, .context = 64, .rows = 12}, &corpus);
#pragma once

#include "formats/array.h"
#include "milestone.h"
#include "span.h"

#define SHAKESPEARE "datasets/tinyshakespeare.txt"

/// A model is marked on the whole validation text, or on this many of its first characters.
enum { MOST_MARKED = 1 << 17 };

typedef struct {
    KnByteSpan text;
    int64_t vocabulary;
    int64_t *ids; ///< (length): each character's rank among the distinct ones, by code point
    int64_t length;
    int64_t n_train; ///< the first nine tenths; the rest is for validation
} Corpus;

/// Exits, with one line, unless the file is text of a size that can be learnt from. The result
/// lasts as long as the innermost scope.
Corpus read_corpus(const char *path);

/// The logits (B, T, V) for int64 ids (B, T).
typedef KnTensor *LogitsOf(void *model, KnTensor *ids);

typedef struct {
    LogitsOf *logits_of; ///< is called in a scope of its own, with recording off
    void *model;
    int64_t context, rows; ///< the largest T and B to give it
} Predictor;

/// The mean of -ln(the chance given to the next character), over at most `most` characters from the
/// start of the validation text. They are cut into windows of `context` that do not overlap.
double validation_loss(Predictor predictor, const Corpus *corpus, int64_t most);

typedef struct {
    double loss;    ///< validation_loss of MOST_MARKED characters
    double unigram; ///< the same for a model that knows only how common each character is
    int64_t count;  ///< of the characters that those two are the means over
    int64_t leak;   ///< a position whose logits moved when only later tokens changed, or -1
} Marks;

Marks mark_model(Predictor predictor, const Corpus *corpus);

/// report_gate for a loss below `limit`, from a model that does not see the future.
int gate_on_loss(Marks marks, double limit);
