/// One sequence of tokens that grows, with a model and a cache to say what may come next:
///
///     kn_feed(session, prompt, n_prompt);                 // only notes them down
///     KnTensor *logits = kn_session_logits(session, 1);   // runs the model on what is new
///
/// The session keeps every token. The model *sees* the first `pinned` of them, and then all but the
/// next `dropped`, at positions 0, 1, 2, ... Its logits are always those of one uncached pass over
/// what it sees, up to rounding.
///
/// A model with a `window` is never full. It sees every token, the positions go on rising, and its
/// cache is a ring.
///
/// A model with a `context` sees at most that many tokens. Beside the pinned ones there is then
/// room for R = context - pinned, and H is half of R, rounded up. kn_feed and kn_rewind leave
/// `dropped` alone, unless the model would see more than R tokens after the pinned ones, or fewer
/// than H while some are dropped. Only then do they set it anew, so that after the pinned tokens
/// the model sees
///
///   - all that this kn_feed brought, or the latest R of them, if it brought more than H;
///   - otherwise the latest H, or all if there are fewer.
///
/// Here R is 6 and H is 3:
///
///     context 8, pinned 2      a b c d e f g h         full
///     feed i                   a b . . . . g h i       dropped is 4, and g is at position 2
///
/// So text may be of any length, and the model forgets the oldest of it. To stop or warn instead,
/// compare `length` with the context, or watch `dropped`.
#pragma once

#include "cache.h"

/// Runs a model on `tokens`, int64 (1, T) with T >= 1, and returns the float32 logits
/// (1, last, V) of the final `last` of them, where 0 <= last <= T. With a `last` of 0 the result is
/// ignored, and may be NULL.
///
/// It hands `extras` to its layers: there are int64 positions (T) and a cache, and no mask. The
/// caller has opened a scope for its temporaries.
typedef KnTensor *KnPredict(KnModule *module, KnTensor *tokens, KnExtras extras, int64_t last);

/// Any model in which no token sees a later one. Set one of `context` and `window`, not both.
typedef struct {
    KnModule *module;
    KnPredict *predict;
    int64_t context; ///< the most tokens that it can see; give less for a smaller cache
    int64_t window;  ///< only if every layer has this window, and no position is too large for it
    KnDevice device; ///< where it wants its tokens and positions
} KnLanguageModel;

enum { KN_DEFAULT_CHUNK = 256 };

/// An option for the other kind of model has no effect.
typedef struct {
    int64_t chunk;  ///< the most tokens in one call of the model; 0 stands for KN_DEFAULT_CHUNK
    int64_t pinned; ///< with a context: this many first tokens are never dropped
    int64_t spare;  ///< with a window: more slots in the ring, so that going back this far is cheap
} KnSessionOptions;

/// A counted object. Read its fields freely. If the model's weights change, start a new one.
typedef struct {
    KnObject object;
    KnLanguageModel model;    ///< its module is retained
    KnSessionOptions options; ///< with `chunk` filled in
    KnKvCache *cache;         ///< retained, and never replaced
    int64_t *tokens;          ///< owned: all `length` of them; kn_feed may move the array
    int64_t length;
    int64_t allocated; ///< how many tokens the array has room for
    int64_t dropped;
    int64_t cached; ///< how many of the tokens that the model sees are rightly in the cache
} KnSession;

// Exercise: session

/// A session with no tokens. Its cache has the capacity `context` and no window, or the capacity
/// window + spare and that window. Its destructor lets go of the module, the cache and the tokens.
///
/// Fails unless there is a module and a `predict`, one of `context` and `window` is positive and
/// the other 0, no option is negative, and `pinned` is less than a context.
KnSession *kn_session_new(KnLanguageModel model, KnSessionOptions options);

// Exercise: feed

/// Adds a copy of `count` tokens, and drops old ones as described above. `tokens` does not point
/// into the session's own array, and may be NULL if `count` is 0. The array grows by a factor, so
/// that few calls allocate. Fails if `count` is negative.
///
/// This and kn_rewind neither run the model nor touch the cache. They only lower `cached`, to the
/// number of tokens that the model still sees, and to `pinned` if `dropped` changes.
void kn_feed(KnSession *session, const int64_t *tokens, int64_t count);

/// Forgets all but the first `length` tokens. Fails unless 0 <= length <= session->length.
void kn_rewind(KnSession *session, int64_t length);

// Exercise: logits

/// The logits (last, V) that follow each of the final `last` tokens, on the model's device. With a
/// `last` of 1 they are those for the next token. Afterwards all that the model sees is cached.
///
/// It runs the model on the tokens that are not cached, or on the final `last` if those are more,
/// in as few calls as `chunk` allows. Only the final call asks for any logits, and the result may
/// be a view of those. No call's other tensors outlive it. If the cache cannot go back that far,
/// it starts again from the first token. Recording is off meanwhile, and then put back as it was.
///
/// Fails unless 1 <= last <= chunk and the model sees at least `last` tokens. Also fails if the
/// module is in training mode, if `predict` returns another shape than it should, or if a layer
/// ends up with the wrong number of tokens, as one that stands in a model twice does.
KnTensor *kn_session_logits(KnSession *session, int64_t last);
