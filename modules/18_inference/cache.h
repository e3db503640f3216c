/// The keys and values of the tokens that a model has seen, so that it need not see them again.
/// A KnSession does this for you:
///
///     KnKvCache *cache = kn_kv_cache_new(1024, 0);
///     kn_forward_with(model, prompt, (KnExtras){.positions = from_zero, .cache = cache});
///     kn_forward_with(model, one_token, (KnExtras){.positions = the_next, .cache = cache});
///
/// A *ring* is a float32 tensor (B, Hkv, capacity, D) on any device, with capacity >= 1. Tokens are
/// numbered from 0, and token t lies in slot t % capacity of dimension 2.
#pragma once

#include "attention.h"

/// What one layer has stored.
typedef struct {
    const KnModule *layer; ///< not retained: it tells the entries apart
    KnKeysValues rings;    ///< both retained, or NULL beside a state
    int64_t length;        ///< the number of the next token
    int64_t oldest;        ///< the rings hold the tokens from this one to length - 1
    KnTensor *state;       ///< retained: what a layer with no rings keeps (KnCacheState), or NULL
} KnLayerCache;

/// A counted object. Read its fields freely.
typedef struct {
    KnCache base;
    int64_t capacity, window;
    int n_layers;
    KnLayerCache *layers; ///< owned; in the order in which they first came
} KnKvCache;

// Exercise: ring

/// Stores `fresh`, (B, Hkv, T, D) with T >= 0, as tokens first to first + T - 1, for first >= 0. If
/// T is more than the capacity, the last of them are the ones that stay. Other slots are untouched,
/// and it launches at most two copies.
void kn_ring_write(KnTensor *ring, int64_t first, const KnTensor *fresh);

/// The slots of tokens first to first + count - 1, in that order, as (B, Hkv, count, D), for
/// first >= 0 and 0 <= count <= capacity. It is a view, unless they run past the ring's end.
KnTensor *kn_ring_read(const KnTensor *ring, int64_t first, int64_t count);

// Exercise: cache

/// A cache with no layers yet, whose base has kn_kv_cache_update and kn_kv_cache_state, and
/// `forgets` if there is a window. Its destructor lets go of `layers`, their rings and their
/// states.
///
/// With a `window` of 0 it suits any causal model, and holds up to `capacity` tokens. Otherwise it
/// is for a model whose every layer has just that window, takes any number of tokens, and holds the
/// latest `capacity`. Fails unless capacity >= 1 and 0 <= window <= capacity.
KnKvCache *kn_kv_cache_new(int64_t capacity, int64_t window);

/// The entry for `layer`, which is valid until another is added. A new layer gets one with a length
/// of 0, and two uninitialised rings of the cache's capacity, each otherwise shaped like its part
/// of `fresh` and on the same device. Those rings are never replaced or resized.
///
/// Fails unless both parts of `fresh` are float32 with four dimensions and the same T, and have the
/// other sizes of the entry's rings. The values' D may differ from the keys', and may be 0.
KnLayerCache *kn_layer_cache(KnKvCache *cache, const KnModule *layer, KnKeysValues fresh);

/// The KnCacheState (self_attention.h) of a KnKvCache. A new layer gets an entry with a state and
/// no rings, and each call adds T to its length, whatever the capacity. No layer asks for both.
///
/// Fails if kn_needs_grad is true of x, or if the layer's state has another shape.
KnTensor *kn_kv_cache_state(KnCache *base, const KnModule *layer, const KnTensor *x, KnShape shape);

typedef struct {
    int64_t per_token; ///< of one slot in every ring
    int64_t fixed;     ///< of all the states; if there are any, going back means starting again
} KnCacheBytes;

/// The bytes of the elements that the layers so far keep, for the whole batch.
KnCacheBytes kn_kv_cache_bytes(const KnKvCache *cache);

// Exercise: update

/// How many of `length` earlier tokens the next one can see: all of them, or at most window - 1.
int64_t kn_tokens_needed(const KnKvCache *cache, int64_t length);

/// The KnCacheUpdate (self_attention.h) of a KnKvCache. It adds the T >= 0 fresh tokens to the
/// layer's entry, and returns exactly kn_tokens_needed earlier ones followed by the fresh ones.
/// `oldest` rises past any tokens that are overwritten, and never falls here.
///
///   - If those lie side by side in the rings, it returns views, and copies only the fresh ones.
///   - If T is 1 and they fill the rings, it returns the whole rings as they lie, in whatever order
///     that is. So a cache with a window is not for use with a mask.
///   - Otherwise it returns a copy.
///
/// Fails as kn_layer_cache does, or if kn_needs_grad is true of either part of `fresh`, since no
/// gradient could flow through. With no window it fails, with the capacity in the message, if the
/// tokens do not fit. With one, it fails if `layer` is a "SelfAttention" whose window is another.
KnKeysValues kn_kv_cache_update(KnCache *base, const KnModule *layer, KnKeysValues fresh);

// Exercise: truncate

/// Takes every layer back to its first `length` tokens, without touching or freeing its rings, and
/// returns true. An `oldest` that is more than `length` falls to it.
///
/// If a token that the next would need has been overwritten in any layer, it changes nothing and
/// returns false. That never happens to a ring with no window. It does likewise if a layer with a
/// state has more than `length` tokens. A length of 0 always succeeds.
///
/// Fails if `length` is negative, or more than some layer's.
bool kn_kv_cache_truncate(KnKvCache *cache, int64_t length);
